"""The `start` and `end` columns, which cut a segment out of a recording."""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import replace

from protovox.audio.clip import OVERHANG_S, BadAudio, Clip
from protovox.audio.decode import open_recording
from protovox.corpus.listing import Listing
from protovox.corpus.names import key
from protovox.errors import InputError
from protovox.text import quoted

_ABSENT = {"", "-", "na", "n/a", "nan", "nat", "none", "null", "#n/a"}
_TIME = re.compile(
    r"\+?(?:(?P<days>\d+) days? )?(?:(?:(?P<hours>\d+):)?(?P<minutes>\d+):)?"
    r"(?P<seconds>(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?) ?(?P<unit>ms|s|sec)?"
)
_TO_THE_END = re.compile(r"-1([.,]0*)?")  # as Kaldi writes it
_COMPARED = 9  # clips whose lengths tell whether the audio is cut already
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ])\d{3}(?!\1)[.,]\d+")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def read_times(listing: Listing) -> None:
    """Turn the times into seconds, with NaN where they are absent."""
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
    if text in _ABSENT or (name == "end" and _TO_THE_END.fullmatch(text)):
        return math.nan
    if marks and _MAYBE_THOUSANDS.fullmatch(text) and (text[-4] not in marks or marks > {text[-4]} == {","}):
        raise InputError(
            f"{listing.place(row)}: {name} {quoted(written)} could have decimals or thousands, "
            "as other times use another decimal mark. Write all times with one mark, and none for thousands."
        )
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    seconds = parse_time(text.replace(",", "."))
    if seconds is None or seconds > 1e9:
        raise InputError(
            f"{listing.place(row)}: {name} is {quoted(written)}. Write seconds from 0, as in 1.25."
        )
    return seconds


def parse_time(text: str) -> float | None:
    """Read seconds from "1.25", "1250 ms", "0:01.25" or pandas' "0 days 00:00:01.25". None is no time."""
    match = _TIME.fullmatch(f"{text} 0" if text.endswith(" days") else text)
    if match is None:
        return None
    hours = 24 * int(match["days"] or 0) + int(match["hours"] or 0)
    whole = 3600 * hours + 60 * int(match["minutes"] or 0)
    return whole + float(match["seconds"]) / (1000 if match["unit"] == "ms" else 1)


def without_spent_times(listing: Listing, clips: tuple[Clip, ...]) -> tuple[Clip, ...]:
    """Take the clips whole if they were cut out already, and their times are those of a longer recording.

    AMI and GigaSpeech come so from Hugging Face. Each clip is then as long as its segment, and too short to
    reach the segment's end. Corpora of ordinary segments cost one look at a header at most.
    """
    timed = [clip for clip in clips if clip.end_s is not None and (clip.start_s or 0) > OVERHANG_S]
    if 2 * len({clip.recording for clip in timed}) <= len(timed):
        return clips
    timed.sort(key=lambda clip: -(clip.start_s or 0))
    sample = timed[:: -(-len(timed) // _COMPARED)]
    verdicts = (verdict for clip in sample if (verdict := _is_cut(clip)) is not None)
    if not next(verdicts, False) or sum(1 if verdict else -1 for verdict in verdicts) < 0:
        return clips
    for name in ("start", "end"):
        times = listing.columns.pop(name)
        listing.columns[f"original_{name}"] = ["" if math.isnan(time) else str(time) for time in times]
    listing.notes.append(
        "The audio is already cut to its times, so the clips are taken whole, and the times are kept as "
        "original_start and original_end."
    )
    return tuple(replace(clip, start_s=None, end_s=None) for clip in clips)


def _is_cut(clip: Clip) -> bool | None:
    """Compare the recording's length with the clip's times. None says that it cannot be read."""
    start, end = clip.start_s or 0, clip.end_s or 0
    with suppress(BadAudio), open_recording(clip) as stream:
        frames = stream.frames or len(stream.read(0, round((end - start + 1) * stream.rate)))
        seconds = frames / stream.rate
        return abs(seconds - (end - start)) <= OVERHANG_S < end - seconds
    return None
