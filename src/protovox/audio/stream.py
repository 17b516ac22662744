"""Audio that is open for reading, whichever library decodes it."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from protovox.audio.clip import check_size

Frames = NDArray[np.float32]  # (frames, channels)

CHANGES_MIDWAY = "its sample rate or channels change midway; convert it to one format, as with ffmpeg"


@dataclass(frozen=True)
class Stream:
    """Open audio. `read(start, stop)` gives the frames that exist in that range; `start` must not go back."""

    rate: int
    channels: int
    frames: int | None  # by the header, if it says
    read: Callable[[int, int], Frames]


def stream_of_blocks(blocks: Iterator[Frames], rate: int, channels: int, frames: int | None) -> Stream:
    """Make a stream of audio that can only be decoded from front to back."""
    return Stream(rate, channels, frames, _Window(blocks, rate, channels).read)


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
