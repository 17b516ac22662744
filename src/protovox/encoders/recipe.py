"""How a classifier's clips become embeddings, and which changes to a clip it should disregard."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from protovox.audio.clip import Waveform
from protovox.audio.endpoints import without_pauses
from protovox.audio.transforms.chain import Step, apply_chain, parse_step
from protovox.audio.transforms.waveform import change_speed
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Embeddings
from protovox.corpus.talkers import with_talkers
from protovox.encoders.base import FrameEncoder
from protovox.encoders.embedder import embed
from protovox.encoders.pooling import fine_spectrum, prepare
from protovox.encoders.segments import embed_segments

Variation = Literal["none", "speed", "parts"]
Variants = Iterable[tuple[int, list[Waveform]]]  # each clip's row and its versions, in any order
_SPEEDS, _PARTS = (0.9, 1.1), 4
_OWN_COPIES, _OWN_WEIGHT = 2, 2.0  # of each clip with `augment_with`, and of each in the covariance


@dataclass(frozen=True)
class Recipe:
    """A recipe says how clips become blocks: the encoder's layers, then any long-term spectrum."""

    encoder: str | None  # None for the user's own embeddings
    weights: str | None  # their digest
    layers: tuple[int, ...]
    in_context: bool = False
    spectrum: bool = False
    variation: Variation = "none"
    trims_noise: bool = True  # models of format version 1 were fitted with the noisy pauses left in
    augment_with: tuple[str, ...] = ()  # the user's own chain of augmentations

    def embedding(self, encoder: FrameEncoder, corpus: Corpus) -> Embeddings:
        """Embed the corpus with the encoder alone."""
        if self.in_context:
            return embed_segments(encoder, corpus.clips or (), corpus.name)
        return embed(encoder, corpus.waveforms(), len(corpus), corpus.name, trims_noise=self.trims_noise)

    def blocks(self, encoder: FrameEncoder, corpus: Corpus) -> Tensor:
        """Compute every block of each clip. Shape: (clips, blocks, width)."""
        if self.in_context:
            return torch.from_numpy(self.embedding(encoder, corpus).values)
        return self.of_variants(encoder, _each(corpus, lambda clip: [clip]), len(corpus), 1, corpus.name)[
            :, 0
        ]

    def changes(self, encoder: FrameEncoder, corpus: Corpus, blocks: Tensor) -> Tensor:
        """Measure how the `blocks` change when a clip is played 10% faster or slower, or is cut up.

        A quarter of a clip has the voice of the whole, but other sounds. The copies that the user asked for
        come last. Shape: (clips, variants, blocks, width).
        """
        steps, found = list(map(parse_step, self.augment_with)), [blocks.unsqueeze(1)[:, :0]]

        def measure(variants: Variants, count: int, weight: float) -> Tensor:
            altered = self.of_variants(encoder, variants, len(corpus), count, "variants")
            return altered.sub_(blocks.unsqueeze(1)).mul_(weight**0.5)

        if self.variation == "speed":
            found.append(measure(_each(corpus, _at_speeds), len(_SPEEDS), 1))
        elif self.variation == "parts":
            found.append(measure(_each(corpus, self._parts), _PARTS, 1 / _PARTS))
        if steps:
            found.append(measure(_augmented(corpus, steps), _OWN_COPIES, _OWN_WEIGHT))
        return torch.cat(found, 1)

    def _parts(self, samples: Waveform) -> list[Waveform]:
        speech = prepare(without_pauses(samples) if self.trims_noise else samples)
        return np.array_split(speech, _PARTS) if len(speech) >= _PARTS else [speech] * _PARTS

    def of_variants(
        self, encoder: FrameEncoder, variants: Variants, clips: int, count: int, name: str
    ) -> Tensor:
        """Compute the blocks of `count` versions of each clip. Shape: (clips, count, blocks, width)."""
        spectra = np.empty((clips * count, int(self.spectrum), 2 * encoder.width), dtype=np.float32)

        def numbered() -> Iterator[tuple[int, Waveform]]:
            for row, versions in variants:
                for place, variant in enumerate(versions, start=row * count):
                    if self.spectrum:
                        speech = without_pauses(variant) if self.trims_noise else variant
                        spectra[place] = fine_spectrum(speech, encoder.width)
                    yield place, variant

        values = embed(encoder, numbered(), len(spectra), name, trims_noise=self.trims_noise).values
        values = np.concatenate([values, spectra], axis=1) if self.spectrum else values
        return torch.from_numpy(values).unflatten(0, (clips, count))


def _each(corpus: Corpus, vary: Callable[[Waveform], list[Waveform]]) -> Variants:
    return ((row, vary(samples)) for row, samples in corpus.waveforms())


def _augmented(corpus: Corpus, steps: list[Step]) -> Variants:
    for row, samples, talkers in with_talkers(corpus, any(step.needs_talkers for step in steps)):
        yield row, [apply_chain(steps, samples, 0, copy, (), talkers)[0] for copy in range(_OWN_COPIES)]


def _at_speeds(samples: Waveform) -> list[Waveform]:
    return [change_speed(samples, speed) if len(samples) > 16 else samples for speed in _SPEEDS]
