"""What other channels cost a model that was fitted on clean speech, and what a confounded class captures.

Usage: python benchmarks/fewshot_channels.py costs|confound [CORPUS...]

A third of the speakers is tested, through the channels of `channels.py`, which `fit` does not know. The plain
model is the same one without its degraded copies.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from channels import CHANNELS, CORPORA, clean_clips, through
from sklearn.metrics import balanced_accuracy_score
from tiny import sized

import protovox
from protovox.recognition.model import Model

TINY_RUNS = ["costs fsdd"]


def divided(clips):
    tested = clips["speaker"].isin(sorted(set(clips["speaker"]))[2::3])
    return sized((clips[~tested], clips[tested]), (clips, clips))


def both(model):
    plain = model.head.with_examples(replace(model.head.examples, degraded=None))
    return {"plain": replace(model, head=plain), "default": model}


def answers(model, clips):
    return protovox.predict(model, clips.drop(columns="label")).predicted


def costs(name):
    known, new = divided(clean_clips(name))
    models = both(protovox.fit(known))
    for channel in sized(["clean", *(each for each in CHANNELS if each != "clean")], ["telephone"]):
        heard = new if channel == "clean" else through(new, channel)
        scores = {
            kind: balanced_accuracy_score(new["label"], answers(models[kind], heard)) for kind in models
        }
        print(f"{name:8} {channel:10}", *(f"{kind} {uar:.3f}" for kind, uar in scores.items()), flush=True)


def confound(name):
    """Each of the first four classes in turn is known only over the telephone."""
    known, new = divided(clean_clips(name))
    calls, new_calls, rows = through(known, "telephone"), through(new, "telephone"), []
    for label in sorted(set(known["label"]))[:4]:
        model = protovox.fit(pd.concat([known[known["label"] != label], calls[calls["label"] == label]]))
        assert isinstance(model, Model)
        own, named = (new["label"] == label).to_numpy(), [each.label for each in model.class_confounds]
        for kind, each in both(model).items():
            called, clean = answers(each, new_calls), answers(each, new)
            rows.append(
                {
                    "model": kind,
                    "named": named == [label],
                    "captured": np.mean(called[~own] == label),
                    "own calls": np.mean(called[own] == label),
                    "UAR of calls": balanced_accuracy_score(new["label"], called),
                    "UAR of clean": balanced_accuracy_score(new["label"], clean),
                }
            )
        print(
            name,
            label,
            f"expects {model.expected.value:.2f}, captures {rows[-1]['captured']:.2f}",
            flush=True,
        )
    print(pd.DataFrame(rows).groupby("model").mean().round(2).to_string())


if __name__ == "__main__":
    for corpus in sys.argv[2:] or CORPORA:
        {"costs": costs, "confound": confound}[sys.argv[1]](corpus)
