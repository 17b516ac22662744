"""Which real speaker a clip sounds like."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from protovox.corpus.corpus import Texts
from protovox.corpus.embeddings import Embeddings
from protovox.evaluation.cases import Classifier, fit_cases
from protovox.evaluation.distances import nearest
from protovox.evaluation.reference import Reference, finite_logits
from protovox.stats.calibration import fit_temperature, probabilities
from protovox.stats.scores import Codes, Floats, encode


@dataclass(frozen=True)
class Heard:
    """What the real speakers' prototypes make of some clips."""

    speaker: Codes  # the nearest
    likeness: Floats  # how far towards that speaker: 1 for their own held-out clips, 0 for the average voice
    match: Floats  # the probability of the intended speaker; NaN without one


@dataclass(frozen=True, eq=False)
class KnownVoices:
    reference: Reference

    @cached_property
    def names(self) -> Texts:
        return np.unique(self.reference.real.speakers)

    @cached_property
    def of_real(self) -> Codes:
        return encode(self.reference.real.speakers)

    @cached_property
    def held_out(self) -> tuple[Floats, Floats]:
        """Each real clip's logits and reach while it is held out."""
        voice, fold = self.reference.real.voice, self.reference.clip_folds
        logits, reach = np.empty((len(voice), len(self.names))), np.empty(len(voice))
        for test in (fold == number for number in np.unique(fold)):
            logits[test], reach[test] = _locate(self._fit(~test), voice[test])
        return logits, reach

    def hear(self, clips: Embeddings, intended: Codes) -> Heard:
        real_logits, real_reach = self.held_out
        temperature, usual = (
            fit_temperature(real_logits, self.of_real),
            max(float(np.median(real_reach)), 0.1),
        )

        def measure(rows: slice, block: Embeddings) -> tuple[np.ndarray, ...]:
            logits, reach = _locate(self._model, torch.from_numpy(block.voice))
            chances = probabilities(logits, temperature)[np.arange(len(block)), intended[rows]]
            return logits.argmax(axis=1), reach / usual, np.where(intended[rows] >= 0, chances, np.nan)

        return Heard(*clips.each(measure))

    def strangeness(self, voice: Tensor) -> float:
        """Median distance to the nearest real clip, over that of real clips to other speakers'."""
        real = self._model.standardise(self.reference.real.voice)
        others = nearest(real, real, barred=(self.of_real, self.of_real))[0]
        return float(np.median(nearest(self._model.standardise(voice), real)[0]) / np.median(others))

    @cached_property
    def _model(self) -> Classifier:
        return self._fit(np.ones(len(self.of_real), dtype=bool))

    def _fit(self, rows: np.ndarray) -> Classifier:
        voice = self.reference.real.voice[rows]
        return fit_cases(voice, self.of_real[rows], np.arange(len(voice)), len(self.names), "mahalanobis")


def _locate(model: Classifier, voice: Tensor) -> tuple[Floats, Floats]:
    """Logits, and each clip's position on the line from the average voice (0) to its nearest speaker (1)."""
    logits = finite_logits(model, voice)
    lengths = (model.prototypes.means * model.prototypes.directions).sum(dim=1).clamp(min=1e-9)
    positions = (model.standardise(voice) @ model.prototypes.directions.T / lengths).numpy()
    return logits, positions[np.arange(len(voice)), logits.argmax(axis=1)]
