import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import protovox
from protovox.cli.app import app
from protovox.corpus.load import load_corpus
from protovox.fewshot.training import Trainer
from protovox.generation.wavegan.trainer import PRESETS
from protovox.splits.leakage import Ancestors
from protovox.studies.baird.folds import from_fold_1, rows_of, three_folds

SETS = ["source", "noise", "specaugment", "time-shift", "wavegan"]
ONLY_NOISE = "specaugment,time-shift,wavegan"


@pytest.fixture(scope="module")
def real(data):
    """Two digits, twice by each of six speakers."""
    table = load_corpus(data / "fsdd").table
    table = table[table.label.isin(["0", "6"])].groupby(["speaker", "label"]).head(2)
    return table.assign(label=table.label.replace("6", "<b>six</b>"))


@pytest.fixture(scope="module")
def folded(real):
    return three_folds(load_corpus(real), 0, "cpu")[0]


def test_the_command_runs_the_whole_study(real, tmp_path, monkeypatch):
    monkeypatch.setitem(PRESETS, "cpu", replace(PRESETS["cpu"], width=2, batch=4))
    real.to_csv(tmp_path / "real.csv", index=False)
    arguments = ["study", "baird", str(tmp_path / "real.csv"), "--episodes", "2", "--wavegan-steps", "1"]
    result = CliRunner().invoke(app, [*arguments, "--out", str(tmp_path)], catch_exceptions=False)
    assert result.exit_code == 0 and "Expected time" in result.stderr
    report, page = json.loads((tmp_path / "report.json").read_text()), (tmp_path / "report.html").read_text()
    for table in (report["similarity"]["fold-1"], report["similarity"]["fold-2+3"], report["plausibility"]):
        assert list(table) == SETS and all(0 <= each["value"] <= 1 for each in table.values())
    assert set(report["diversity"]["fold-1"]["source"].values()) == {0}
    assert all(min(report["diversity"]["fold-2+3"][name].values()) > 0 for name in SETS)
    speakers = [fold["speakers"] for fold in report["folds"].values()]
    assert sorted(name for names in speakers for name in names) == sorted(set(real.speaker))
    assert set(load_corpus(tmp_path / "sets/noise").column("speaker")) == set(speakers[0])
    assert set(load_corpus(tmp_path / "sets/wavegan").column("trained_on")) == {";".join(speakers[0])}
    assert report["settings"]["episode"]["fold-2+3"] == {"shots": 2, "queries": 2}
    assert "smaller episodes, of 2 + 2" in page and "<b>six" not in page and "&lt;b&gt;six" in page


def test_an_interrupted_study_resumes_to_the_same_report(real, tmp_path, monkeypatch):
    monkeypatch.setattr("protovox.fewshot.checkpoints._SAVE_EVERY", 1)
    monkeypatch.setattr("protovox.studies.baird.models.Trained.expected_seconds", lambda *_, **__: 0)
    steps, run = [], Trainer.run

    def counted(trainer, until, description):
        steps.append(until)
        if len(steps) == 4:
            raise KeyboardInterrupt
        run(trainer, until, description)

    def study(name):
        return protovox.study_baird(real, tmp_path / name, episodes=2, without=ONLY_NOISE).report

    unbroken = study("unbroken")
    monkeypatch.setattr(Trainer, "run", counted)
    with pytest.raises(KeyboardInterrupt):
        study("broken")
    assert study("broken") == unbroken
    assert steps == [1, 2, 1, 2, 2, 1, 2]  # only the interrupted episode was repeated


def test_a_pretrained_encoder_tells_true_labels_from_swapped_ones(folded, tmp_path):
    fold_1 = rows_of(folded, "train").table
    swapped = fold_1.assign(
        label=fold_1.label.map(dict(zip(folded.classes, folded.classes[::-1], strict=True)))
    )
    report = protovox.study_baird(
        folded, tmp_path, encoder="openai/whisper-base", without=ONLY_NOISE, candidates={"swapped": swapped}
    ).report
    scores = {name: each["value"] for name, each in report["similarity"]["fold-2+3"].items()}
    assert (
        list(scores) == ["source", "noise", "swapped"]
        and scores["source"] > 0.75
        and scores["swapped"] < 0.25
    )
    assert report["gain"]["fold-2+3"]["swapped"]["value"] < -0.1


def test_outside_clips_that_came_from_folds_2_and_3_are_left_out(folded, tmp_path):
    fold_1, held_out = rows_of(folded, "train").table, rows_of(folded, "test").table
    files = [
        shutil.copy(path, tmp_path / f"{n}.wav")
        for n, path in enumerate([*fold_1.path[:4], held_out.path[0]])
    ]
    columns = {
        "path": files,  # the last is an undeclared copy
        "label": ["0"] * 5,
        "speaker": ["", held_out.speaker[0], "", "", ""],
        "source": ["", "", held_out.path[0], "", ""],
        "trained_on": [fold_1.speaker[0], "", "", f"x;{held_out.speaker[0]}", ""],
    }
    outside = load_corpus(columns)
    ancestors = Ancestors(rows_of(folded, "dev", "test"))
    kept, notes = from_fold_1(outside, ancestors)
    assert list(kept.column("path")) == [str(files[0])] and "Left out 4 clips" in notes[0]
    with pytest.raises(protovox.InputError, match="comes from the speakers of Folds 2 and 3"):
        from_fold_1(outside.take(np.arange(1, 5)), ancestors)


def test_a_corpus_keeps_its_own_split_unless_that_shares_speakers(real, folded):
    assert three_folds(folded, 7, "cpu")[0] is folded
    shared = load_corpus(real.assign(split=np.resize(["train", "dev", "test"], len(real))))
    corpus, notes = three_folds(shared, 0, "cpu")
    assert corpus.table.groupby("speaker")["split"].nunique().max() == 1 and "not used" in notes[0]


def test_a_wavegan_that_saw_other_clips_is_refused(real, tmp_path, monkeypatch):
    monkeypatch.setitem(PRESETS, "cpu", replace(PRESETS["cpu"], width=2, batch=4))
    protovox.train_wavegan(real, tmp_path / "all", steps=1)
    with pytest.raises(protovox.InputError, match="not trained on this Fold-1"):
        protovox.study_baird(real, tmp_path / "study", wavegan=tmp_path / "all")


def test_the_study_split_and_embed_take_the_users_own_encoder(real, tmp_path):
    def bands(samples):
        return np.log([band.mean() for band in np.array_split(abs(np.fft.rfft(samples)), 8)])

    report = protovox.study_baird(real, tmp_path, encoder=bands, without=ONLY_NOISE).report
    assert report["settings"]["encoder"] == "python:bands"
    assert report["similarity"]["fold-1"]["source"]["value"] > 0.7  # chance is 0.5
    assert protovox.embed(real, encoder=bands).vectors.shape == (len(real), 8)
    assert protovox.split(real.drop(columns="speaker"), folds=2, encoder=bands).unit == "voice"
