"""The study's models: a network trained in episodes, or a metric fitted on a pretrained encoder."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from protovox.audio.clip import RATE, Waveform
from protovox.audio.transforms.chain import clip_rng
from protovox.audio.transforms.specaugment import SpecAugment
from protovox.corpus.corpus import Corpus
from protovox.encoders.embedder import Embedder
from protovox.encoders.hardware import Device, choose_device, fastest_dtype
from protovox.encoders.images import Levels
from protovox.encoders.load import EncoderSource, lasting_name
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
from protovox.splits.units import heard_note
from protovox.stats.scores import Codes, encode
from protovox.studies.common import episode_seconds
from protovox.text import quoted


@dataclass(frozen=True)
class Model:
    """A trained model: an embedding space, and the metric in it."""

    embed: Callable[[Corpus], Tensor]
    directions: Callable[[Tensor], Tensor] = lambda points: points  # times the inverse covariance


def labels_of(parts: Sequence[Corpus]) -> np.ndarray:
    """Join the labels of several corpora."""
    return np.concatenate([part.labels for part in parts])


class Pretrained:
    """Makes models by fitting a scale and a within-class covariance, as `evaluate` and `fit` do."""

    def __init__(self, encoder: EncoderSource, device: Device) -> None:
        self._embedder = Embedder([], encoder, device)
        self._embeddings = cache(lambda corpus: torch.from_numpy(self._embedder(corpus).content))
        name = str(lasting_name(encoder) if callable(encoder) else encoder)
        self.settings = {"encoder": name, "distance": "mahalanobis"}

    def notes(self, corpus: Corpus) -> list[str]:
        """Say so if `pretrain` made the encoder from audio that may have these speakers."""
        note = heard_note(self._embedder.encoder.settings, corpus)
        return [f"{note} Neither model is thus independent of them."] if note else []

    def expected_seconds(self, trainings: Sequence[Sequence[Corpus]], more: int) -> float:
        """Extrapolate from encoding the first corpus. `more` counts sets of that size yet to be made."""
        first, *others = dict.fromkeys(part for parts in trainings for part in parts)
        _ = self._embedder.encoder
        started = time.monotonic()
        self._embeddings(first)
        return (time.monotonic() - started) * (more + sum(map(len, others)) / len(first))

    def train(self, name: str, parts: Sequence[Corpus]) -> Model:
        """Fit the metric on these corpora."""
        embeddings = torch.cat([self._embeddings(part) for part in parts])
        centre, scale = fit_scaling(embeddings)
        standard = (embeddings - centre) / scale
        members = functional.one_hot(torch.from_numpy(encode(labels_of(parts)))).float()
        metric = Metric.fit(standard, members, standardised=True)
        return Model(lambda corpus: (self._embeddings(corpus) - centre) / scale, metric)


class Trained:
    """Makes models by training a prototypical network from scratch, with checkpoints."""

    def __init__(
        self, design: type[TrainableEncoder], folder: Path, episodes: int | None, seed: int, device: Device
    ) -> None:
        self._design, self._folder, self._seed, self._device = design, folder, seed, choose_device(device)
        self._reader = self._network()
        self._episodes = self._reader.steps if episodes is None else episodes
        self._dtype = fastest_dtype(self._device) if self._reader.autocast else torch.float32
        self._features: dict[Corpus, list[Tensor]] = {}
        self._full = Shape(None, self._reader.shots, self._reader.queries)
        self.settings = {"encoder": design.name, "distance": "euclidean", "episodes": self._episodes}

    def mask_images(self, masked: Corpus, source: Corpus) -> bool:
        """Let `masked` stand for SpecAugment on the images of `source`; False if the network reads none."""
        if isinstance(reader := self._reader, SpectrogramCnn):
            self._features[masked] = read_features(
                source, lambda samples: reader.features_of(masked_image(reader, samples, self._seed))
            )
        return masked in self._features

    def episode_sizes(self, folds: Mapping[str, Corpus]) -> tuple[dict[str, dict[str, int]], list[str]]:
        """Return the size of each fold's episodes, and notes on those that are smaller than intended."""
        sizes, notes, full = {}, [], f"{self._full.shots} + {self._full.queries} clips"
        for name, fold in folds.items():
            shape = self._shape_for(fold)
            sizes[name] = {"shots": shape.shots, "queries": shape.queries}
            if shape != self._full:
                smallest = min(fold.classes, key=list(fold.labels).count)
                notes.append(
                    f"Class {quoted(smallest)} is too small in {name} for {full}, so that model was trained "
                    f"on smaller episodes, of {shape.shots} + {shape.queries} a class."
                )
        if (self._full.shots, self._full.queries) < (SpectrogramCnn.shots, SpectrogramCnn.queries):
            notes.append(
                f"{self._design.name} trains on episodes of up to {full} a class, "
                f"which are smaller than the paper's {SpectrogramCnn.shots} + {SpectrogramCnn.queries}."
            )
        return sizes, notes

    def _shape_for(self, real: Corpus) -> Shape:
        return Sampler(real.labels, self._groups([real])).fitted(self._full)

    def _groups(self, parts: Sequence[Corpus]) -> Codes:
        """What an episode keeps on one side: a speaker, except in the paper's set-up, which draws freely."""
        speakers = np.concatenate([part.column("speaker") for part in parts])
        enough = Sampler(parts[0].labels, parts[0].column("speaker")).most_shots.min() > 0
        return join(speakers) if enough and self._design is not SpectrogramCnn else np.arange(len(speakers))

    def expected_seconds(self, trainings: Sequence[Sequence[Corpus]], more: int) -> float:
        """Extrapolate from trial episodes. `more` counts the models whose clips do not exist yet."""
        left = more * self._episodes + sum(self._checkpoint(each).steps_left for each in trainings)
        return left and left * episode_seconds(self._trainer(trainings[0]))

    def train(self, name: str, parts: Sequence[Corpus]) -> Model:
        """Train a network on these corpora, or finish its checkpoint."""
        checkpoint = self._checkpoint(parts)
        if checkpoint.steps_left:
            notice(f"Training the model {name}.")
        checkpoint.finish()
        network = checkpoint.trainer.encoder
        assert isinstance(network, TrainableEncoder)

        @cache
        def embed(corpus: Corpus) -> Tensor:
            with torch.autocast(self._device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16):
                return network.embed(self._features_of(corpus))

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
            self._shape_for(parts[0]),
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
    """Apply to a clip's image the SpecAugment masks that `augment` draws for its audio."""
    return SpecAugment.draw(len(samples) / RATE, clip_rng(samples, seed)).on_image(reader.levels(samples))
