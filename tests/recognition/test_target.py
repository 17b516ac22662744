from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from sklearn.linear_model import Ridge
from typer.testing import CliRunner

import protovox
from protovox.audio.clip import RATE
from protovox.cli.app import app
from protovox.corpus.load import load_corpus
from protovox.errors import InputError
from protovox.fewshot.cycle_gan import by_cycle_gan
from protovox.fewshot.transposition import by_ridge
from protovox.recognition import target as adapting

MEANS = np.random.default_rng(0).normal(size=(3, 30))
OFFSET = 0.6 * (MEANS[0] - MEANS[1]) + 2 * np.random.default_rng(1).normal(size=30)


def clips(count, seed, offset=0, mix=(0, 1, 2)):
    labels = np.resize(mix, count)
    values = MEANS[labels] + offset + np.random.default_rng(seed).normal(size=(count, 30))
    return pd.DataFrame(
        {"vector": list(values), "label": labels.astype(str), "speaker": np.arange(count) // 3 % 5}
    )


def uar(model, offset=0):
    return protovox.predict(model, clips(300, 99, offset)).recall.value


def test_the_ridge_mapping_is_that_of_scikit_learn():
    clean, noise, new = torch.randn(3, 20, 2, 15, generator=torch.Generator().manual_seed(0))
    degraded = 0.5 * clean + noise + 1
    inputs, outputs = (
        torch.cat([degraded, clean]).flatten(1),
        torch.cat([clean - degraded, 0 * clean]).flatten(1),
    )
    theirs = (
        Ridge(0.5 * float(inputs.var(0, correction=0).sum())).fit(inputs, outputs).predict(new.flatten(1))
    )
    assert np.allclose((by_ridge(degraded, clean, clean)(new) - new).flatten(1), theirs, atol=1e-3)


def test_the_cycle_gan_moves_the_target_towards_the_source():
    source, target = torch.randn(2, 60, 1, 40, generator=torch.Generator().manual_seed(0))
    mapped = by_cycle_gan(source, target + 3, 0)(target + 3)
    assert (mapped.mean(0) - source.mean(0)).norm() < 0.7 * (target + 3 - source).mean(0).norm()


@pytest.mark.parametrize("mix", [(0, 1, 2), (0, 1, 1, 1, 1, 1, 2)])
def test_a_shift_of_embeddings_is_undone_whatever_the_mix_of_classes(mix):
    plain, model = protovox.fit(clips(60, 1)), protovox.fit(clips(60, 1), target=clips(50, 2, OFFSET, mix))
    assert uar(plain, OFFSET) < uar(plain) - 0.1
    assert uar(model, OFFSET) > uar(plain) - 0.04
    typicality = [each.score(load_corpus(clips(60, 3, OFFSET)), "cpu")[1].mean() for each in (plain, model)]
    assert typicality[0] < 0.05 < 0.3 < typicality[1]
    assert model.expected.value == plain.expected.value
    assert "like the training clips" in model.expected.reason


def test_a_target_of_one_class_costs_little_and_its_labels_are_ignored():
    target = clips(50, 2, mix=(1,))
    model, other = (protovox.fit(clips(60, 1), target=each) for each in (target, target.assign(label="0")))
    assert uar(model) > uar(protovox.fit(clips(60, 1))) - 0.01
    assert torch.equal(model.transposition.shift, other.transposition.shift)


def test_the_mapping_is_stored_and_applies_to_added_clips(tmp_path):
    model = protovox.fit(clips(60, 1), target=clips(50, 2, OFFSET), out=tmp_path)
    assert uar(protovox.load_model(tmp_path), OFFSET) == uar(model, OFFSET)
    assert uar(protovox.add(tmp_path, clips(90, 4, OFFSET, mix=(2,))), OFFSET) > uar(model, OFFSET) - 0.02


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": clips(5, 2)}, "adapting needs 10"),
        ({"transposition": "shift"}, "audio of --target"),
        ({"target": clips(20, 2), "transposition": "ridge"}, "needs the audio"),
        ({"target": clips(20, 2), "transposition": "gan"}, "Choose ridge, shift, cycle-gan"),
        ({"target": clips(20, 2), "task": "cohort"}, "symptom"),
    ],
)
def test_mistakes_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        protovox.fit(clips(60, 1), **options)


def test_the_command_imitates_the_hum_of_one_long_recording(known, new, tmp_path, monkeypatch):
    monkeypatch.setattr(adapting, "_COPIES", 48)
    speech = np.concatenate([clip / clip.std() for _, clip in load_corpus(pd.concat([new, new])).waveforms()])
    hum = sum(np.sin(2 * np.pi * hertz * np.arange(len(speech)) / RATE) for hertz in range(150, 3000, 150))
    soundfile.write(tmp_path / "call.wav", (speech + 0.15 * hum) / 30, RATE)
    known.to_csv(tmp_path / "known.csv", index=False)
    files = [str(tmp_path / name) for name in ("known.csv", "call.wav", "model")]
    result = CliRunner().invoke(
        app, ["fit", files[0], "--no-augment", "--target", files[1], "--out", files[2]]
    )
    assert "imitating them with its noise" in " ".join(result.output.split())
    model = protovox.load_model(files[2])
    plain, hummed = (
        replace(model, transposition=None),
        load_corpus(
            {"path": [files[1]] * 12, "start": np.arange(12) / 2, "end": np.arange(1, 13) / 2}, labelled=False
        ),
    )
    before, after = (each.embeddings(hummed, "cpu").values.mean(0) for each in (plain, model))
    centre = model.head.examples.blocks.mean(0).numpy()
    assert np.linalg.norm(after - centre) < 0.8 * np.linalg.norm(before - centre)
    for loss, warns in (0.01, False), (0.2, True):
        judged = replace(model, transposition=replace(model.transposition, loss=loss))
        assert protovox.predict(judged, hummed).table["warning"].str.contains("noise").any() == warns
