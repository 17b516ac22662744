"""`protovox.inspect`: what a corpus holds, and what is wrong with it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from protovox.clinical.class_confounds import ClassConfound, class_confounds
from protovox.clinical.conditions import measure_conditions
from protovox.clinical.confounds import Confound, confound_lines, find_confounds
from protovox.clinical.targets import Scale
from protovox.corpus.channels import channel_name
from protovox.corpus.corpus import Corpus
from protovox.corpus.labelling import ReadOptions
from protovox.corpus.labels import has_one_label_a_speaker
from protovox.corpus.load import Source, load_corpus
from protovox.corpus.problems import Problem, find_problems
from protovox.corpus.screen import screen
from protovox.datatools.counts import corpus_notes, count_lines, counts
from protovox.splits.copies import find_duplicates
from protovox.splits.leakage import keep_together
from protovox.terminal import Printable, paragraph
from protovox.text import counted, printable

_MOST_CLIPS = 20  # listed for one problem


@dataclass(frozen=True, repr=False)
class Inspection(Printable):
    """What a corpus holds, and what in it would spoil an experiment."""

    corpus: Corpus
    problems: list[Problem]
    shortcuts: list[Confound]  # possible confounds, with how well each predicts the label
    graded: bool = False
    class_confounds: Sequence[ClassConfound] = ()  # the classes that were recorded unlike the others

    @property
    def clips(self) -> pd.DataFrame:
        """Return the corpus's table, with each clip's signal statistics and the codes of its problems."""
        codes: list[dict[str, None]] = [{} for _ in range(len(self.corpus))]
        for problem in self.problems:
            for row in (row for rows in problem.clips for row in rows):
                codes[row][problem.code] = None
        signal_stats = {} if self.corpus.signal_stats is None else dict(self.corpus.signal_stats.items())
        return self.corpus.table.assign(**signal_stats, problems=[" ".join(each) for each in codes])

    def counts(self, by: str = "label") -> pd.DataFrame:
        """Count the clips, minutes, classes and speakers for each value of a column, such as "sex"."""
        return counts(self.corpus, by)

    def __repr__(self) -> str:
        corpus, speakers = self.corpus, len(self.corpus.distinct("speaker"))
        sizes = [
            counted(len(corpus), "clip"),
            counted(len(corpus.classes), "class") if corpus.classes else "no labels",
            counted(speakers, "speaker") if speakers else "no speakers named",
        ]
        lines = paragraph(f"{corpus.name}: {', '.join(sizes)}.") + _audio_lines(corpus) + corpus_notes(corpus)
        for column in ("label", "speaker", "sex", "split", "fold"):
            if any(corpus.column(column)):
                lines += ["", *count_lines(counts(corpus, column), "class" if column == "label" else column)]
        lines += ["", *(_problem_lines(corpus, self.problems) if self.problems else ["No problems found."])]
        return "\n".join(lines + confound_lines(self.shortcuts, self.graded, False, self.class_confounds))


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
    """Count a corpus's clips, and look for duplicates, silence, clipping, leaks and confounds.

    Args:
        corpus: A manifest, a folder, or a data frame or mapping of columns with `path`, `audio` or `vector`.
        ordered, numeric: Take the labels as these grades, lowest first, or as numbers, to find confounds.
        label, pattern: The column that holds the classes, and a pattern that reads columns from file names.
        label_map, classes: Labels to rename, and the classes to keep after renaming.
        skip_bad: Leave out clips that cannot be read, instead of stopping.
    """
    loaded = load_corpus(corpus, ReadOptions(label, pattern, label_map, classes), labelled=None)
    (screened,) = screen([loaded], skip_bad=skip_bad, spectra=True)
    duplicates, scale, confounds = find_duplicates(screened), Scale.of(screened.labels, ordered, numeric), []
    if len(screened.classes) > 1 and all(screened.labels):
        speakers = screened.column("speaker")
        by_speaker = has_one_label_a_speaker(screened) or (scale.is_graded and all(speakers))
        apart = len(set(speakers)) > 2 and not np.array_equal(speakers, screened.labels)
        groups = keep_together(screened, *[speakers] * apart, duplicates=duplicates)
        confounds = find_confounds(screened, scale, groups, by_speaker, np.random.default_rng(0))
    by_class = []
    if len(screened.classes) > 1 and not numeric:
        labelled = screened.take(np.flatnonzero(screened.labels != ""))
        by_class = class_confounds(measure_conditions(labelled), labelled.labels)
    of_classes = ("small_class", "one_speaker", "alike_labels") if numeric else ()
    problems = [each for each in find_problems(screened, duplicates) if each.code not in of_classes]
    return Inspection(screened, problems, confounds, scale.is_graded, by_class)


def _audio_lines(corpus: Corpus) -> list[str]:
    if (stats := corpus.signal_stats) is None:
        return ["There are embeddings only, so the audio is not checked."]
    seconds = stats["seconds"]
    rates = ", ".join(f"{rate / 1000:g} kHz ({n:,})" for rate, n in stats["rate"].value_counts().items())
    channels = ", ".join(f"{count} ({n:,})" for count, n in stats["channels"].value_counts().items())
    return [
        f"Duration: {seconds.sum() / 60:,.1f} min; clips of {seconds.min():.2f} to {seconds.max():.2f} s, "
        f"median {seconds.median():.2f} s.",
        *paragraph(f"Sample rates: {rates}. Channels: {channels}."),
    ]


def _problem_lines(corpus: Corpus, problems: Sequence[Problem]) -> list[str]:
    """Each problem and its clips, which are named without the folders that all clips share."""
    paths, starts = list(corpus.column("path")), list(corpus.table.get("start", [None] * len(corpus)))
    shared = os.path.commonprefix(paths).rfind(os.sep) + 1  # noqa: RUF071 (some paths are mere names)

    def name(row: int) -> str:
        channel = corpus.clips[row].channel if corpus.clips else None
        side = "" if channel is None else f" channel {channel_name(channel)}"
        return (
            printable(paths[row][shared:]) + side + ("" if pd.isna(starts[row]) else f" at {starts[row]:g} s")
        )

    lines = ["Problems"]
    for problem in problems:
        lines += paragraph(problem.message, "  ! ")
        lines += ["      " + " = ".join(map(name, rows[:5])) for rows in problem.clips[:_MOST_CLIPS]]
        lines += [f"      and {len(problem.clips) - _MOST_CLIPS:,} more"] * (len(problem.clips) > _MOST_CLIPS)
    return lines
