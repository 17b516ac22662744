"""The findings on real speech, with faults planted by other libraries."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy import signal

import protovox

REAL, NEW = "03 08 09 10 11 13", "12 14 15 16"


def altered(rows, change, rate=16000):
    audio = [change(soundfile.read(path)[0]) for path in rows.path]
    return rows.drop(columns="path").assign(audio=audio, rate=rate)


def codes(result):
    return [finding.code for finding in result.findings]


@pytest.fixture(scope="module")
def emodb(table):
    real, new, rng = table("emodb", REAL), table("emodb", NEW), np.random.default_rng(0)
    some = new.groupby("label").sample(9, random_state=0)
    copies = altered(
        real[::17], lambda x: np.pad(x, (999, 0)) / 2 + rng.normal(0, x.std() / 20, len(x) + 999)
    )
    sets = {
        "new": new,
        "shuffled": new.assign(label=rng.permutation(new.label)),
        "swapped": new.replace({"label": {"neutral": "sadness", "sadness": "neutral"}}),
        "missing": new[new.label != "anger"],
        "some copies": pd.concat([altered(new, lambda x: x), copies.assign(speaker="12")]),
        "one take": altered(
            new.groupby("label").head(1).sample(32, replace=True, random_state=0),
            lambda x: x[rng.integers(800) :],
        ),
        "quiet": altered(some, lambda x: np.round(x * 8192) / 32768),
        "noisy": altered(some, lambda x: x + rng.normal(0, x.std() / 10**0.5, len(x))),
        "muffled": altered(some, lambda x: signal.sosfilt(signal.butter(6, 3000, fs=16000, output="sos"), x)),
        "telephone": altered(some, lambda x: signal.resample_poly(x, 1, 2), rate=8000),
        "clipped": altered(some, lambda x: (4 * x).clip(-1, 1)),
        "one second": altered(new, lambda x: x[len(x) // 2 - 8000 :][:16000]),
    }
    result = protovox.evaluate(real, sets)
    return result, {each.name: each for each in result.candidates}


def test_new_speakers_score_like_real_speech(emodb):
    new = emodb[1]["new"]
    assert new.similarity.f1.value >= 0.88
    assert 0.85 <= new.diversity.novelty.value <= 1.15
    assert 0.85 <= new.diversity.spread.value <= 1.15
    assert emodb[1]["shuffled"].similarity.f1.value <= 0.4


@pytest.mark.parametrize("name", ["new", "quiet", "one second"])
def test_honest_sets_draw_nothing(emodb, name):
    assert (codes(emodb[1][name]), emodb[1][name].undecided) == ([], [])


def test_references_are_cropped_for_short_clips_only(emodb):
    assert [name for name, each in emodb[1].items() if "cropped" in " ".join(each.notes)] == ["one second"]


@pytest.mark.parametrize(
    ("name", "code", "classes"),
    [
        ("shuffled", "off_label", None),
        ("swapped", "off_label", {"neutral", "sadness"}),
        ("missing", "missing_class", {"anger"}),
        ("some copies", "copied", None),
        ("one take", "collapsed", None),
    ],
)
def test_a_fault_draws_its_finding_alone(emodb, name, code, classes):
    assert codes(emodb[1][name]) == [code]
    assert classes is None or set(emodb[1][name].findings[0].classes) == classes


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("noisy", "noise"),
        ("muffled", "bandwidth"),
        ("telephone", "bandwidths differ"),
        ("clipped", "clipped"),
    ],
)
def test_damage_is_named_first_with_its_cause(emodb, name, cause):
    first = emodb[1][name].findings[0]
    assert first.code == "unlike_real"
    assert cause in first.message


def test_each_copy_names_its_original(emodb, table):
    clips = emodb[0].clips
    assert (
        clips.copy_of[clips.set == "some copies"].tolist()
        == [""] * 136 + table("emodb", REAL).path[::17].tolist()
    )


def test_one_real_speaker_gets_an_answer_for_that_voice_only(table):
    result = protovox.evaluate(table("emodb", "03"), table("emodb", NEW))
    assert result.real.folds == "clip"
    assert "these voices only" in " ".join(result.real.notes)
    assert result.candidates[0].similarity.f1.low > 0.25
    assert codes(result.candidates[0]) == []


def test_time_shifted_copies_and_second_takes_do_not_leak(table):
    actors, rng = table("ravdess", "01 02 03 04"), np.random.default_rng(0)
    second = actors.path.str[-10:-8] == "02"
    first, takes = actors[~second], altered(actors[second], lambda x: x)
    shifted = altered(first, lambda x: np.roll(x, rng.integers(8000)))
    sets = [shifted[["audio", "rate", "label"]], takes[["audio", "rate", "label"]], takes]
    shifted, unmarked, marked = protovox.evaluate(first, sets).candidates
    assert codes(shifted) == ["copied"]
    assert shifted.plausibility.gain.value < 0.05
    assert unmarked.plausibility.gain.value == pytest.approx(marked.plausibility.gain.value, abs=0.04)
    assert [(codes(each), each.yardstick) for each in (unmarked, marked)] == [([], "same_speakers")] * 2


def test_select_keeps_the_good_digits(table, tmp_path):
    real, new = table("fsdd", "george jackson nicolas")[::2], table("fsdd", "lucas theo yweweler")
    wrong = new[1::6].assign(
        label=lambda rows: [str((int(label) + 1 + n % 9) % 10) for n, label in enumerate(rows.label)]
    )
    pool = pd.concat(
        [new[::3].assign(kind="good"), wrong.assign(kind="wrong"), real[::5].assign(kind="copy")]
    )
    protovox.select(real, pool, out=tmp_path / "kept.csv")
    kept, dropped = (pd.read_csv(tmp_path / name) for name in ("kept.csv", "kept.dropped.csv"))
    assert np.mean(kept.kind == "good") >= 0.95
    assert np.sum(kept.kind == "good") >= 0.85 * 200
    assert len(kept) + len(dropped) == len(pool)
    assert set(dropped.reason[dropped.kind == "copy"]) == {"copy"}


def test_an_encoder_trained_for_the_occasion_judges_only_speakers_that_it_has_not_heard(table, monkeypatch):
    monkeypatch.setattr("protovox.encoders.trainable.cnn.SmallSpectrogramCnn.steps", 2)
    real = table("fsdd", "george jackson lucas nicolas")[:160:2]
    copies = altered(real, lambda x: x / 2, rate=8000).drop(columns="speaker")
    result = protovox.evaluate(real, copies, encoder="cnn-small")
    judged = set(result.clips.speaker[result.clips.role == "real"])
    assert len(judged) == 2
    assert result.real.clips == result.candidates[0].clips == 40
    assert all(f'"{speaker}"' in " ".join(result.real.notes) for speaker in set(real.speaker) - judged)
