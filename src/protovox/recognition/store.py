"""A model to its folder and back. docs/few-shot.md describes the format."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np
import torch
from torch import Tensor

import protovox
from protovox.clinical.model import TASK as COHORT
from protovox.clinical.model import CohortModel
from protovox.encoders.load import restore
from protovox.encoders.model_files import read_model, section, write_model
from protovox.encoders.recipe import Recipe
from protovox.errors import InputError
from protovox.fewshot.examples import Examples
from protovox.fewshot.head import Choice, Head
from protovox.fewshot.held_out import HeldOut
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.network import Network
from protovox.fewshot.prototypes import Prototypes
from protovox.fewshot.recogniser import Recogniser
from protovox.fewshot.training import seeded
from protovox.fewshot.verification import Threshold
from protovox.recognition.model import Model
from protovox.splits.units import Groups
from protovox.stats.intervals import Estimate
from protovox.storage.atomic import StrPath


def save_model(model: Model, out: StrPath) -> None:
    recogniser, head, trained = model.recogniser, model.recogniser.head, model.trained
    description = {
        "protovox": protovox.__version__,
        "classes": model.classes,
        "task": model.task,
        "method": str(head.kind),
        "recipe": asdict(model.recipe),
        "choice": asdict(head.choice),
        "network": head.network and head.network.options,
        "trained_encoder": trained and {"name": trained.name, "options": trained.options},
        "temperature": recogniser.temperature,
        "held_out_unit": model.groups.unit,
        "expected": asdict(recogniser.expected),
        "adapt_speaker": model.adapt_speaker,
        "adapted": model.adapted and asdict(model.adapted),
        "threshold": model.threshold and asdict(model.threshold),
        "seed": model.seed,
        "notes": model.groups.notes,
    }
    sections = {
        "examples": _arrays(head.examples) | {"changes": head.examples.changes.half()},
        "prototypes": _arrays(head.prototypes),
        "held_out": _arrays(recogniser.held),
        "network": head.network.state_dict() if head.network else {},
        "encoder": trained.state_dict() if trained else {},
    }
    tensors = {f"{part}.{name}": value for part, values in sections.items() for name, value in values.items()}
    tensors["scale"] = head.scale
    tensors["group_names"] = torch.tensor([int(name or "-1", 16) for name in model.groups.names])
    tensors["trained_on"] = torch.tensor(model.trained_on, dtype=torch.int64)
    write_model(out, description, tensors)


def load_model(folder: StrPath | Model | CohortModel) -> Model | CohortModel:
    """Read a model that `fit` saved. Nothing in its files is ever run.

    Raises:
        InputError: If it is missing, damaged, or of another format version.
    """
    if isinstance(folder, Model | CohortModel):
        return folder
    stored, tensors = read_model(folder)
    if stored["task"] == COHORT:
        return CohortModel.restore(stored, tensors)
    kind, network = MethodSpec.parse(stored["method"]), None
    with seeded(0):
        if stored["network"] is not None:
            network = Network(kind, **stored["network"]).eval()
            network.load_state_dict(section(tensors, "network"))
        trained = stored["trained_encoder"] and restore(stored["trained_encoder"], tensors)
    parts = section(tensors, "examples")
    codes = {name: parts[name].numpy() for name in ("labels", "groups", "strata")}
    examples = Examples(parts["blocks"], parts["changes"].float(), classes=len(stored["classes"]), **codes)
    prototypes = Prototypes(kind.distance, **section(tensors, "prototypes"))
    head = Head(kind, Choice(**_tuples(stored["choice"])), tensors["scale"], examples, prototypes, network)
    held = HeldOut(**{name: value.numpy() for name, value in section(tensors, "held_out").items()})
    names = np.array(
        [f"{name:012x}" if name >= 0 else "" for name in tensors["group_names"].tolist()], dtype=object
    )
    threshold = stored["threshold"]
    return Model(
        tuple(stored["classes"]),
        stored["task"],
        Recipe(**_tuples(stored["recipe"])),
        Recogniser(head, held, stored["temperature"], Estimate(**stored["expected"])),
        Groups(stored["held_out_unit"], examples.groups, names, tuple(stored["notes"])),
        stored["seed"],
        stored["adapt_speaker"],
        stored["adapted"] and Estimate(**stored["adapted"]),
        threshold and Threshold(**threshold | {"error": Estimate(**threshold["error"])}),
        trained,
        tuple(tensors["trained_on"].tolist()),
    )


def load_clip_model(folder: StrPath | Model | CohortModel) -> Model:
    model = load_model(folder)
    if isinstance(model, CohortModel):
        raise InputError(
            "That model is of labels that belong to speakers, and can only predict. Use `fit` anew."
        )
    return model


def _arrays(record: Any) -> dict[str, Tensor]:
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {
        name: torch.as_tensor(value)
        for name, value in values.items()
        if isinstance(value, Tensor | np.ndarray)
    }


def _tuples(record: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in record.items()}
