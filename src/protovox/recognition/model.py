"""A fitted model of clips: what it holds, how it prints, and its files (described in docs/few-shot.md)."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

import protovox
from protovox.clinical.class_confounds import ClassConfound, class_confounds
from protovox.clinical.confounds import Confound, confound_lines
from protovox.clinical.model import TASK as COHORT
from protovox.clinical.model import CohortModel
from protovox.clinical.report import uar_lines
from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.embeddings import Embeddings
from protovox.encoders.base import FrameEncoder
from protovox.encoders.custom import PREFIX, EncoderObject
from protovox.encoders.hardware import Device, choose_device
from protovox.encoders.load import lasting_name, restore
from protovox.encoders.model_files import is_model, read_model, section, write_model
from protovox.encoders.recipe import Recipe
from protovox.encoders.trainable.base import TrainableEncoder
from protovox.encoders.trainable.trained import TrainedEncoder
from protovox.errors import InputError
from protovox.fewshot.adaptation import Adapter, adapted_uar
from protovox.fewshot.examples import Degraded, Examples
from protovox.fewshot.features import OWN_EMBEDDINGS, embeddings_of, named_encoder
from protovox.fewshot.head import Choice, Handicap, Head
from protovox.fewshot.held_out import CrossValidation, HeldOut
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.network import Network
from protovox.fewshot.prototypes import Prototypes
from protovox.fewshot.training import seeded
from protovox.fewshot.transposition import Transposition
from protovox.fewshot.verification import Threshold, calibrate
from protovox.splits.units import Groups, tested_on
from protovox.stats.intervals import Estimate
from protovox.stats.scores import Floats, mean_by
from protovox.storage.atomic import StrPath
from protovox.terminal import Printable, layer_names, note_lines, number, paragraph, table, with_interval
from protovox.text import counted

MOST_CLASSES_SHOWN = 40
_NOT_OF_TARGET = (
    "The UAR to expect is for clips recorded like the training clips. On the target's it is unknown, and "
    "probably lower: label some of them to measure it."
)
_DISCOUNTED = "The UAR does not count a class that is confounded with its channel (see below). "
_CORRECTED = "The model disregards that channel as far as it can. If it is what you study, use --no-augment."
_UNCORRECTED = "The model may give that class to any clip from the same channel."


@dataclass(frozen=True, repr=False, eq=False)
class Model(Printable):
    """A fitted classifier. Print it, show it in a notebook, `save` it, or give it to `protovox.predict`."""

    classes: tuple[str, ...]
    task: str  # "content" or "speaker"
    recipe: Recipe
    head: Head
    validation: CrossValidation
    groups: Groups
    group_names: Texts  # digests, by which added clips join their group
    seed: int
    adapt_speaker: bool = False  # what `predict` does unless told otherwise
    adapted: Estimate | None = None  # the UAR to expect with it
    threshold: Threshold | None = None  # for `verify`
    trained: TrainableEncoder | None = None
    trained_on: tuple[int, ...] = ()  # digests of that encoder's training clips
    conditions: pd.DataFrame = field(default_factory=pd.DataFrame)  # how each example was recorded
    unlabelled: Tensor | None = None  # the blocks of clips without a label, for `add` to self-train on again
    transposition: Transposition | None = None  # from the domain of `--target` to that of the examples
    target: Tensor | None = None  # that audio's mapped blocks, for `add` too
    target_note: str | None = None  # what was done with it
    notes: tuple[str, ...] = ()  # this and the next two are not stored
    by: dict[str, Estimate] = field(default_factory=dict)
    shortcuts: tuple[Confound, ...] = ()
    _encoders: dict[Device, FrameEncoder] = field(default_factory=dict)  # by device, once loaded

    @property
    def expected(self) -> Estimate:
        """The cross-validated UAR. It holds for new speakers only if named speakers were held out.

        Otherwise it is a guide only to more clips of the same people, and its `reason` says so.
        """
        uar = self.groups.qualified(self.validation.uar, self.task)
        if uar.value is None or self.target_note is None:
            return uar
        return replace(uar, reason=f"{uar.reason or ''} {_NOT_OF_TARGET}".strip())

    @property
    def layers(self) -> tuple[int, ...]:
        """The encoder's layers that the model uses."""
        return tuple(layer for at, layer in enumerate(self.recipe.layers) if at in self.head.choice.blocks)

    @cached_property
    def class_confounds(self) -> list[ClassConfound]:
        """The classes that were recorded unlike the others."""
        return class_confounds(self.conditions, np.array(self.classes, object)[self.head.examples.labels])

    @property
    def confounded(self) -> list[int]:
        """The places of the classes whose recall does not count in the expected UAR."""
        return confounded_classes(self.class_confounds, self.classes, self.task)

    @cached_property
    def adapter(self) -> Adapter:
        """What removes a speaker's bias. It raises `Declined` where no speaker should be adapted to."""
        return Adapter.fit(self.validation.held)

    def measured(self) -> "Model":
        """Return the model with the adapted UAR and the verification threshold, where they apply."""
        can_adapt = self.expected.value is not None and self.groups.noun in ("speaker", "voice group")
        can_adapt = can_adapt and not self.confounded
        can_verify = self.task == "speaker" and self.trained is None  # a trained encoder knows every speaker
        return replace(
            self,
            adapted=adapted_uar(self.validation.held) if self.adapt_speaker and can_adapt else None,
            threshold=calibrate(self.head, np.random.default_rng(self.seed)) if can_verify else None,
        )

    def encoder(self, device: Device) -> FrameEncoder:
        """Load the encoder, once for each device. It accepts its training clips, as no score is claimed."""
        if device not in self._encoders:
            name = str(self.recipe.encoder)
            if self.trained is not None:
                encoder: FrameEncoder = TrainedEncoder(self.trained, name, choose_device(device))
            elif isinstance(encoder := named_encoder(self.recipe, device), TrainedEncoder) and is_model(name):
                encoder = TrainedEncoder(encoder.network, name, encoder.device)
            self._encoders[device] = encoder
        return self._encoders[device]

    def embeddings(self, corpus: Corpus, device: Device) -> Embeddings:
        """Return the corpus as this model reads it: its stored embeddings if they fit, else new ones.

        A model that was adapted to a target maps them to the domain of its examples.
        """
        shape = tuple(self.head.examples.blocks.shape[1:])
        found = embeddings_of(corpus, self.recipe, shape, lambda: self.encoder(device))
        if (mapping := self.transposition) is None:
            return found
        return found.mapped(lambda values: mapping(torch.from_numpy(values)).numpy())

    def score(self, corpus: Corpus, device: Device) -> tuple[Floats, Floats]:
        """Return each clip's calibrated logits and typicality, with few embeddings in memory at a time."""
        pieces = (torch.from_numpy(piece.values) for _, piece in self.embeddings(corpus, device).blocks())
        return self.validation.calibrate(*self.head.score(pieces))

    def save(self, out: StrPath) -> None:
        """Write `model.json` and `model.safetensors` into the folder `out`."""
        head, trained, degraded = self.head, self.trained, self.head.examples.degraded
        mapping = self.transposition
        description = {
            "protovox": protovox.__version__,
            "classes": self.classes,
            "task": self.task,
            "method": str(head.spec),
            "recipe": asdict(self.recipe),
            "choice": asdict(head.choice),
            "network": head.network and head.network.options,
            "trained_encoder": trained and {"name": trained.name, "options": trained.options},
            "temperature": self.validation.temperature,
            "held_out_unit": self.groups.unit,
            "expected": asdict(self.validation.uar),
            "adapt_speaker": self.adapt_speaker,
            "adapted": self.adapted and asdict(self.adapted),
            "threshold": self.threshold and asdict(self.threshold),
            "seed": self.seed,
            "notes": self.groups.notes,
            "transposition": mapping and {"method": mapping.method, "loss": mapping.loss},
            "target_note": self.target_note,
            "degraded_weight": degraded and degraded.weight,
        }
        sections = {
            "examples": _arrays(head.examples) | {"changes": head.examples.changes.half()},
            "degraded": _arrays(degraded) | {"changes": degraded.changes.half()} if degraded else {},
            "conditions": {name: torch.tensor(each.to_numpy()) for name, each in self.conditions.items()},
            "unlabelled": {} if self.unlabelled is None else {"blocks": self.unlabelled},
            "target": {} if self.target is None else {"blocks": self.target},
            "transposition": _arrays(mapping) if mapping else {},
            "prototypes": _arrays(head.prototypes),
            "handicap": _arrays(head.handicap) if head.handicap else {},
            "held_out": _arrays(self.validation.held),
            "network": head.network.state_dict() if head.network else {},
            "encoder": trained.state_dict() if trained else {},
        }
        tensors = {f"{part}.{name}": each for part in sections for name, each in sections[part].items()}
        tensors["scale"] = head.scale
        tensors["group_names"] = torch.tensor([int(name or "-1", 16) for name in self.group_names])
        tensors["trained_on"] = torch.tensor(self.trained_on, dtype=torch.int64)
        write_model(out, description, tensors)

    @classmethod
    def restore(cls, stored: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> "Model":
        """Rebuild a model from the description and the tensors that `save` wrote."""
        spec, network, threshold = MethodSpec.parse(stored["method"]), None, stored["threshold"]
        with seeded(0):
            if stored["network"] is not None:
                network = Network(spec, **stored["network"]).eval()
                network.load_state_dict(section(tensors, "network"))
            trained = stored["trained_encoder"] and restore(stored["trained_encoder"], tensors)
        parts, classes = section(tensors, "examples"), tuple(stored["classes"])
        codes = {name: parts[name].numpy() for name in ("labels", "groups", "strata")}
        examples = Examples(
            parts["blocks"], parts["changes"].float(), classes=len(classes), degraded=None, **codes
        )
        if copies := section(tensors, "degraded"):
            changes, rows = copies["changes"].float(), copies["rows"].numpy()
            degraded = Degraded(changes, rows, stored["degraded_weight"], copies["channels"])
            examples = replace(examples, degraded=degraded)
        prototypes = Prototypes(spec.distance, **section(tensors, "prototypes"))
        choice, margins = Choice(**_tuples(stored["choice"])), section(tensors, "handicap")
        handicap = Handicap(**margins) if margins else None
        held = HeldOut(**{name: value.numpy() for name, value in section(tensors, "held_out").items()})
        names = [f"{name:012x}" if name >= 0 else "" for name in tensors["group_names"].tolist()]
        mapping = (stored.get("transposition") or {}) | section(tensors, "transposition")
        return cls(
            classes,
            stored["task"],
            Recipe(**_tuples(stored["recipe"])),
            Head(spec, choice, tensors["scale"], examples, prototypes, network, handicap),
            CrossValidation(held, stored["temperature"], Estimate(**stored["expected"])),
            Groups(stored["held_out_unit"], examples.groups, tuple(stored["notes"])),
            np.array(names, dtype=object),
            stored["seed"],
            stored["adapt_speaker"],
            stored["adapted"] and Estimate(**stored["adapted"]),
            threshold and Threshold(**threshold | {"error": Estimate(**threshold["error"])}),
            trained,
            tuple(tensors["trained_on"].tolist()),
            pd.DataFrame({name: each.numpy() for name, each in section(tensors, "conditions").items()}),
            unlabelled=tensors.get("unlabelled.blocks"),
            transposition=Transposition(**mapping) if mapping else None,
            target=tensors.get("target.blocks"),
            target_note=stored.get("target_note"),
        )

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_encoders": {}}  # scikit-learn copies estimators between processes

    def __repr__(self) -> str:
        head, recipe, groups = self.head, self.recipe, self.groups
        caveat = groups.caveat(self.task)  # stated afresh, as a grown or an older model's notes lack it
        notes = list(dict.fromkeys(filter(None, [*self.notes, caveat, *groups.notes])))
        design = [f"{head.spec} on {recipe.encoder or OWN_EMBEDDINGS}"]
        design += [layer_names(self.layers)] * (recipe.layers != (0,))
        design += ["with the spectrum"] * recipe.spectrum + ["segments in context"] * recipe.in_context
        design += [f"shrinkage {head.choice.shrinkage:g}"] * (head.spec.distance == "mahalanobis")
        design += ["with degraded copies"] * (head.examples.degraded is not None)
        sizes = f"{counted(len(head.examples), 'clip')} of {counted(len(self.classes), 'class')}"
        figures = {
            f"UAR to expect on {tested_on(groups.unit)}": self.validation.uar,
            f"With --adapt-speaker, on as many clips a {groups.noun} as here": self.adapted,
            "Equal error rate of verify on new speakers": self.threshold and self.threshold.error,
        }
        lines = paragraph(f"{sizes}: {', '.join(design)}.")
        for name, figure in figures.items():
            lines += paragraph(f"{name}: {with_interval(figure)}.") if figure else []
        if self.target_note is not None:
            notes += [self.target_note, *[_NOT_OF_TARGET] * (self.validation.uar.value is not None)]
        if not len(self.validation.held):
            notes.append("Nothing could be held out, so the probabilities are not calibrated.")
        if self.confounded:
            notes.append(_DISCOUNTED + (_CORRECTED if head.handicap else _UNCORRECTED))
        lines += ["", *self._class_table(), *[""] * bool(notes), *note_lines(notes), *uar_lines(self.by)]
        return "\n".join(
            [*lines, *confound_lines(self.shortcuts, False, has_model=True, by_class=self.class_confounds)]
        )

    def _class_table(self) -> list[str]:
        held, count = self.validation.held, len(self.classes)
        sizes, recalls = np.bincount(self.head.examples.labels, minlength=count), np.full(count, np.nan)
        if self.expected.value is not None:
            recalls = mean_by(held.labels, (held.logits.argmax(1) == held.labels).astype(float), count)
            recalls[self.confounded] = np.nan
        shown = np.sort(np.argsort(recalls, stable=True)[:MOST_CLASSES_SHOWN])
        rows = [[self.classes[each], f"{sizes[each]:,}", number(recalls[each])] for each in shown]
        return table([["class" if len(shown) == count else "weakest classes", "clips", "recall"], *rows])


def confounded_classes(confounds: Sequence[ClassConfound], classes: Sequence[str], task: str) -> list[int]:
    """Return the places of the named classes. A speaker's own microphone may rightly help to tell them."""
    return sorted(list(classes).index(each.label) for each in confounds) if task == "content" else []


ModelSource = StrPath | Model | CohortModel


def load_model(folder: ModelSource, *, encoder: EncoderObject | None = None) -> Model | CohortModel:
    """Read a model that `fit` saved. Nothing in its files is ever run.

    Args:
        folder: The model's folder. A model that is already loaded is passed through.
        encoder: The function or torch module that it was fitted with, if any, since that is not stored.

    Raises:
        InputError: If the model is missing, damaged, or of another format version.
    """
    model = folder
    if not isinstance(model, Model | CohortModel):
        stored, tensors = read_model(model)
        model = (CohortModel if stored["task"] == COHORT else Model).restore(stored, tensors)
    if encoder is None:
        return model
    if not (callable(encoder) and str(model.recipe.encoder).startswith(PREFIX)):
        raise InputError("Here `encoder` is only for the function or module that a model was fitted with.")
    recipe = replace(model.recipe, encoder=lasting_name(encoder))
    named_encoder(recipe, "cpu")  # refuses another object
    return replace(model, recipe=recipe)


def load_clip_model(folder: ModelSource, encoder: EncoderObject | None = None) -> Model:
    """Read a model as `load_model` does, but refuse one of speakers' labels."""
    model = load_model(folder, encoder=encoder)
    if isinstance(model, CohortModel):
        raise InputError("That model is of speakers' labels, and can only predict. Use `fit` anew.")
    return model


def _arrays(record: object) -> dict[str, Tensor]:
    arrays = {name: each for name, each in vars(record).items() if isinstance(each, Tensor | np.ndarray)}
    return {name: torch.as_tensor(each) for name, each in arrays.items()}


def _tuples(record: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in record.items()}
