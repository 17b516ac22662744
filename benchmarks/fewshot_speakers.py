"""Speaker verification: the constants of `verify` without a model, and the equal error rates with one.

    python benchmarks/fewshot_speakers.py PATH/TO/data

The threshold is fitted on EmoDB and the digits, and its error is measured on RAVDESS.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from tiny import sized

import protovox
from protovox.corpus.load import load_corpus
from protovox.encoders.recipe import spectra_of_parts
from protovox.fewshot.verification import Threshold, closeness, error_rate
from protovox.recognition.model import Model
from protovox.stats.scores import encode

TINY_RUNS = ["{data}"]
TRIALS = sized(2000, 30)  # of each kind


def trials(folder, random):
    """Scores and speakers of random pairs that say different things, where the corpus tells."""
    corpus = load_corpus(folder)
    speakers = encode(corpus.column("speaker"))
    said = corpus.column("sentence") if all(corpus.column("sentence")) else corpus.labels
    pairs = random.integers(len(corpus), size=(200 * TRIALS, 2))
    pairs = pairs[said[pairs[:, 0]] != said[pairs[:, 1]]]
    same = speakers[pairs[:, 0]] == speakers[pairs[:, 1]]
    pairs = np.concatenate([pairs[same][:TRIALS], pairs[~same][:TRIALS]])
    spectra = {row: spectra_of_parts(samples) for row, samples in corpus.waveforms()}
    return np.array([closeness(torch.stack([spectra[a], spectra[b]])) for a, b in pairs]), *speakers[pairs].T


data, random = Path(sys.argv[1]), np.random.default_rng(0)
emodb, digits, ravdess = (trials(data / name, random) for name in ("emodb", "fsdd", "ravdess"))
digits = digits[0], digits[1] + 100, digits[2] + 100
general = Threshold.fit(*map(np.concatenate, zip(emodb, digits, strict=True)))
print(f"Without a model: threshold {general.score:.3f}, temperature {general.temperature:.3f}")
for name, (scores, first, second) in {"emodb": emodb, "fsdd": digits, "ravdess": ravdess}.items():
    own = Threshold.fit(scores, first, second)
    print(
        f"  {name}: error {error_rate(scores > general.score, first, second)}; equal at {own.score:.2f}: "
        f"{own.error.value:.3f}"
    )
for name in ("emodb", "fsdd", "ravdess"):
    model = protovox.fit(data / name, label="speaker")
    assert isinstance(model, Model) and model.threshold
    print(f"With a model of {name}: {model.threshold.error}")
