"""How a classifier's clips become embeddings, and which changes to a clip it should disregard."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from protovox.audio.clip import Waveform
from protovox.audio.endpoints import without_pauses
from protovox.audio.transforms.waveform import change_speed
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Embeddings
from protovox.encoders.base import FrameEncoder
from protovox.encoders.embedder import embed
from protovox.encoders.pooling import fine_spectrum, prepare
from protovox.encoders.segments import embed_segments

Variation = Literal["none", "speed", "parts"]
Variants = Callable[[Waveform], list[Waveform]]
_SPEEDS, _PARTS = (0.9, 1.1), 4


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

    def embedding(self, encoder: FrameEncoder, corpus: Corpus) -> Embeddings:
        """Embed the corpus with the encoder alone."""
        if self.in_context:
            return embed_segments(encoder, corpus.clips or (), corpus.name)
        return embed(encoder, corpus.waveforms(), len(corpus), corpus.name, trims_noise=self.trims_noise)

    def blocks(self, encoder: FrameEncoder, corpus: Corpus) -> Tensor:
        """Compute every block of each clip. Shape: (clips, blocks, width)."""
        if self.in_context:
            return torch.from_numpy(self.embedding(encoder, corpus).values)
        return self._of_variants(encoder, corpus, 1, lambda samples: [samples], corpus.name)[:, 0]

    def changes(self, encoder: FrameEncoder, corpus: Corpus, blocks: Tensor) -> Tensor:
        """Measure how the `blocks` change when a clip is played 10% faster or slower, or is cut up.

        A quarter of a clip has the voice of the whole, but other sounds.
        Shape: (clips, variants, blocks, width).
        """
        if self.variation == "none":
            return blocks.unsqueeze(1)[:, :0]
        count, vary = (len(_SPEEDS), _at_speeds) if self.variation == "speed" else (_PARTS, self._parts)
        changes = self._of_variants(encoder, corpus, count, vary, "variants").sub_(blocks.unsqueeze(1))
        return changes if self.variation == "speed" else changes.div_(_PARTS**0.5)

    def _parts(self, samples: Waveform) -> list[Waveform]:
        speech = prepare(without_pauses(samples) if self.trims_noise else samples)
        return np.array_split(speech, _PARTS) if len(speech) >= _PARTS else [speech] * _PARTS

    def _of_variants(
        self, encoder: FrameEncoder, corpus: Corpus, count: int, vary: Variants, name: str
    ) -> Tensor:
        spectra = np.empty((len(corpus) * count, int(self.spectrum), 2 * encoder.width), dtype=np.float32)

        def variants() -> Iterator[tuple[int, Waveform]]:
            for row, samples in corpus.waveforms():
                for place, variant in enumerate(vary(samples), start=row * count):
                    if self.spectrum:
                        speech = without_pauses(variant) if self.trims_noise else variant
                        spectra[place] = fine_spectrum(speech, encoder.width)
                    yield place, variant

        values = embed(encoder, variants(), len(spectra), name, trims_noise=self.trims_noise).values
        values = np.concatenate([values, spectra], axis=1) if self.spectrum else values
        return torch.from_numpy(values).unflatten(0, (len(corpus), count))


def _at_speeds(samples: Waveform) -> list[Waveform]:
    return [change_speed(samples, speed) if len(samples) > 16 else samples for speed in _SPEEDS]
