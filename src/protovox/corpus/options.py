"""How to read corpora. Imports neither numpy nor pandas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """The keywords that every public function passes on to the reader."""

    label: str | None = None  # the column that holds the classes
    pattern: str | None = None  # such as "{speaker}_{label}_*": columns to read from file names
    label_map: Mapping[str, str] | None = None  # labels to rename
    classes: Sequence[str] | None = None  # the classes to keep, after renaming
