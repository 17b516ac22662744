"""Reads CSV and its relatives, whatever their separator, with or without a header."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from protovox.audio.files import is_audio_name
from protovox.corpus.corpus import MAX_ROWS, check_rows
from protovox.corpus.listing import Listing
from protovox.corpus.manifests.decoding import read_text
from protovox.corpus.manifests.grid import HEADER_ROWS, Row, find_header, no_header, to_listing
from protovox.corpus.manifests.headerless import read_headerless
from protovox.corpus.manifests.quoting import split_rows
from protovox.corpus.names import standard_name

_SEPARATORS = ",;\t| "
_STARTS_WITH_A_CLIP = re.compile(r"\s*[^\s|,;]*\d[^\s|,;]*[|\t, ]")


def read_delimited(path: Path, *, header_first: bool = False) -> Listing:
    """Read a text manifest. With `header_first` it is a plain CSV file, which need not name audio files."""
    notes: list[str] = []
    text = read_text(path, notes)
    if text.count("\n") > MAX_ROWS:  # before each row takes memory; Excel may pad with blank ones
        check_rows(sum(1 for _ in re.finditer(r"\w.*", text)) - HEADER_ROWS, path)
    heads = {separator: _head(text, separator) for separator in _SEPARATORS}
    separator = "," if header_first else max(heads, key=lambda separator: _merit(heads[separator], separator))
    (named, _), line = ((2, 0), 1) if header_first else _find_header(heads[separator], separator)
    listing = None
    # A transcript may well hold the word "file", which alone does not make its row a header.
    if not line or ((named == 1 or separator == " ") and _STARTS_WITH_A_CLIP.match(text)):
        listing = _file_names(path, text) or read_headerless(path, text, has_title=not line)
    if listing is None:
        if not line:
            raise no_header(path, max(heads.values(), key=lambda head: len(head) and len(head[-1][1])))
        above = [row for row in heads[separator] if row[0] < line]
        roles = [standard_name(name) for name in dict(heads[separator]).get(line, [])]
        listing = to_listing(path, above + split_rows(path, text, separator, line, roles, notes), line)
    listing.notes += notes
    return listing


def _file_names(path: Path, text: str) -> Listing | None:
    """A list of nothing but audio files, one on each line."""
    names = [name.strip() for name in text.split("\n") if name.strip()]
    if names and all(is_audio_name(name) and not set(name) & set(",;\t|") for name in names):
        return Listing(str(path), path.parent, {"path": names})
    return None


def _head(text: str, separator: str) -> list[Row]:
    """The first lines, each on its own, so that a stray quote in a title swallows nothing."""
    rows: list[Row] = []
    for number, line in enumerate(islice(text[: 2**20].split("\n", HEADER_ROWS), HEADER_ROWS), 1):
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            cells = [cell.strip() for cell in cells]
            rows += [(number, cells)] if any(cells) else []
    return rows


def _find_header(head: list[Row], separator: str) -> tuple[tuple[int, int], int]:
    """Prose that is cut at its commas or spaces is no header."""

    def is_plausible(cells: Sequence[str]) -> bool:
        if separator in ",; " and any(re.search(r"[|\t]", cell) for cell in cells):
            return False
        return (
            separator != " " or 3 * sum(map(bool, map(standard_name, cells))) > len(cells) or cells is first
        )

    first = head[0][1] if head and standard_name(head[0][1][0]) else None
    return find_header([row for row in head if is_plausible(row[1])])


def _merit(head: list[Row], separator: str) -> tuple[bool, bool, tuple[int, int]]:
    """Spaces separate only where nothing else does, since names such as "File name" hold them too."""
    merit = _find_header(head, separator)[0]
    return merit[0] > 0, separator != " " and merit[1] > 1, (merit[0], merit[1] * (separator != " "))
