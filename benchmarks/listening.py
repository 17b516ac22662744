"""Simulates listening tests, to measure the coverage of their intervals and the screening of listeners.

python benchmarks/listening.py [--studies 1000]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import ndtr

from protovox.evaluation.listening.mos import differences, mean_score, score_estimate
from protovox.evaluation.listening.screening import screen_listeners

TINY_RUNS = ["--studies 5"]

# Standard deviations, in points, of: listener, sentence, listener by system, clip, and single rating.
PANELS = {"typical": (0.45, 0.25, 0.2, 0.3, 0.65), "mostly noise": (0.1, 0.05, 0.05, 0.1, 0.9)}
SIZES = [(3, 6), (5, 20), (20, 6), (20, 20)]  # listeners, sentences
QUALITY = 3.8  # of equal systems, before ratings are rounded and held within the scale


def simulate(qualities, listeners, sentences, spreads, rng):
    """Draw each listener's rating of each system's reading of each sentence. System 0 is real speech."""
    shape = listeners, len(qualities), sentences
    axes = (0,), (2,), (0, 1), (1, 2), (0, 1, 2)
    latent = np.reshape(qualities, (1, -1, 1)) + sum(
        rng.normal(0, spread, [size if axis in own else 1 for axis, size in enumerate(shape)])
        for spread, own in zip(spreads, axes, strict=True)
    )
    listener, system, sentence = np.indices(shape).reshape(3, -1)
    scores = latent.round().clip(1, 5).ravel()
    columns = {"listener": listener.astype(str), "system": system, "sentence": sentence.astype(str)}
    columns |= {"clip": system * sentences + sentence, "role": np.where(system, "candidate", "real")}
    return pd.DataFrame(columns | {"score": scores, "answer": scores, "reaction_s": 1.0})


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def intervals(listeners, sentences, spreads, studies, rng):
    """Measure how often intervals hold the truth, and how often three equal systems are told apart."""
    truth = 1 + ndtr((QUALITY - np.arange(1.5, 5)) / np.linalg.norm(spreads)).sum()
    ours, usual, paired, false = [], [], [], []
    for _ in range(studies):
        systems = dict(list(simulate([QUALITY] * 3, listeners, sentences, spreads, rng).groupby("system")))
        means = {name: mean_score(rows, True) for name, rows in systems.items()}
        for name, rows in systems.items():
            found = score_estimate(means[name], len(rows), True)
            ours.append(holds(found, truth))
            usual.append(abs(found.value - truth) <= 1.96 * rows["score"].sem())
        pairs = differences(means, True)
        paired += [holds(pair.difference, 0) for pair in pairs]
        false.append(any(pair.significant for pair in pairs))
    return [np.mean(each) for each in (ours, usual, paired, false)]


def screening(qualities, studies, rng):
    """Measure how often nine attentive listeners, and one who answers at random, are left out."""
    attentive, careless = [], []
    for _ in range(studies):
        responses = simulate(qualities, 10, 20, PANELS["typical"], rng)
        guesser = responses["listener"] == "0"
        responses.loc[guesser, "score"] = responses.loc[guesser, "answer"] = rng.integers(1, 6, guesser.sum())
        first, *others = screen_listeners(responses, list("0123456789"), guesser.sum(), True)
        careless.append(not first.used)
        attentive += [not each.used for each in others]
    return np.mean(attentive), np.mean(careless)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    studies, rng = parser.parse_args().studies, np.random.default_rng(0)
    print("panel, listeners, sentences: MOS covered, by 1.96 SE, difference covered, false difference")
    for name, spreads in PANELS.items():
        for size in SIZES:
            print(
                name,
                *size,
                *(f"{share:.3f}" for share in intervals(*size, spreads, studies, rng)),
                flush=True,
            )
    print("qualities: attentive listeners left out, random listeners left out")
    for qualities in ([4.4, 4.0, 3.6, 3.2, 2.6], [4.0] * 5):
        print(qualities, *(f"{share:.3f}" for share in screening(qualities, max(1, studies // 10), rng)))


if __name__ == "__main__":
    main()
