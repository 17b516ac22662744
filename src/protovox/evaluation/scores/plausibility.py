"""Plausibility: does training with the candidates improve F1 on real speakers whom nothing has seen?"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from protovox.audio.clip import Waveform
from protovox.audio.measures import speech_span
from protovox.audio.transforms.waveform import add_noise
from protovox.corpus.embeddings import Rows
from protovox.encoders.hardware import side_by_side
from protovox.evaluation.cases import fit_cases
from protovox.evaluation.clipset import ClipSet, Encode
from protovox.evaluation.reference import Reference, finite_logits
from protovox.evaluation.results import GainAtSize, Plausibility, TrainingFold
from protovox.evaluation.scores.protocol import Protocol, few_tested_note
from protovox.evaluation.scores.similarity import Tally
from protovox.stats.intervals import Estimate, Sampled, jackknife
from protovox.stats.scores import Codes, Floats, macro_f1

SIZES = (5, 10)  # real cases for each class, besides all of them
_LEAST_TRIALS = 12  # folds times draws, at each of those sizes
_SMALL_FIT = 1000  # clips, up to which a fit is too small to share among cores
_SHARED_TRAINING = 1.1  # folds share their training clips, which the jackknife over tested speakers misses


@dataclass(frozen=True)
class Extra:
    """Clips to add to the training data."""

    vectors: Tensor
    labels: Codes
    cases: Codes
    made_from: Codes  # (any, clips): rows of the real corpus, or -1
    allowed: list[Rows]  # in each fold


@dataclass(frozen=True, eq=False)
class Trial:
    """Training and testing under one protocol. Every set meets the same draws of real clips."""

    reference: Reference
    protocol: Protocol
    _baselines: dict[int | None, Floats] = field(default_factory=dict)

    @cached_property
    def sizes(self) -> list[int | None]:
        real = self.reference.real
        cases = (real.one_a_case(train) for train, _ in self.protocol.splits)
        largest = min(np.bincount(real.labels[rows]).max() for rows in cases)
        return [*(size for size in SIZES if size < largest), None]

    def baseline(self, size: int | None) -> Floats:
        if size not in self._baselines:
            self._baselines[size] = self.run(None, size)
        return self._baselines[size]

    def run(self, extra: Extra | None, size: int | None, favoured: Rows | None = None) -> Floats:
        """Each tested unit's confusion matrix, averaged over draws of `size` real clips for each class.

        A size of None is all of them, and 0 trains on the extra clips alone. `favoured` rows are drawn first.
        """
        real, rng = self.reference.real, self.reference.real.rng()
        classes, tested = len(real.classes), self.protocol.tested
        draws = -(-_LEAST_TRIALS // len(self.protocol.splits)) if size else 1
        trials = [
            (number, draw, test, train if size is None else _draw(real, train, size, favoured, rng))
            for number, (train, test) in enumerate(self.protocol.splits)
            for draw in range(draws)
        ]
        logits, content = np.zeros((draws, len(real), classes)), real.content

        def fit_and_test(number: int, draw: int, test: Rows, rows: Rows) -> None:
            vectors, labels, cases = content[rows], real.labels[rows], real.cases[rows]
            if extra is not None:
                added = extra.allowed[number]
                if size:  # a copy of a clip that was left out would bring it back
                    kept = np.append(np.isin(real.related, real.related[rows]), True)
                    added = added[kept[extra.made_from[:, added]].all(axis=0)]
                vectors = torch.cat([vectors, extra.vectors[added]])
                labels = np.concatenate([labels, extra.labels[added]])
                cases = np.concatenate([cases, -1 - extra.cases[added]])
            model = fit_cases(vectors, labels, cases, classes, self.reference.distance)
            logits[draw, test] = finite_logits(model, content[test])

        side_by_side(fit_and_test, trials, small=len(real) + len(extra.labels if extra else ()) <= _SMALL_FIT)
        return np.mean([Tally.of(real, tested, each[tested]).parts for each in logits], axis=0)

    @cached_property
    def tested(self) -> Rows:
        """One row for each case that is tested."""
        return self.reference.real.one_a_case(self.protocol.tested)

    def f1(self, parts: Floats) -> Sampled:
        return jackknife(self.reference.real.units_of(self.tested).names, parts, macro_f1)

    def gain(self, extra: Extra, size: int | None, favoured: Rows | None = None) -> Sampled:
        baseline = self.baseline(size) if favoured is None or size is None else self.run(None, size, favoured)
        paired = self.f1(self.run(extra, size, favoured)) - self.f1(baseline)
        return paired.scaled("speakers", _SHARED_TRAINING).at_least(0.5 / len(self.tested))


def _draw(real: ClipSet, rows: Rows, size: int, favoured: Rows | None, rng: np.random.Generator) -> Rows:
    """The rows of `size` cases of each class."""
    shuffled = rng.permutation(real.one_a_case(rows))
    if favoured is not None:
        shuffled = shuffled[np.argsort(~np.isin(real.cases[shuffled], real.cases[favoured]), stable=True)]
    drawn = np.concatenate([shuffled[real.labels[shuffled] == label][:size] for label in real.present])
    return rows[np.isin(real.cases[rows], real.cases[drawn])]


def as_extra(clips: ClipSet, made_from: Codes, folds: list[TrainingFold]) -> Extra:
    """The set's sample."""
    rows = clips.sample
    allowed = [np.flatnonzero(np.isin(rows, fold.candidates)) for fold in folds]
    return Extra(clips.sampled, clips.labels[rows], clips.cases[rows], made_from[:, rows], allowed)


