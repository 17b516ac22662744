"""The tables of docs/baird-study.md: the study with the small CNN and with Whisper, beside the paper.

python benchmarks/baird_study.py EMODB OUT [--steps 8000]    # half an hour of one core is WaveGAN's
"""

import argparse
from pathlib import Path

import numpy as np
from tiny import sized

import protovox
from protovox.encoders.load import DEFAULT_ENCODER
from protovox.studies.baird.report import PAPER
from protovox.terminal import number

TINY_RUNS = ["{data}/emodb study --steps 1"]
WITHOUT = sized((), ("noise", "specaugment", "time-shift"))


def cell(estimate, signed=False):
    if estimate is None:
        return ""
    value, low, high = (number(estimate[key], signed) for key in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def table(heads, rows):
    print("", *(f"| {' | '.join(row)} |" for row in [heads, ["---"] * len(heads), *rows]), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("corpus")
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=8000)
    given = parser.parse_args()
    reports = [
        protovox.study_baird(
            given.corpus,
            given.out / "cnn",
            wavegan_steps=given.steps,
            without=WITHOUT,
            episodes=sized(None, 1),
        ).report,
        protovox.study_baird(
            given.corpus,
            given.out / "whisper",
            encoder=DEFAULT_ENCODER,
            without=WITHOUT,
            wavegan=given.out / "cnn/wavegan",
        ).report,
    ]
    sets = list(reports[0]["sets"])

    def published(part, name):
        return f"{PAPER[part][name]:.3f}" if name in PAPER[part] else ""

    def scores(part, name):
        for report in reports:
            yield cell((report["similarity"] | report)[part][name])
            yield f"{report['best_of_five'][part][name]:.2f}"

    for part in PAPER:
        rows = [[name, published(part, name), *scores(part, name)] for name in sets]
        table([part, "paper", "CNN", "best", "Whisper", "best"], rows)
    table(
        ["gain on Folds 2 and 3", "CNN", "Whisper"],
        [[name, *(cell(report["gain"]["fold-2+3"][name], True) for report in reports)] for name in sets[1:]],
    )
    distances = [report["diversity"][model] for report in reports for model in ("fold-1", "fold-2+3")]
    table(
        ["diversity", "CNN, Fold-1", "CNN, Fold-2+3", "Whisper, Fold-1", "Whisper, Fold-2+3"],
        [[name, *(f"{np.mean(list(each[name].values())):.2f}" for each in distances)] for name in sets],
    )
