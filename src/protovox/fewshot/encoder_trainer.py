"""Training an encoder with a method, from scratch or further, with side tasks and early stopping."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from protovox.audio.clip import Waveform
from protovox.audio.endpoints import without_pauses
from protovox.audio.transforms.chain import Step, apply_chain
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Rows
from protovox.encoders.cache import cache_file
from protovox.encoders.hardware import fastest_dtype
from protovox.encoders.trainable.base import TrainableEncoder
from protovox.fewshot.episodes import ABSENT, Episodes, Sampler, Shape
from protovox.fewshot.examples import Examples
from protovox.fewshot.head import Choice, Head
from protovox.fewshot.held_out import CrossValidation, hold_out
from protovox.fewshot.methods.base import Method
from protovox.fewshot.methods.prototypical import Prototypical
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.network import WIDTH, Network, TrainingOptions
from protovox.fewshot.training import Schedule, Trainer, episode_task, seeded
from protovox.splits.folds import even_folds
from protovox.stats.scores import Codes
from protovox.storage.spill import spill_to_disk

UNKNOWN = -1  # in place of a side task's empty cell
_MOST_WAYS = 10
_TESTED, _WATCHED = 4, 5  # one group in so many is held out to test on, and to stop early by
_LEAST_GROUPS, _LEAST_CLIPS = 3, 30  # for early stopping: to train on, and to judge by
_CHECKS, _PATIENCE = 8, 3  # checks in a whole training, and worse ones in a row that end it
_EPISODES, _QUERIES = 4, 10  # of a check
_AUGMENTED = 0.5  # the share of an episode's clips
_HIDDEN = 128  # units of a side task's head


def read_features(corpus: Corpus, read: Callable[[Waveform], Tensor]) -> list[Tensor]:
    """Return what `read` makes of each clip's speech. Those of a large corpus lie on disk."""
    dtypes = {}

    def as_bytes() -> Iterator[tuple[int, np.ndarray]]:  # numpy has no bf16
        for row, samples in corpus.waveforms():
            dtypes[row] = (features := read(without_pauses(samples))).dtype
            yield row, features.contiguous().view(torch.uint8).numpy()

    stored = spill_to_disk(as_bytes(), cache_file().parent)
    return [torch.from_numpy(each).view(dtypes[row]) for row, each in enumerate(stored)]


@dataclass(frozen=True)
class SideTask:
    """A column for the encoder to keep or, if adversarial, to forget."""

    values: Codes  # of each clip; UNKNOWN where its cell is empty
    adversarial: bool = False


class SideLoss(nn.Module):
    """The sum of the heads' cross-entropies, for the `Trainer` of these rows.

    An adversarial head learns like any other, but the encoder gets its gradient reversed (Ganin and Lempitsky
    2015). Heads read standardised embeddings, so the encoder gains nothing by shrinking or inflating them.
    """

    def __init__(self, tasks: Sequence[SideTask], rows: Rows, width: int) -> None:
        super().__init__()
        self.tasks, self.rows = tasks, rows
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Linear(width, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, task.values.max() + 1))
            for task in tasks
        )

    def forward(self, drawn: Rows, embeddings: Tensor) -> Tensor:
        """Return the loss of the embeddings of the `drawn` rows."""
        standard, loss = (
            functional.batch_norm(embeddings, None, None, training=True),
            embeddings.new_zeros(()),
        )
        for task, head in zip(self.tasks, self.heads, strict=True):
            values = task.values[self.rows[drawn]]
            logits = head(2 * standard.detach() - standard if task.adversarial else standard)
            targets = torch.from_numpy(values).to(embeddings.device)
            total = functional.cross_entropy(logits, targets, ignore_index=UNKNOWN, reduction="sum")
            loss = loss + total / max(1, int((values != UNKNOWN).sum()))
        return loss


@dataclass(frozen=True)
class Validation:
    """Examples divided into those to train on and those that decide when to stop."""

    examples: Examples
    watched: np.ndarray  # a mask

    @classmethod
    def of(cls, examples: Examples, random: np.random.Generator) -> "Validation | None":
        """Divide the examples, unless no groups can be spared or they have too few clips to judge by."""
        watched = even_folds(examples.groups, examples.labels, _WATCHED, random) == 0
        spared = len(set(examples.groups[~watched])) >= _LEAST_GROUPS and watched.sum() >= _LEAST_CLIPS
        whole = set(examples.labels[~watched]) == set(examples.labels)
        return cls(examples, watched) if spared and whole else None

    def episodes(self, shape: Shape, random: np.random.Generator) -> Episodes:
        """Draw episodes whose support is from the training side, and whose queries are from the other."""
        sampler = Sampler(self.examples.labels, self.examples.groups, queried=self.watched)
        return sampler.draw(replace(shape, queries=_QUERIES), _EPISODES, random, repeat=True)


@torch.no_grad()
def accuracy(method: Method, episodes: Episodes, encode: Callable[[Rows], Tensor]) -> tuple[float, float]:
    """Return the share of right answers, and its standard error."""
    asked = np.unique(episodes.query[episodes.query != ABSENT])
    rows = np.union1d(episodes.support, asked)
    task, targets = episode_task(episodes, encode(rows), rows)
    share = (method(task).argmax(-1) == targets).sum().item() / max(1, int((targets != ABSENT).sum()))
    return share, (max(share * (1 - share), 0.01) / max(1, len(asked))) ** 0.5


