"""Realism: its matching of frames against plain loops, and its verdicts on real speech."""

import numpy as np
import pytest
import soundfile
import torch
from scipy.spatial.distance import cdist

import protovox
from protovox.evaluation.scores import realism_frames
from protovox.evaluation.scores.realism_frames import FramePrototypes, worst_moment_s

SKIP = "words,prosody"


def random_clips(*lengths):
    generator = torch.Generator().manual_seed(0)
    return [3 * torch.randn(length, 24, generator=generator) + 1 for length in lengths]


def test_each_frame_gets_its_nearest_cosine_within_the_budget_of_allowed_clips():
    query, *real = random_clips(17, 40, 50, 60, 70)
    prototypes, every = FramePrototypes.fit(real), np.concatenate(real)
    found = prototypes.nearest(prototypes.match(query)[0], np.array([False, True, False, False]), budget=100)
    own, used = ((x - every.mean(0)) / every.std(0) for x in (query.numpy(), np.vstack([real[0], real[2]])))
    assert found == pytest.approx(1 - cdist(own, used, "cosine").min(axis=1), abs=1e-5)


@pytest.mark.parametrize("tempo", [0.7, 1, 1.5])
def test_a_sentence_is_recognised_at_another_tempo_but_not_in_another_order(tempo):
    real = random_clips(150, 150, 150)
    prototypes, reading = FramePrototypes.fit(real), real[1][np.arange(0, 149, tempo).astype(int)]
    assert prototypes.match(reading)[1].tolist() == [False, True, False]
    assert not prototypes.match(reading.flip(0))[1].any()


def test_the_worst_moment_is_never_a_pause():
    cosines, speech = np.full(200, 0.6), np.ones(200, dtype=bool)
    cosines[20:50], speech[20:50], cosines[120:135] = 0, False, 0.4
    assert worst_moment_s(cosines, speech) == pytest.approx(127.5 / 50)


def in_memory(rows, change):
    audio = [change(soundfile.read(path, dtype="float32")[0]) for path in rows.path]
    return rows.drop(columns="path").assign(audio=audio, rate=soundfile.info(rows.path.iloc[0]).samplerate)


def with_a_buzz(samples):
    """Half a second of silence goes first, and a square wave replaces the speech from 1.5 to 1.9 s."""
    samples = np.pad(samples, (8000, 0))
    samples[24000:30400] = samples.std() * np.sign(np.sin(np.arange(6400) / 7))
    return samples


def codes(result):
    return [finding.code for finding in result.findings]


@pytest.fixture(scope="module")
def emodb(table):
    """Four speakers with half of the sentences. Nothing names a label or a sentence."""
    rows = table("emodb")
    rows = rows.assign(known=rows.path.str[-9] == "a").sample(frac=1, random_state=0)
    old, new = (rows[rows.speaker.isin(side.split())] for side in ("03 08 11 13", "12 14 15 16"))
    sets = {
        "real": old[old.known].head(36),
        "same sentences": new[new.known].head(12),
        "new sentences": new[~new.known].head(12),
        "own voices": old[~old.known].head(12),
    }
    sets = {name: each[["path", "speaker"]] for name, each in sets.items()}
    changed = {
        "backwards": in_memory(sets["same sentences"], lambda x: x[::-1].copy()),
        "buzz": in_memory(sets["new sentences"].head(4), with_a_buzz),
    }
    sets = {name: in_memory(each, lambda x: x) for name, each in sets.items()} | changed
    real = sets.pop("real")
    result = protovox.evaluate(real, sets, skip=SKIP)
    return real, sets, result, {each.name: each for each in result.candidates}


@pytest.mark.parametrize("name", ["same sentences", "new sentences", "own voices"])
def test_real_speech_scores_one_whatever_its_voices_and_sentences(emodb, name):
    result = emodb[3][name]
    assert result.realism.score.value == pytest.approx(1, abs=0.1)
    assert result.realism.score.low < result.realism.score.value < result.realism.score.high
    assert "unlike_real" not in codes(result) + result.undecided


