"""Plausibility: does training with the candidates improve F1 on real speakers whom nothing has seen?"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from protovox.audio.endpoints import speech_span
from protovox.audio.transforms.waveform import add_noise
from protovox.corpus.embeddings import Rows
from protovox.encoders.embedder import Embedder
from protovox.encoders.hardware import side_by_side
from protovox.evaluation.baseline import Baseline, Classifier
from protovox.evaluation.clipset import RealSet
from protovox.evaluation.results import GainAtSize, Plausibility, TrainingFold
from protovox.evaluation.scored_set import ScoredSet
from protovox.evaluation.scores.protocol import Protocol, few_tested_note
from protovox.evaluation.scores.similarity import Tally
from protovox.stats.intervals import Estimate, Sampled, jackknife
from protovox.stats.scores import Codes, Floats, macro_f1

SIZES = (5, 10)  # real cases for each class, besides all of them
CONTROL_SNR_DB = 20
_LEAST_FITS = 12  # folds times draws, at each of those sizes
_SMALL_FIT = 1000  # clips, up to which a fit is too small to share among cores
_SHARED_TRAINING = 1.1  # folds share their training clips, which the jackknife over tested speakers misses


@dataclass(frozen=True)
class AddedClips:
    """Clips to add to the training data."""

    embeddings: Tensor
    labels: Codes
    cases: Codes
    made_from: Codes  # (any, clips): rows of the real corpus, or -1
    allowed: list[Rows]  # in each fold

    @classmethod
    def of(cls, scored: ScoredSet, folds: list[TrainingFold]) -> "AddedClips":
        """Return a set's sample, as far as each fold allows it."""
        clips, rows = scored.clips, scored.clips.sample
        allowed = [np.flatnonzero(np.isin(rows, fold.candidates)) for fold in folds]
        made_from = scored.provenance.made_from[:, rows]
        return cls(clips.sampled, clips.labels[rows], clips.cases[rows], made_from, allowed)


