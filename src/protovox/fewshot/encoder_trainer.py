"""Training an encoder together with a method: from nothing, or further."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from protovox.audio.clip import Waveform
from protovox.audio.transforms.chain import Step, apply_chain
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Rows
from protovox.encoders.cache import cache_file
from protovox.encoders.hardware import fastest_dtype
from protovox.encoders.trainable.base import TrainableEncoder
from protovox.fewshot.episodes import Shape
from protovox.fewshot.examples import Examples
from protovox.fewshot.head import Choice, Head
from protovox.fewshot.held_out import hold_out
from protovox.fewshot.methods.base import Method
from protovox.fewshot.methods.prototypical import Prototypical
from protovox.fewshot.methods.registry import SCHEDULES, MethodSpec
from protovox.fewshot.network import WIDTH, Network, TrainingOptions
from protovox.fewshot.recogniser import Recogniser
from protovox.fewshot.side_tasks import SideLoss, SideTask
from protovox.fewshot.stopping import Validation, accuracy, train_while_it_helps
from protovox.fewshot.training import Schedule, Trainer, seeded
from protovox.splits.folds import even_folds
from protovox.storage.spill import spill_to_disk

_MOST_WAYS = 10
_HELD_OUT = 4  # one group in so many
_AUGMENTED = 0.5  # the share of an episode's clips


def read_features(corpus: Corpus, read: Callable[[Waveform], Tensor]) -> list[Tensor]:
    """What `read` makes of each clip. Those of a large corpus lie on disk."""
    dtypes = {}

    def as_bytes() -> Iterator[tuple[int, np.ndarray]]:  # numpy has no bf16
        for row, samples in corpus.waveforms():
            dtypes[row] = (features := read(samples)).dtype
            yield row, features.contiguous().view(torch.uint8).numpy()

    stored = spill_to_disk(as_bytes(), cache_file().parent)
    return [torch.from_numpy(each).view(dtypes[row]) for row, each in enumerate(stored)]


@dataclass(frozen=True)
class Learned:
    encoder: TrainableEncoder
    network: Network | None
    examples: Examples  # all of them, with the encoder's vectors
    steps: int  # that the weights were trained for
    validated: bool  # whether held-out groups set that number


@dataclass(frozen=True)
class EncoderTrainer:
    """What makes an encoder as it is before training, and each clip's `features` for it."""

    design: Callable[[], TrainableEncoder]
    features: Sequence[Tensor]
    device: torch.device
    side_tasks: Sequence[SideTask] = ()
    augmentation: Sequence[Step] = ()
    waveforms: Sequence[Waveform] = ()  # to augment

    def train(
        self,
        kind: MethodSpec,
        examples: Examples,
        rows: Rows,
        training_options: TrainingOptions,
        until: int | None = None,
    ) -> Learned:
        """Train on those rows; the examples need no vectors.

        Unless `until` or the effort fixes the steps, some of the rows' groups are kept out to stop early by.
        """
        with seeded(training_options.seed):
            encoder = self.design().to(self.device)
            network = (
                Network(kind, encoder.width, examples.classes, projected=False) if kind.is_learned else None
            )
        random, validation = np.random.default_rng(training_options.seed), None
        if encoder.stops_early and until is None and training_options.steps is None:
            validation = Validation.of(examples.take(rows), random)
        taught = rows if validation is None else rows[~validation.watched]
        trainer = self._trainer(kind, encoder, network, examples, taught, training_options)
        description = f"Training {encoder.name}"

        def encode(drawn: Rows) -> Tensor:
            vectors = encoder.vectors([self.features[row] for row in rows[drawn]]).to(self.device)
            return vectors if network is None else network.embed(vectors)

        if validation is None:
            trainer.run(until, description)
            steps = len(trainer.losses)
        else:
            episodes = validation.episodes(trainer.schedule.shape, random)
            steps = train_while_it_helps(
                trainer, lambda: accuracy(trainer.method, episodes, encode), description
            )
        blocks = encoder.vectors(self.features).unsqueeze(1)
        encoded = replace(examples, blocks=blocks, changes=blocks.unsqueeze(1)[:, :0])
        return Learned(encoder, network and network.cpu().eval(), encoded, steps, validation is not None)

    def fit(
        self, kind: MethodSpec, examples: Examples, choice: Choice, training_options: TrainingOptions
    ) -> tuple[Learned, Recogniser]:
        """Train twice: without a quarter of the groups, to test and calibrate on them, and then on all.

        The second training is as long as the first, so the tested groups have no say in the stopping.
        """
        trainings: list[Learned] = []

        def learn(rows: Rows) -> tuple[Head, Tensor]:
            learned = self.train(
                kind, examples, rows, training_options, trainings[0].steps if trainings else None
            )
            trainings.append(learned)
            head = Head.fit(
                kind, learned.examples.take(rows), choice, training_options, False, learned.network
            )
            return head, learned.examples.blocks

        folds = even_folds(
            examples.groups, examples.labels, _HELD_OUT, np.random.default_rng(training_options.seed)
        )
        tests = hold_out(learn, examples.labels, examples.groups, folds, 0) if folds.max() > 1 else []
        recogniser = Recogniser.calibrated(learn(np.arange(len(examples)))[0], tests)
        return replace(trainings[-1], validated=trainings[0].validated), recogniser

    def _trainer(
        self,
        kind: MethodSpec,
        encoder: TrainableEncoder,
        network: Network | None,
        examples: Examples,
        rows: Rows,
        training_options: TrainingOptions,
    ) -> Trainer:
        schedule = Schedule(
            Shape(_MOST_WAYS, encoder.shots, encoder.queries),
            encoder.steps,
            learning_rate=encoder.learning_rate,
            halve_every=encoder.halve_every,
            clip_norm=encoder.clip_norm,
            autocast=fastest_dtype(self.device) if encoder.autocast else None,
        )
        whole: nn.Module = encoder
        method: Method = Prototypical("cosine" if kind.variant == "cosine" else encoder.distance)
        if network is not None:
            whole, method = nn.Sequential(encoder, network.to(self.device).adapter), network.method
            own = SCHEDULES[kind.name]
            schedule = replace(schedule, shape=own.shape, clip_norm=own.clip_norm or schedule.clip_norm)
        with seeded(training_options.seed):
            heads = SideLoss(self.side_tasks, rows, WIDTH if network else encoder.width).to(self.device)

        def features(row: int, random: np.random.Generator) -> Tensor:
            if not self.augmentation or random.random() >= _AUGMENTED:
                return self.features[row]
            altered, _ = apply_chain(self.augmentation, self.waveforms[row], int(random.integers(2**63)))
            return encoder.features(altered)

        def inputs(drawn: Rows, random: np.random.Generator) -> object:
            return encoder.collate([features(row, random) for row in rows[drawn]])

        sampler = examples.take(rows).sampler()
        schedule = training_options.applied(schedule, sampler)
        return Trainer(
            whole,
            method,
            inputs,
            sampler,
            schedule,
            training_options.seed,
            heads if self.side_tasks else None,
        )
