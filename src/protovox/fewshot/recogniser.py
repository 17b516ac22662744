"""A head with what cross-validation taught about it: calibrated probabilities, and how typical a clip is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from torch import Tensor

from protovox.corpus.vectors import Rows
from protovox.fewshot.adaptation import Adapter
from protovox.fewshot.examples import Examples
from protovox.fewshot.head import Choice, Head, feature_scale
from protovox.fewshot.held_out import HeldOut, hold_out
from protovox.fewshot.methods.catalogue import Kind
from protovox.fewshot.network import Effort
from protovox.fewshot.selection import select
from protovox.grouping.folds import even_folds
from protovox.stats.estimate import Estimate
from protovox.stats.scores import Floats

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
        cls, kind: Kind, examples: Examples, choices: Sequence[Choice], effort: Effort, standardise: bool
    ) -> "Recogniser":
        """Choose among the `choices`, the first being the default, then cross-validate and fit.

        Each fold's part of the expected score is measured with the choice that the other folds make.
        """
        random = np.random.default_rng(effort.seed)
        folds = even_folds(examples.groups, examples.labels, FOLDS, random)
        scaled = examples.scaled(feature_scale(examples)) if standardise else examples
        selection = select(scaled, folds, choices, kind.distance, random)
        choice = selection.best()

        def learn(choice: Choice, rows: Rows) -> tuple[Head, Tensor]:
            return Head.fit(kind, examples.take(rows), choice, effort, standardise), examples.blocks

        def test(choice: Choice, fold: int) -> list[HeldOut]:
            return hold_out(partial(learn, choice), examples.labels, examples.groups, folds, fold)

        chosen, unbiased = [], []
        for fold in range(folds.max() + 1):
            chosen += (part := test(choice, fold))
            unbiased += part if (own := selection.best(without_fold=fold)) == choice else test(own, fold)
        result = cls.calibrated(Head.fit(kind, examples, choice, effort, standardise), chosen)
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

    def score(self, blocks: Tensor) -> tuple[Floats, Floats]:
        """Calibrated logits, and each clip's typicality: the share of held-out clips that fit worse."""
        logits, likeness = self.head.score(blocks)
        return logits / self.temperature, self.held.typicality(likeness)

    @cached_property
    def adapter(self) -> Adapter:
        """Raises `Declined` where no speaker should be adapted."""
        return Adapter.fit(self.held)
