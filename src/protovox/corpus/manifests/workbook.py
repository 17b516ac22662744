"""Reads Excel workbooks."""

import io
import re
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import openpyxl

from protovox.corpus.columns import as_text
from protovox.corpus.corpus import check_bytes
from protovox.corpus.listing import Listing
from protovox.corpus.manifests.grid import HEADER_ROWS, Row, find_header, no_header, to_listing
from protovox.errors import InputError
from protovox.text import listed, protect

_MAX_CELLS = 20_000_000


def read_workbook(path: Path) -> Listing:
    """Read the one visible sheet that lists audio files."""
    sheets = {sheet.title: _rows(path, sheet) for sheet in _open(path) if sheet.sheet_state == "visible"}
    headers = {title: find_header(rows[:HEADER_ROWS]) for title, rows in sheets.items()}
    # A sheet of notes may hold a word such as "File".
    best = max((merit[0] for merit, _ in headers.values()), default=0)
    found = [title for title, (merit, _) in headers.items() if merit[0] >= min(max(best, 1), 2)]
    if not found:
        raise no_header(path, next(filter(None, sheets.values()), []))
    if any(sheets[title] != sheets[found[0]] for title in found):
        raise InputError(f"{path} lists clips on several sheets: {listed(found)}. Hide all but one of them.")
    return replace(to_listing(path, sheets[found[0]], headers[found[0]][1]), manifest=path)


def _open(path: Path) -> list[Any]:
    check_bytes(path.stat().st_size, path)
    content = io.BytesIO(path.read_bytes())
    try:
        with zipfile.ZipFile(content) as archive, warnings.catch_warnings(action="ignore"):
            check_bytes(sum(member.file_size for member in archive.infolist()), path)
            return list(openpyxl.load_workbook(content, data_only=True, keep_links=False).worksheets)
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file
        raise InputError(f"{path} is damaged, or is not a workbook. Save it as xlsx or CSV.") from error


def _rows(path: Path, sheet: Any) -> list[Row]:
    if sheet.max_row * sheet.max_column > _MAX_CELLS:
        raise InputError(f"{path} spans over {_MAX_CELLS:,} cells, which is the limit. Save it as CSV.")
    grid = [[_text(cell) for cell in cells] for cells in sheet.iter_rows(min_row=1, min_col=1)]
    for merged in sheet.merged_cells.ranges:  # a value merged downwards holds for each of its rows
        for cells in grid[merged.min_row : merged.max_row]:
            cells[merged.min_col - 1] = grid[merged.min_row - 1][merged.min_col - 1]
    return [(line, cells) for line, cells in enumerate(grid, 1) if any(cells)]


def _text(cell: Any) -> str:
    """What the cell shows, as far as it matters: 3 in the format "00" is the speaker "03"."""
    text = as_text(cell.value)
    if cell.data_type == "n" and text.isdigit() and re.fullmatch("0+", cell.number_format):
        return text.zfill(len(cell.number_format))
    return protect(text)  # which `to_listing` undoes
