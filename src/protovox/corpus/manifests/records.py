"""JSON Lines, or a JSON list of objects."""

import json
import re
from pathlib import Path
from typing import Any

from protovox.corpus.corpus import check_rows
from protovox.corpus.listing import Listing, columns_of
from protovox.corpus.manifests.decoding import read_text
from protovox.errors import InputError

_BETWEEN = re.compile(r"[\s,\ufeff]*")


def read_records(path: Path) -> Listing:
    notes: list[str] = []
    text = read_text(path, notes)
    decoder = json.JSONDecoder()
    records: list[dict[str, Any]] = []
    lines: list[int] = []
    line, seen, at = 1, 0, 0
    while (at := _skip(text, at)) < len(text):
        line, seen = line + text.count("\n", seen, at), at
        try:
            value, at = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid JSON: {error}.") from error
        found = value if isinstance(value, list) else [value]
        if not all(isinstance(record, dict) for record in found):
            raise InputError(f'{path}, line {line}: each clip is an object, such as {{"path": "a.wav"}}.')
        records += [{name.strip(): cell for name, cell in record.items()} for record in found if record]
        lines += [line] * (isinstance(value, dict) and bool(value))
        check_rows(len(records), path)
    return Listing(
        str(path), path.parent, columns_of(records), lines if len(lines) == len(records) else None, notes
    )


def _skip(text: str, at: int) -> int:
    gap = _BETWEEN.match(text, at)
    return gap.end() if gap else at
