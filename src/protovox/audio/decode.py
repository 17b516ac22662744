"""Decodes clips to mono samples at 16 kHz."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import soxr

from protovox import cluster
from protovox.audio.clip import OVERHANG_S, RATE, BadAudio, Clip, Recording, check_rate, check_size
from protovox.audio.files import open_audio
from protovox.audio.measures import clipped_share
from protovox.audio.mixing import as_frames, to_mono
from protovox.audio.stream import Stream
from protovox.errors import InputError
from protovox.text import printable

T = TypeVar("T")
File = dict[int, Clip]  # the clips that one file or array holds, by row

_COMPRESSION = 4  # roughly, of formats other than WAV
_TASK_BYTES = 2**20  # small files share a task, which spares the threads' overhead
_BRIEF_BYTES = 2**16  # a clip; below it the threads only wait for the interpreter, which doubles the time
_LONG_BYTES = 2**25  # a longer recording is not decoded ahead, so that its segments are never all in memory


def decode(clip: Clip) -> Recording:
    """Decode one clip."""
    return _or_raise(clip, next(_of_one_file({0: clip}, lambda recording: recording))[1])


def decode_all(clips: Sequence[Clip]) -> Iterator[tuple[int, Recording]]:
    """Yield each clip's position and audio, in any order. A file is decoded once for all its segments."""
    return use_all(clips, lambda recording: recording)


def use_all(clips: Sequence[Clip], use: Callable[[Recording], T]) -> Iterator[tuple[int, T]]:
    """Work as `try_all` does, but raise an `InputError` for a bad clip."""
    for row, outcome in try_all(clips, use):
        yield row, _or_raise(clips[row], outcome)


def try_all(clips: Sequence[Clip], use: Callable[[Recording], T]) -> Iterator[tuple[int, T | BadAudio]]:
    """Yield each clip's position with what `use` makes of its audio, or why it is bad, in any order."""
    ray = cluster.current.get()
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    pool, width = ThreadPoolExecutor(min(cores, 8)), 2 * ray.cores if ray else min(cores, 8)
    ahead: deque[Future[Any] | cluster.Task[Any]] = deque()
    try:
        for rows, size in _tasks(clips):
            files = [{row: clips[row] for row in own} for own in rows]
            outcomes = chain.from_iterable(map(partial(_of_one_file, use=use), files))
            if ray and 0 < size < _LONG_BYTES and (contents := _contents(files)):
                ahead.append(ray.submit(_of_files, files, contents, use))
            elif _BRIEF_BYTES * sum(map(len, files)) < size < _LONG_BYTES:
                ahead.append(pool.submit(partial(list, outcomes)))
            else:
                yield from outcomes
            if len(ahead) > width:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _contents(files: list[File]) -> list[bytes | None] | None:
    """The files' bytes, so that workers need no shared disk; None if one has a fault to name here."""
    sources = [next(iter(file.values())).audio for file in files]
    with suppress(OSError, ValueError):
        if all(source.is_file() for source in sources if isinstance(source, Path)):
            return [source.read_bytes() if isinstance(source, Path) else None for source in sources]
    return None


def _of_files(
    files: list[File], contents: list[bytes | None], use: Callable[[Recording], T]
) -> list[tuple[int, T | BadAudio]]:
    pairs = zip(files, contents, strict=True)
    return [outcome for file, content in pairs for outcome in _of_one_file(file, use, content)]


def _tasks(clips: Sequence[Clip]) -> Iterator[tuple[list[list[int]], int]]:
    """Batches of files, each file as the rows that it holds, with about the bytes that it decodes to."""
    files: dict[object, list[int]] = {}
    for row, clip in enumerate(clips):
        files.setdefault(clip.recording, []).append(row)
    batch, size = [], 0
    for rows in files.values():
        batch.append(rows)
        audio = clips[rows[0]].audio
        if isinstance(audio, Path):
            with suppress(OSError, ValueError):
                size += audio.stat().st_size * (1 if audio.suffix.lower() == ".wav" else _COMPRESSION)
        elif isinstance(audio, bytes):
            size += len(audio) * (1 if audio.startswith(b"RIFF") else _COMPRESSION)
        else:
            size += audio.nbytes
        if size >= _TASK_BYTES:
            yield batch, size
            batch, size = [], 0
    yield batch, size


def _of_one_file(
    clips: File, use: Callable[[Recording], T], content: bytes | None = None
) -> Iterator[tuple[int, T | BadAudio]]:
    waiting = deque(sorted(clips, key=lambda row: clips[row].start_s or 0))
    try:
        with open_recording(clips[waiting[0]]) if content is None else open_audio(content) as stream:
            while waiting:
                clip = clips[waiting[0]]
                outcome: T | BadAudio
                try:
                    outcome = use(_cut(stream, clip))
                except BadAudio as fault:
                    outcome = BadAudio(str(fault))  # without the traceback, which holds the samples
                yield waiting.popleft(), outcome
    except BadAudio as fault:
        yield from [(row, BadAudio(str(fault))) for row in waiting]


def open_recording(clip: Clip) -> AbstractContextManager[Stream]:
    """Open the whole recording that a clip is part of, with all its channels."""
    if isinstance(clip.audio, Path | bytes):
        return open_audio(clip.audio)
    frames = as_frames(clip.audio)
    return nullcontext(
        Stream(clip.rate, frames.shape[1], len(frames), lambda start, stop: frames[start:stop])
    )


def _cut(stream: Stream, clip: Clip) -> Recording:
    rate, start_s, end_s = stream.rate, clip.start_s, clip.end_s
    check_rate(rate)
    start = max(round((start_s or 0) * rate), 0)
    stop = sys.maxsize if end_s is None else round(end_s * rate)
    if stream.frames is not None:
        check_size(min(stop, stream.frames) - start, rate, stream.channels)
    frames = stream.read(start, stop)
    overhang = 0 if end_s is None else stop - start - len(frames)
    if overhang > OVERHANG_S * rate or (start and stop > start and not len(frames)):
        length = "" if stream.frames is None else f" at {stream.frames / rate:.2f} s"
        raise BadAudio(f"a segment lies beyond its end{length}; start and end are in seconds")
    mono = to_mono(frames if clip.channel is None else frames[:, clip.channel : clip.channel + 1])
    samples = mono if rate == RATE else soxr.resample(mono, rate, RATE)
    if not len(samples):
        raise BadAudio("empty: it holds no samples")
    return Recording(samples, rate, frames.shape[1], clipped_share(mono))


def _or_raise(clip: Clip, outcome: T | BadAudio) -> T:
    if isinstance(outcome, BadAudio):
        name = printable(clip.audio) if isinstance(clip.audio, Path) else "Audio in memory"
        raise InputError(f"{name}: {outcome}.")
    return outcome
