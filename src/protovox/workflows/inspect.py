"""`protovox.inspect`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

import pandas as pd

from protovox.corpus.corpus import Corpus
from protovox.corpus.load import Source, load_corpus
from protovox.corpus.options import ReadOptions
from protovox.corpus.problems import Problem, find_problems
from protovox.corpus.screen import screen
from protovox.grouping.segments import duplicates_of
from protovox.report.corpus import counts, inspection_summary


@dataclass(frozen=True, repr=False)
class Inspection:
    """What a corpus holds, and what in it would spoil an experiment."""

    corpus: Corpus
    problems: list[Problem]

    @property
    def clips(self) -> pd.DataFrame:
        """The corpus's table, with each clip's measures and the codes of its problems."""
        codes: list[dict[str, None]] = [{} for _ in range(len(self.corpus))]
        for problem in self.problems:
            for row in (row for rows in problem.clips for row in rows):
                codes[row][problem.code] = None
        facts = {} if self.corpus.facts is None else dict(self.corpus.facts.items())
        return self.corpus.table.assign(**facts, problems=[" ".join(each) for each in codes])

    def counts(self, by: str = "label") -> pd.DataFrame:
        """Clips, minutes, classes and speakers for each value of a column, such as "speaker" or "sex"."""
        return counts(self.corpus, by)

    def __repr__(self) -> str:
        return inspection_summary(self.corpus, self.problems)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def inspect(
    corpus: Source,
    *,
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Inspection:
    """Count a corpus's clips, and look for duplicates, silence, clipping and speakers that cross a split.

    Args:
        corpus: A manifest, a folder, or a data frame or mapping of columns with `path`, `audio` or `vector`.
        label, pattern, label_map, classes, skip_bad: How to read it.
    """
    loaded = load_corpus(corpus, ReadOptions(label, pattern, label_map, classes), labelled=None)
    (screened,) = screen([loaded], skip_bad=skip_bad)
    return Inspection(screened, find_problems(screened, duplicates_of(screened)))
