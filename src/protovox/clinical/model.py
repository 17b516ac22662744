"""What `protovox.fit` returns where the labels belong to the speakers. docs/clinical.md gives its format."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

import protovox
from protovox.clinical.confounds import Confound
from protovox.clinical.predictor import Calibration, Predictor
from protovox.clinical.report import Findings, cohort_page, cohort_summary
from protovox.clinical.targets import Scale
from protovox.corpus.corpus import Corpus
from protovox.encoders.hardware import Device
from protovox.encoders.model_files import section, write_model
from protovox.encoders.recipe import Recipe
from protovox.fewshot.features import embeddings_of, named_encoder
from protovox.stats.intervals import Estimate
from protovox.stats.scores import Floats
from protovox.storage.atomic import StrPath
from protovox.terminal import Printable

TASK = "cohort"
_CALIBRATION = ("offset", "gap", "variance")


@dataclass(frozen=True, repr=False, eq=False)
class CohortModel(Printable):
    """A model of speakers' labels. Print it, show it in a notebook, `save` it, or give it to `predict`."""

    recipe: Recipe
    predictor: Predictor
    findings: Findings
    speakers: pd.DataFrame | None = None  # each one's held-out answer; not stored, as it names them
    name: str = ""
    conditions: pd.DataFrame = field(default_factory=pd.DataFrame)  # how each training clip was recorded

    @property
    def classes(self) -> tuple[str, ...]:
        """Return the classes, or the grades from the lowest up. A numeric model has none."""
        return self.predictor.scale.classes

    @property
    def expected(self) -> Estimate:
        """Return the speaker-independent UAR or, for graded labels, the mean absolute error."""
        return next(iter(self.findings.figures.values()))

    def score(self, corpus: Corpus, device: Device) -> Floats:
        """Score each clip, with only a few embeddings in memory at a time. Shape: (clips, targets)."""
        shape = self.predictor.centre.shape
        embeddings = embeddings_of(corpus, self.recipe, shape, lambda: named_encoder(self.recipe, device))
        return np.concatenate([self.predictor.score(block.values) for _, block in embeddings.blocks()])

    def save(self, out: StrPath) -> None:
        """Write `model.json`, `model.safetensors` and, straight after `fit`, `report.html` into `out`."""
        predictor, page = self.predictor, None
        description = {
            "protovox": protovox.__version__,
            "task": TASK,
            "classes": self.classes,
            "scale": predictor.scale.kind,
            "recipe": asdict(self.recipe),
            "trained_encoder": None,
            "usual_clips": predictor.usual_clips,
            "findings": asdict(self.findings),
        }
        arrays = {name: getattr(predictor, name) for name in ("centre", "weights", "clip_variance")}
        arrays |= {name: getattr(predictor.calibration, name) for name in _CALIBRATION}
        arrays |= {f"conditions.{name}": np.array(column) for name, column in self.conditions.items()}
        if self.speakers is not None:
            page = cohort_page(self.name, predictor.scale, self.findings, self.speakers)
        write_model(out, description, {name: torch.as_tensor(value) for name, value in arrays.items()}, page)

    @classmethod
    def restore(cls, stored: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> "CohortModel":
        """Rebuild a model from the description and the tensors that `save` wrote."""
        arrays, found = {name: value.numpy() for name, value in tensors.items()}, stored["findings"]
        offset, gap, variance = (arrays[name] for name in _CALIBRATION)
        predictor = Predictor(
            Scale(stored["scale"], tuple(stored["classes"])),
            arrays["centre"],
            arrays["weights"],
            Calibration(offset, gap, variance, found["speakers"]),
            arrays["clip_variance"],
            stored["usual_clips"],
        )
        rebuilt = {name: _estimates(found[name]) for name in ("figures", "per_class", "by")}
        rebuilt["shortcuts"] = [Confound(**each) for each in found["shortcuts"]]
        recipe = Recipe(**stored["recipe"] | {"layers": tuple(stored["recipe"]["layers"])})
        conditions = pd.DataFrame(
            {name: each.numpy() for name, each in section(tensors, "conditions").items()}
        )
        return cls(recipe, predictor, Findings(**found | rebuilt), conditions=conditions)

    def __repr__(self) -> str:
        return cohort_summary(self.predictor.scale, self.findings)


def _estimates(stored: Mapping[str, Any]) -> Any:
    """The nested mapping, with each innermost one as the `Estimate` that it was."""
    if "value" in stored and not isinstance(stored["value"], Mapping):
        return Estimate(**stored)
    return {name: _estimates(each) for name, each in stored.items()}
