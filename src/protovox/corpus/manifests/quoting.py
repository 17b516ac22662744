"""Splits text into rows of cells, so that a quotation mark never swallows a row.

Spreadsheets put quotes around values, whereas TTS and ASR tools write a transcript as it is, with whatever
quotes it holds. A file is read as CSV if it is valid CSV, and otherwise line by line, where that fits.
"""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from protovox.audio.files import is_audio_name
from protovox.corpus.manifests.grid import Row
from protovox.corpus.paths import PathFinder
from protovox.errors import InputError
from protovox.text import counted

Roles = Sequence[str | None]  # each column's standard name, if it has one


class _BadQuote(Exception):
    """Its argument is the line on which the quote opens."""


def split_rows(
    path: Path, text: str, separator: str, first_line: int, roles: Roles, notes: list[str]
) -> list[Row]:
    """Give the rows from `first_line` on, with stripped cells and without blank rows."""
    body = text.split("\n", first_line - 1)[-1]
    is_words_last = separator == " " and roles[-1:] == ["text"]
    if is_words_last or (separator in "|\t" and _has_bare_quote(body, separator)):
        rows = _line_by_line(body, separator, first_line, roles)
        if rows and all(len(cells) == len(roles) for _, cells in rows):
            return rows
    try:
        return _as_csv(path, body, separator, first_line, roles, notes, strict=True)
    except _BadQuote as error:
        line = error.args[0]
    try:
        rows = _line_by_line(body, separator, first_line, roles)
        return rows or _as_csv(path, body, separator, first_line, roles, notes, strict=False)
    except _BadQuote as error:
        line = error.args[0]
    raise InputError(
        f"{path}, line {line}: a double quote opens a value and never closes it. Close or remove it."
    )


def _has_bare_quote(body: str, separator: str) -> bool:
    """Whether a cell holds a quote without being in quotes, which no CSV writer leaves."""
    cells = (cell for line in body[: 2**20].split("\n") if '"' in line for cell in line.split(separator))
    return any('"' in cell and not cell.lstrip().startswith('"') for cell in cells)


def _line_by_line(body: str, separator: str, first_line: int, roles: Roles) -> list[Row] | None:
    """The rows with their quotes as mere characters; None if the file does seem to quote its values."""
    width, rows = len(roles), list[Row]()
    never_quoted = [index for index, role in enumerate(roles) if role not in (None, "text", "sentence")]
    for number, line in enumerate(body.split("\n"), first_line):
        parts = line.split(maxsplit=width - 1) if separator == " " else line.split(separator)
        cells = [cell.strip() for cell in parts]
        if any(cells[width:]) or any(cells[at][:1] == '"' for at in never_quoted if at < len(cells)):
            return None
        if any(cells):
            rows.append((number, cells[:width]))
    return rows


def _as_csv(
    path: Path, body: str, separator: str, first_line: int, roles: Roles, notes: list[str], *, strict: bool
) -> list[Row]:
    reader = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True, strict=strict)
    rows: list[Row] = []
    finder, long_rows, line = PathFinder(path.parent), [], first_line
    try:
        for cells in reader:
            following = first_line + reader.line_num
            if following > line + 1:
                if not strict or _holds_rows(cells, separator, roles, finder):
                    raise _BadQuote(line)
                long_rows.append(line)
            if any(stripped := tuple(map(str.strip, cells))):  # tuples spare the garbage collector
                rows.append((line, stripped))
            line = following
    except csv.Error:
        raise _BadQuote(line) from None
    if long_rows:
        notes.append(
            f"A quoted value runs over several lines in {counted(len(long_rows), 'row')} of {path.name}, "
            f"first at line {long_rows[0]}. If those lines are clips, remove the quote."
        )
    return rows


def _holds_rows(cells: list[str], separator: str, roles: Roles, finder: PathFinder) -> bool:
    """Whether the later lines of a record name clips, as when two stray quotes pair up."""
    at = next((index for index, role in enumerate(roles) if role in ("path", "id")), 0)
    own = "".join(cells[at : at + 1])
    if "\n" in own.strip():
        return not finder.audio(own)
    later = (line.split(separator) for cell in cells for line in cell.split("\n")[1:] if separator in line)
    if any(is_audio_name(part.strip(' "')) for parts in later for part in parts):
        return True
    lines = (line.split(separator) for line in separator.join(cells).split("\n"))
    names = {parts[at].strip(' "') for parts in lines if len(parts) == len(roles)} - {own.strip()}
    return any(_shape(name) == _shape(own) or finder.audio(name) for name in names)


def _shape(name: str) -> str:
    """What the ids of one list have in common: "LJ001-0002" and "LJ002-0010" are both "LJ0-0"."""
    return re.sub(r"\d+", "0", name)
