import json

import numpy as np
import pandas as pd
import pytest
import soundfile
from typer.testing import CliRunner

import protovox
from protovox.cli.app import app
from protovox.corpus.load import load_corpus
from protovox.fewshot import checkpoints
from protovox.fewshot.training import Trainer
from protovox.studies.roger.models import Outcome
from protovox.studies.roger.plan import PROTOTYPICAL, Run, ablations
from protovox.studies.roger.report import lesson as score_lesson
from protovox.studies.roger.split import Split

TONES = {"aa": 300, "ao": 300, "iy": 1100, "h#": 2500, "pau": 2500, "q": 4000}
SPEAKERS = [
    *("TRAIN/DR1/FAAA0", "TRAIN/DR1/MBBB0", "TRAIN/DR2/FCCC0", "TRAIN/DR2/MDDD0"),
    *("TEST/DR1/MEEE0", "TEST/DR2/FFFF0"),
]


@pytest.fixture(scope="module")
def timit(tmp_path_factory):
    """TIMIT's layout and file formats, with a tone for each phone."""
    root, random = tmp_path_factory.mktemp("timit"), np.random.default_rng(0)
    for speaker in SPEAKERS:
        (root / speaker).mkdir(parents=True)
        for sentence in ("SA1", "SX10"):
            phones = random.permutation([*TONES] * 2)
            hertz = np.repeat([TONES[phone] * random.uniform(0.95, 1.05) for phone in phones], 800)
            samples = 0.3 * np.sin(2 * np.pi * hertz.cumsum() / 16_000) + random.normal(0, 0.01, len(hertz))
            soundfile.write(root / speaker / f"{sentence}.WAV", samples, 16_000, format="NIST")
            lines = [f"{800 * n} {800 * n + 800} {phone}\n" for n, phone in enumerate(phones)]
            (root / speaker / f"{sentence}.PHN").write_text("".join(lines))
    return root


@pytest.fixture(scope="module")
def skewed():
    """Mostly men, mostly of one dialect, mostly saying "a"."""
    random = np.random.default_rng(0)
    speakers = np.repeat(np.arange(40), 100)
    columns = {
        "label": random.choice([*"abc"], len(speakers), p=[0.7, 0.2, 0.1]),
        "speaker": speakers.astype(str),
        "sex": np.where(speakers % 5 == 0, "female", "male"),
        "dialect": np.where(speakers % 4 == 0, "north", "south"),
        "split": np.where(speakers < 32, "train", np.where(speakers < 36, "dev", "test")),
    }
    corpus = load_corpus(columns | {"vector": random.normal(size=(len(speakers), 2))})
    return corpus.table, Split.of(corpus, 0)


def test_the_study_and_its_lessons_run_on_timits_layout(timit, tmp_path, open_page):
    arguments = ["study", "roger", str(timit), "--out", str(tmp_path), "--ablate", "--episodes", "2"]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["classes"] == ["aa", "iy", "sil"] and "20+20" in result.stdout
    settings = report["settings"]
    assert (settings["test_speakers"], settings["test_clips"]) == (["FFFF0", "MEEE0"], 20)
    assert settings["balanced_by"] == ["class", "sex", "dialect"]
    assert [(each["shots"], each["queries"]) for each in report["scores"]] == [
        *[(10, None), (25, None), (40, None)],
        *[(10, 15), (15, 15), (10, 20), (20, 15), (15, 20), (20, 20)],
    ]
    assert all(each["accuracy"]["value"] > 0.8 and each["training_s"] > 0 for each in report["scores"])
    assert all(each["mean_recall"]["value"] > 0.8 for each in report["scores"])
    lessons = [each["lesson"] for each in report["lessons"]]
    assert lessons == ["pairs", *np.repeat(["classes", "sex", "size", "dialect"], 2)]
    page = open_page(tmp_path / "report.html")
    assert page.get_by_text("Mix the dialect regions").count() == 2 and not page.errors
    assert f"{report['scores'][-1]['accuracy']['value']:.0%}" in page.inner_text(".conclusion")


