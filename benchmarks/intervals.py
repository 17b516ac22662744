"""Do the 95% intervals cover the truth? On simulated speakers, whose true scores are known.

A clip is its class, its speaker, that speaker's way with the class, and noise. The truth is the mean score
over all the simulated studies of one size.
"""

import argparse

import numpy as np
import pandas as pd
from tiny import sized

from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Embeddings
from protovox.evaluation.clipset import ClipSet
from protovox.evaluation.judge import Judge
from protovox.evaluation.scores.diversity import measure_diversity
from protovox.evaluation.scores.similarity import measure_similarity

TINY_RUNS = ["--runs 2"]
CLASSES, DIMENSIONS = list("abcd"), 32
WORLDS = {  # the deviations of class, speaker and manner, where the noise has 1; and the clips of each cell
    "speakers differ much": (0.55, 0.8, 0.4, 8),
    "speakers differ little": (0.35, 0.4, 0.2, 5),
}


def simulate(name, world, speakers, named, rng):
    between, voice, manner, takes = WORLDS[world]
    means = np.random.default_rng(0).normal(0, between, (len(CLASSES), DIMENSIONS))
    cells = (
        means
        + rng.normal(0, voice, (speakers, 1, DIMENSIONS))
        + rng.normal(0, manner, (speakers, *means.shape))
    )
    vectors = cells[:, :, None] + rng.normal(size=(speakers, len(CLASSES), takes, DIMENSIONS))
    speaker, label, _ = np.indices(vectors.shape[:3]).reshape(3, -1)
    table = pd.DataFrame(
        {"path": [f"{name} {row}" for row in range(len(label))], "label": np.array(CLASSES)[label]}
    )
    if named:
        table["speaker"] = [f"{name} {number}" for number in speaker]
    embedding = Embeddings(vectors.reshape(-1, 1, DIMENSIONS).astype(np.float32))
    return ClipSet(Corpus(name, table, None, embedding), CLASSES, embedding, None, None, seed=0)


def study(world, speakers, named, rng):
    judge = Judge(simulate("real", world, speakers, True, rng))
    clips = simulate("new", world, speakers, named, rng)
    scored = judge.score(clips)
    diversity = measure_diversity(scored)
    trial, extra, _ = judge.trial(scored)
    f1 = measure_similarity(scored, judge.voices(clips)).f1
    return {
        "f1": f1,
        "novelty": diversity.novelty,
        "spread": diversity.spread,
        "gain": trial.gain(extra, None).estimate(),
    }


def coverage(world, speakers, named, runs, seed):
    studies = [study(world, speakers, named, np.random.default_rng([seed, run])) for run in range(runs)]
    covered = {}
    for measure in studies[0]:
        value, low, high = np.array(
            [[getattr(each[measure], end) for each in studies] for end in ("value", "low", "high")]
        )
        covered[measure] = np.mean((low <= value.mean()) & (value.mean() <= high))
    return covered


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    counts = sized((4, 6, 20), (4,))
    settings = [
        (world, speakers, named) for world in WORLDS for named in (True, False) for speakers in counts
    ]
    rows = {setting: coverage(*setting, arguments.runs, arguments.seed) for setting in settings}
    print(pd.DataFrame(rows).T.rename_axis(["world", "speakers", "named"]).round(3))
