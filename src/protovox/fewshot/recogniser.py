"""A head with what cross-validation taught about it: calibrated probabilities, and how typical a clip is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from torch import Tensor

from protovox.corpus.embeddings import Rows
from protovox.fewshot.adaptation import Adapter
from protovox.fewshot.examples import Examples
from protovox.fewshot.head import Choice, Head, feature_scale
from protovox.fewshot.held_out import HeldOut, hold_out
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.network import TrainingOptions
from protovox.fewshot.scatter import Scatter, is_tall
from protovox.fewshot.selection import select
from protovox.splits.folds import even_folds
from protovox.stats.intervals import Estimate
from protovox.stats.scores import Codes, Floats

FOLDS = 5
UNTESTED = Estimate(None, reason="No class has clips of two speakers or recordings, so none can be held out.")
_UNTESTED_MARGIN = (
    3.0  # without a test, a clip that lies on its prototype is given odds of e^3 over the next class
)


@dataclass(frozen=True)
class Recogniser:
    head: Head
    held: HeldOut  # calibrated; empty if nothing could be held out
    temperature: float
    expected: Estimate  # mean recall on new groups

    @classmethod
    def fit(
        cls,
        kind: MethodSpec,
        examples: Examples,
        choices: Sequence[Choice],
        training_options: TrainingOptions,
        standardise: bool,
    ) -> "Recogniser":
        """Choose among the `choices`, the first being the default, then cross-validate and fit.

        Each fold's part of the expected score is measured with the choice that the other folds make.
        """
        random = np.random.default_rng(training_options.seed)
        folds = even_folds(examples.groups, examples.labels, FOLDS, random)
        scale = feature_scale(examples) if standardise else None
        selection = select(examples, folds, choices, kind.distance, random, scale)
        choice = selection.best()
        shared = _scatters(examples, choice, folds) if kind.distance == "mahalanobis" else []

        def learn(own: Choice, rows: Rows) -> tuple[Head, Tensor]:
            seen, scatter = examples if len(rows) == len(examples) else examples.take(rows), None
            if shared and own.blocks == choice.blocks:
                scatter = Scatter.joined([shared[fold] for fold in np.unique(folds[rows])])
            return Head.fit(kind, seen, own, training_options, standardise, scatter=scatter), examples.blocks

        def test(choice: Choice, fold: int) -> list[HeldOut]:
            return hold_out(partial(learn, choice), examples.labels, examples.groups, folds, fold)

        chosen, unbiased = [], []
        for fold in range(folds.max() + 1):
            chosen += (part := test(choice, fold))
            unbiased += part if (own := selection.best(without_fold=fold)) == choice else test(own, fold)
        result = cls.calibrated(learn(choice, np.arange(len(examples)))[0], chosen)
        return (
            replace(result, expected=HeldOut.joined(unbiased, examples.classes).recall())
            if chosen
            else result
        )

    @classmethod
    def calibrated(cls, head: Head, tests: Sequence[HeldOut]) -> "Recogniser":
        held = HeldOut.joined(tests, head.examples.classes)
        if not len(held):
            top = np.sort(head.score(head.examples.blocks)[0])
            return cls(
                head, held, float((top[:, -1] - top[:, -2]).mean() / _UNTESTED_MARGIN + 1e-12), UNTESTED
            )
        temperature = held.temperature()
        return cls(head, replace(held, logits=held.logits / temperature), temperature, held.recall())

    def score(self, blocks: Tensor | Iterable[Tensor]) -> tuple[Floats, Floats]:
        """Calibrated logits, and each clip's typicality: the share of held-out clips that fit worse."""
        logits, likeness = self.head.score(blocks)
        return logits / self.temperature, self.held.typicality(likeness)

    @cached_property
    def adapter(self) -> Adapter:
        """Raises `Declined` where no speaker should be adapted."""
        return Adapter.fit(self.held)


def _scatters(examples: Examples, choice: Choice, folds: Codes) -> list[Scatter]:
    """Of each fold's chosen blocks; none where the clips are too few to gain by them."""
    if not is_tall(examples, choice.blocks):
        return []
    chosen = examples.of_blocks(choice.blocks)
    return [Scatter.of(chosen, np.flatnonzero(folds == fold)) for fold in range(folds.max() + 1)]
