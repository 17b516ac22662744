"""The one form that every corpus takes once read, and the limits on its size."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protovox.audio.clip import Clip, Waveform
from protovox.audio.decode import use_all
from protovox.corpus.embeddings import Embeddings, Rows
from protovox.errors import InputError

MAX_ROWS = 1_000_000
MAX_CLASSES = 10_000
MAX_MANIFEST_BYTES = 512 * 2**20


def check_rows(rows: int, origin: object) -> None:
    """Raise an `InputError` if a corpus has more clips than the limit."""
    if rows > MAX_ROWS:
        raise InputError(f"{origin} has over {MAX_ROWS:,} clips, which is the limit. Use a sample of it.")


def check_bytes(size: int, origin: object) -> None:
    """Raise an `InputError` if a manifest is larger than the limit."""
    if size > MAX_MANIFEST_BYTES:
        raise InputError(
            f"{origin} holds {size >> 20:,} MB, and a manifest may hold {MAX_MANIFEST_BYTES >> 20} MB. "
            "Use a sample of it, or drop the columns that are not needed."
        )


T = TypeVar("T")
Texts = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class Corpus:
    """Clips with their labels and other columns.

    `table` has one row for each clip, numbered from 0. `start` and `end` are floats, NaN where absent. All
    other columns are text, "" where absent. `path` is absolute, or a mere name for audio in memory.
    It may lead to a row of a Parquet file (see `stored.py`), so take the audio from `clips`.
    """

    name: str
    table: pd.DataFrame
    clips: tuple[Clip, ...] | None  # None where there are only embeddings
    embedding: Embeddings | None = None  # where the corpus came as embeddings
    signal_stats: pd.DataFrame | None = None  # one row for each clip, set by `screen`
    notes: tuple[str, ...] = ()  # what was recognised or assumed in reading it
    skipped: tuple[tuple[str, str], ...] = ()  # (path, reason) of the bad clips left out
    decoded: Mapping[Clip, Waveform] = field(default_factory=dict, repr=False)  # what `screen` had room for

    def __len__(self) -> int:
        return len(self.table)

    def column(self, name: str) -> Texts:
        """Give a text column, which is all "" if the corpus lacks it."""
        if name not in self.table:
            return np.full(len(self), "", dtype=object)
        return self.table[name].to_numpy(dtype=object)

    @property
    def labels(self) -> Texts:
        """Each clip's label, which is "" where it has none."""
        return self.column("label")

    @property
    def classes(self) -> list[str]:
        """The distinct labels, in sorted order."""
        return self.distinct("label")

    def distinct(self, name: str) -> list[str]:
        """List a text column's values other than "", in sorted order."""
        return sorted(set(self.table[name].unique()) - {""}) if name in self.table else []

    def take(self, rows: Rows) -> "Corpus":
        """Make a corpus of the given rows."""
        return replace(
            self,
            table=self.table.iloc[rows].reset_index(drop=True),
            clips=None if self.clips is None else tuple(self.clips[row] for row in rows),
            embedding=None if self.embedding is None else self.embedding.take(rows),
            signal_stats=None
            if self.signal_stats is None
            else self.signal_stats.iloc[rows].reset_index(drop=True),
        )

    def sample(self, most: int, random: np.random.Generator) -> "Corpus":
        """Make a corpus of at most so many random rows, in their order."""
        return self if len(self) <= most else self.take(np.sort(random.permutation(len(self))[:most]))

    def waveforms(self) -> Iterator[tuple[int, Waveform]]:
        """Yield each row's number and audio, in any order. They are never all in memory at once."""
        return ((row, samples.copy()) for row, samples in self.map_audio(lambda samples: samples))

    def map_audio(self, use: Callable[[Waveform], T]) -> Iterator[tuple[int, T]]:
        """Yield each row's number and what `use` makes of its audio, which it must not change."""
        clips = self.clips or ()
        yield from ((row, use(self.decoded[clip])) for row, clip in enumerate(clips) if clip in self.decoded)
        rest = [row for row, clip in enumerate(clips) if clip not in self.decoded]
        for position, result in use_all([clips[row] for row in rest], lambda heard: use(heard.samples)):
            yield rest[position], result


def joined_table(corpora: Sequence[Corpus]) -> pd.DataFrame:
    """Put the corpora's rows end to end. A text column is "" in the rows of a corpus that lacks it."""
    rows = pd.concat([corpus.table for corpus in corpora], ignore_index=True)
    return rows.fillna({name: "" for name in rows if name not in ("start", "end")})
