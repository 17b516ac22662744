"""The `channel` column, which picks one channel of each recording, such as one side of a telephone call.

Tools count channels from 0 or from 1, and a column of this name may as well hold a YouTube channel or the
number of channels. So the values are read together with the headers of the recordings.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from protovox.audio.clip import BadAudio, Clip
from protovox.audio.decode import open_recording
from protovox.audio.files import count_channels
from protovox.audio.mixing import as_frames
from protovox.corpus.listing import Listing
from protovox.corpus.names import key
from protovox.errors import InputError
from protovox.text import counted, listed, quoted

LETTERS = "ABCDEFGH"  # the channels in order, as telephone corpora name them
_NAMED = {"left": 0, "l": 0, "right": 1, "r": 1} | {letter: at for at, letter in enumerate(LETTERS.lower())}
_MIXED = {"", "mix", "mixed", "both", "all", "mono", "stereo"}
_COMPARED_S = 60  # of a recording, to tell whether its channels are the same


def with_channels(listing: Listing, clips: tuple[Clip, ...]) -> tuple[Clip, ...]:
    """Give each clip the channel that its row names, and rewrite the column as A, B and so on.

    Letters mean the same in any part of the corpus, whereas a fold with only "1" in it would be ambiguous.
    """
    name = next((name for name in listing.columns if key(name) == "channel"), None)
    if name is None:
        return clips
    spelt = {cell: _plain(cell) for cell in set(listing.columns[name])}
    values = [spelt[cell] for cell in listing.columns[name]]
    if not any(value in _NAMED or value.isdecimal() for value in spelt.values()):
        return clips
    counts = {recording: _count(clip) for recording, clip in {c.recording: c for c in clips}.items()}
    widths = [counts[clip.recording] for clip in clips]
    rows = [row for row, value in enumerate(values) if widths[row] > 1 and value not in _MIXED]
    if not rows:
        return clips
    numbers = _channel_numbers(listing, clips, values, widths, rows)
    if numbers is None:
        listing.notes.append(f"Column {quoted(name)} names no channels of the audio, so these are mixed.")
        return clips
    if max(widths) <= len(LETTERS):
        letters = {value: LETTERS[at] for value, at in numbers.items()}
        listing.columns[name] = list(map(letters.get, values, listing.columns[name]))
    listing.columns["channel"] = listing.columns.pop(name)
    listing.notes.append(
        f"Read only the channel that column {quoted(name)} names in {counted(len(rows), 'clip')}."
    )
    picked = {row: replace(clips[row], channel=numbers[values[row]]) for row in rows}
    return tuple(picked.get(row, clip) for row, clip in enumerate(clips))


def channel_name(channel: int) -> str:
    """Name a channel for the user: A is the first."""
    return LETTERS[channel] if channel < len(LETTERS) else str(channel + 1)


def _plain(cell: str) -> str:
    """Reduce "Ch 02" and Lhotse's "[2]" to "2"."""
    return re.sub(r"^(ch|chan|channel)?[\s_-]*0*(?=\d)|^(ch|channel)[\s_-]+", "", cell.strip("[]").lower())


def _count(clip: Clip) -> int:
    with suppress(BadAudio):  # screening names the fault
        audio = clip.audio
        return as_frames(audio).shape[1] if isinstance(audio, np.ndarray) else count_channels(audio)
    return 1


def _channel_numbers(
    listing: Listing, clips: Sequence[Clip], values: list[str], widths: list[int], rows: list[int]
) -> dict[str, int] | None:
    """Map each value to a channel, counted from 0. None says that the column means something else."""
    numerals = {value: int(value) for value in set(values) if value.isdecimal() and len(value) < 10}
    first = 0 if "0" in numerals else 1
    numbers = {value: number - first for value, number in numerals.items()}
    numbers |= {value: _NAMED[value] for value in set(values) & _NAMED.keys()}
    sides = {(clips[row].recording, values[row]) for row in rows if values[row] in numbers}
    is_divided = len(sides) > len(
        {recording for recording, _ in sides}
    )  # two sides of a recording are listed
    wrong = [row for row in rows if not 0 <= numbers.get(values[row], -1) < widths[row]]
    if not is_divided:
        is_count = 1 in widths and all(
            numerals.get(value) == width for value, width in zip(values, widths, strict=True) if value
        )
        if is_count or max(numbers.values(), default=0) >= max(widths) or 2 * len(wrong) >= len(rows):
            return None
    for row in wrong[:1]:
        raise InputError(
            f"{listing.place(row)}: the recording has {widths[row]} channels, and none is called "
            f"{quoted(values[row])}. Write A or left for the first, and B or right for the second. "
            "If the column means something else, rename it."
        )
    counted_rows = [row for row in rows if values[row] in numerals]
    is_last = {numerals[values[row]] == widths[row] for row in counted_rows}
    is_sure = first == 0 or is_last == {True, False} or not counted_rows
    if not is_sure and any(_channels_differ(clips[row]) for row in counted_rows):
        doubt = (
            "the last channel, or the number of channels" if True in is_last else "counted from 0 or from 1"
        )
        raise InputError(
            f"{listing.origin}: channel {listed(sorted({values[row] for row in counted_rows}))} could be "
            f"{doubt}. Write A for the first channel and B for the second, or rename the column to mix them."
        )
    return {value: at for value, at in numbers.items() if at < max(widths)}


def _channels_differ(clip: Clip) -> bool:
    with suppress(BadAudio), open_recording(clip) as stream:
        start = round((clip.start_s or 0) * stream.rate)
        frames = stream.read(start, start + _COMPARED_S * stream.rate)
        return bool((frames != frames[:, :1]).any())
    return False
