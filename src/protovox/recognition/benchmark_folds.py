"""The episodes of a benchmark, drawn once, so that every method and encoder meets the same ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from protovox.corpus.corpus import Texts
from protovox.corpus.embeddings import Rows
from protovox.errors import InputError
from protovox.fewshot.episodes import Episodes, Sampler, Shape
from protovox.splits.folds import even_folds
from protovox.stats.scores import Codes, encode

USUAL_SHOTS = (1, 5, 20)


@dataclass(frozen=True)
class Trial:
    """What may be trained on, and the episodes to test with afterwards."""

    training: Rows
    episodes: dict[int, Episodes]  # by shots


@dataclass(frozen=True)
class Protocol:
    """Queries come from held-out groups. With `new_classes`, the episodes' classes are held out too."""

    shots: Sequence[int] | None = None  # None: those of the usual ones that every class can supply
    ways: int | None = None
    queries: int = 5
    episodes: int = 200  # for each number of shots, over all folds
    folds: int = 5
    new_classes: bool = False
    unlabelled: int = 0  # further clips of each class in the support, shown without their label

    def __post_init__(self) -> None:
        if self.shots is not None and min(self.shots, default=0) < 1:
            raise InputError("--shots takes numbers from 1, as in 1,5,20.")
        if (
            min(self.queries, self.episodes) < 1
            or self.folds < 2
            or (self.ways is not None and self.ways < 2)
        ):
            raise InputError(
                "--queries and --episodes must be at least 1, and --folds and --ways at least 2."
            )

    def ways_of(self, classes: int) -> int:
        ways = self.ways or (max(2, min(5, classes // 2)) if self.new_classes else classes)
        if classes < ways * (1 + self.new_classes):
            reason = ", half of them to train on" if self.new_classes else ""
            raise InputError(
                f"{ways} ways need {ways * (1 + self.new_classes)} classes{reason}, but there are {classes}. "
                "Use fewer --ways, or add classes."
            )
        return ways

    def trials(
        self, labels: Texts, groups: Codes, balance: Sequence[Texts], random: np.random.Generator
    ) -> list[Trial]:
        codes = encode(labels)
        classes, folds = codes.max() + 1, even_folds(groups, codes, self.folds, random)
        ways = self.ways_of(classes)
        parts = min(self.folds, classes // ways) if self.new_classes else 1
        part_of = (random.permutation(classes) % parts)[codes]
        sides = []
        for number in range(max(parts, folds.max() + 1)):
            asked, tested = folds == number % (folds.max() + 1), part_of == number % parts
            training = ~asked & ~tested if self.new_classes else ~asked
            if (asked & tested).any():
                sides.append(
                    (
                        np.flatnonzero(training),
                        Sampler(labels, groups, balance, np.flatnonzero(tested), asked),
                    )
                )
        most = min(sampler.most_shots().min() for _, sampler in sides) - self.unlabelled
        shots = sorted(set(self.shots or [each for each in USUAL_SHOTS if each <= most] or [1]))
        count = -(-self.episodes // len(sides))
        shapes = {each: Shape(ways, each + self.unlabelled, self.queries) for each in shots}
        return [
            Trial(training, {each: sampler.draw(shape, count, random) for each, shape in shapes.items()})
            for training, sampler in sides
        ]
