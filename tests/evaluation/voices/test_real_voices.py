from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from protovox.audio.transforms.waveform import add_noise
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Embeddings
from protovox.corpus.load import load_corpus
from protovox.encoders.embedder import Embedder
from protovox.errors import InputError
from protovox.evaluation.voices.real_voices import RealVoices

WIDTH = 200
VOICES = np.random.default_rng(0).normal(size=(12, WIDTH))
WORDS = np.random.default_rng(1).normal(size=(4, WIDTH))  # directions in which every speaker varies widely


def made_up(voices, seed, offset=0.0):
    """A corpus without audio, its embeddings, and the names of the given voices."""
    rng = np.random.default_rng(seed)
    values = VOICES[voices] + rng.normal(size=(len(voices), WIDTH)) + offset
    values += 1.5 * rng.normal(size=(len(voices), len(WORDS))) @ WORDS
    corpus = Corpus("made up", pd.DataFrame({"path": [f"{seed}-{n}" for n in range(len(voices))]}), None)
    return corpus, Embeddings(values[:, None].astype(np.float32)), np.array(voices).astype(str).astype(object)


def real_voices(speakers, clips=30):
    corpus, embeddings, names = made_up(np.repeat(np.arange(speakers), clips), 0)
    return RealVoices(corpus, embeddings, names, np.arange(len(corpus)))


@pytest.mark.parametrize("speakers", [1, 2, 6])
def test_new_clips_score_as_the_baseline_does_and_strangers_are_wrong(speakers):
    voices, own = real_voices(speakers), np.repeat(np.arange(speakers), 120 // speakers)
    corpus, embeddings, names = made_up(own, 1)
    right, strangers = (voices.score(*made_up(each, 1)[:2], names) for each in (own, own + 6))
    assert right.similarity.mean() == pytest.approx(right.real_similarity.mean(), abs=0.02)
    assert right.wrong.mean() <= 0.02 and right.real_wrong.mean() <= 0.04 and not right.undecided
    assert strangers.wrong.mean() > 0.95
    assert voices.match_names(corpus, embeddings, names) == dict.fromkeys(names, True)
    assert voices.match_names(*made_up(own + 6, 1)[:2], names) == dict.fromkeys(names, False)


def test_only_the_swapped_clips_are_wrong_even_through_another_channel():
    voices, own = real_voices(8), np.tile(np.arange(8), 10)
    corpus, embeddings, names = made_up(own, 1, offset=2 * VOICES[11])
    names[:8] = np.roll(names[:8], 1)
    scores = voices.score(corpus, embeddings, names)
    assert scores.similarity[8:].mean() < 0.7 * scores.real_similarity.mean()
    assert scores.wrong[:8].all() and scores.wrong[8:].mean() < 0.03


def test_a_voice_that_is_only_somewhat_different_is_undecided():
    corpus, embeddings, names = made_up([0] * 60, 1, offset=0.72 * VOICES[11])
    scores = real_voices(1, clips=200).score(corpus, embeddings, names)
    assert scores.wrong.mean() < 0.1 and "Listen to some" in scores.undecided


def test_a_copy_is_not_compared_with_its_original_or_that_clips_duplicate():
    corpus, embeddings, names = made_up(np.repeat([0, 1, 2], 10), 0)
    twice = np.repeat(np.arange(30), 2)
    voices = RealVoices(corpus.take(twice), embeddings.take(twice), names[twice], twice)
    copies = voices.score(corpus, embeddings, names, made_from=2 * np.arange(30))
    np.testing.assert_allclose(copies.similarity, copies.real_similarity[::2], atol=1e-5)
    assert voices.score(corpus, embeddings, names).similarity.mean() > copies.similarity.mean() + 0.1


def test_clips_that_name_no_real_speaker_get_no_score():
    voices = real_voices(2)
    corpus, embeddings, _ = made_up([0, 1, 5], 1)
    scores = voices.score(corpus, embeddings, np.array(["0", "", "unknown"], object))
    assert np.isnan(scores.similarity).tolist() == [False, True, True] and not scores.wrong.any()
    assert "speaker or a reference" in voices.score(corpus, embeddings, np.full(3, "", object)).undecided


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("speakers", "clips"), [(1, 1), (1, 2), (1, 5), (2, 1), (10, 1)])
def test_too_few_real_clips_decide_nothing_and_say_so(speakers, clips):
    voices = real_voices(speakers, clips)
    corpus, embeddings, names = made_up([11] * 6, 1)
    names[:] = "0"
    scores = voices.score(corpus, embeddings, names)
    assert "several clips of each speaker" in scores.undecided and not scores.wrong.any()
    assert voices.match_names(corpus, embeddings, names) == {}


def test_a_large_real_corpus_is_sampled_from_every_speaker():
    corpus, embeddings, names = made_up([0] * 3000 + [1] * 20, 0)
    scores = RealVoices(corpus, embeddings, names, np.arange(3020)).score(*made_up([0, 1], 1))
    assert len(scores.real_rows) <= 1000 and (scores.real_rows >= 3000).sum() == 20


@pytest.fixture(scope="module")
def digits(data):
    """The voices of three speakers' digits, new digits of theirs, and a function that scores a corpus."""
    corpus = load_corpus(data / "fsdd")
    takes = corpus.table["path"].str.extract(r"_(\d+)\.wav$")[0].astype(int)
    known = corpus.table["speaker"].isin(["george", "jackson", "theo"])
    real, new = (corpus.take(np.flatnonzero(known & rows)) for rows in (takes < 3, takes == 3))
    embed = Embedder([real], None, "cpu")
    voices = RealVoices(real, embed(real), real.column("speaker"), np.arange(len(real)), embed=embed.of_audio)
    return real, new, lambda clips, names: voices.score(clips, embed(clips), np.asarray(names, object))


def test_real_speakers_pass_with_noise_too_and_fail_under_each_others_names(digits):
    _, new, score = digits
    names, rng = new.column("speaker"), np.random.default_rng(0)
    audio = [add_noise(samples, 30, rng) for _, samples in sorted(new.waveforms(), key=lambda pair: pair[0])]
    assert score(new, names).wrong.sum() <= 1
    assert score(load_corpus({"audio": audio, "rate": 16000}, labelled=False), names).wrong.sum() <= 2
    assert score(new, np.where(names == "theo", "george", "theo")).wrong.all()


def test_a_reference_outranks_the_name_and_is_compared_one_clip_against_one(digits):
    real, new, score = digits
    names, last = new.column("speaker"), real.table.groupby("speaker")["path"].last()

    def with_references(paths):
        return score(replace(new, table=new.table.assign(reference=list(paths))), names)

    right, other = (
        with_references(last[names]),
        with_references(last[np.where(names == "theo", "george", "theo")]),
    )
    assert right.to_references and right.wrong.sum() <= 1 and other.wrong.all()
    assert right.real_similarity.mean() < score(new, names).real_similarity.mean() - 0.1
    assert right.similarity.mean() == pytest.approx(right.real_similarity.mean(), abs=0.08)
    with pytest.raises(InputError, match=r"gone\.wav: no such file"):
        with_references(["/nowhere/gone.wav"] * len(new))


def test_references_of_unknown_speakers_leave_the_check_undecided(digits, data):
    _, _, score = digits
    paths = [str(data / "fsdd" / f"{digit}_lucas_0.wav") for digit in range(10)]
    clips = load_corpus(pd.DataFrame({"path": paths}), labelled=False)
    scores = score(replace(clips, table=clips.table.assign(reference=np.roll(paths, 1))), [""] * 10)
    assert np.isfinite(scores.similarity).all() and "--speaker-encoder" in scores.undecided
