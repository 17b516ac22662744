"""A corpus and its folds, as text."""

import os
from collections.abc import Sequence
from itertools import takewhile

import pandas as pd

from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Embeddings
from protovox.corpus.problems import Problem
from protovox.terminal import layer_names, note_lines, paragraph, table
from protovox.text import counted, printable

_MOST_ROWS = 60
_MOST_CLIPS = 20


def counts(corpus: Corpus, by: str) -> pd.DataFrame:
    """Clips, minutes, and distinct classes and speakers, for each value of a column."""
    frame = pd.DataFrame({name: corpus.column(name) for name in {by, "label", "speaker"}}).replace("", None)
    groups = frame.groupby(by)
    result = pd.DataFrame({"clips": groups.size()})
    if corpus.signal_stats is not None:
        result["minutes"] = corpus.signal_stats["seconds"].groupby(frame[by]).sum() / 60
    for column, heading in (("label", "classes"), ("speaker", "speakers")):
        if column != by and frame[column].notna().any():
            result[heading] = groups[column].nunique()
    return result


def inspection_summary(corpus: Corpus, problems: Sequence[Problem]) -> str:
    speakers = len(set(corpus.column("speaker")) - {""})
    sizes = [
        counted(len(corpus), "clip"),
        counted(len(corpus.classes), "class") if corpus.classes else "no labels",
        counted(speakers, "speaker") if speakers else "no speakers named",
    ]
    lines = [*paragraph(f"{corpus.name}: {', '.join(sizes)}."), *_audio(corpus), *_notes(corpus, ())]
    for column in ("label", "speaker", "sex", "split", "fold"):
        if any(corpus.column(column)):
            lines += ["", *_table(counts(corpus, column), "class" if column == "label" else column)]
    lines += ["", "Problems" if problems else "No problems found."]
    names = _clip_names(corpus) if problems else []
    for problem in problems:
        lines += paragraph(problem.message, "  ! ")
        lines += [
            "      " + " = ".join(names[row] for row in rows[:5]) for rows in problem.clips[:_MOST_CLIPS]
        ]
        lines += [f"      and {len(problem.clips) - _MOST_CLIPS:,} more"] * (len(problem.clips) > _MOST_CLIPS)
    return "\n".join(lines)


def split_summary(corpus: Corpus, column: str, unit: str, notes: Sequence[str]) -> str:
    folds = corpus.table.sort_values("fold", key=lambda numbers: numbers.astype(int))[column].unique()
    sizes = counts(corpus, column).loc[folds]
    lines = paragraph(
        f"{corpus.name}: {counted(len(corpus), 'clip')} in {len(folds)} folds that share no {unit}."
    )
    lines += [*_notes(corpus, notes), "", *_table(sizes, column)]
    for name, heading in (("label", "class"), ("sex", "sex")):
        if any(corpus.column(name)) and len(folds) <= 10:
            clips = pd.crosstab(corpus.table[name], corpus.table[column])[folds]
            lines += ["", *_table(clips.rename(index={"": "(none)"}), f"clips by {heading}")]
    return "\n".join(lines)


def _audio(corpus: Corpus) -> list[str]:
    signal_stats = corpus.signal_stats
    if signal_stats is None:
        return ["There are vectors only, so the audio is not checked."]
    seconds = signal_stats["seconds"]
    rates = ", ".join(
        f"{rate / 1000:g} kHz ({n:,})" for rate, n in signal_stats["rate"].value_counts().items()
    )
    channels = ", ".join(f"{count} ({n:,})" for count, n in signal_stats["channels"].value_counts().items())
    return [
        f"Duration: {seconds.sum() / 60:,.1f} min; clips of {seconds.min():.2f} to {seconds.max():.2f} s, "
        f"median {seconds.median():.2f} s.",
        *paragraph(f"Sample rates: {rates}. Channels: {channels}."),
    ]


def _notes(corpus: Corpus, more: Sequence[str]) -> list[str]:
    lines = [line for note in (*corpus.notes, *more) for line in paragraph(note, "  Note: ", "    ")]
    return lines + [
        f"  Skipped {printable(path)}: {reason}." for path, reason in dict.fromkeys(corpus.skipped)
    ]


def _table(frame: pd.DataFrame, heading: str) -> list[str]:
    rows = [
        [name, *(f"{cell:,.1f}" if isinstance(cell, float) else f"{cell:,}" for cell in cells)]
        for name, *cells in frame[:_MOST_ROWS].itertuples()
    ]
    more = [f"and {len(frame) - _MOST_ROWS:,} more"] * (len(frame) > _MOST_ROWS)
    return table([[heading, *frame.columns], *rows]) + more


def _clip_names(corpus: Corpus) -> list[str]:
    """Paths without the folders that all share, and with a segment's start."""
    paths = corpus.column("path").tolist()
    first, last = (path.split(os.sep)[:-1] for path in (min(paths), max(paths)))  # noqa: PTH206
    shared = sum(
        len(a) + 1 for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, last, strict=False))
    )
    starts = corpus.table.get("start", [None] * len(paths))
    return [
        printable(path[shared:]) + ("" if pd.isna(start) else f" at {start:g} s")
        for path, start in zip(paths, starts, strict=True)
    ]


def vectors_summary(corpus: Corpus, embedding: Embeddings) -> str:
    clips, layers, width = embedding.shape
    origin = f"{embedding.settings['encoder']}, {layer_names(embedding.layers)}"
    lines = paragraph(f"{counted(clips, 'vector')} of {layers * width:,} numbers: {origin}.")
    return "\n".join(lines + note_lines(corpus.notes))