def test_reversed_speech_is_unlike_real_and_its_novelty_is_not_praised(emodb):
    *_, result, sets = emodb
    assert "unlike_real" in codes(sets["backwards"])
    assert any("Novelty is no merit" in note for note in sets["backwards"].notes)
    verdicts = {(c.first, c.second): c.verdict for c in result.comparisons if c.measure == "realism"}
    assert verdicts["same sentences", "backwards"] == "better"
    assert verdicts["same sentences", "own voices"] == "too close to call"


def test_the_clips_have_their_scores_and_worst_moments(emodb):
    *_, result, sets = emodb
    means = result.clips.groupby("set").realism.mean()
    assert means["backwards"] == pytest.approx(sets["backwards"].realism.score.value)
    assert result.clips[result.clips.role == "real"].realism.mean() == pytest.approx(1)
    assert result.clips[result.clips.set == "buzz"].worst_moment_s.between(1.4, 2).all()


def test_a_rerun_encodes_nothing_and_a_set_does_not_depend_on_the_others(emodb, monkeypatch):
    real, sets, _, results = emodb
    monkeypatch.setattr(realism_frames, "encode_frames", None)
    (again,) = protovox.evaluate(real, sets["own voices"], skip=SKIP).candidates
    assert again.realism == results["own voices"].realism


def test_select_drops_reversed_clips_and_keeps_real_ones(emodb):
    real, sets, *_ = emodb
    dropped = protovox.select(real, sets["backwards"], skip=SKIP).dropped
    assert dropped.detail.str.startswith("realism").sum() >= 4
    assert set(dropped[dropped.detail.str.startswith("realism")].reason) == {"unlike_real"}
    assert "unlike_real" not in protovox.select(real, sets["new sentences"], skip=SKIP).reasons


def test_without_frames_there_is_a_reason(emodb, simulate):
    real, sets, *_ = emodb
    cases = {
        "--skip": protovox.evaluate(real, sets["buzz"], skip=SKIP + ",realism"),
        "needs audio": protovox.evaluate(simulate(["a", "b", "c"]), simulate(["d"])),
        "gives frames": protovox.evaluate(real, sets["buzz"], skip=SKIP, encoder=lambda x: x[4000:4016]),
    }
    for reason, result in cases.items():
        score = result.candidates[0].realism.score
        assert score.value is None and reason in score.reason
        assert result.clips.realism.isna().all()


def test_other_words_than_a_corpus_of_words_has_are_no_finding_unless_reversed(table):
    rows = table("fsdd")
    rows = rows[rows.path.str.endswith(("_0.wav", "_1.wav"))]
    is_real, is_low = rows.speaker.isin(["george", "jackson", "lucas"]), rows.label < "5"
    real, other = (each[["path", "speaker"]] for each in (rows[is_real & is_low], rows[~is_real & ~is_low]))
    backwards = in_memory(rows[~is_real & is_low][["path", "speaker"]], lambda x: x[::-1].copy())
    sets = {"other": in_memory(other, lambda x: x), "backwards": backwards}
    other, backwards = protovox.evaluate(in_memory(real, lambda x: x), sets, skip=SKIP).candidates
    assert "few words" in other.realism.score.reason
    assert not any("realism" in finding.message for finding in other.findings)
    assert any("played backwards" in finding.message for finding in backwards.findings)


def test_one_real_voice_decides_the_check_for_that_voice(table):
    rows = table("excerpts", "WS")[["path", "speaker"]]
    rows = rows[[soundfile.info(path).duration < 5 for path in rows.path]]
    sets = {"own": rows[-4:], "backwards": in_memory(rows[-4:], lambda x: x[::-1].copy())}
    own, backwards = protovox.evaluate(rows[:-4], sets, skip=SKIP).candidates
    assert own.realism.score.reason is None and "unlike_real" not in codes(own) + own.undecided
    assert "unlike_real" in codes(backwards)
