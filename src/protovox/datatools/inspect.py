"""`protovox.inspect`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from protovox.clinical.confounds import Confound, confound_lines, find_confounds
from protovox.clinical.targets import Scale
from protovox.corpus.corpus import Corpus
from protovox.corpus.labels import has_one_label_a_speaker
from protovox.corpus.load import Source, load_corpus
from protovox.corpus.options import ReadOptions
from protovox.corpus.problems import Problem, find_problems
from protovox.corpus.screen import screen
from protovox.datatools.text import counts, inspection_summary
from protovox.splits.copies import find_duplicates
from protovox.splits.leakage import keep_together
from protovox.terminal import Printable


@dataclass(frozen=True, repr=False)
class Inspection(Printable):
    """What a corpus holds, and what in it would spoil an experiment."""

    corpus: Corpus
    problems: list[Problem]
    shortcuts: list[Confound]  # how well things other than the speech predict the label
    graded: bool = False

    @property
    def clips(self) -> pd.DataFrame:
        """The corpus's table, with each clip's measures and the codes of its problems."""
        codes: list[dict[str, None]] = [{} for _ in range(len(self.corpus))]
        for problem in self.problems:
            for row in (row for rows in problem.clips for row in rows):
                codes[row][problem.code] = None
        signal_stats = {} if self.corpus.signal_stats is None else dict(self.corpus.signal_stats.items())
        return self.corpus.table.assign(**signal_stats, problems=[" ".join(each) for each in codes])

    def counts(self, by: str = "label") -> pd.DataFrame:
        """Clips, minutes, classes and speakers for each value of a column, such as "speaker" or "sex"."""
        return counts(self.corpus, by)

    def __repr__(self) -> str:
        lines = confound_lines(self.shortcuts, self.graded, has_model=False)
        return "\n".join([inspection_summary(self.corpus, self.problems), *lines])


def inspect(
    corpus: Source,
    *,
    ordered: Sequence[str] | None = None,
    numeric: bool = False,
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Inspection:
    """Count a corpus's clips, and look for duplicates, silence, clipping, leaks and shortcuts.

    Args:
        corpus: A manifest, a folder, or a data frame or mapping of columns with `path`, `audio` or `vector`.
        ordered, numeric: As for `fit`; they say how to read the labels in the search for shortcuts.
        label, pattern, label_map, classes, skip_bad: How to read it.
    """
    loaded = load_corpus(corpus, ReadOptions(label, pattern, label_map, classes), labelled=None)
    (screened,) = screen([loaded], skip_bad=skip_bad, spectra=True)
    duplicates, scale, shortcuts = find_duplicates(screened), Scale.of(screened.labels, ordered, numeric), []
    if len(screened.classes) > 1 and all(screened.labels):
        speakers = screened.column("speaker")
        by_speaker = has_one_label_a_speaker(screened) or (scale.is_graded and all(speakers))
        apart = len(set(speakers)) > 2 and not np.array_equal(speakers, screened.labels)
        groups = keep_together(screened, *[speakers] * apart, duplicates=duplicates)
        shortcuts = find_confounds(screened, scale, groups, by_speaker, np.random.default_rng(0))
    of_classes = ("small_class", "one_speaker", "alike_labels") if numeric else ()
    problems = [each for each in find_problems(screened, duplicates) if each.code not in of_classes]
    return Inspection(screened, problems, shortcuts, scale.is_graded)
