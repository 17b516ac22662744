"""What `protovox.fit` returns."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from protovox.clinical.confounds import Confound, confound_lines
from protovox.clinical.report import uar_lines
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Embeddings
from protovox.encoders.base import FrameEncoder
from protovox.encoders.hardware import choose_device
from protovox.encoders.model_files import is_model
from protovox.encoders.recipe import Recipe
from protovox.encoders.trainable.base import TrainableEncoder
from protovox.encoders.trainable.trained import TrainedEncoder
from protovox.fewshot.adaptation import adapted_uar
from protovox.fewshot.features import Task, named_encoder, vectors_of
from protovox.fewshot.recogniser import Recogniser
from protovox.fewshot.verification import Threshold, calibrate
from protovox.recognition.text import model_summary
from protovox.splits.units import Groups
from protovox.stats.intervals import Estimate
from protovox.stats.scores import Floats
from protovox.storage.atomic import StrPath
from protovox.terminal import Printable


@dataclass(frozen=True, repr=False, eq=False)
class Model(Printable):
    """A fitted classifier. Print it, show it in a notebook, `save` it, or give it to `protovox.predict`."""

    classes: tuple[str, ...]
    task: Task
    recipe: Recipe
    recogniser: Recogniser
    groups: Groups
    seed: int
    adapt_speaker: bool = False  # what `predict` does unless told otherwise
    adapted: Estimate | None = None  # the mean recall to expect with it
    threshold: Threshold | None = None  # for `verify`
    trained: TrainableEncoder | None = None
    trained_on: tuple[int, ...] = ()  # digests of that encoder's training clips
    notes: tuple[str, ...] = ()
    by: dict[str, Estimate] = field(default_factory=dict)  # these two are not stored
    shortcuts: tuple[Confound, ...] = ()
    _encoders: dict[str, FrameEncoder] = field(default_factory=dict)  # by device, once loaded

    @property
    def expected(self) -> Estimate:
        """The mean recall to expect on new speakers, or on whatever `groups.unit` says was held out."""
        return self.recogniser.expected

    @property
    def layers(self) -> tuple[int, ...]:
        """The encoder's layers that it uses."""
        blocks = self.recogniser.head.choice.blocks
        return tuple(layer for block, layer in enumerate(self.recipe.layers) if block in blocks)

    def measured(self) -> "Model":
        """With the figures that its task and options call for."""
        held, random = self.recogniser.held, np.random.default_rng(self.seed)
        tested = self.expected.value is not None and self.groups.unit in ("speaker", "voice")
        can_verify = (
            self.task == "speaker" and self.trained is None
        )  # a trained encoder has heard every speaker
        return replace(
            self,
            adapted=adapted_uar(held) if self.adapt_speaker and tested else None,
            threshold=calibrate(self.recogniser.head, random) if can_verify else None,
        )

    def encoder(self, device: str) -> FrameEncoder:
        if device not in self._encoders:
            self._encoders[device] = self._load_encoder(device)
        return self._encoders[device]

    def vectors(self, corpus: Corpus, device: str) -> Embeddings:
        """The corpus as this model reads it: stored vectors if they fit, else from the audio."""
        shape = tuple(self.recogniser.head.examples.blocks.shape[1:])
        return vectors_of(corpus, self.recipe, shape, lambda: self.encoder(device))

    def blocks(self, corpus: Corpus, device: str) -> Tensor:
        return torch.from_numpy(self.vectors(corpus, device).values)

    def score(self, corpus: Corpus, device: str) -> tuple[Floats, Floats]:
        """As `Recogniser.score`, with only a few vectors in memory at a time."""
        blocks = self.vectors(corpus, device).blocks()
        return self.recogniser.score(torch.from_numpy(block.values) for _, block in blocks)

    def save(self, out: StrPath) -> None:
        """Write `model.json` and `model.safetensors` into the folder `out`."""
        from protovox.recognition.store import save_model  # which imports this module

        save_model(self, out)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_encoders": {}}  # scikit-learn copies estimators between processes

    def __repr__(self) -> str:
        notes = (*self.notes, *self.groups.notes)
        summary = model_summary(
            self.classes, self.recipe, self.recogniser, self.groups.unit, self.adapted, self.threshold, notes
        )
        return "\n".join(
            [summary, *uar_lines(self.by), *confound_lines(self.shortcuts, False, has_model=True)]
        )

    def _load_encoder(self, device: str) -> FrameEncoder:
        name = str(self.recipe.encoder)
        if self.trained is not None:
            return TrainedEncoder(self.trained, name, choose_device(device))
        encoder = named_encoder(self.recipe, device)
        if is_model(name) and isinstance(
            encoder, TrainedEncoder
        ):  # predicting its training clips claims no score
            return TrainedEncoder(encoder.network, name, encoder.device)
        return encoder
