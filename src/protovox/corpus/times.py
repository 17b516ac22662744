"""The `start` and `end` columns, in seconds."""

import math
import re
import unicodedata

from protovox.corpus.listing import Listing
from protovox.corpus.names import key
from protovox.errors import InputError
from protovox.text import quoted

_ABSENT = {"", "-", "na", "n/a", "nan", "nat", "none", "null", "#n/a"}
_TIME = re.compile(
    r"\+?(?:0 days )?(?:(?:(?P<hours>\d+):)?(?P<minutes>\d+):)?"
    r"(?P<seconds>(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?) ?(?P<unit>ms|s|sec)?"
)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ])\d{3}(?!\1)[.,]\d+")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def read_times(listing: Listing) -> None:
    """Turn the times into floats, NaN where absent."""
    columns = listing.columns
    others = {key(name): name for name in columns}
    length = None
    if "offset" in others and "end" not in columns:  # after an onset it is the end; NeMo means the start
        is_start = "start" not in columns
        columns["start" if is_start else "end"] = columns.pop(others["offset"])
    if "start" in columns and "end" not in columns:
        length = others.get("duration")
    names = [name for name in ("start", "end", length) if name and name in columns]
    if not names:
        return
    marks = {mark for name in names for text in columns[name] if (mark := _sure_decimal_mark(text))}
    seconds = {name: [_seconds(listing, name, row, marks) for row in range(len(listing))] for name in names}
    starts = seconds.get("start", [math.nan] * len(listing))
    ends = seconds.get("end", [math.nan] * len(listing))
    if length:
        ends = [start + duration for start, duration in zip(starts, seconds[length], strict=True)]
    for row, (start, end) in enumerate(zip(starts, ends, strict=True)):
        if end <= start or end == 0:
            raise InputError(f"{listing.place(row)}: the end, {end:g} s, is not after the start. Correct it.")
    columns["start"], columns["end"] = starts, ends


def _sure_decimal_mark(text: str) -> str:
    marks = re.findall("[.,]", text)
    return marks[-1] if marks and not _MAYBE_THOUSANDS.fullmatch(text) else ""


def _seconds(listing: Listing, name: str, row: int, marks: set[str]) -> float:
    written = listing.columns[name][row]
    text = unicodedata.normalize("NFKC", written).lower()
    if text in _ABSENT or (name == "end" and text == "-1"):
        return math.nan
    if marks and _MAYBE_THOUSANDS.fullmatch(text) and (text[-4] not in marks or marks > {text[-4]} == {","}):
        raise InputError(
            f"{listing.place(row)}: {name} {quoted(written)} could have decimals or thousands, "
            "as other times use another decimal mark. Write all times with one mark, and none for thousands."
        )
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    match = _TIME.fullmatch(text.replace(",", "."))
    if match is None or float(match["seconds"]) > 1e9:
        raise InputError(
            f"{listing.place(row)}: {name} is {quoted(written)}. Write seconds from 0, as in 1.25."
        )
    whole = 3600 * int(match["hours"] or 0) + 60 * int(match["minutes"] or 0)
    return whole + float(match["seconds"]) / (1000 if match["unit"] == "ms" else 1)
