import json
import shutil

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import protovox
from protovox.cli.app import app
from protovox.corpus.load import load_corpus
from protovox.encoders.load import load_encoder
from protovox.encoders.trainable.gru import Gru
from protovox.errors import InputError
from protovox.fewshot.cpc import CpcTrainer
from protovox.recognition.pretraining_audio import read_speech

HEARD, CAVEAT = ["george", "jackson", "lucas"], "does not count as speaker-independent"


@pytest.fixture(scope="module", autouse=True)
def few_windows_to_whiten_by():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("protovox.fewshot.cpc._WHITENED_BY", 64)
        yield


@pytest.fixture(scope="module")
def digits(data):
    table = load_corpus(data / "fsdd").table
    return table[table.label < "2"].groupby(["speaker", "label"]).head(4)


@pytest.fixture(scope="module")
def heard(digits):
    return digits[digits.speaker.isin(HEARD)]


@pytest.fixture(scope="module")
def others(digits):
    return digits[~digits.speaker.isin(HEARD)]


@pytest.fixture(scope="module")
def encoder(heard, tmp_path_factory):
    return protovox.pretrain(heard.drop(columns="label"), out=tmp_path_factory.mktemp("cpc"), steps=3).folder


def text(result):
    return " ".join(str(result).split())


def test_an_interrupted_command_resumes_and_writes_the_same_files(heard, encoder, tmp_path, monkeypatch):
    heard.to_csv(tmp_path / "audio.csv", index=False)
    command = ["pretrain", str(tmp_path / "audio.csv"), "--out", str(tmp_path / "cpc"), "--steps", "3"]
    monkeypatch.setattr("protovox.fewshot.checkpoints._SAVE_EVERY", 2)
    loss, steps = CpcTrainer.loss, []

    def interrupted_once(self, *arguments):
        steps.append(len(self.losses))
        if len(steps) == 3:
            raise KeyboardInterrupt
        return loss(self, *arguments)

    monkeypatch.setattr(CpcTrainer, "loss", interrupted_once)
    assert CliRunner().invoke(app, command).exit_code == 130
    with pytest.raises(InputError, match="not finished"):
        load_encoder(tmp_path / "cpc")
    assert "24 recordings with 3 named speakers" in text(CliRunner().invoke(app, command).output)
    assert steps == [0, 1, 2, 2]
    resumed, unbroken = (
        {file.name: file.read_bytes() for file in each.iterdir()} for each in (tmp_path / "cpc", encoder)
    )
    assert resumed == unbroken
    assert json.loads(resumed["encoder.json"])["format_version"] == 1
    assert not any(name.encode() in content for name in HEARD for content in resumed.values())


def test_only_unheard_speakers_count_as_new(encoder, heard, others, digits, tmp_path):
    new = protovox.fit(others, encoder=encoder)
    assert "on new speakers" in text(new)
    assert "heard" not in text(new).replace(str(encoder), "")
    protovox.fit(digits, encoder=encoder, out=tmp_path / "model")
    model = protovox.load_model(tmp_path / "model")
    assert "trained on 3 of the 6 speakers" in text(model)
    assert "new speakers" not in text(model)
    assert CAVEAT in model.expected.reason
    assert CAVEAT in protovox.add(model, heard).groups.caveat("content")


def test_heard_clips_are_known_under_other_names(encoder, heard, tmp_path):
    copies = heard.assign(
        path=[shutil.copy(path, tmp_path) for path in heard.path], speaker="x" + heard.speaker
    )
    assert "trained on 3 of the 3 speakers" in text(protovox.fit(copies, encoder=encoder))
    segments = heard.assign(start=0.05, end=0.3, speaker="x" + heard.speaker)
    assert "trained on 3 of the 3 speakers" in text(protovox.fit(segments, encoder=encoder))


def test_audio_without_names_could_be_anyones(heard, others, tmp_path):
    nameless = protovox.pretrain(list(heard.path), out=tmp_path, steps=1)
    assert "names no speaker" in text(nameless)
    model = protovox.fit(others, encoder=nameless.folder)
    assert "without speakers' names" in text(model)
    assert CAVEAT in model.expected.reason


