"""Training an encoder from nothing, together with a method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from protovox.corpus.vectors import Rows
from protovox.encoders.hardware import fastest_dtype
from protovox.encoders.trainable import TrainableEncoder
from protovox.fewshot.episodes import Shape
from protovox.fewshot.examples import Examples
from protovox.fewshot.head import Choice, Head
from protovox.fewshot.held_out import hold_out
from protovox.fewshot.methods.catalogue import SCHEDULES, Kind
from protovox.fewshot.network import Effort, Network
from protovox.fewshot.recogniser import Recogniser
from protovox.fewshot.training import Schedule, Trainer, seeded
from protovox.grouping.folds import even_folds

_MOST_WAYS = 10
_HELD_OUT = 4  # one group in so many


@dataclass(frozen=True)
class Scratch:
    """A kind of encoder, and each clip's `features` for it."""

    design: type[TrainableEncoder]
    features: Sequence[Tensor]
    device: torch.device

    def train(
        self, kind: Kind, examples: Examples, rows: Rows, effort: Effort
    ) -> tuple[TrainableEncoder, Network | None, Examples]:
        """Train on those rows. The examples need no vectors; they all come back with the encoder's."""
        with seeded(effort.seed):
            encoder = self.design().to(self.device)
            network = (
                Network(kind, encoder.width, examples.classes, projected=False) if kind.is_learned else None
            )
        schedule = Schedule(
            Shape(_MOST_WAYS, encoder.shots, encoder.queries),
            encoder.steps,
            learning_rate=encoder.learning_rate,
            halve_every=encoder.halve_every,
            autocast=fastest_dtype(self.device) if encoder.autocast else None,
        )
        whole: nn.Module = encoder
        method = kind.build(encoder.width, examples.classes) if network is None else network.method
        if network is not None:
            whole = nn.Sequential(encoder, network.to(self.device).adapter)
            schedule = replace(
                schedule, shape=SCHEDULES[kind.name].shape, clip_norm=SCHEDULES[kind.name].clip_norm
            )

        def inputs(drawn: Rows, _: np.random.Generator) -> object:
            return encoder.collate([self.features[row] for row in rows[drawn]])

        sampler = examples.take(rows).sampler()
        trainer = Trainer(whole, method, inputs, sampler, effort.applied(schedule, sampler), effort.seed)
        trainer.run(description=f"Training {encoder.name}")
        blocks = encoder.vectors(self.features).unsqueeze(1)
        encoded = replace(examples, blocks=blocks, changes=blocks.unsqueeze(1)[:, :0])
        return encoder, network and network.cpu().eval(), encoded

    def fit(
        self, kind: Kind, examples: Examples, choice: Choice, effort: Effort
    ) -> tuple[TrainableEncoder, Recogniser]:
        """Train twice: without a quarter of the groups, to test and calibrate on them, and then on all."""
        encoders = []

        def learn(rows: Rows) -> tuple[Head, Tensor]:
            encoder, network, encoded = self.train(kind, examples, rows, effort)
            encoders.append(encoder)
            return Head.fit(kind, encoded.take(rows), choice, effort, False, network), encoded.blocks

        folds = even_folds(examples.groups, examples.labels, _HELD_OUT, np.random.default_rng(effort.seed))
        tests = hold_out(learn, examples.labels, examples.groups, folds, 0) if folds.max() > 1 else []
        recogniser = Recogniser.calibrated(learn(np.arange(len(examples)))[0], tests)
        return encoders[-1], recogniser