def measure_plausibility(
    trial: Trial, extra: Extra, control: dict[int | None, Estimate]
) -> tuple[Plausibility, Sampled]:
    """The result, and the gain with all real clips in the form that comparisons need."""
    protocol, real, tested = trial.protocol, trial.reference.real, len(trial.tested)
    gains = {size: trial.gain(extra, size) for size in trial.sizes}
    by_size = [
        GainAtSize(
            size,
            trial.f1(trial.baseline(size)).share(tested),
            gain.estimate(limit=1),
            control[size],
            gain.detectable(),
        )
        for size, gain in gains.items()
    ]
    alone = Estimate(None, reason="In some fold every candidate comes from the tested speakers.")
    if all(len(rows) for rows in extra.allowed):
        alone = trial.f1(trial.run(extra, size=0)).share(tested)
    effect, reason, steps = _judge(by_size[-1], protocol, any(len(rows) for rows in extra.allowed))
    description = protocol.description + few_tested_note(protocol, real)
    speakers = sorted(set(real.speakers[protocol.tested]))
    result = Plausibility(
        by_size[-1].gain,
        effect,
        reason,
        steps,
        protocol.risk,
        protocol.kind,
        description,
        speakers,
        by_size,
        alone,
    )
    return result, gains[None]


def _judge(
    result: GainAtSize, protocol: Protocol, any_used: bool
) -> tuple[Literal["helps", "harms", "unclear"], str, list[str]]:
    gain = result.gain
    if not any_used:
        reason = "Every candidate may come from the tested speakers, so none could be trained on."
        return "unclear", reason, ["Generate the set from speakers who are not tested."]
    if gain.low is None or gain.high is None:
        return "unclear", "Too few real clips are tested for an interval.", ["Add real speakers."]
    if gain.high < 0:
        return "harms", "F1 on held-out real speech falls when the set is added to training.", []
    if gain.low > 0 and not protocol.risk:
        return "helps", "F1 on held-out real speech rises when the set is added to training.", []
    steps = []
    if protocol.risk:
        steps = [
            "Name the real speakers that the generator saw with --trained-on, or give --trained-on none.",
            "If it saw them all, train it again without some speakers, and mark their rows split=test.",
        ]
    if gain.low > 0:
        return "unclear", f"F1 rises, but that may be leakage: {protocol.risk}.", steps
    reason = f"The interval includes zero; a gain of about {result.detectable_gain:.2f} would have shown."
    if protocol.risk:
        reason += f" A gain could also be leakage: {protocol.risk}."
    return "unclear", reason, ["Test on more real speakers, or see the gain with fewer real clips.", *steps]


SNR_DB = 20


def noise_gains(trial: Trial, count: int, encode: Encode | None) -> dict[int | None, Estimate]:
    """The gain at each size from `count` noisy clips, spread evenly over the real training clips."""
    real, splits = trial.reference.real, trial.protocol.splits
    if encode is None or real.corpus.clips is None:
        return dict.fromkeys(trial.sizes, Estimate(None, reason="The control needs audio, not vectors."))
    sources = np.resize(
        real.rng().permutation(np.unique(np.concatenate([train for train, _ in splits]))), count
    )

    def noisy() -> Iterator[tuple[int, Waveform]]:
        for row, samples in real.corpus.take(sources).waveforms():
            yield (
                row,
                add_noise(samples[speech_span(samples)], SNR_DB, np.random.default_rng([real.seed, row])),
            )

    vectors = torch.from_numpy(encode(noisy(), count, "the noise control").content)
    allowed = [np.flatnonzero(np.isin(sources, train)) for train, _ in splits]
    cases = real.cases[sources] if real.cohort else np.arange(count)
    extra = Extra(vectors, real.labels[sources], cases, sources[None], allowed)
    # At the smaller sizes it draws real clips that have a noisy copy, or there would be next to none to add.
    return {size: trial.gain(extra, size, favoured=sources).estimate(limit=1) for size in trial.sizes}
