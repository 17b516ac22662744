"""Prosody by class. The clips are vowels with a known delivery, and the encoder hears only their pitch."""

import json

import numpy as np
import pandas as pd
import pytest

import protovox
from protovox.audio.clip import RATE

ACTED = {"anger": (4, 6), "neutral": (0, 0), "sadness": (-4, -6)}  # semitones and dB
FLAT = dict.fromkeys(ACTED, (0, 0))


def speak(deliveries, speakers="abcd", glide_st=6, gain_db=0, normalised=False):
    rng, rows = np.random.default_rng(list(speakers.encode())), []
    for number, speaker in enumerate(speakers):
        for label, (semitones, decibels) in list(deliveries.items()) * 5:
            course = np.linspace(-0.5, 0.5, rng.integers(7000, 9000)) * glide_st
            hertz = 160 * 2 ** ((semitones + number / 2 + course + rng.normal(0, 0.3)) / 12)
            phase = 2 * np.pi * np.cumsum(hertz) / RATE
            samples = sum(rng.uniform(0.7, 1) * np.sin(k * phase) / k for k in range(1, 8))
            level = 0.02 * 10 ** ((decibels + gain_db + number + rng.normal(0, 1)) / 20)
            samples *= 0.9 / abs(samples).max() if normalised else level
            rows.append({"audio": samples.astype(np.float32), "label": label, "speaker": speaker})
    return pd.DataFrame(rows).assign(sample_rate=RATE)


def encoder(samples):
    power = abs(np.fft.rfft(np.asarray(samples), RATE))[:400] ** 2
    return np.sqrt(power.reshape(20, 20).sum(axis=1) / power.sum())


def judge(real, sets, **options):
    return protovox.evaluate(real, sets, **{"encoder": encoder, "skip": "voices,realism"} | options)


@pytest.fixture(scope="module")
def result():
    sets = {
        "acted": speak(ACTED, "wxyz", gain_db=-20),
        "flat": speak(FLAT, "wxyz"),
        "monotone": speak(ACTED, "wxyz", glide_st=0.5),
        "whispered": speak(ACTED | {"anger": (4, -20), "sadness": (-4, 10)}, "wxyz"),
        "normalised": speak(ACTED, "wxyz", normalised=True),
        "unlabelled": speak(ACTED, "wxyz").drop(columns="label"),
    }
    return judge(speak(ACTED), sets)


@pytest.fixture(scope="module")
def sets(result):
    return {each.name: each for each in result.candidates}


def test_the_offsets_are_those_that_were_spoken_whatever_the_gain(sets):
    prosody = sets["acted"].prosody
    for label, (semitones, decibels) in ACTED.items():
        for offsets in (prosody.per_class[label].offsets, prosody.per_class[label].real_offsets):
            assert offsets.pitch_st.value == pytest.approx(semitones, abs=0.3)
            assert offsets.loudness_db.value == pytest.approx(decibels, abs=0.8)
    assert prosody.overall.loudness_db.value - prosody.real_overall.loudness_db.value == pytest.approx(
        -20, abs=1
    )
    assert prosody.overall.f0_range_st.value == pytest.approx(0.8 * 6, abs=0.5)
    assert not prosody.warnings and not prosody.notes


def test_off_label_is_explained_for_a_system_that_ignores_its_label(sets):
    (finding,) = [each for each in sets["flat"].findings if each.code == "off_label"]
    assert "seems to ignore its label altogether" in finding.message
    assert (
        'Real "anger" is 4 semitones higher and 6 dB louder than its speakers\' average; '
        "yours is no higher and no louder."
    ) in finding.message
    assert list(sets["flat"].prosody.warnings) == ["ignores_label"]


def test_a_monotone_is_named(sets):
    assert list(sets["monotone"].prosody.warnings) == ["monotonous"]
    assert "is monotonous" in sets["monotone"].verdict


def test_quiet_anger_shows_in_the_verdict_and_the_terminal(result, sets):
    assert "wrong loudness" in sets["whispered"].verdict
    assert (
        '"anger" is 30 dB quieter than its "sadness"; in real speech it is 12 dB louder'
        in sets["whispered"].notes[0]
    )
    assert "anger -17 (real +6)" in str(result)


def test_normalised_levels_get_a_note_and_no_warning(sets):
    prosody = sets["normalised"].prosody
    assert prosody.level_normalised and not prosody.warnings and "level-normalised" in prosody.notes[0]


def test_a_normalised_real_corpus_allows_loud_anger_but_not_quiet_anger():
    sets = {"loud": speak(ACTED, "wxyz"), "quiet": speak(ACTED | {"anger": (4, -26)}, "wxyz")}
    loud, quiet = (each.prosody for each in judge(speak(ACTED, normalised=True), sets).candidates)
    assert not loud.warnings and "real clips are level-normalised" in loud.notes[0]
    assert list(quiet.warnings) == ["wrong_loudness"]


def test_a_set_without_labels_is_described_as_a_whole(sets):
    prosody = sets["unlabelled"].prosody
    assert not prosody.per_class and prosody.overall.f0_hz.value == pytest.approx(
        160 * 2 ** (0.75 / 12), rel=0.02
    )


def test_the_files_have_each_clips_pitch_and_each_sets_prosody(result, tmp_path):
    result.save(tmp_path)
    clips = pd.read_csv(tmp_path / "clips.csv").query(
        "role == 'real' and speaker == 'a' and label == 'neutral'"
    )
    assert clips.f0_hz.mean() == pytest.approx(160, rel=0.03)
    anger = json.loads((tmp_path / "report.json").read_text())["candidates"][0]["prosody"]["per_class"][
        "anger"
    ]
    assert anger["offsets"]["pitch_st"]["low"] < anger["offsets"]["pitch_st"]["high"]


def test_a_class_without_pitch_leaves_the_others_comparable():
    own, noise = speak(ACTED, "wxyz"), np.random.default_rng(0).normal(0, 0.02, (60, 8000)).astype(np.float32)
    own["audio"] = [
        hiss if label == "anger" else clip
        for hiss, label, clip in zip(noise, own.label, own.audio, strict=True)
    ]
    classes = judge(speak(ACTED), own.drop(columns="speaker")).candidates[0].prosody.per_class
    assert classes["anger"].offsets.pitch_st.value is None
    for offsets in (classes["sadness"].offsets, classes["sadness"].real_offsets):
        assert offsets.pitch_st.value == pytest.approx(-2, abs=0.3)


def test_it_is_null_with_a_reason_when_skipped_or_without_audio(simulate, monkeypatch):
    monkeypatch.setattr("protovox.evaluation.encoding.measure_prosody", None)  # so it cannot be called
    skipped = judge(speak(ACTED), speak(ACTED, "xyz"), skip="prosody,voices,realism")
    for found, reason in (
        (skipped, "--skip"),
        (protovox.evaluate(simulate("abcd"), simulate("xyz")), "audio"),
    ):
        report = found.report["candidates"][0]
        assert report["prosody"] is None and reason in report["not_measured"]["prosody"]
        assert found.clips.f0_hz.isna().all()
