"""Short segments, such as phones, in context: an utterance is encoded once, and its segments are pooled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional

from protovox.audio.clip import RATE, Clip, Waveform
from protovox.audio.decode import decode_all, open_recording
from protovox.corpus.embeddings import Embeddings, Values
from protovox.encoders.base import FrameEncoder
from protovox.encoders.embedder import embedding_queue
from protovox.encoders.executor import Batch
from protovox.encoders.pooling import at_level, in_batches

RECIPE = "segments in context, level 0.05, mean and deviation"  # in the cache key: change it with this file
_STEP_S, _MARGIN_S = 10.0, 5.0  # a long recording is read in stretches on this grid
_LONGEST_S = 1.0

Span = tuple[int, int]  # of samples in a stretch


def are_short_segments(clips: Sequence[Clip]) -> bool:
    """Tell whether most clips are parts of recordings, and too short to be encoded well alone."""
    short = sum(clip.end_s - clip.start_s < _LONGEST_S for clip in clips if clip.start_s and clip.end_s)
    return short > len(clips) / 2


def embed_segments(encoder: FrameEncoder, clips: Sequence[Clip], name: str = "segments") -> Embeddings:
    """Embed each clip from the frames of the stretch of recording around it."""
    stretches, members = stretches_around(clips)
    width = 2 * encoder.width
    with embedding_queue(encoder, _pool_batch, len(clips), width, RECIPE, name) as (put, embeddings):
        for number, recording in decode_all(stretches):
            stretch, samples = stretches[number], recording.samples
            put(samples, {row: span_in(clips[row], stretch, len(samples)) for row in members[number]})
    return embeddings


def _pool_batch(encoder: FrameEncoder, batch: Batch) -> Values:
    return np.concatenate([pool_spans(encoder, samples, spans) for samples, spans in batch])


@torch.inference_mode()
def pool_spans(encoder: FrameEncoder, samples: Waveform, spans: Sequence[Span]) -> Values:
    """Pool each span's frames, weighted by their overlap with it. Shape: (spans, layers, 2 * width)."""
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
    """Return the stretches to encode, and the rows in each. No segment affects another's stretch."""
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
    """Locate a segment within its stretch, which has this many samples."""
    origin = stretch.start_s or 0
    start = min(round(((clip.start_s or 0) - origin) * RATE), samples - 1)
    return start, samples if clip.end_s is None else max(start + 1, round((clip.end_s - origin) * RATE))
