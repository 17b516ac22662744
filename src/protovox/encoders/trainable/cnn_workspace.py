"""Cores and memory for the CNN's training on a CPU."""

import os
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from protovox.encoders.hardware import one_core_each

_PIXELS = 2**16  # that are worked on at once
_FEWEST_FOR_THREADS = 8  # with fewer lots, it is quicker for all cores to share each
_spare: dict[int, list[NDArray[np.uint8]]] = {}  # by their size, which is a power of two


def summed(work: Callable[[slice], Any], count: int, size: int) -> Any:
    """The sum of the work on a few images at a time, each lot on a core of its own."""
    step = max(1, _PIXELS // size**2)
    parts = [slice(start, start + step) for start in range(0, count, step)]
    if len(parts) < _FEWEST_FOR_THREADS:
        return sum(map(work, parts))
    with one_core_each(torch.device("cpu")) as cores:
        return sum(_threads(cores, os.getpid()).map(torch.no_grad()(work), parts))


@lru_cache(1)
def _threads(cores: int, process: int) -> ThreadPoolExecutor:
    """Kept between episodes, since each thread holds its compiled convolutions and its memory.

    A forked process inherits no threads, so it gets its own.
    """
    return ThreadPoolExecutor(cores)


def empty(count: int, size: int, channels: int, dtype: torch.dtype) -> Tensor:
    """Channels-last images, in memory that an earlier episode has let go of: fresh pages are slow to get."""
    needed = count * size**2 * channels * dtype.itemsize
    room = 1 << (needed - 1).bit_length()  # pages that are never touched cost nothing
    spare = _spare.setdefault(room, [])
    memory = spare.pop() if spare else np.empty(room, dtype=np.uint8)
    images = memory[:needed].reshape(count, size, size, -1)
    weakref.finalize(images, spare.append, memory)
    return torch.from_numpy(images).view(dtype).permute(0, 3, 1, 2)


def release() -> None:
    """Give the spare memory back."""
    _spare.clear()
