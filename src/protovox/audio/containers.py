"""Decodes what libsndfile lacks, such as M4A and WebM, from front to back with FFmpeg's libraries."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO, Any

import av

from protovox.audio.clip import BadAudio
from protovox.audio.stream import CHANGES_MIDWAY, Frames, Stream, stream_of_blocks

# Playlists and the like are left out: they would make FFmpeg open other files or addresses.
_OPTIONS = {"format_whitelist": "wav,w64,flac,mp3,ogg,mov,matroska,aac,aiff,au,caf,asf,amr,nistsphere"}
# Tags need not be UTF-8. From version 19 on, PyAV accepts them unasked and has no such option.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_MAX_PADDING = 2048  # frames that an AAC encoder adds to fill its last block


@contextmanager
def open_container(file: IO[bytes]) -> Iterator[Stream]:
    """Open the first audio track of a file."""
    try:
        with av.open(file, "r", options=_OPTIONS, **_ANY_TAGS) as container:
            if not container.streams.audio:
                raise BadAudio("it has no audio track")
            track = container.streams.audio[0]
            decoded = container.decode(track)
            first = next(decoded, None)
            if first is None:
                raise BadAudio("empty: it holds no samples")
            rate, channels = first.sample_rate, len(first.layout.channels)
            stated = container.duration and round(container.duration * rate / av.time_base)
            blocks = _blocks(chain([first], decoded), first)
            if "mp4" in container.format.name and track.duration:
                blocks = _without_padding(blocks, round(track.duration * track.time_base * rate))
            yield stream_of_blocks(blocks, rate, channels, stated)
    except av.FFmpegError as error:
        raise BadAudio("not audio in a known format, or damaged") from error


def _blocks(decoded: Iterator[Any], first: Any) -> Iterator[Frames]:
    """Floats with the channels kept apart, since FFmpeg's own downmix changes the level."""
    to_floats = av.AudioResampler("flt", first.layout, first.sample_rate, frame_size=2**15)
    for frame in chain(decoded, [None]):
        if frame is not None:
            if (frame.sample_rate, frame.layout.name) != (first.sample_rate, first.layout.name):
                raise BadAudio(CHANGES_MIDWAY)
            frame.pts = None
        for block in to_floats.resample(frame):
            yield block.to_ndarray().reshape(block.samples, -1)


def _without_padding(blocks: Iterator[Frames], stated: int) -> Iterator[Frames]:
    """MP4 states the true length; a fragmented one states too little, so only a short excess is dropped."""
    excess = []
    for block in blocks:
        yield block[: max(stated, 0)]
        excess.append(block[max(stated, 0) :])
        stated -= len(block)
        if stated >= 0 or stated < -_MAX_PADDING:
            yield from excess
            excess.clear()