def test_the_record_follows_the_weights_through_fine_tuning_and_embeddings(encoder, heard, others, tmp_path):
    tuned = protovox.fit(others[::2], encoder=encoder, fine_tune=True, steps=1, out=tmp_path / "tuned")
    assert "on new speakers" in text(tuned)
    for corpus in heard, others[1::2]:
        assert CAVEAT in protovox.fit(corpus, encoder=tmp_path / "tuned").expected.reason
    copy = shutil.copytree(encoder, tmp_path / "copy")
    for name, corpus in {"heard": heard, "others": others}.items():
        protovox.embed(corpus, encoder=copy, out=tmp_path / f"{name}.parquet")
    assert CAVEAT in text(protovox.fit(tmp_path / "heard.parquet"))
    assert CAVEAT not in text(protovox.fit(tmp_path / "others.parquet"))
    shutil.rmtree(copy)
    assert CAVEAT in text(protovox.fit(tmp_path / "others.parquet"))


def test_benchmark_and_cohorts_say_who_was_heard(encoder, heard, others, digits):
    options = {"encoder": encoder, "method": "prototypical", "shots": 1, "episodes": 3}
    assert protovox.benchmark(others, **options).settings["held_out"] == "speaker"
    result = protovox.benchmark(heard, **options)
    assert result.settings["held_out"] == "heard speaker"
    assert CAVEAT in text(result)
    patients = digits.assign(label=np.where(digits.speaker < "m", "patient", "control"))
    cohort = protovox.fit(patients, encoder=encoder)
    assert CAVEAT in cohort.expected.reason
    assert len(protovox.predict(cohort, heard).table) == 24


def test_evaluate_says_who_was_heard(encoder, heard, others):
    def description(real, candidates):
        report = protovox.evaluate(real, candidates, encoder=encoder, skip="words,voices,realism,prosody")
        return report.candidates[0].yardstick_description, " ".join(report.real.notes)

    baseline, notes = description(heard, others)
    assert "speaker-independent" not in baseline
    assert "trained on 3 of the 3 speakers" in notes
    assert "is speaker-independent" in description(others, heard[:0:-3].drop(columns="speaker"))[0]


def test_a_recording_over_the_limit_for_a_clip_is_streamed_without_its_pauses(heard, tmp_path, monkeypatch):
    monkeypatch.setattr("protovox.audio.clip.MAX_CLIP_S", 40)
    words = [soundfile.read(path, dtype="float32")[0] for path in heard.path]
    pause = np.random.default_rng(0).normal(0, 1e-3, 24_000).astype(np.float32)
    soundfile.write(
        tmp_path / "long.wav", np.concatenate([part for word in words for part in (word, pause)]), 8000
    )
    corpus, features = load_corpus(tmp_path / "long.wav", labelled=False), Gru().features
    speech = read_speech(corpus, features, skip_bad=False)
    assert speech.seconds == pytest.approx(sum(map(len, words)) / 8000, rel=0.5)


def test_bad_input_is_refused_before_training(heard, encoder, tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros(160_000), 16_000)
    broken, out = [*heard.path, str(tmp_path / "lost.wav")], tmp_path / "out"
    for audio, options, message in [
        (heard, {"encoder": "sincnet"}, "Choose from"),
        (heard, {"steps": 0}, "at least 1"),
        (broken, {}, "lost.wav.*\n.*--skip-bad"),
        (tmp_path / "silent.wav", {}, "0.0 s of speech"),
        (heard.assign(split="test"), {}, "only dev and test"),
        ({"vector": np.eye(3)}, {}, "no audio"),
    ]:
        with pytest.raises(InputError, match=message):
            protovox.pretrain(audio, out=out, **options)
    assert not out.exists()
    assert protovox.pretrain(broken, out=out, steps=1, skip_bad=True).clips == 24
    (out / "encoder.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="Upgrade Protovox"):
        load_encoder(out)
