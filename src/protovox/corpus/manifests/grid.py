"""Turns the rows of a text file or a sheet into columns: finds the header, and drops what is not data."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from protovox.audio.files import is_audio_name
from protovox.corpus.corpus import check_rows
from protovox.corpus.listing import Listing
from protovox.corpus.names import standard_name
from protovox.corpus.paths import PathFinder
from protovox.errors import InputError
from protovox.text import listed, quoted, unprotect

HEADER_ROWS = 100  # in which the header is sought
_MOST_FOOTER_ROWS = 5

Row = tuple[int, Sequence[str]]  # its line, and its cells


def _header_score(cells: Sequence[str]) -> int:
    """How many standard columns a row names; 0 unless it names the audio files, or ids and their texts."""
    names = set(map(standard_name, cells)) - {None}
    names_clips = "path" in names or ("id" in names and names & {"text", "sentence"})
    return len(names) if names_clips and not any(map(is_audio_name, cells)) else 0


def find_header(rows: Sequence[Row]) -> tuple[tuple[int, int], int]:
    """Give the merit and line of the likeliest header. A title may well hold a word such as "Audio"."""
    merits = [((_header_score(cells), sum(map(bool, cells))), line) for line, cells in rows]
    return max((item for item in merits if item[0][0]), key=lambda item: item[0], default=((0, 0), 0))


def no_header(path: Path, rows: Sequence[Row]) -> InputError:
    """Make the error for a file in which no row names the columns."""
    first = next((cells for _, cells in rows if sum(map(bool, cells)) > 1), rows[0][1] if rows else None)
    if first is None:
        return InputError(f"{path} is empty.")
    return InputError(
        f"{path} has no header that names a column of audio files; it starts with "
        f"{listed((cell[:40] for cell in first), 6)}. Put column names above the clips, such as: path,label"
    )


def to_listing(path: Path, rows: Iterable[Row], header_line: int) -> Listing:
    """Turn the rows below the header into columns. `rows` has stripped cells, and no blank rows."""
    header: Sequence[str] = []
    lines, body, above = [], [], []
    for line, cells in rows:
        if line == header_line:
            header = cells
        elif line < header_line:
            above.append((line, cells))
        elif cells != header:
            lines.append(line)
            body.append(cells)
    check_rows(len(body), path)
    listing = Listing(str(path), path.parent, {}, lines)
    _check_titles(listing, above, header)
    _drop_remarks(listing, body, header)
    for row, cells in enumerate(body):
        if any(cells[len(header) :]):
            raise InputError(
                f"{listing.place(row)} has {len(cells)} cells, but the header has {len(header)}. "
                "Put values that hold the separator, such as decimal commas, in double quotes."
            )
    for index, name in enumerate(map(unprotect, header)):
        values = [cells[index] if index < len(cells) else "" for cells in body]
        values = [unprotect(value) if "'" in value else value for value in values]
        if name and listing.columns.setdefault(name, values) != values:
            raise InputError(f"{path} has two different columns called {quoted(name)}. Rename one.")
    return listing


def _check_titles(listing: Listing, above: list[Row], header: Sequence[str]) -> None:
    """Sorting a sheet can move its header below some of the clips."""
    width = sum(map(bool, header))
    for line, cells in above:
        filled = [cell for cell in cells if cell]
        if len(filled) >= min(width, 2) and any(is_audio_name(cell) and " " not in cell for cell in filled):
            raise InputError(
                f"{listing.origin}, line {line} names a clip above the header. Move the header up."
            )
        if len(filled) >= width > 1:
            listing.notes.append(
                f"Passed over line {line}, above the header: {quoted(' '.join(filled)[:60])}."
            )


def _drop_remarks(listing: Listing, body: list[Sequence[str]], header: Sequence[str]) -> None:
    """Comment lines, and a footer such as a total: a few rows below the last file, with no label."""
    lines, roles = listing.lines or [], list(map(standard_name, header))
    files = [index for index, role in enumerate(roles) if role == "path"]
    has_file = [False] * len(body)
    for at in files:
        has_file = [
            found or (at < len(cells) and is_audio_name(cells[at]))
            for found, cells in zip(has_file, body, strict=True)
        ]
    comments = {row for row, cells in enumerate(body) if cells[0][:1] == "#" and not has_file[row]}
    if not any(has_file):  # the paths have no suffix, so a row that is filled like a clip's is one
        comments = {row for row in comments if len(body[row]) < max(len(header), 2) or not any(body[row][1:])}
    last = max((row for row, found in enumerate(has_file) if found), default=len(body))
    labels = [index for index, role in enumerate(roles) if role == "label"]
    footer = [row for row in range(last + 1, len(body)) if row not in comments]
    clips = body[: last + 1] if footer else []
    known = {cell for cells in clips for at in labels for cell in cells[at : at + 1] if cell}
    finder = PathFinder(listing.folder)
    if len(footer) > _MOST_FOOTER_ROWS or any(
        known.intersection(body[row]) or any(map(finder.audio, body[row])) for row in footer
    ):
        footer = []  # these are clips, which must not be lost
    for row in sorted([*footer, *(row for row in comments if any(body[row][1:]))]):
        text = " ".join(filter(None, body[row]))[:60]
        listing.notes.append(f"Passed over line {lines[row]}, which names no audio file: {quoted(text)}.")
    for row in sorted(comments.union(footer), reverse=True):
        del body[row], lines[row]
