"""The study's test speakers, and the few examples that each model gets from the others."""

from dataclasses import dataclass

import numpy as np

from protovox.corpus.columns import find_column
from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.embeddings import Rows
from protovox.errors import InputError
from protovox.fewshot.episodes import Sampler, Shape
from protovox.splits.folds import balanced_folds
from protovox.splits.units import find_groups
from protovox.stats.scores import Codes, encode
from protovox.studies.roger.plan import PUBLISHED, Run
from protovox.text import listed, quoted

_SHARES = (0.6, 0.4)  # of the speakers, where the corpus has no test split
_BALANCED = {"sex": ("sex",), "dialect": ("dialect", "region", "accent")}


@dataclass(frozen=True)
class Split:
    """Rows to train on and rows to test on, which share no speaker."""

    classes: list[str]
    labels: Codes  # of all rows; -1 for a class that was left out
    groups: Codes
    unit: str  # what a group is
    training: Rows
    test: Rows
    balance: dict[str, Texts]  # by lesson
    notes: list[str]

    @classmethod
    def of(cls, corpus: Corpus, seed: int) -> "Split":
        """Use the corpus's test split, or else hold out two fifths of the speakers."""
        groups = find_groups(corpus, "content", None, seed)
        codes, split, notes = groups.codes, corpus.column("split"), list(groups.notes)
        test = split == "test"
        training = ~np.isin(codes, codes[test]) & (split != "dev")
        if not (test.any() and training.any()):
            if test.any():
                notes.append(f"The test split has every {groups.unit}, so the study made its own.")
            strata = [corpus.labels, corpus.column("sex")]
            training = balanced_folds(codes, strata, _SHARES, np.random.default_rng(seed)) == 0
            test = ~training
        names, sizes = np.unique(corpus.labels[training], return_counts=True)
        classes = names[sizes > 1].tolist()
        known = np.isin(corpus.labels, classes)
        if len(classes) < 2 or not (test & known).any():
            raise InputError(
                f"{quoted(corpus.name)} is too small: the study needs two classes with two clips each to "
                "train on, and clips of another speaker to test on. Add clips."
            )
        if rare := sorted(set(corpus.classes) - set(classes)):
            notes.append(f"Class {listed(rare)} has under two clips to train on, and was left out.")
        most = max(run.examples for run in PUBLISHED)
        if len(few := names[(sizes > 1) & (sizes < most)]):
            notes.append(
                f"Class {listed(few)} has under {most} clips to train on; larger models get them all."
            )
        labels = np.full(len(corpus), -1)
        labels[known] = encode(corpus.labels[known])
        rows = np.flatnonzero(training & known), np.flatnonzero(test & known)
        return cls(classes, labels, codes, groups.unit, *rows, _balance(corpus, rows[0]), notes)

    def examples(self, run: Run, seed: int) -> Rows:
        """Draw the run's training rows. A smaller run's are among those of a larger one."""
        sizes = np.bincount(self.labels[self.training])
        counts = np.full(len(sizes), run.examples)
        if run.without == "classes":  # as many in all, as common as they come
            counts = (counts.sum() * sizes / sizes.sum()).round().astype(int).clip(2)
        columns = [column for lesson, column in self.balance.items() if lesson != run.without]
        tested = np.isin(np.arange(len(self.labels)), self.test)
        sampler = Sampler(self.labels, self.groups, columns, np.union1d(self.training, self.test), tested)
        random = np.random.default_rng([seed, run.repeat])
        drawn = sampler.draw(Shape(None, counts.max(), 1), 1, random, repeat=True)
        ways = zip(drawn.classes[0], drawn.support[0], strict=True)
        return np.unique(np.concatenate([rows[: counts[code]] for code, rows in ways]))


def _balance(corpus: Corpus, rows: Rows) -> dict[str, Texts]:
    """The columns that can be balanced, since they vary among these rows."""
    found = {
        lesson: corpus.column(column)
        for lesson, names in _BALANCED.items()
        for name in reversed(names)
        if (column := find_column(corpus.table, name))
    }
    return {lesson: values for lesson, values in found.items() if len(set(values[rows]) - {""}) > 1}
