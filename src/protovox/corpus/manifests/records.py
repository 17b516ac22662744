"""Reads JSON Lines, a JSON list of objects, and one object that is keyed by id, as SpeechBrain writes."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from protovox.corpus.corpus import check_rows
from protovox.corpus.listing import Listing, columns_of
from protovox.corpus.manifests.decoding import read_text
from protovox.corpus.names import standard_name
from protovox.errors import InputError
from protovox.text import quoted

_BETWEEN = re.compile(r"[\s,\ufeff]*")


def read_records(path: Path) -> Listing:
    """Read a JSON manifest, in which each clip is an object."""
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
        if not records and _skip(text, at) == len(text) and _is_keyed(value):
            value = _keyed_records(path, text[seen:at])
        found = value if isinstance(value, list) else [value]
        if not all(isinstance(record, dict) for record in found):
            raise InputError(f'{path}, line {line}: each clip is an object, such as {{"path": "a.wav"}}.')
        records += [{name.strip(): cell for name, cell in record.items()} for record in found if record]
        lines += [line] * (isinstance(value, dict) and bool(value))
        check_rows(len(records), path)
    return Listing(
        str(path), path.parent, columns_of(records), lines if len(lines) == len(records) else None, notes
    )


def _is_keyed(value: Any) -> bool:
    """Whether an object holds clips or their texts under their ids, instead of being one clip."""
    if not isinstance(value, dict) or any(standard_name(name) in ("path", "id", "vector") for name in value):
        return False
    return {type(cell) for cell in value.values()} in ({dict}, {str})


def _keyed_records(path: Path, text: str) -> list[dict[str, Any]]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            twice = Counter(name for name, _ in pairs).most_common(1)[0][0]
            raise InputError(f"{path} has two entries called {quoted(twice)}. Give each its own id.")
        return found

    records = []
    for name, cell in json.loads(text, object_pairs_hook=unique).items():
        record = {"id": name} | (cell if isinstance(cell, dict) else {"text": cell})
        if isinstance(segment := record.get("wav"), dict) and "file" in segment:
            record |= {"wav": segment["file"], "start": segment.get("start"), "stop": segment.get("stop")}
        records.append(record)
    return records


def _skip(text: str, at: int) -> int:
    gap = _BETWEEN.match(text, at)
    return gap.end() if gap else at