def test_a_stopped_study_resumes_to_the_same_weights(timit, tmp_path, monkeypatch):
    def study(name):
        protovox.study_roger(timit, tmp_path / name, episodes=2)
        states = {file.name: checkpoints.load_file(file) for file in (tmp_path / name / "models").iterdir()}
        return {
            (name, key): value.tolist()
            for name, state in states.items()
            for key, value in state.items()
            if key != "seconds"
        }

    def stopping(trainer, until, description):
        if description != "Timing" and next(chunks, None) is None:
            raise KeyboardInterrupt
        run(trainer, until)

    whole, run, chunks = study("whole"), Trainer.run, iter(range(3))
    monkeypatch.setattr(checkpoints, "_SAVE_EVERY", 1)
    monkeypatch.setattr(Trainer, "run", stopping)
    with pytest.raises(KeyboardInterrupt):
        study("stopped")
    chunks = iter(range(2 * len({name for name, _ in whole}) - 3))  # no more than what is left
    assert study("stopped") == whole


def test_examples_are_balanced_until_a_rule_is_ignored(skewed):
    table, split = skewed

    def shares(without):
        drawn = table.iloc[split.examples(Run(PROTOTYPICAL, 4, 12, without), 0)]
        assert len(drawn) == pytest.approx(48, abs=1) and set(drawn["split"]) == {"train"}
        return [
            (drawn[name] == value).mean()
            for name, value in [("label", "a"), ("sex", "male"), ("dialect", "south")]
        ]

    assert set(table["split"][split.test]) == {"test"}
    assert shares("") == [1 / 3, 0.5, 0.5]
    assert shares("classes") == pytest.approx([0.7, 0.5, 0.5], abs=0.05)
    assert shares("sex")[::2] == [1 / 3, 0.5] and shares("sex")[1] > 0.65
    assert shares("dialect")[:2] == [1 / 3, 0.5] and shares("dialect")[2] > 0.65


def test_a_lesson_is_unclear_where_repeats_disagree(skewed):
    _, split = skewed
    labels, pairs = split.labels[split.test], ablations(["sex"])["sex", PROTOTYPICAL]

    def lesson(*errors):  # in 100, when the lesson is ignored; alike for all speakers
        outcomes = {}
        for (followed, ignored), wrong in zip(pairs, errors, strict=True):
            outcomes[followed] = Outcome(labels, 0, 0, 0)
            outcomes[ignored] = Outcome((labels + (np.arange(400) % 100 < wrong)) % 3, 0, 0, 0)
        return score_lesson(pairs, outcomes, split)

    steady = lesson(9, 10, 11)
    assert (steady.effect, lesson(0, 0, 30).effect) == ("helps", "unclear")
    margin = 4.303 * 0.01 / 3**0.5  # Student's t for three runs
    assert (steady.gain.value, steady.gain.low) == pytest.approx((0.1, 0.1 - margin), abs=1e-4)


def test_speakers_are_held_out_where_there_is_no_test_split(data):
    corpus = load_corpus(data / "emodb" / "phones.csv")
    split, speakers = Split.of(corpus, 0), corpus.column("speaker")
    rows = split.examples(Run(PROTOTYPICAL, 20, 20), 0)
    assert set(pd.Series(corpus.labels[rows]).value_counts()) == {40} and len(split.classes) == 29
    assert len(set(speakers[split.test])) == 4 and not set(speakers[rows]) & set(speakers[split.test])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "gpu"}, "no preset"),
        ({"encoder": "cnn"}, "from scratch"),
        ({"label": "speaker"}, "too small"),
    ],
)
def test_what_cannot_be_studied_is_refused(timit, tmp_path, options, message):
    with pytest.raises(protovox.InputError, match=message):
        protovox.study_roger(timit, tmp_path, **options)
