"""Whether two clips have one speaker: a score, and a threshold found on speakers that the score never saw."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from torch import Tensor

from protovox.fewshot.head import Head
from protovox.stats.calibration import fit_temperature
from protovox.stats.intervals import Estimate, Sampled, influence
from protovox.stats.scores import Codes, Floats, divide

LEAST_SPEAKERS = 4
_FOLDS, _MOST_CLIPS = 4, 300  # of a fold


@dataclass(frozen=True)
class Threshold:
    """The score at which as many pairs of one speaker are rejected as pairs of two are accepted."""

    score: float
    temperature: float
    error: Estimate  # that equal error rate

    @classmethod
    def fit(cls, scores: Floats, first: Codes, second: Codes) -> "Threshold":
        """Fit the threshold to each trial's score and its two speakers."""
        same = first == second
        order = np.argsort(scores)
        rejected = np.cumsum(same[order]) / same.sum()
        accepted = 1 - np.cumsum(~same[order]) / (~same).sum()
        crossing = int(np.abs(rejected - accepted).argmin())
        score = float(scores[order[crossing : crossing + 2]].mean())
        even = np.concatenate([np.resize(np.flatnonzero(kind), len(same)) for kind in (same, ~same)])
        logits = np.stack([np.zeros(len(even)), scores[even] - score], axis=1)
        temperature = fit_temperature(logits, same[even].astype(np.intp))
        return cls(score, temperature, error_rate(scores > score, first, second))

    @classmethod
    def of_trials(cls, scores: Floats, first: Codes, second: Codes) -> "Threshold | None":
        """Fit the threshold, or return None unless there are both target and non-target trials."""
        return cls.fit(scores, first, second) if 0 < (first == second).sum() < len(scores) else None

    def probability(self, score: float) -> float:
        """Return the probability of the same speaker, if that was as likely as not beforehand."""
        return float(expit((score - self.score) / self.temperature))


def error_rate(accepted: np.ndarray, first: Codes, second: Codes) -> Estimate:
    """Return the mean of the miss and false alarm rates, with a jackknife interval over the speakers."""
    same, speakers = first == second, np.union1d(first, second)
    cells = 2 * same + (accepted != same)
    counts = np.zeros((speakers[-1] + 1, 4))
    np.add.at(counts, (first, cells), 1)
    np.add.at(counts, (second[~same], cells[~same]), 1)
    total = np.bincount(cells, minlength=4).astype(float)

    def rate(counts: Floats) -> Floats:
        return divide(counts[..., 1::2], counts[..., ::2] + counts[..., 1::2]).mean(-1)

    moves = influence(speakers, rate(total - counts[speakers]))
    return Sampled(float(rate(total)), {"speakers": moves}).share(float(same.sum()))


def cosines(head: Head, blocks: Tensor) -> Floats:
    """Return the cosines of all pairs, whitened within the head's speakers. Shape: (clips, clips)."""
    centred = head.embeddings(blocks) - head.prototypes.centre
    products = centred @ head.metric()(centred).T
    lengths = products.diagonal().clamp(min=1e-20).sqrt()
    return (products / lengths / lengths.unsqueeze(1)).numpy()


def few_speakers(speakers: Codes) -> Codes:
    """Return the rows of a few hundred clips, of so few speakers that each keeps several. It is seeded."""
    rng = np.random.default_rng(0)
    chosen = np.argsort(-np.bincount(speakers).clip(max=5), stable=True)[: _MOST_CLIPS // 5]
    rows = [
        rng.permutation(np.flatnonzero(speakers == each))[: _MOST_CLIPS // len(chosen)] for each in chosen
    ]
    return np.sort(np.concatenate(rows))


def calibrate(head: Head, random: np.random.Generator) -> Threshold | None:
    """Fit the threshold on speaker-independent folds, or return None if there are too few speakers.

    Each fold's speakers are scored by a metric of the others, and a trial's two clips are unrelated.
    """
    examples = head.examples
    if examples.classes < LEAST_SPEAKERS:
        return None
    count = min(_FOLDS, examples.classes // 2)
    folds, trials = (random.permutation(examples.classes) % count)[examples.labels], []
    for fold in range(count):
        rows = np.flatnonzero(folds == fold)
        few = np.unique(examples.labels[rows])[: _MOST_CLIPS // 5]  # so that each keeps several clips
        held = examples.take(rows[np.isin(examples.labels[rows], few)]).sample(_MOST_CLIPS, random)
        others = head.with_examples(examples.take(np.flatnonzero(folds != fold)))
        first, second = np.nonzero(held.groups[:, None] < held.groups)
        trials.append((cosines(others, held.blocks)[first, second], held.labels[first], held.labels[second]))
    return Threshold.of_trials(*map(np.concatenate, zip(*trials, strict=True)))
