"""What `fit --target` wins back on the test channels by each method, and what it costs on clean speech.

Usage: python benchmarks/target.py [--only CORPUS ...] [--channels NAME ...] [--folds 3]

The model is fitted on the clean clips of two thirds of the speakers. The target is 50 clips of the others
over the channel, and the test is their remaining clips. A target of one class is tested on all their clips.
Each method's column is its mapping alone. The default is ridge, and then the target's covariance.
"""

import argparse
import time

import numpy as np
import pandas as pd
from channels import CORPORA, clean_clips, through
from tiny import DATA, sized

import protovox
from protovox.audio.clip import RATE
from protovox.corpus.load import load_corpus
from protovox.corpus.screen import screen
from protovox.recognition.answers import Answers
from protovox.recognition.model import load_clip_model
from protovox.recognition.target import METHODS, Target, with_target
from protovox.stats.scores import encode

TINY_RUNS = ["--only fsdd --channels room --folds 1 --methods shift"]
CHANNELS = "clean", "telephone", "room", "babble"
TARGET_CLIPS = 50


def scored(model, clips, rows, warns=True):
    """A row for each of these clips: whether it is right, and whether `predict` warns of its channel."""
    if warns:
        answers = Answers.of(model, [(np.arange(len(clips)), clips)], len(clips), "cpu")
        logits, warned = answers.logits[rows], answers.in_other_channel[rows]
    else:
        logits, warned = model.score(clips, "cpu")[0][rows], np.nan
    labels = clips.labels[rows]
    right = np.array(model.classes)[logits.argmax(1)] == labels
    return pd.DataFrame({"label": labels, "right": right, "warned": warned})


def fold_results(clips, tested, options, seed):
    """Yield the tested clips' results for each channel, mix of the target and method."""
    (training,) = screen([load_corpus(clips[~tested])])
    model, random = load_clip_model(protovox.fit(training)), np.random.default_rng(seed)
    order, lone = random.permutation(tested.sum()), model.classes[seed % len(model.classes)]
    for channel in options.channels:
        (heard,) = screen([load_corpus(through(clips[tested], channel))])
        of_one = order[heard.labels[order] == lone]
        mixes = {
            "all classes": (order[:TARGET_CLIPS], order[sized(TARGET_CLIPS, 0) :]),
            "one class": (of_one[:TARGET_CLIPS], order),
        }
        for mix, (given, rows) in mixes.items():
            if mix == "one class" and (channel not in options.one_class or len(given) < 10):
                continue
            keys = {"channel": channel, "mix": mix}
            yield scored(model, heard, rows).assign(**keys, method="nothing")
            for method in options.methods:
                start = time.process_time()
                target = Target.read(heard.take(given), method, training, model.task, False, seed)
                assert target is not None
                adapted = target.transposed(model, training, "cpu")
                print(
                    f"  {channel}, {mix}, {time.process_time() - start:.0f} CPU s: {adapted.target_note}",
                    flush=True,
                )
                yield scored(adapted, heard, rows, warns=False).assign(**keys, method=method)
                if method == "ridge":
                    yield scored(with_target(adapted), heard, rows).assign(**keys, method="default")


def few_clips(name):
    """At the tiny size, `clean_clips` are too few for a target."""
    corpus = load_corpus(DATA / name)
    audio = dict(corpus.waveforms())
    table = corpus.table[["label", "speaker"]]
    return table.assign(audio=[audio[row] for row in table.index], sample_rate=RATE)[::2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CORPORA, default=CORPORA)
    parser.add_argument("--channels", nargs="+", default=CHANNELS)
    parser.add_argument("--one-class", nargs="*", default=["clean", "babble"], help="Channels to try it on.")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--folds", type=int, default=3)
    options = parser.parse_args()
    for name in options.only:
        clips = sized(clean_clips, few_clips)(name)
        folds = encode(clips["speaker"].to_numpy()) % 3
        rows = pd.concat(
            each
            for fold in (2, 1, 0)[: options.folds]
            for each in fold_results(clips, folds == fold, options, fold)
        )
        recalls = rows.groupby(["mix", "channel", "method", "label"], sort=False).mean().reset_index()
        for title, column in ("UAR", "right"), ("Share of clips that predict warns of", "warned"):
            table = recalls.pivot_table(column, ["mix", "channel"], "method", sort=False)
            print(f"{name}: {title}\n{table.round(3).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
