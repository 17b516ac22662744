"""The form that a corpus has while it is being read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Embeddings
from protovox.corpus.names import IDS, key
from protovox.text import quoted

Columns = dict[str, list[Any]]


@dataclass(eq=False)
class Listing:
    """The columns that a manifest, a folder or a data frame gives, before they are checked."""

    origin: str  # how messages name it
    folder: Path  # where relative paths start
    columns: Columns
    lines: list[int] | None = None  # each row's line in its manifest
    notes: list[str] = field(default_factory=list)
    embedding: Embeddings | None = None
    arrays: list[tuple[Any, int]] | None = None  # (samples, rate), for audio in memory
    corpus: Corpus | None = None  # if it was read before
    is_tree: bool = False  # found by walking `folder`, so that subfolders may be classes
    manifest: Path | None = None  # the file that lists the clips, from which their audio is sought
    said: dict[str, dict[str, str]] = field(default_factory=dict)  # by path: a tree's texts, found in files

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def column(self, name: str) -> list[str]:
        """Give a text column, which is all "" if the listing lacks it."""
        return self.columns.get(name) or [""] * len(self)

    def id_column(self) -> str | None:
        """Give the column that names the clips: `path`, or else one of ids."""
        names = {key(name): name for name in self.columns}
        return next((names[name] for name in ("path", *IDS) if name in names), None)

    def fill(self, name: str, values: Iterable[str]) -> None:
        """Put these values into a column's empty cells."""
        self.replace(name, [own or value for own, value in zip(self.column(name), values, strict=True)])

    def replace(self, name: str, values: list[str]) -> None:
        """Set a column, unless that would add an empty one."""
        if any(values):
            self.columns[name] = values

    def set_aside(self, name: str, reason: str) -> None:
        """Keep a column as `original_NAME`, because its name would give it a meaning that it lacks."""
        self.columns[f"original_{name}"] = self.columns.pop(name)
        self.notes.append(f"Column {quoted(name)} {reason}, so it is kept as original_{name}.")

    def place(self, row: int) -> str:
        """Name a row for a message, by its line if that is known."""
        return f"{self.origin}, " + (f"line {self.lines[row]}" if self.lines else f"row {row + 1}")


def columns_of(records: Iterable[Mapping[str, Any]]) -> Columns:
    """Turn rows into columns. A row gets "" for a column that it lacks."""
    rows = list(records)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name, "") for row in rows] for name in names}
