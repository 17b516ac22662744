"""Speaker embeddings from a trained x-vector model of `transformers`, such as WavLM's."""

from collections.abc import Iterable

import numpy as np
import torch

from protovox.audio.clip import RATE, Waveform
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import EmbeddingMatrix
from protovox.encoders.executor import Batch, cached_queue, in_this_thread
from protovox.encoders.hardware import Device, choose_device
from protovox.encoders.pretrained.checkpoint import (
    read_config,
    read_preprocessor_config,
    read_weights,
    weights_digest,
)
from protovox.errors import InputError
from protovox.progress import progress
from protovox.stats.scores import unit_length
from protovox.text import quoted

EXAMPLE_MODEL = "microsoft/wavlm-base-sv"
_SHORTEST = RATE // 2  # the x-vector head needs about a third of a second, so a shorter clip is repeated
_LONGEST = 60 * RATE  # attention's memory grows with the square of the length, so a longer clip is split


class SpeakerEncoder:
    """A `...ForXVector` checkpoint, by name or folder.

    A clip is embedded whole, untrimmed and in fp32, so that cosines equal those which papers report.
    """

    def __init__(self, model: str, device: Device = "auto") -> None:
        stated = read_config(model)
        if not any(name.endswith("ForXVector") for name in stated.get("architectures") or ()):
            raise InputError(
                f"{model} is not a speaker model. Give --speaker-encoder an x-vector checkpoint of "
                f"transformers (its architecture ends in ForXVector), such as {EXAMPLE_MODEL}."
            )
        weights = read_weights(model, lambda key: key)
        self._normalises = read_preprocessor_config(model).get("do_normalize", True)

        from transformers import AutoConfig, AutoModelForAudioXVector

        config = AutoConfig.for_model(**stated)
        config.mask_time_prob = config.mask_feature_prob = 0.0
        network = AutoModelForAudioXVector.from_config(config)
        if missing := network.load_state_dict(weights, strict=False).missing_keys:
            raise InputError(f"{model} is not a whole x-vector checkpoint: it lacks {missing[0]}.")
        self.name, self.device, self.width = model, choose_device(device), config.xvector_output_dim
        self._network = network.requires_grad_(False).to(self.device, torch.float32).eval()
        self._settings = {"x-vector": weights_digest(weights, f"{stated} {self._normalises}")}

    def embed_corpus(self, corpus: Corpus) -> EmbeddingMatrix:
        """Return the clips' embeddings at unit length, so that their products are cosines."""
        if corpus.clips is None:
            raise InputError(
                f"--speaker-encoder needs audio, but {quoted(corpus.name)} has only embeddings. Give its "
                "audio, or leave the option out."
            )
        return unit_length(self.embed(corpus.waveforms(), len(corpus), corpus.name))

    def embed(
        self, waveforms: Iterable[tuple[int, Waveform]], count: int, name: str = "clips"
    ) -> EmbeddingMatrix:
        """Return the embeddings of rows 0 to `count` - 1, whose audio may arrive in any order.

        They are kept in the embedding cache. Shape: (count, width).
        """
        embeddings = np.empty((count, self.width), np.float32)

        def store(row: int, embedding: EmbeddingMatrix) -> None:
            embeddings[row] = embedding
            advance(1)

        # One clip at a time: attention over a long clip takes too much memory to run one on each core.
        with (
            progress(f"Voices of {name}", count) as advance,
            cached_queue(in_this_thread(self), SpeakerEncoder._embed_batch, self._settings, store) as put,
        ):
            for row, samples in waveforms:
                put(samples, {row: None})
        return embeddings

    def _embed_batch(self, batch: Batch) -> list[EmbeddingMatrix]:
        return [self._embed_clip(samples) for samples, _ in batch]

    @torch.inference_mode()
    def _embed_clip(self, samples: Waveform) -> EmbeddingMatrix:
        samples = np.resize(samples, max(len(samples), _SHORTEST))
        if self._normalises:
            samples = (samples - samples.mean()) / np.sqrt(samples.var() + np.float32(1e-7))
        windows = torch.from_numpy(samples).to(self.device).tensor_split(-(-len(samples) // _LONGEST))
        return torch.cat([self._network(window[None]).embeddings for window in windows]).mean(0).cpu().numpy()
