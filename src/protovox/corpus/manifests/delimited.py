"""CSV and its relatives, whatever their separator."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from protovox.audio.files import is_audio_name
from protovox.corpus.corpus import MAX_ROWS, check_rows
from protovox.corpus.listing import Listing
from protovox.corpus.manifests.decoding import read_text
from protovox.corpus.manifests.grid import HEADER_ROWS, Row, find_header, no_header, to_listing
from protovox.errors import InputError

_SEPARATORS = ",;\t| "


def read_delimited(path: Path, *, header_first: bool = False) -> Listing:
    """With `header_first`, a plain CSV file that need not name audio files."""
    notes: list[str] = []
    text = read_text(path, notes)
    if text.count("\n") > MAX_ROWS:  # before each row takes memory; Excel may pad with blank ones
        check_rows(sum(1 for _ in re.finditer(r"\w.*", text)) - HEADER_ROWS, path)
    heads = {separator: _head(text, separator) for separator in _SEPARATORS}
    separator = "," if header_first else max(heads, key=lambda separator: _merit(heads[separator], separator))
    line = 1 if header_first else find_header(heads[separator])[1]
    if not line:
        names = [name.strip() for name in text.split("\n") if name.strip()]
        if names and all(is_audio_name(name) and not set(name) & set(",;\t|") for name in names):
            return Listing(str(path), path.parent, {"path": names}, notes=notes)
        raise no_header(path, max(heads.values(), key=lambda head: len(head) and len(head[-1][1])))
    listing = to_listing(path, _rows(path, text, separator, line), line)
    listing.notes += notes
    return listing


def _head(text: str, separator: str) -> list[Row]:
    """The first lines, each on its own, so that a stray quote in a title swallows nothing."""
    rows = []
    for number, line in enumerate(islice(text[: 2**20].split("\n", HEADER_ROWS), HEADER_ROWS), 1):
        with suppress(csv.Error):
            cells = _split(line, separator)
            rows += [(number, cells)] if any(cells) else []
    return rows


def _merit(head: list[Row], separator: str) -> tuple[bool, bool, tuple[int, int]]:
    """Spaces separate only where nothing else does, since names such as "File name" hold them too."""
    merit = find_header(head)[0]
    return merit[0] > 0, separator != " " and merit[1] > 1, (merit[0], merit[1] * (separator != " "))


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _rows(path: Path, text: str, separator: str, first_line: int) -> Iterator[Row]:
    body = io.StringIO(text.split("\n", first_line - 1)[-1])
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            following = first_line + reader.line_num
            if following > line + 1 and any(_holds_rows(cell, separator) for cell in cells):
                raise csv.Error
            if any(stripped := [cell.strip() for cell in cells]):
                yield line, stripped
            line = following
    except csv.Error:
        raise InputError(
            f"{path}, line {line}: a double quote opens a value and never closes it. Close or remove it."
        ) from None


def _holds_rows(cell: str, separator: str) -> bool:
    later_lines = [line for line in cell.split("\n")[1:] if separator in line]
    return any(is_audio_name(part.strip(' "')) for line in later_lines for part in line.split(separator))
