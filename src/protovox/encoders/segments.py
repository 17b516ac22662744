"""Short segments, such as phones, in context: an utterance is encoded once, and its segments are pooled."""

import hashlib
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from protovox.audio.clip import RATE, Clip, Waveform
from protovox.audio.decode import decode_all, open_recording
from protovox.corpus.embeddings import Embeddings
from protovox.encoders.base import FrameEncoder
from protovox.encoders.buffer import EmbeddingBuffer
from protovox.encoders.cache import VectorCache
from protovox.encoders.executor import Job, executor_for
from protovox.encoders.pooling import at_level, in_batches
from protovox.progress import progress

RECIPE = (
    "segments in context, level 0.05, mean and deviation"  # part of the cache key: change it with this file
)
_STEP_S, _MARGIN_S = 10.0, 5.0  # a long recording is read in stretches on this grid
_LONGEST_S = 1.0

Span = tuple[int, int]  # of samples in a stretch


def are_short_segments(clips: Sequence[Clip]) -> bool:
    """Whether most clips are parts of recordings, and too short to be heard well alone."""
    short = sum(clip.end_s - clip.start_s < _LONGEST_S for clip in clips if clip.start_s and clip.end_s)
    return short > len(clips) / 2


def embed_segments(encoder: FrameEncoder, clips: Sequence[Clip], name: str = "segments") -> Embeddings:
    """A vector for each clip, from the frames of the stretch of recording around it."""
    settings = encoder.settings | {"recipe": RECIPE}
    stretches, members = stretches_around(clips)
    running: deque[tuple[list[int], list[bytes], Job]] = deque()
    with (
        closing(VectorCache(settings)) as cache,
        progress(f"Encoding {name}", len(clips)) as advance,
        executor_for(encoder) as executor,
    ):
        buffer = EmbeddingBuffer(len(clips), len(encoder.layers), 2 * encoder.width, cache.folder)

        def store(rows: list[int], vectors: Iterable[NDArray[np.float32]]) -> None:
            for row, vector in zip(rows, vectors, strict=True):
                buffer.put([row], vector)
            advance(len(rows))

        def wait(unfinished: int) -> None:
            while len(running) > unfinished:
                rows, keys, job = running.popleft()
                cache.put(dict(zip(keys, vectors := job.result(), strict=True)))
                store(rows, vectors)

        for number, recording in decode_all(stretches):
            rows, samples = members[number], recording.samples
            spans = [span_in(clips[row], stretches[number], len(samples)) for row in rows]
            audio = cache.key(samples)
            keys = [hashlib.sha256(audio + repr(span).encode()).digest() for span in spans]
            found = [vector for vector in map(cache.get, keys) if vector is not None]
            if len(found) == len(rows):
                store(rows, found)
            else:
                running.append((rows, keys, executor.submit(pool_spans, samples, spans)))
                wait(unfinished=4 * executor.size)
        wait(unfinished=0)
    return Embeddings(buffer.vectors, encoder.layers, encoder.content_layers, encoder.voice_layers, settings)


@torch.inference_mode()
def pool_spans(encoder: FrameEncoder, samples: Waveform, spans: Sequence[Span]) -> NDArray[np.float32]:
    """Mean and deviation of the frames, weighted by their overlap. Shape: (spans, layers, 2 * width)."""
    windows = np.array_split(at_level(samples), -(-len(samples) // encoder.window_samples))
    parts = [frames.layers for _, frames in in_batches(encoder, windows)]
    layers = torch.stack([torch.cat(layer) for layer in zip(*parts, strict=True)]).cpu()
    layers = functional.layer_norm(layers, layers.shape[-1:])
    edges = torch.linspace(0, len(samples), layers.shape[1] + 1, dtype=torch.float64)
    starts, stops = torch.tensor(spans, dtype=torch.float64).T.unsqueeze(2)
    weights = (torch.minimum(stops, edges[1:]) - torch.maximum(starts, edges[:-1])).clamp(min=0).float()
    weights /= weights.sum(1, keepdim=True)
    mean = weights @ layers
    deviation = (weights @ layers.square() - mean.square()).clamp(min=0).sqrt()
    return torch.cat([mean, deviation], 2).transpose(0, 1).contiguous().numpy()


def stretches_around(clips: Sequence[Clip]) -> tuple[list[Clip], list[list[int]]]:
    """The stretches to encode, and the rows in each. No segment affects another's stretch."""
    recordings: dict[object, list[int]] = {}
    for row, clip in enumerate(clips):
        recordings.setdefault((clip.recording, clip.channel), []).append(row)
    stretches, members = [], []
    for rows in recordings.values():
        seconds = _seconds(clips[rows[0]]) or max(clips[row].end_s or np.inf for row in rows)
        cells: dict[tuple[float, float], list[int]] = {}
        for row in rows:
            cell = (clips[row].start_s or 0) // _STEP_S * _STEP_S
            start, end = max(0, cell - _MARGIN_S), max(cell + _STEP_S + _MARGIN_S, clips[row].end_s or np.inf)
            whole = seconds <= _STEP_S + 2 * _MARGIN_S
            cells.setdefault((0, np.inf) if whole else (start, end), []).append(row)
        for (start, end), inside in cells.items():
            stretches.append(replace(clips[rows[0]], start_s=start, end_s=None if end >= seconds else end))
            members.append(inside)
    return stretches, members


def _seconds(clip: Clip) -> float | None:
    with open_recording(clip) as stream:
        return stream.frames and stream.frames / stream.rate


def span_in(clip: Clip, stretch: Clip, samples: int) -> Span:
    origin = stretch.start_s or 0
    start = min(round(((clip.start_s or 0) - origin) * RATE), samples - 1)
    return start, samples if clip.end_s is None else max(start + 1, round((clip.end_s - origin) * RATE))
