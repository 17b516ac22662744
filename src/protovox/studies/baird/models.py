"""The study's models: a network trained in episodes, or a metric fitted on a pretrained encoder."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from protovox.audio.clip import RATE, Waveform
from protovox.audio.transforms.chain import clip_rng
from protovox.audio.transforms.specaugment import SpecAugment
from protovox.corpus.corpus import Corpus
from protovox.encoders.embedder import Embedder
from protovox.encoders.hardware import choose_device, fastest_dtype
from protovox.encoders.images import Levels
from protovox.encoders.trainable.base import TrainableEncoder
from protovox.encoders.trainable.cnn import SpectrogramCnn
from protovox.fewshot.checkpoints import Checkpoint
from protovox.fewshot.encoder_trainer import read_features
from protovox.fewshot.episodes import Sampler, Shape
from protovox.fewshot.methods.prototypical import Prototypical
from protovox.fewshot.prototypes import Metric, fit_scaling
from protovox.fewshot.training import Schedule, Trainer, seeded
from protovox.progress import notice
from protovox.splits.folds import join
from protovox.stats.scores import Codes, encode


@dataclass(frozen=True)
class Model:
    embed: Callable[[Corpus], Tensor]
    directions: Callable[[Tensor], Tensor] = lambda vectors: vectors  # times the inverse covariance


def labels_of(parts: Sequence[Corpus]) -> np.ndarray:
    return np.concatenate([part.labels for part in parts])


class Pretrained:
    """Training fits a scale and a within-class covariance, as `evaluate` and `fit` do."""

    def __init__(self, encoder: str, device: str) -> None:
        self._embedder = Embedder([], encoder, device)
        self._vectors = cache(lambda corpus: torch.from_numpy(self._embedder(corpus).content))
        self.settings: dict[str, Any] = {"encoder": encoder, "distance": "mahalanobis"}

    def expected_seconds(self, trainings: Sequence[Sequence[Corpus]], more: int) -> float:
        """From the time that the first corpus takes, which is not lost."""
        first, *others = dict.fromkeys(part for parts in trainings for part in parts)
        _ = self._embedder.encoder
        started = time.monotonic()
        self._vectors(first)
        return (time.monotonic() - started) * (more + sum(map(len, others)) / len(first))

    def train(self, name: str, parts: Sequence[Corpus]) -> Model:
        vectors = torch.cat([self._vectors(part) for part in parts])
        centre, scale = fit_scaling(vectors)
        standard = (vectors - centre) / scale
        members = functional.one_hot(torch.from_numpy(encode(labels_of(parts)))).float()
        return Model(
            lambda corpus: (self._vectors(corpus) - centre) / scale,
            Metric.fit(standard, members, standardised=True),
        )


class Trained:
    """A prototypical network from scratch. A checkpoint is named after all that it depends on."""

    def __init__(
        self, design: type[TrainableEncoder], folder: Path, episodes: int | None, seed: int, device: str
    ) -> None:
        self._design, self._folder, self._seed, self._device = design, folder, seed, choose_device(device)
        self._reader = self._network()
        self._episodes = self._reader.steps if episodes is None else episodes
        self._dtype = fastest_dtype(self._device) if self._reader.autocast else torch.float32
        self._features: dict[Corpus, list[Tensor]] = {}
        self.shape = Shape(None, self._reader.shots, self._reader.queries)
        self.settings: dict[str, Any] = {
            "encoder": design.name,
            "distance": "euclidean",
            "episodes": self._episodes,
        }

    def mask_images(self, masked: Corpus, source: Corpus) -> bool:
        """Let `masked` stand for SpecAugment on the images of `source`; False if the network reads none."""
        if isinstance(reader := self._reader, SpectrogramCnn):
            self._features[masked] = read_features(
                source, lambda samples: reader.features_of(masked_image(reader, samples, self._seed))
            )
        return masked in self._features

    def shape_for(self, real: Corpus) -> Shape:
        return Sampler(real.labels, self._groups([real])).fitted(self.shape)

    def _groups(self, parts: Sequence[Corpus]) -> Codes:
        """What an episode keeps on one side: a speaker, except in the paper's set-up, which draws freely."""
        speakers = np.concatenate([part.column("speaker") for part in parts])
        enough = Sampler(parts[0].labels, parts[0].column("speaker")).most_shots().min() > 0
        return join(speakers) if enough and self._design is not SpectrogramCnn else np.arange(len(speakers))

    def expected_seconds(self, trainings: Sequence[Sequence[Corpus]], more: int) -> float:
        """From a few trial episodes. `more` counts the models whose clips do not exist yet."""
        left = more * self._episodes + sum(self._checkpoint(each).steps_left for each in trainings)
        if not left:
            return 0.0
        trainer = self._trainer(trainings[0])
        trainer.run(1, "Timing")
        started = time.monotonic()
        while len(trainer.losses) == 1 or time.monotonic() - started < 0.5:
            trainer.run(len(trainer.losses) + 1, "Timing")
        return (time.monotonic() - started) / (len(trainer.losses) - 1) * left

    def train(self, name: str, parts: Sequence[Corpus]) -> Model:
        checkpoint = self._checkpoint(parts)
        if checkpoint.steps_left:
            notice(f"Training the model {name}.")
        checkpoint.finish()
        network = checkpoint.trainer.encoder
        assert isinstance(network, TrainableEncoder)

        @cache
        def embed(corpus: Corpus) -> Tensor:
            with torch.autocast(self._device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16):
                return network.vectors(self._features_of(corpus))

        return Model(embed)

    def _network(self) -> TrainableEncoder:
        with seeded(self._seed):
            return self._design().to(self._device)

    def _features_of(self, corpus: Corpus) -> list[Tensor]:
        if corpus not in self._features:
            self._features[corpus] = read_features(corpus, self._reader.features)
        return self._features[corpus]

    def _trainer(self, parts: Sequence[Corpus]) -> Trainer:
        """The first part is real speech, and sets the episodes' size whatever is added to it."""
        network, labels, groups = self._network(), labels_of(parts), self._groups(parts)
        features = [each for part in parts for each in self._features_of(part)]
        schedule = Schedule(
            self.shape_for(parts[0]),
            self._episodes,
            learning_rate=network.learning_rate,
            halve_every=network.halve_every,
            autocast=self._dtype,
        )
        return Trainer(
            network,
            Prototypical("euclidean"),
            lambda rows, _: network.collate([features[row] for row in rows]),
            Sampler(labels, groups),
            schedule,
            self._seed,
        )

    def _checkpoint(self, parts: Sequence[Corpus]) -> Checkpoint:
        recipe = [self._design.name, list(labels_of(parts)), self._groups(parts).tolist()]
        features = (each for part in parts for each in self._features_of(part))
        return Checkpoint(self._trainer(parts), self._folder, recipe, features)


def masked_image(reader: SpectrogramCnn, samples: Waveform, seed: int) -> Levels:
    """The clip's image under the draw that `augment` makes for its audio."""
    return SpecAugment.draw(len(samples) / RATE, clip_rng(samples, seed)).on_image(reader.levels(samples))
