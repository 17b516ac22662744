"""How often do the comparisons find a difference between equal sets? On simulated systems.

Three equal systems each read 30 sentences in four voices. Sentences differ in difficulty, and each system has
its own luck with each sentence. In the first world the systems are equal for the voices tested. In the second
each also has its own way with each speaker, so they are equal only over all speakers.
"""

import argparse

import numpy as np
import pandas as pd

from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Embeddings
from protovox.evaluation.clipset import UNLABELLED, ClipSet, Encoded
from protovox.evaluation.scores.clip_means import FAULTS, VOICE, WER, ClipMean
from protovox.evaluation.scores.comparisons import compare

TINY_RUNS = ["--runs 2"]
SYSTEMS, SPEAKERS, SENTENCES = 3, 4, 30
SPEAKER, SENTENCE = np.indices((SPEAKERS, SENTENCES)).reshape(2, -1)


def clip_set(name, shared):
    """With `shared`, the sets have the same speakers and sentences."""
    own = "" if shared else name
    table = pd.DataFrame(
        {"speaker": [f"{own}{n}" for n in SPEAKER], "sentence": [f"{own}{n}" for n in SENTENCE]}
    )
    embeddings = Embeddings(np.zeros((len(table), 1, 1), np.float32))
    return ClipSet(Encoded(Corpus(name, table, None, embeddings), embeddings), UNLABELLED, 0, False)


def study(sets, shared, speakers_matter, rng):
    common, contenders = rng.normal(0, 0.8, SENTENCES), []
    for clips in sets:
        hardness = (common if shared else rng.normal(0, 0.8, SENTENCES)) + rng.normal(0, 0.4, SENTENCES)
        level = hardness[SENTENCE] + rng.normal(0, 0.5 * speakers_matter, SPEAKERS)[SPEAKER]
        scores = {
            WER: ClipMean(clips, rng.poisson(0.5 * np.exp(level)).astype(float), 15.0, counts=True),
            FAULTS: ClipMean(clips, (rng.logistic(level) > 2.5).astype(float), counts=True),
            VOICE: ClipMean(clips, 0.7 + 0.05 * rng.normal(-level)),
        }
        contenders += [score.contender(measure) for measure, score in scores.items()]
    answer = "new_speakers_verdict" if speakers_matter else "verdict"
    wrong = {each.measure for each in compare(contenders) if getattr(each, answer) != "too close to call"}
    return {measure.name: measure.name in wrong for measure in scores}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    runs, rng, rows = parser.parse_args().runs, np.random.default_rng(0), {}
    for shared in (True, False):
        sets = [clip_set(f"system {number}", shared) for number in range(SYSTEMS)]
        for answer, speakers_matter in (("tested voices", False), ("new speakers", True)):
            found = pd.DataFrame([study(sets, shared, speakers_matter, rng) for _ in range(runs)])
            rows["same sentences" if shared else "other sentences", answer] = found.mean()
    print("Studies in which any pair of equal sets is called different:", pd.DataFrame(rows).T, sep="\n")
