"""Robust fitting: what other channels do to the embeddings, measured on degraded copies of the clips."""

import numpy as np
import torch
from torch import Tensor

from protovox.audio.clip import Waveform
from protovox.audio.transforms.chain import clip_rng
from protovox.audio.transforms.random_channel import KINDS, degrade
from protovox.corpus.corpus import Corpus
from protovox.encoders.base import FrameEncoder
from protovox.encoders.recipe import Recipe
from protovox.fewshot.examples import Degraded

_MOST_COPIES, _MOST_A_CLIP = 2400, 3
# In the covariance, all the copies together weigh as much as all the clips, from this many clips on. Fewer
# clips show their classes less clearly, and heavy copies would then cost accuracy on clean speech.
_CLIPS_FOR_FULL_WEIGHT = 250


def degraded_copies(
    recipe: Recipe,
    encoder: FrameEncoder,
    corpus: Corpus,
    blocks: Tensor,
    earlier: Degraded | None = None,
    earlier_clips: int = 0,
) -> Degraded:
    """Measure how the corpus's `blocks` change over a telephone, in a room, in babble and in noise.

    The number of copies is bounded, so a large corpus has copies of only some clips. Where the corpus is
    added to `earlier_clips`, their copies are thinned to leave room.
    """
    clips, random = earlier_clips + len(corpus), np.random.default_rng(0)
    each = int(np.clip(_MOST_COPIES // clips, 1, _MOST_A_CLIP))
    rows = _some(len(corpus), _MOST_COPIES * len(corpus) / clips, random)
    copies = ((row, _copies(samples, each)) for row, samples in corpus.take(rows).waveforms())
    changes = recipe.of_variants(encoder, copies, len(rows), each, "degraded copies")
    changes = changes.sub_(blocks[rows].unsqueeze(1)).flatten(0, 1)
    owners = rows.repeat(each) + earlier_clips
    if earlier is not None:
        kept = _some(len(earlier.rows), _MOST_COPIES * earlier_clips / clips, random)
        changes, owners = torch.cat([earlier.changes[kept], changes]), np.append(earlier.rows[kept], owners)
    weight = np.clip(clips / _CLIPS_FOR_FULL_WEIGHT, 0.1, 1) * clips / len(owners)
    return Degraded(changes, owners, float(weight), changes[:0])


def _copies(samples: Waveform, count: int) -> list[Waveform]:
    """They depend on the clip alone, so the cache holds them for any other corpus that has the clip."""
    kinds = np.roll(KINDS, -clip_rng(samples, 0).integers(len(KINDS)))[:count]
    return [degrade(samples, kind, clip_rng(samples, 1, copy)) for copy, kind in enumerate(kinds)]


def _some(count: int, most: float, random: np.random.Generator) -> np.ndarray:
    return np.sort(random.permutation(count)[: int(np.ceil(most))])
