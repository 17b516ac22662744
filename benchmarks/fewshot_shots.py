"""The four tasks on new speakers: prototypes by shots, the five methods through `fit`, and "none of these".

    python benchmarks/fewshot_shots.py PATH/TO/data tasks [--encoder NAME]
    python benchmarks/fewshot_shots.py PATH/TO/data methods|new-classes|none-of-these

The folder holds emodb, fsdd and ravdess.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from tiny import sized

import protovox
from protovox.corpus.load import load_corpus
from protovox.fewshot.held_out import uar_estimate
from protovox.fewshot.methods.registry import registered
from protovox.recognition.predict import NONE
from protovox.stats.scores import encode

TINY_RUNS = [
    "{data} tasks",
    "{data} methods --only prototypical",
    "{data} new-classes",
    "{data} none-of-these",
]
SHRUNK = sized({}, {"shots": [1], "queries": 1, "ways": 2, "episodes": 2, "folds": 2})
TASKS: dict[str, tuple[str, dict]] = {
    "emotion": ("emodb", {"shots": [1, 5, 20]}),
    "digits": ("fsdd", {"shots": [1, 5, 20], "folds": 6}),
    "phones": ("emodb/phones.csv", {"shots": [5, 40], "episodes": 50}),
    "speakers": ("ravdess", {"shots": [1, 5], "ways": 20, "label": "speaker"}),
}


def tasks(data, options):
    for name in options.only or TASKS:
        corpus, settings = TASKS[name][0], TASKS[name][1] | SHRUNK
        result = protovox.benchmark(data / corpus, method="prototypical", encoder=options.encoder, **settings)
        print(
            f"{name}, new {result.settings['held_out']}s\n{result.table.round(3).to_string()}\n",
            flush=True,
        )


def methods(data, options):
    """Three fits of each, on four speakers' digits, and tested on the other two."""
    table = load_corpus(data / "fsdd").table
    folds = encode(table["speaker"]) % 3
    for method in options.only or registered():
        predicted, seconds = np.empty(len(table), dtype=object), []
        for fold in range(3):
            start = time.perf_counter()
            model = protovox.fit(table[folds != fold], method=method, encoder=options.encoder)
            seconds.append(time.perf_counter() - start)
            predicted[folds == fold] = protovox.predict(model, table[folds == fold]).predicted
        recall = uar_estimate(encode(table["speaker"]), table["label"].to_numpy(), predicted)
        print(
            f"{method:13} {recall.value:.3f} ({recall.low:.3f} to {recall.high:.3f}), slowest fit "
            f"{max(seconds):.0f} s",
            flush=True,
        )


def new_classes(data, options):
    names = ["prototypical:euclidean", "prototypical:cosine", "prototypical", "prototypical:trained"]
    names += ["siamese", "matching", "meta-lstm", "gnn", "gnn:class", "gnn:global"]
    settings = {"shots": [1, 5], "folds": 3, "steps": sized(None, 1)} | SHRUNK
    print(
        protovox.benchmark(data / "fsdd", method=names, new_classes=True, encoder=options.encoder, **settings)
    )


def none_of_these(data, options):
    """A model of five digits meets new speakers: those digits, the other five, and German sentences."""
    digits, sentences = (load_corpus(data / name).table for name in ("fsdd", "emodb"))
    folds, rows = encode(digits["speaker"]) % 3, []
    for fold in range(3):
        known = digits["label"].isin(np.random.default_rng(fold).permutation(10)[:5].astype(str))
        model = protovox.fit(digits[known & (folds != fold)], encoder=options.encoder)
        tests = {
            "known digits": digits[known & (folds == fold)],
            "other digits": digits[~known & (folds == fold)],
            "sentences": sentences,
        }
        rows.append(
            {
                name: np.mean(protovox.predict(model, clips, none_below=0.05).predicted == NONE)
                for name, clips in tests.items()
            }
        )
    print(f'Share answered "{NONE}" at --none-below 0.05\n{pd.DataFrame(rows).mean().round(3).to_string()}')


if __name__ == "__main__":
    parts = {part.__name__.replace("_", "-"): part for part in (tasks, methods, new_classes, none_of_these)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--encoder")
    parser.add_argument("--only", nargs="+", help="Some of the tasks, or of the methods.")
    arguments = parser.parse_args()
    parts[arguments.part](arguments.data, arguments)
