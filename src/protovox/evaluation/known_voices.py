"""Speaker identification among the real speakers, to tell whom a candidate imitates."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from protovox.corpus.embeddings import Embeddings
from protovox.evaluation.baseline import Classifier, clip_folds
from protovox.evaluation.clipset import RealSet
from protovox.evaluation.distances import nearest
from protovox.stats.calibration import fit_temperature, probabilities
from protovox.stats.scores import Codes, Floats, encode


@dataclass(frozen=True)
class Identified:
    """What the real speakers' prototypes make of some clips."""

    speaker: Codes  # the nearest
    likeness: Floats  # how far towards that speaker: 1 for their own held-out clips, 0 for the average voice
    match: Floats  # the probability of the intended speaker; NaN without one


class KnownVoices:
    """A prototype for each real speaker, calibrated on their own held-out clips."""

    def __init__(self, real: RealSet) -> None:
        self.names, self.of_real, self._voice = np.unique(real.speakers), encode(real.speakers), real.voice
        self._model = self._fit(np.ones(len(real), dtype=bool))
        fold, logits, reach = clip_folds(real), np.empty((len(real), len(self.names))), np.empty(len(real))
        for test in (fold == number for number in np.unique(fold)):
            logits[test], reach[test] = _locate(self._fit(~test), real.voice[test])
        self.real_hits = logits.argmax(axis=1) == self.of_real  # of each real clip, while held out
        self._temperature, self._usual_reach = (
            fit_temperature(logits, self.of_real),
            max(np.median(reach), 0.1),
        )

    def identify(self, clips: Embeddings, intended: Codes) -> Identified:
        """Find each clip's nearest real speaker. `intended` is the one that it should have, or -1."""

        def measure(rows: slice, block: Embeddings) -> tuple[np.ndarray, ...]:
            logits, reach = _locate(self._model, torch.from_numpy(block.voice))
            chances = probabilities(logits, self._temperature)[np.arange(len(block)), intended[rows]]
            match = np.where(intended[rows] >= 0, chances, np.nan)
            return logits.argmax(axis=1), reach / self._usual_reach, match

        return Identified(*clips.each(measure))

    def strangeness(self, voice: Tensor) -> float:
        """Return the median distance to the nearest real clip, over that of real clips to other speakers'."""
        real, own = map(self._model.prototypes.standardise, (self._voice, voice))
        others = nearest(real, real, barred=(self.of_real, self.of_real))[0]
        return float(np.median(nearest(own, real)[0]) / np.median(others))

    def _fit(self, rows: np.ndarray) -> Classifier:
        cases = np.arange(rows.sum())
        return Classifier.fit(self._voice[rows], self.of_real[rows], cases, len(self.names), "mahalanobis")


def _locate(model: Classifier, voice: Tensor) -> tuple[Floats, Floats]:
    """Return logits, and each clip's place on the line from the average voice (0) to its speaker (1)."""
    logits, prototypes = model.logits(voice), model.prototypes
    if len(prototypes.means) == 1:  # a lone speaker is the average voice
        return logits, np.zeros(len(voice))
    lengths = (prototypes.means * prototypes.directions).sum(dim=1).clamp(min=1e-9)
    places = (prototypes.standardise(voice) @ prototypes.directions.T / lengths).numpy()
    return logits, places[np.arange(len(voice)), logits.argmax(axis=1)]
