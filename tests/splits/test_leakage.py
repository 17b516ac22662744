"""Every command that makes folds keeps an altered clip with the clip that its `source` names."""

import numpy as np
import pandas as pd
import pytest

import protovox
from protovox.corpus.load import load_corpus
from protovox.evaluation.scratch_encoder import training_half
from protovox.splits.leakage import keep_together
from protovox.studies.baird.folds import three_folds
from protovox.studies.roger.split import Split

CLIPS = 96


def with_conversions(named, label_each_speaker=False):
    """Noise, and then a conversion of each clip to a new speaker. Only a leak can tell a clip's label."""
    rng = np.random.default_rng(0)
    speakers, vectors = np.arange(CLIPS) % 24, rng.normal(size=(CLIPS, 600))
    labels = speakers % 2 if label_each_speaker else np.arange(CLIPS) // 24
    paths = [f"/corpus/original-{row}-a.wav" for row in range(CLIPS)]
    return pd.DataFrame(
        {
            "path": paths + [f"/corpus/{row}.wav" for row in range(CLIPS)],
            "vector": [*vectors, *(vectors + rng.normal(0, 0.4, vectors.shape))],
            "label": np.tile(labels, 2).astype(str),
            "speaker": [f"{side}{speaker}" for side in "ab" for speaker in speakers],
            "source": [""] * CLIPS + (paths if named else [""] * CLIPS),
        }
    )


def divides_a_pair(sides):
    return bool((np.asarray(sides)[:CLIPS] != np.asarray(sides)[CLIPS:]).any())


def evaluate_leaks(named, *, speakers=None):
    real = with_conversions(named)
    real = real.assign(speaker=speakers or real.speaker)
    result = protovox.evaluate(real, real[:8].drop(columns=["path", "source"]))
    divided = [divides_a_pair(np.isin(range(2 * CLIPS), fold.test)) for fold in result.folds[0]]
    assert any(divided) == (result.real.f1.value > 0.5)
    return any(divided)


def trained_encoder_leaks(named):
    table = with_conversions(named).drop(columns="vector")
    noise = np.random.default_rng(0).normal(0, 0.1, (len(table), 4000))
    corpus = load_corpus(table.assign(audio=list(noise), rate=16000))
    return divides_a_pair(training_half(corpus, seed=0))


def baird_leaks(named):
    table = with_conversions(named)
    own = np.array(["train", "dev", "test"])[pd.factorize(table.speaker)[0] * 3 // 48]
    return divides_a_pair(three_folds(load_corpus(table.assign(split=own)), 0, "cpu")[0].column("split"))


COMMANDS = {
    "evaluate": evaluate_leaks,
    "evaluate, one speaker": lambda named: evaluate_leaks(named, speakers="one"),
    "split": lambda named: divides_a_pair(protovox.split(with_conversions(named), folds=4).table.fold),
    "fit": lambda named: protovox.fit(with_conversions(named)).expected.value > 0.5,
    "fit, clinical": lambda named: protovox.fit(with_conversions(named, True)).expected.value > 0.8,
    "benchmark": lambda named: (
        protovox.benchmark(with_conversions(named), method="prototypical", shots=20).table.recall[0] > 0.45
    ),
    "study baird": baird_leaks,
    "study roger": lambda named: divides_a_pair(
        np.isin(range(2 * CLIPS), Split.of(load_corpus(with_conversions(named)), 0).test)
    ),
    "evaluate --encoder gru": trained_encoder_leaks,
}


@pytest.mark.parametrize("command", COMMANDS)
def test_no_command_divides_a_clip_from_its_source(command):
    assert COMMANDS[command](named=False), "the test must be able to see a leak"
    assert not COMMANDS[command](named=True)


def test_a_chain_of_sources_and_two_copies_of_an_absent_clip_stay_together():
    paths = [f"/corpus/{name}.wav" for name in ("first", "second", "third", "other", "left", "right")]
    sources = ["", paths[0], paths[1], "", "/elsewhere/gone.wav", "/elsewhere/gone.wav"]
    corpus = load_corpus({"path": paths, "source": sources, "vector": np.eye(6), "label": "a"})
    assert keep_together(corpus).tolist() == [0, 0, 0, 1, 2, 2]


@pytest.mark.parametrize(("start", "groups"), [("2.0", [0, 1, 1]), ("", [0, 0, 0])])
def test_a_copy_of_a_segment_stays_with_that_segment_or_else_with_the_whole_recording(start, groups):
    table = {
        "path": ["/corpus/talk.wav", "/corpus/talk.wav", "/corpus/copy.wav"],
        "start": [0, 2, None],
        "end": [1, 3, None],
        "source": ["", "", "/corpus/talk.wav"],
        "source_start": ["", "", start],
    }
    assert keep_together(load_corpus(table | {"vector": np.eye(3), "label": "a"})).tolist() == groups


@pytest.mark.parametrize("change", ["speed", "pitch"])
def test_altered_copies_in_the_real_corpus_leave_the_real_f1_as_it_is(data, tmp_path, change):
    table = pd.read_csv(data / "ravdess/metadata.csv", dtype=str)[["path", "label", "speaker"]]
    table = table[table.path.str[-10:-8] == "01"].assign(path=lambda rows: f"{data}/ravdess/" + rows.path)
    real, other = table[table.speaker.isin(["01", "02"])], table[table.speaker == "03"][:4]
    copies = protovox.augment_corpus(real, change, out=tmp_path).table
    alone, augmented = (
        protovox.evaluate(each.fillna(""), other).real.f1.value for each in (real, pd.concat([copies, real]))
    )
    assert augmented == pytest.approx(alone, abs=0.03)
