"""What libsndfile lacks, such as M4A and WebM, decoded once from front to back by FFmpeg's libraries."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO, Any

import av
import numpy as np
from numpy.typing import NDArray

from protovox.audio.clip import BadAudio, check_size

Frames = NDArray[np.float32]  # (frames, channels)

# Playlists and the like are left out: they would make FFmpeg open other files or addresses.
_OPTIONS = {"format_whitelist": "wav,w64,flac,mp3,ogg,mov,matroska,aac,aiff,au,caf,asf,amr,nistsphere"}
_MAX_PADDING = 2048  # frames that an AAC encoder adds to fill its last block


@contextmanager
def open_container(file: IO[bytes]) -> Iterator[tuple[int, int, int | None, Callable[[int, int], Frames]]]:
    """Yields the fields of a `Stream`."""
    try:
        with av.open(file, "r", options=_OPTIONS, metadata_errors="ignore") as container:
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
            yield rate, channels, stated, _Window(blocks, rate, channels).read
    except av.FFmpegError as error:
        raise BadAudio("not audio in a known format, or damaged") from error


def _blocks(decoded: Iterator[Any], first: Any) -> Iterator[Frames]:
    """Floats with the channels kept apart, since FFmpeg's own downmix changes the level."""
    to_floats = av.AudioResampler("flt", first.layout, first.sample_rate, frame_size=2**15)
    for frame in chain(decoded, [None]):
        if frame is not None:
            if (frame.sample_rate, frame.layout.name) != (first.sample_rate, first.layout.name):
                raise BadAudio("its sample rate or channels change midway")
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


class _Window:
    """Keeps only the blocks that this and later reads can need."""

    def __init__(self, blocks: Iterator[Frames], rate: int, channels: int) -> None:
        self._blocks, self._rate, self._channels = blocks, rate, channels
        self._kept: deque[tuple[int, Frames]] = deque()  # (first frame, block)
        self._end = 0

    def read(self, start: int, stop: int) -> Frames:
        while self._end < stop and (block := next(self._blocks, None)) is not None:
            self._kept.append((self._end, block))
            self._end += len(block)
            self._forget(start)
            check_size(min(self._end, stop) - start, self._rate, self._channels)
        parts = [block[max(start - at, 0) : stop - at] for at, block in self._kept if at < stop]
        return np.concatenate([np.empty((0, self._channels), np.float32), *parts])

    def _forget(self, start: int) -> None:
        while self._kept and self._kept[0][0] + len(self._kept[0][1]) <= start:
            self._kept.popleft()
