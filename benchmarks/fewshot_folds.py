"""RAVDESS on its six actor-disjoint folds, through `fit` and `predict`: UAR, calibration and adaptation.

Usage: python benchmarks/fewshot_folds.py PATH/TO/ravdess [--encoder openai/whisper-small]
"""

import argparse

import numpy as np
import pandas as pd
from tiny import sized

import protovox
from protovox.corpus.load import load_corpus
from protovox.fewshot.held_out import uar_estimate
from protovox.recognition.model import Model
from protovox.stats.scores import encode

TINY_RUNS = ["{data}/ravdess"]


def calibration_error(confidence, right, bins=15):
    """The gap between confidence and accuracy, averaged over clips in bins of equal width."""
    gaps = np.bincount((confidence * bins).astype(int).clip(max=bins - 1), confidence - right)
    return np.abs(gaps).sum() / len(right)


def mixes(test, random):
    """The test clips as they are, and with each speaker's classes made uneven."""

    def each_speaker(pick):
        return pd.concat(
            pick(own, random.permutation(own["label"].unique())) for _, own in test.groupby("speaker")
        )

    def mostly_one(own, classes):
        main = own["label"] == classes[0]
        return pd.concat([own[main], own[~main].sample(2, random_state=random)])

    return {
        "all clips": test,
        "16 clips a speaker": test.groupby("speaker").sample(sized(16, 4), random_state=random),
        "half of the classes": each_speaker(lambda own, classes: own[own["label"].isin(classes[:4])]),
        "mostly one class": each_speaker(mostly_one),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ravdess")
    parser.add_argument("--encoder")
    options = parser.parse_args()
    table, random, parts = load_corpus(options.ravdess).table, np.random.default_rng(0), []
    for fold, test in list(table.groupby("fold"))[: sized(None, 2)]:
        model = protovox.fit(table[table["fold"] != fold], encoder=options.encoder)
        assert isinstance(model, Model)
        shrinkage = model.head.choice.shrinkage
        print(
            f"fold {fold}: layers {model.layers}, shrinkage {shrinkage}, expects {model.expected.value:.3f}",
            flush=True,
        )
        for mix, clips in mixes(test, random).items():
            for adapt in (False, True):
                result = protovox.predict(model, clips.drop(columns="label"), adapt_speaker=adapt)
                answers = {"predicted": result.predicted, "confidence": result.probabilities.max(1)}
                parts.append(clips.assign(mix=mix, adapt=adapt, **answers))
    for (mix, adapt), part in pd.concat(parts).groupby(["mix", "adapt"], sort=False):
        labels, predicted = part["label"].to_numpy(), part["predicted"].to_numpy()
        recall = uar_estimate(encode(part["speaker"]), labels, predicted)
        error = calibration_error(part["confidence"].to_numpy(), labels == predicted)
        print(
            f"{mix:20} {'adapted' if adapt else '':8} UAR {recall.value:.3f} "
            f"({recall.low:.3f} to {recall.high:.3f}), calibration error {error:.3f}"
        )


if __name__ == "__main__":
    main()
