"""Which clips of an evaluation to offer for listening."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from protovox.corpus.corpus import Corpus
from protovox.evaluation.results import Assessment, Finding

Row = dict[str, Any]  # of `Assessment.clips`, with `row`, its number in its corpus


@dataclass(frozen=True, eq=False)
class ScoredCorpus:
    """A corpus with its part of `Assessment.clips`."""

    corpus: Corpus
    scores: pd.DataFrame
    first: int  # the row of `Assessment.clips` at which it starts

    def worst(self, most: int) -> list[Row]:
        return self.rows(self._worst_first[:most])

    def best(self, most: int) -> list[Row]:
        """The best of each class in turn, since one easy class would otherwise fill the list."""
        ranked = self._worst_first[::-1][: max(len(self._worst_first) - most, len(self._worst_first) // 2)]
        return self.rows(self.by_turns(ranked)[:most])

    def by_turns(self, rows: np.ndarray) -> np.ndarray:
        """The first of these rows from each class, then the second from each, and so on."""
        labels = pd.Series(self._columns["label"][rows])
        return rows[np.argsort(labels.groupby(labels).cumcount().to_numpy(), stable=True)]

    @cached_property
    def copies(self) -> np.ndarray:
        """The rows that copy a real clip, the closest first."""
        rows = np.flatnonzero(self.scores["copy_of_row"].to_numpy() >= 0)
        return rows[np.argsort(-self.scores["copy_score"].to_numpy(float)[rows], stable=True)]

    def concerned(self, finding: Finding, most: int) -> list[Row]:
        """The finding's first clips. Of several segments of one file, the most affected stand for it."""
        order = self.copies if finding.code == "copied" else self._worst_first
        paths, labels = self._columns["path"], self._columns["label"]
        order = order[np.argsort(~np.isin(labels[order], finding.classes), stable=True)]
        rows: list[int] = []
        for path in finding.clips[:most]:
            rows += [row for row in order[paths[order] == path][:most] if row not in rows][:1]
        return self.rows(np.array(rows, np.intp))

    def row_of(self, path: str) -> int | None:
        """The one row with this path, if there is exactly one."""
        rows = np.flatnonzero(self._columns["path"] == path)
        return int(rows[0]) if len(rows) == 1 else None

    @cached_property
    def _worst_first(self) -> np.ndarray:
        score = self.scores["score"].to_numpy(float)
        return np.argsort(score, stable=True)[: np.count_nonzero(~np.isnan(score))]

    def rows(self, rows: np.ndarray) -> list[Row]:
        return [{name: column[row] for name, column in self._columns.items()} | {"row": row} for row in rows]

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        return {name: self.scores[name].to_numpy() for name in self.scores}


def scored_corpora(assessment: Assessment) -> list[ScoredCorpus]:
    """The real corpus, then the sets."""
    ends = np.cumsum([len(corpus) for corpus in assessment.corpora]).tolist()
    return [
        ScoredCorpus(corpus, assessment.clips.iloc[end - len(corpus) : end], end - len(corpus))
        for corpus, end in zip(assessment.corpora, ends, strict=True)
    ]