def train_while_it_helps(trainer: Trainer, check: Callable[[], tuple[float, float]], description: str) -> int:
    """Keep the last weights that score within a standard error of the best, and return their step.

    The very best check would often be a lucky early one. Training ends after a few worse checks in a row.
    """
    best, kept, weights, worse = 0.0, 0, {}, 0
    checked = np.ceil(np.linspace(0, trainer.schedule.steps, _CHECKS + 1)[1:])
    for step in np.unique(checked).astype(int).tolist():
        trainer.run(step, description)
        score, error = check()
        best, worse = max(best, score), worse + 1
        if score >= best - error:
            kept, weights, worse = step, deepcopy(trainer.modules.state_dict()), 0
        if worse == _PATIENCE:
            break
    trainer.modules.load_state_dict(weights)
    return kept


@dataclass(frozen=True)
class Learned:
    """The result of training an encoder."""

    encoder: TrainableEncoder
    network: Network | None
    examples: Examples  # all of them, with the encoder's embeddings
    steps: int  # that the weights were trained for
    validated: bool  # whether held-out groups set that number


@dataclass(frozen=True)
class EncoderTrainer:
    """Trains fresh encoders, which `design` makes, on the clips' `features`."""

    design: Callable[[], TrainableEncoder]
    features: Sequence[Tensor]
    device: torch.device
    side_tasks: Sequence[SideTask] = ()
    augmentation: Sequence[Step] = ()
    waveforms: Sequence[Waveform] = ()  # to augment

    def train(
        self,
        spec: MethodSpec,
        examples: Examples,
        rows: Rows,
        options: TrainingOptions,
        until: int | None = None,
    ) -> Learned:
        """Train on those rows; the examples need no embeddings.

        Unless `until` or the options fix the steps, some of the rows' groups are kept out to stop early by.
        """
        with seeded(options.seed):
            encoder = self.design().to(self.device)
            network = Network(spec, encoder.width, examples.classes, False) if spec.is_learned else None
        random, validation = np.random.default_rng(options.seed), None
        if encoder.stops_early and until is None and options.steps is None:
            validation = Validation.of(examples.take(rows), random)
        taught = rows if validation is None else rows[~validation.watched]
        trainer = self._trainer(spec, encoder, network, examples, taught, options)
        description = f"Training {encoder.name}"

        def encode(drawn: Rows) -> Tensor:
            embeddings = encoder.embed([self.features[row] for row in rows[drawn]]).to(self.device)
            return embeddings if network is None else network.embed(embeddings)

        if validation is None:
            trainer.run(until, description)
            steps = len(trainer.losses)
        else:
            episodes = validation.episodes(trainer.schedule.shape, random)
            check = partial(accuracy, trainer.method, episodes, encode)
            steps = train_while_it_helps(trainer, check, description)
        encoded = examples.with_blocks(encoder.embed(self.features).unsqueeze(1))
        return Learned(encoder, network and network.cpu().eval(), encoded, steps, validation is not None)

    def fit(
        self, spec: MethodSpec, examples: Examples, choice: Choice, options: TrainingOptions
    ) -> tuple[Learned, Head, CrossValidation]:
        """Train twice: without a quarter of the groups, to test and calibrate on them, and then on all.

        The second training is as long as the first, so the tested groups have no say in the stopping.
        """
        trainings: list[Learned] = []

        def learn(rows: Rows) -> tuple[Head, Tensor]:
            learned = self.train(spec, examples, rows, options, trainings[0].steps if trainings else None)
            trainings.append(learned)
            head = Head.fit(spec, learned.examples.take(rows), choice, options, False, learned.network)
            return head, learned.examples.blocks

        folds = even_folds(examples.groups, examples.labels, _TESTED, np.random.default_rng(options.seed))
        tests = hold_out(learn, examples, folds, 0) if folds.max() > 1 else []
        head = learn(np.arange(len(examples)))[0]
        return replace(trainings[-1], validated=trainings[0].validated), head, CrossValidation.of(head, tests)

    def _trainer(
        self,
        spec: MethodSpec,
        encoder: TrainableEncoder,
        network: Network | None,
        examples: Examples,
        rows: Rows,
        options: TrainingOptions,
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
        method: Method = Prototypical("cosine" if spec.distance == "cosine" else encoder.distance)
        if network is not None:
            whole, method = nn.Sequential(encoder, network.to(self.device).adapter), network.method
            own = spec.schedule
            schedule = replace(schedule, shape=own.shape, clip_norm=own.clip_norm or schedule.clip_norm)
        with seeded(options.seed):
            heads = SideLoss(self.side_tasks, rows, WIDTH if network else encoder.width).to(self.device)

        def features(row: int, random: np.random.Generator) -> Tensor:
            if not self.augmentation or random.random() >= _AUGMENTED:
                return self.features[row]
            altered, _ = apply_chain(self.augmentation, self.waveforms[row], int(random.integers(2**63)))
            return encoder.features(without_pauses(altered))

        def inputs(drawn: Rows, random: np.random.Generator) -> object:
            return encoder.collate([features(row, random) for row in rows[drawn]])

        sampler = examples.take(rows).sampler()
        schedule = options.applied(schedule, sampler)
        return Trainer(
            whole, method, inputs, sampler, schedule, options.seed, heads if self.side_tasks else None
        )
