"""Counts of a corpus's clips, and the tables in which `inspect` and `split` print them."""

from collections.abc import Sequence

import pandas as pd

from protovox.corpus.corpus import Corpus
from protovox.terminal import paragraph, table
from protovox.text import printable

_MOST_ROWS = 60


def counts(corpus: Corpus, by: str) -> pd.DataFrame:
    """Count the clips, minutes, classes and speakers for each value of a column."""
    frame = pd.DataFrame({name: corpus.column(name) for name in {by, "label", "speaker"}}).replace("", None)
    groups = frame.groupby(by)
    result = pd.DataFrame({"clips": groups.size()})
    if corpus.signal_stats is not None:
        result["minutes"] = corpus.signal_stats["seconds"].groupby(frame[by]).sum() / 60
    for column, heading in (("label", "classes"), ("speaker", "speakers")):
        if column != by and frame[column].notna().any():
            result[heading] = groups[column].nunique()
    return result


def corpus_notes(corpus: Corpus, more: Sequence[str] = ()) -> list[str]:
    """Format the corpus's notes, `more` notes, and the clips that were skipped."""
    lines = [line for note in (*corpus.notes, *more) for line in paragraph(note, "  Note: ", "    ")]
    return lines + [f"  Skipped {printable(path)}: {why}." for path, why in dict.fromkeys(corpus.skipped)]


def count_lines(frame: pd.DataFrame, heading: str) -> list[str]:
    """Format a frame of counts as a table, whose first column gets the `heading`."""
    rows = [
        [name, *(f"{cell:,.1f}" if isinstance(cell, float) else f"{cell:,}" for cell in cells)]
        for name, *cells in frame[:_MOST_ROWS].itertuples()
    ]
    more = [f"and {len(frame) - _MOST_ROWS:,} more"] * (len(frame) > _MOST_ROWS)
    return table([[heading, *frame.columns], *rows]) + more
