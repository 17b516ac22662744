import copy

import numpy as np
import pytest
import soundfile
import torch
from typer.testing import CliRunner

import protovox
from protovox.cli.app import app
from protovox.corpus.load import load_corpus
from protovox.encoders.load import load_encoder
from protovox.encoders.pooling import pool
from protovox.encoders.trainable.fine_tuned import FineTunedWhisper
from protovox.encoders.trainable.gru import Gru
from protovox.fewshot import encoder_trainer


@pytest.fixture(scope="module")
def digits(data):
    """Three digits, four takes each, of six speakers."""
    table = load_corpus(data / "fsdd").table
    return table[table["label"].isin([*"016"])].groupby(["speaker", "label"]).head(4)


def of(table, *numbers):
    return table[table["speaker"].isin(np.unique(table["speaker"])[list(numbers)])]


def recall(model, table):
    return (protovox.predict(model, table).predicted == table["label"].to_numpy()).mean()


def distance(first, second):
    pairs = zip(first.parameters(), second.parameters(), strict=True)
    return max((a - b).abs().max().item() for a, b in pairs)


@pytest.mark.parametrize("encoder", ["gru", "ligru", "quaternion", "sincnet"])
def test_each_encoder_learns_digits_and_is_saved(digits, encoder, tmp_path):
    model = protovox.fit(of(digits, 0, 1, 2, 3), encoder=encoder, steps=15, out=tmp_path)
    assert recall(model, of(digits, 4, 5)) > 0.6
    answers = [protovox.predict(each, of(digits, 5)).probabilities for each in (model, tmp_path)]
    np.testing.assert_allclose(*answers, atol=1e-5)


def test_the_command_trains_with_side_tasks_and_augmentation(digits, tmp_path):
    table = of(digits, 0, 1).assign(take=list("ab") * 11 + ["", ""])
    table.to_csv(tmp_path / "clips.csv", index=False)
    plain = protovox.fit(table, encoder="gru", steps=2).trained
    assert distance(plain, protovox.fit(table, encoder="gru", steps=2).trained) == 0
    for option, value in [
        ("--also-predict", "take,speaker"),
        ("--adversarial", "speaker"),
        ("--augment-with", "speed,noise"),
    ]:
        arguments = [
            "fit",
            tmp_path / "clips.csv",
            "--out",
            tmp_path / "model",
            "--encoder",
            "gru",
            "--steps",
            2,
        ]
        CliRunner().invoke(app, [*map(str, arguments), option, value], catch_exceptions=False)
        model = protovox.load_model(tmp_path / "model")
        assert distance(plain, model.trained) > 1e-4 and value.split(",")[0] in repr(model)


def test_tested_speakers_have_no_say_in_training_or_stopping(data, monkeypatch):
    table, taught, watched = load_corpus(data / "fsdd").table.groupby(["speaker", "label"]).head(3), [], []
    make, divide = encoder_trainer.EncoderTrainer._trainer, encoder_trainer.Validation.of

    def trainer(self, spec, encoder, network, examples, rows, options):
        taught.append(set(examples.groups[rows]))
        return make(self, spec, encoder, network, examples, rows, options)

    def validation(examples, random):
        found = divide(examples, random)
        watched.append(set(examples.groups[found.watched]))
        return found

    monkeypatch.setattr(Gru, "steps", 2)
    monkeypatch.setattr(encoder_trainer.EncoderTrainer, "_trainer", trainer)
    monkeypatch.setattr(encoder_trainer.Validation, "of", validation)
    model = protovox.fit(table, encoder="gru")
    assert sorted([*taught[0], *watched[0], *set(model.validation.held.groups)]) == list(range(6))
    assert (
        len(watched) == 1
        and len(taught[1]) == 6
        and "held-out speakers chose" in " ".join(repr(model).split())
    )


def test_training_goes_on_from_an_earlier_model_but_not_on_its_clips(digits, tmp_path):
    first = protovox.fit(of(digits, 0, 1), encoder="gru", steps=3, seed=1, out=tmp_path)
    second = protovox.fit(of(digits, 2, 3), encoder=str(tmp_path), fine_tune=True, steps=1)
    assert distance(first.trained, second.trained) == pytest.approx(
        Gru.learning_rate, rel=0.01
    )  # Adam's step
    assert len(second.trained_on) == 48
    with pytest.raises(protovox.InputError, match="trained on some of these"):
        protovox.fit(of(digits, 1, 2), encoder=str(tmp_path), fine_tune=True, steps=1)


def test_fine_tuning_starts_from_the_frozen_vectors(data):
    clips = [soundfile.read(path, dtype="float32")[0] for path in sorted(data.glob("emodb/*/03a01*"))[:2]]
    encoder = FineTunedWhisper("openai/whisper-base", tuned=2)
    frozen = torch.from_numpy(pool(load_encoder(device="cpu"), clips)).flatten(1)
    assert torch.cosine_similarity(encoder.embed(list(map(encoder.features, clips))), frozen).min() > 0.9999
    with pytest.raises(protovox.InputError, match="not those that were fine-tuned"):
        FineTunedWhisper(**encoder.options | {"digest": "0"})


def test_a_fine_tuned_model_holds_only_its_top_layer(digits, tmp_path):
    protovox.fit(of(digits, 0, 1), fine_tune=True, steps=2, out=tmp_path)
    model = protovox.load_model(tmp_path)
    assert sum(each.numel() for each in model.trained.state_dict().values()) == 12 * 512**2 + 12 * 512
    assert 0 < distance(model.trained, FineTunedWhisper(**model.trained.options)) < 1e-3
    assert recall(copy.deepcopy(model), of(digits, 2)) > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"also_predict": "speaker"}, "need an encoder that is trained"),
        ({"encoder": "gru", "also_predict": "age"}, 'no column "age" for --also-predict'),
        ({"encoder": "gru", "adversarial": "room"}, "two or more values"),
        ({"encoder": "gru", "also_predict": "speaker", "adversarial": "Speaker"}, "once"),
        ({"encoder": "gru", "augment_with": "echo"}, "--augment-with takes"),
        ({"encoder": "gru", "fine_tune": True}, "from scratch"),
        ({"top_layers": 2}, "Add --fine-tune"),
        ({"fine_tune": True, "top_layers": 5}, "from 1 to 4"),
    ],
)
def test_options_that_cannot_be_followed_are_refused(digits, options, message):
    with pytest.raises(protovox.InputError, match=message):
        protovox.fit(of(digits, 0, 1).assign(room="a"), **options)