class TrainingTest:
    """Training and testing under one protocol. Every set meets the same draws of real clips.

    A size is the number of real cases of each class to train on. None is all of them.
    """

    def __init__(self, baseline: Baseline, protocol: Protocol, embedder: Embedder | None) -> None:
        self.real, self.protocol, self._distance = baseline.real, protocol, baseline.distance
        self.tested = self.real.one_row_per_case(protocol.tested)
        cases = (self.real.one_row_per_case(train) for train, _ in protocol.splits)
        largest = min(np.bincount(self.real.labels[rows]).max() for rows in cases)
        self.sizes: list[int | None] = [*(size for size in SIZES if size < largest), None]
        self.real_only = {size: self.run(None, size) for size in self.sizes[:-1]}
        is_fitted = protocol.splits is baseline.default.splits
        self.real_only[None] = self._f1(baseline.default.logits[None]) if is_fitted else self.run(None, None)
        self._embedder, self._controls = embedder, dict[int, dict[int | None, Estimate]]()

    def run(self, added: AddedClips | None, size: int | None, favoured: Rows | None = None) -> Sampled:
        """Return the F1 on the tested clips, averaged over draws of `size` real cases for each class.

        A size of 0 trains on the added clips alone. `favoured` rows are drawn first.
        """
        real, rng = self.real, self.real.rng()
        draws = -(-_LEAST_FITS // len(self.protocol.splits)) if size else 1
        fits = [
            (number, draw, test, train if size is None else _draw(real, train, size, favoured, rng))
            for number, (train, test) in enumerate(self.protocol.splits)
            for draw in range(draws)
        ]
        logits = np.zeros((draws, len(real), len(real.classes)))

        def fit_and_test(number: int, draw: int, test: Rows, rows: Rows) -> None:
            embeddings, labels, cases = real.content[rows], real.labels[rows], real.cases[rows]
            if added is not None:
                used = added.allowed[number]
                if size:  # a copy of a clip that was left out would bring it back
                    kept = np.append(np.isin(real.related, real.related[rows]), True)
                    used = used[kept[added.made_from[:, used]].all(axis=0)]
                embeddings = torch.cat([embeddings, added.embeddings[used]])
                labels = np.concatenate([labels, added.labels[used]])
                cases = np.concatenate([cases, -1 - added.cases[used]])
            model = Classifier.fit(embeddings, labels, cases, len(real.classes), self._distance)
            logits[draw, test] = model.logits(real.content[test])

        side_by_side(fit_and_test, fits, small=len(real) + len(added.labels if added else ()) <= _SMALL_FIT)
        return self._f1(logits)

    def _f1(self, logits: Floats) -> Sampled:
        """Return the F1 on the tested clips, from each draw's logits of all real clips."""
        real, tested = self.real, self.protocol.tested
        confusions = np.mean([Tally.of(real, tested, each[tested]).parts for each in logits], axis=0)
        return jackknife(real.units_of(self.tested).names, confusions, macro_f1)

    def gain(self, added: AddedClips, size: int | None, favoured: Rows | None = None) -> Sampled:
        """Return the F1 with the added clips minus that without them, paired by tested speaker."""
        without = self.real_only[size] if favoured is None or size is None else self.run(None, size, favoured)
        paired = self.run(added, size, favoured) - without
        return paired.scaled("speakers", _SHARED_TRAINING).at_least(0.5 / len(self.tested))

    def noise_control(self, count: int) -> dict[int | None, Estimate]:
        """Return the gain at each size from `count` noisy copies of real training clips."""
        real, splits = self.real, self.protocol.splits
        if self._embedder is None or real.corpus.clips is None:
            return dict.fromkeys(
                self.sizes, Estimate(None, reason="The control needs audio, not embeddings.")
            )
        if count not in self._controls:
            trained_on = np.unique(np.concatenate([train for train, _ in splits]))
            sources = np.resize(real.rng().permutation(trained_on), count)
            noisy = (
                (row, add_noise(x[speech_span(x)], CONTROL_SNR_DB, np.random.default_rng([real.seed, row])))
                for row, x in real.corpus.take(sources).waveforms()
            )
            embeddings = torch.from_numpy(self._embedder.of_audio(noisy, count, "the noise control").content)
            allowed = [np.flatnonzero(np.isin(sources, train)) for train, _ in splits]
            cases = real.cases[sources] if real.cohort else np.arange(count)
            added = AddedClips(embeddings, real.labels[sources], cases, sources[None], allowed)
            # The smaller sizes draw real clips that have a noisy copy, or there would be next to none to add.
            self._controls[count] = {n: self.gain(added, n, sources).estimate(limit=1) for n in self.sizes}
        return self._controls[count]


def _draw(real: RealSet, rows: Rows, size: int, favoured: Rows | None, rng: np.random.Generator) -> Rows:
    """Return the rows of `size` cases of each class."""
    shuffled = rng.permutation(real.one_row_per_case(rows))
    if favoured is not None:
        shuffled = shuffled[np.argsort(~np.isin(real.cases[shuffled], real.cases[favoured]), stable=True)]
    drawn = np.concatenate([shuffled[real.labels[shuffled] == label][:size] for label in real.present])
    return rows[np.isin(real.cases[rows], real.cases[drawn])]


def measure_plausibility(
    test: TrainingTest, added: AddedClips, control: Mapping[int | None, Estimate]
) -> tuple[Plausibility, Sampled]:
    """Test training with the added clips. Also return the gain with all real clips, for comparing sets."""
    protocol, tested = test.protocol, len(test.tested)
    gains = {size: test.gain(added, size) for size in test.sizes}
    by_size = [
        GainAtSize(n, test.real_only[n].share(tested), gain.estimate(limit=1), control[n], gain.detectable())
        for n, gain in gains.items()
    ]
    alone = Estimate(None, reason="In some fold every candidate comes from the tested speakers.")
    if all(len(rows) for rows in added.allowed):
        alone = test.run(added, size=0).share(tested)
    effect, reason, steps = _interpret(by_size[-1], protocol, any(len(rows) for rows in added.allowed))
    result = Plausibility(
        gain=by_size[-1].gain,
        effect=effect,
        reason=reason,
        next_steps=steps,
        leak_risk=protocol.risk,
        protocol=protocol.kind,
        protocol_description=protocol.description + few_tested_note(protocol, test.real),
        tested_speakers=sorted(set(test.real.speakers[protocol.tested])),
        by_size=by_size,
        candidates_only_f1=alone,
    )
    return result, gains[None]


def _interpret(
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
