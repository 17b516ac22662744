"""A clip's frames, and how well the frames of a sample of real speech explain them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from protovox.audio.clip import RATE, Waveform
from protovox.audio.endpoints import speech_span, without_pauses
from protovox.corpus.embeddings import Values
from protovox.encoders.base import FrameEncoder
from protovox.encoders.dense import ROW_STEP, Linear, linear
from protovox.encoders.executor import Batch
from protovox.encoders.int8 import has_int8
from protovox.encoders.pooling import in_batches, prepare
from protovox.stats.scores import Codes

RECIPE = "realism 4"  # part of the cache key: change it with this file
FRAME_RATE = 50  # of every pretrained encoder, in Hz

_PAUSE_DB = -20  # a frame this far below the clip's mean power is a pause, which tells only of the room
_MOMENT = 15  # frames in the stretch that is marked as the worst: 0.3 s, about a syllable
_STEP, _LEAST_ADVANCE, _MOST_ADVANCE = 10, 4, 25  # a step in one reading moves another by 0.4 to 2.5 times it
_STEPS = 3  # in a row, which make a passage that two clips share: 0.6 s
_SAME_SENTENCE = 0.45  # the share of the shorter clip that lies in such passages


class Window(NamedTuple):
    """The frames of one window of a clip."""

    frames: Tensor  # (frames, width)
    speech: np.ndarray  # whether each frame is louder than a pause


class Fit(NamedTuple):
    """How well real frames explain one clip."""

    cosine: float  # the mean over its speech frames, each with its nearest real frame
    worst_moment_s: float  # the middle of its worst stretch


@dataclass(frozen=True, eq=False)
class FramePrototypes:
    """The standardised frames of some real clips, end to end. Each frame is a prototype."""

    mean: Tensor
    scale: Tensor
    frames: Tensor
    lengths: Codes  # of the clips, in frames
    dtype: torch.dtype  # of the products with the prototypes; int8 moves a cosine by about 0.0005

    @classmethod
    def fit(cls, clips: Sequence[Tensor], dtype: torch.dtype = torch.float32) -> "FramePrototypes":
        """Standardise each dimension over these clips' frames, and give each frame a length of 1."""
        frames = torch.cat(list(clips))
        mean, scale = frames.mean(0), frames.std(0, correction=0).clamp_(min=1e-6)
        lengths = np.array([len(clip) for clip in clips])
        return cls(mean, scale, functional.normalize(frames.sub_(mean).div_(scale)), lengths, dtype)

    @cached_property
    def _products(self) -> Linear:
        return linear(
            self.frames, self.frames.new_zeros(len(self.frames)), self.dtype if has_int8() else torch.float32
        )

    def __getstate__(self) -> dict[str, object]:
        """Ray's workers reorder the frames for their own CPU."""
        return {name: value for name, value in vars(self).items() if name != "_products"}

    def match(self, frames: Tensor) -> tuple[Values, np.ndarray]:
        """Return each frame's best cosine in each real clip, and whether that clip says the same sentence.

        Two readings of one sentence match in order, passage after passage, and other clips do not.
        Shapes: (frames, width) -> (frames, real clips), (real clips,).
        """
        unit = functional.normalize((frames - self.mean) / self.scale)
        cosines = self._products(functional.pad(unit, (0, 0, 0, -len(unit) % ROW_STEP))).numpy()[: len(unit)]
        starts = np.cumsum(self.lengths) - self.lengths
        places = np.stack([part.argmax(axis=1) for part in np.split(cosines, starts[1:], axis=1)], axis=1)
        advance = places[_STEP:] - places[:-_STEP]
        in_order = steady = (advance >= _LEAST_ADVANCE) & (advance <= _MOST_ADVANCE)
        for step in range(1, _STEPS):
            in_order = in_order[:-_STEP] & steady[step * _STEP :]
        passage = _STEPS * _STEP
        possible = (np.minimum(self.lengths, len(frames)) - passage).clip(passage)
        shared = in_order.sum(axis=0) >= _SAME_SENTENCE * possible
        return np.take_along_axis(cosines, starts + places, axis=1), shared

    def nearest(self, cosines: Values, barred: np.ndarray, budget: int) -> Values:
        """Return each frame's best cosine in the first clips that are not barred, up to `budget` frames.

        So every clip is compared with as many real frames, however many it may not use.
        """
        allowed = np.flatnonzero(~barred | barred.all())
        lengths = self.lengths[allowed]
        used = max(1, int(np.sum(np.cumsum(lengths) - lengths / 2 <= budget)))
        return cosines[:, allowed[:used]].max(axis=1)


def encode_frames(encoder: FrameEncoder, clips: Sequence[Waveform]) -> Iterator[tuple[int, Window]]:
    """Yield the encoder's top layer for each window of each numbered clip, prepared as for embeddings."""
    prepared = map(prepare, map(without_pauses, clips))
    parts = [np.array_split(each, -(-len(each) // encoder.window_samples)) for each in prepared]
    owners = [number for number, windows in enumerate(parts) for _ in windows]
    windows = [window for each in parts for window in each]
    for batch, frames in in_batches(encoder, windows):
        top = frames.layers[-1].float().cpu()
        each = functional.layer_norm(top, top.shape[1:]).split(frames.lengths)
        for owner, samples, own in zip(owners[batch], windows[batch], each, strict=True):
            yield owner, Window(own, _is_speech(samples, len(own)))


def flat_frames(encoder: FrameEncoder, batch: Batch) -> list[Values]:
    """Return the frames of clips of one window each, with `Window.speech` as their last column."""
    windows = encode_frames(encoder, [samples for samples, _ in batch])
    return [np.column_stack([each.frames.numpy(), each.speech.astype(np.float32)]) for _, each in windows]


def fit_clips(
    prototypes: FramePrototypes, budget: int, bars_sentences: bool, encoder: FrameEncoder, batch: Batch
) -> list[Values]:
    """Return a `Fit` for each detail of the batch, which lists the real clips that it may not use."""
    clips = [samples for samples, _ in batch]
    pieces: dict[tuple[int, int], list[tuple[Values, np.ndarray]]] = {}
    for number, window in encode_frames(encoder, clips):
        cosines, shared = prototypes.match(window.frames)
        for variant, listed in enumerate(batch[number][1]):
            barred = np.isin(np.arange(len(shared)), listed) | (shared & bars_sentences)
            piece = prototypes.nearest(cosines, barred, budget), window.speech
            pieces.setdefault((number, variant), []).append(piece)
    fits = []
    for (number, _), windows in pieces.items():
        nearest, speech = (np.hstack(each) for each in zip(*windows, strict=True))
        moment = speech_span(clips[number]).start / RATE + worst_moment_s(nearest, speech)
        fits.append(np.array(Fit(nearest[speech].mean(), moment), np.float32))
    return fits


def worst_moment_s(cosines: Values, speech: np.ndarray) -> float:
    """Return the middle of the stretch whose speech frames lie furthest below the clip's mean."""
    shortfall = np.where(speech, cosines[speech].mean() - cosines, 0)
    width = min(_MOMENT, len(cosines))
    return float(np.convolve(shortfall, np.ones(width), "valid").argmax() + width / 2) / FRAME_RATE


def _is_speech(samples: Waveform, frames: int) -> np.ndarray:
    hop = RATE // FRAME_RATE
    power = np.square(np.pad(samples, (0, frames * hop))[: frames * hop]).reshape(frames, hop).mean(axis=1)
    return power >= power.mean() * 10 ** (_PAUSE_DB / 10)
