"""Reads the segments of SpeechBrain's manifests, whose `start` and `stop` count samples."""

import math
import re
from pathlib import Path

from protovox.audio.clip import RATE, BadAudio
from protovox.audio.files import open_audio
from protovox.corpus.listing import Listing
from protovox.corpus.names import key

_WHOLE = re.compile(r"(\d[\d\s]*([.,]0)?)?")  # or empty; a gap in a column makes 160.0 of 160


def may_count_samples(listing: Listing) -> bool:
    """Tell whether the columns are SpeechBrain's, with whole numbers in `start` and `stop`.

    Early versions wrote both into `wav_opts`, as "start:10000 stop:26000". Those get their own columns here.
    """
    columns = listing.columns
    if any("stop:" in options for options in columns.get("wav_opts", ())):
        for name in ("start", "stop"):
            columns[name] = [
                "".join(re.findall(rf"\b{name}:(\d+)", options)) for options in columns["wav_opts"]
            ]
    names = {key(name): name for name in columns}
    if not {"wav", "start", "stop"} <= names.keys():
        return False
    times = {name: columns[name] for name in (names["start"], names["stop"])}
    if not all(_WHOLE.fullmatch(time) for values in times.values() for time in values):
        return False
    columns |= {name: [re.sub(r"\s|[.,]0$", "", time) for time in values] for name, values in times.items()}
    return True


def samples_to_seconds(listing: Listing) -> None:
    """Divide the times by each file's own sample rate, unless they all fit into their files as seconds."""
    paths, starts, ends = map(listing.column, ("path", "start", "end"))
    headers = {path: _rate_and_seconds(path) for path in set(paths)}
    spans = zip(paths, starts, ends, strict=True)
    if all(start != end and int(end or 0) <= math.ceil(headers[path][1]) for path, start, end in spans):
        return
    ends = ["" if end in (start, "0") else end for start, end in zip(starts, ends, strict=True)]  # to the end
    for name, times in (("start", starts), ("end", ends)):
        listing.columns[name] = [
            time and f"{int(time) / headers[path][0]:.7f}" for path, time in zip(paths, times, strict=True)
        ]
    listing.notes.append("Read start and stop as numbers of samples, as SpeechBrain writes them.")


def _rate_and_seconds(path: str) -> tuple[int, float]:
    try:
        with open_audio(Path(path)) as stream:
            return stream.rate, (stream.frames or 0) / stream.rate
    except BadAudio:
        return RATE, 0  # screening lists it with the other bad clips
