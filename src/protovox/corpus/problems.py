"""Finds what in a corpus would spoil an experiment."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protovox.corpus.corpus import Corpus
from protovox.corpus.labels import case_note
from protovox.text import counted, listed, quoted

SILENT_PEAK = 10 ** (-60 / 20)  # -60 dB of full scale
CLIPPED_SHARE = 0.005  # of the samples, on a flat top
FEW_CLIPS = 5  # in a class
_RATE_GAP = 0.25  # between two classes' shares of clips under 16 kHz


@dataclass(frozen=True)
class Problem:
    """One fault of a corpus, with the code by which `inspect` reports it."""

    code: str
    message: str
    clips: tuple[tuple[int, ...], ...] = ()  # rows; those that belong together, such as duplicates, share one


def find_problems(corpus: Corpus, duplicates: NDArray[np.intp]) -> list[Problem]:
    """List leaks, duplicates, bad signals and weak classes. `duplicates` has a group number for each row."""
    names = ("label", "speaker", "split", "fold")
    table = (
        pd.DataFrame({name: corpus.column(name) for name in names}).replace("", None).assign(copy=duplicates)
    )
    return [*_leaks(table), *_duplicates(table), *_signals(corpus, table), *_classes(table)]


def _spanning(table: pd.DataFrame, group: str, column: str) -> pd.DataFrame:
    """The rows of the groups that have more than one value in a column."""
    return table[table.groupby(group)[column].transform("nunique") > 1]


def _copies(table: pd.DataFrame) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(rows.tolist()) for rows in table.groupby("copy").groups.values())


def _leaks(table: pd.DataFrame) -> Iterator[Problem]:
    for side in ("split", "fold"):
        speakers = sorted(set(_spanning(table, "speaker", side)["speaker"]))
        if speakers and not table["label"].equals(table["speaker"]):
            yield Problem(
                "speaker_leak",
                f"The same speaker is in more than one {side}, which flatters scores: {listed(speakers)}. "
                "`protovox split` keeps speakers apart.",
            )
        if copies := _copies(_spanning(table, "copy", side)):
            yield Problem("duplicate_leak", f"Duplicates lie in more than one {side}.", copies)


def _duplicates(table: pd.DataFrame) -> Iterator[Problem]:
    if copies := _copies(table[table["copy"].duplicated(keep=False)]):
        message = (
            f"Duplicates, exact or altered, of {counted(len(copies), 'recording')}; folds keep them together."
        )
        yield Problem("duplicates", message, copies)
    for column in ("label", "speaker"):
        if copies := _copies(_spanning(table, "copy", column)):
            yield Problem(f"{column}_conflict", f"Duplicates disagree on their {column}.", copies)


def _signals(corpus: Corpus, table: pd.DataFrame) -> Iterator[Problem]:
    signal_stats = corpus.signal_stats
    if signal_stats is None:
        return
    silent = signal_stats["peak"] < SILENT_PEAK
    for code, found, meaning in (
        ("silent", silent, "never above -60 dB of full scale"),
        (
            "clipped",
            (signal_stats["clipped"] > CLIPPED_SHARE) & ~silent,
            f"over {CLIPPED_SHARE:.1%} of samples on a flat top",
        ),
    ):
        if rows := tuple((row,) for row in np.flatnonzero(found).tolist()):
            yield Problem(code, f"{counted(len(rows), f'{code} clip')}: {meaning}.", rows)
    narrow = signal_stats["rate"] < 16_000
    shares = narrow.groupby(table["label"]).mean()
    if shares.max() - shares.min() > _RATE_GAP:
        yield Problem(
            "mixed_rates",
            f"Sample rates under 16 kHz make up {shares.max():.0%} of class {quoted(shares.idxmax())} but "
            f"{shares.min():.0%} of {quoted(shares.idxmin())}, so bandwidth gives the class away.",
        )


def _classes(table: pd.DataFrame) -> Iterator[Problem]:
    sizes = table["label"].value_counts().sort_index()
    if len(small := sizes[sizes < FEW_CLIPS]):
        counts = ", ".join(f"{quoted(name)} has {size}" for name, size in small[:12].items())
        yield Problem(
            "small_class", f"{counted(len(small), 'class')} with under {FEW_CLIPS} clips: {counts}."
        )
    voices = table.groupby("label")["speaker"].nunique()
    alone = voices.index[voices == 1]
    if len(alone) and table["speaker"].nunique() > 1 and not table["label"].equals(table["speaker"]):
        yield Problem(
            "one_speaker", f"One speaker has all of class {listed(alone)}, so the voice gives it away."
        )
    for column in ("label", "speaker"):
        if note := case_note(column, set(table[column].dropna())):
            yield Problem(f"alike_{column}s", note)
