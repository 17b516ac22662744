"""Which clips of an evaluation to offer for listening, and what to play beside them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from protovox.audio.clip import Clip
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Rows
from protovox.evaluation.results import Assessment, Finding
from protovox.evaluation.review import WRONG_VOICE

Row = dict[str, Any]  # of `Assessment.clips`, with `row`, its number in its corpus, `found` and `difference`
Place = tuple[Corpus, int]  # a clip, as its corpus and row

_LEAST_EXAMPLES, _MOST_EXAMPLES = 3, 12  # of a finding: more than the least only to cover its classes


@dataclass(frozen=True, eq=False)
class ScoredCorpus:
    """A corpus with its part of `Assessment.clips`."""

    assessment: Assessment
    corpus: Corpus
    first: int  # the row of `Assessment.clips` at which it starts

    def rows(self, rows: Rows) -> list[Row]:
        """Return these rows, each with its faults as `found` and its aligned text as `difference`."""
        faults, differences = self.assessment.faults, self.assessment.differences
        names, values = list(self._scores), self._scores.iloc[rows].to_numpy(object).tolist()
        return [
            dict(zip(names, clip, strict=True))
            | {"row": row, "found": faults.get(at, []), "difference": differences.get(at, [])}
            for clip, row, at in zip(values, rows.tolist(), self.first + rows, strict=True)
        ]

    def extremes(self, column: str, most: int) -> tuple[list[Row], list[Row]]:
        """Return the lowest clips in a column, and the highest of each class in turn."""
        values = self._column(column).astype(float)
        order = np.argsort(values, stable=True)[: np.count_nonzero(~np.isnan(values))]
        most = min(most, len(order) // 2)
        return self.rows(order[:most]), self.rows(self.by_turns(order[most:][::-1])[:most])

    def by_turns(self, rows: Rows) -> Rows:
        """Put the first of these rows from each class first, then the second from each, and so on."""
        return _by_turns(rows, self._column("label")[rows])

    def faulty(self, most: int, shown: list[Row]) -> list[Row]:
        """Return faulty clips that are not yet `shown`, of each kind in turn and the rarest kind first."""
        rows = np.setdiff1d(self._faulty, [clip["row"] for clip in shown])
        kinds = self._column("faults")[rows]
        counts = Counter(kinds)
        order = np.argsort([counts[kind] for kind in kinds], stable=True)
        return self.rows(_by_turns(rows[order], kinds[order])[:most])

    def concerned(self, finding: Finding, shown: Sequence[Row] = ()) -> list[Row]:
        """Return a finding's examples, with one of each of its classes. Those not yet `shown` come first."""
        named = self._named(finding)
        if not len(named):
            return []
        named = named[np.argsort(np.isin(named, [clip["row"] for clip in shown]), stable=True)]
        # A finding names only its worst clips, so a class may need another that is affected in the same way.
        kinds = [rows for rows in (self._copies, self._faulty) if np.isin(named, rows).all()]
        pool = np.r_[named, kinds[0] if kinds else self._worst_first]
        labels = self._column("label")[pool]
        covering = [row for name in finding.classes[:_MOST_EXAMPLES] for row in pool[labels == name][:1]]
        rows = list(dict.fromkeys([*covering, *named]))[: max(_LEAST_EXAMPLES, len(covering))]
        return self.rows(np.array(rows, np.intp))

    def companions(self, clip: Row, with_nearest: bool = False) -> dict[str, Place]:
        """Return the clips to hear beside a set's clip, by their captions. This corpus is the real one."""
        found = {}
        if clip["copy_of_row"] >= 0:
            found["Its real original"] = self.corpus, clip["copy_of_row"]
        if WRONG_VOICE in clip["faults"].split(";") and (voice := self._intended_voice(clip)):
            found["The voice that it should have"] = voice
        if with_nearest and not found and (row := self._row_of(clip["nearest_real"])) is not None:
            found["The nearest real clip"] = self.corpus, row
        return found

    def _intended_voice(self, clip: Row) -> Place | None:
        """Find the clip's reference, or else a real clip of its speaker, if possible with its sentence."""
        if reference := clip["reference"]:
            if (row := self._row_of(reference)) is not None:
                return self.corpus, row
            return Corpus("references", pd.DataFrame({"path": [reference]}), (Clip(Path(reference)),)), 0
        fits = self._column("speaker") == clip["speaker"]
        if (self.assessment.real.speakers or 1) > 1 and not (clip["speaker"] and fits.any()):
            return None
        return self.corpus, int(np.argmax(2 * fits + (self._column("sentence") == clip["sentence"])))

    def _named(self, finding: Finding) -> Rows:
        """Return the rows of a finding's paths. The most affected segments of a file stand for it."""
        paths = pd.Index(dict.fromkeys(finding.clips).keys(), dtype=object)
        place = paths.get_indexer(self._column("path"))
        rows = self._worst_first[place[self._worst_first] >= 0]
        is_other = ~np.isin(self._column("label")[rows], finding.classes)
        is_sound = ~np.isin(rows, np.r_[self._copies, self._faulty])
        rows = rows[np.lexsort((is_sound, is_other, place[rows]))]
        most = Counter(finding.clips)
        turns = pd.Series(place[rows]).groupby(place[rows]).cumcount().to_numpy()
        return rows[turns < np.array([most[path] for path in paths], int)[place[rows]]]

    def _row_of(self, path: str) -> int | None:
        rows = np.flatnonzero(self._column("path") == path)
        return int(rows[0]) if len(rows) == 1 else None

    @cached_property
    def _copies(self) -> Rows:
        rows = np.flatnonzero(self._column("copy_of_row") >= 0)
        return rows[np.argsort(-self._column("copy_score")[rows].astype(float), stable=True)]

    @cached_property
    def _faulty(self) -> Rows:
        return np.flatnonzero(self._column("faults") != "")

    @cached_property
    def _worst_first(self) -> Rows:
        """All rows, from the least like its label or, without labels, the least like real speech."""
        return np.lexsort([self._column(name).astype(float) for name in ("realism", "score")])

    @cached_property
    def _scores(self) -> pd.DataFrame:
        return self.assessment.clips.iloc[self.first : self.first + len(self.corpus)]

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        return {}

    def _column(self, name: str) -> np.ndarray:
        if name not in self._columns:
            self._columns[name] = self._scores[name].to_numpy()
        return self._columns[name]


def scored_corpora(assessment: Assessment) -> list[ScoredCorpus]:
    """Return the real corpus, then the sets in the order in which they were given."""
    starts = np.cumsum([0, *map(len, assessment.corpora)]).tolist()
    return [ScoredCorpus(assessment, *pair) for pair in zip(assessment.corpora, starts, strict=False)]


def _by_turns(rows: Rows, groups: np.ndarray) -> Rows:
    codes = pd.Series(pd.factorize(groups)[0])
    return rows[np.argsort(codes.groupby(codes).cumcount().to_numpy(), stable=True)]
