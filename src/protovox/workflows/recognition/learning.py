"""From labelled clips to a tested model of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from protovox.corpus.cohort import has_one_label_a_speaker
from protovox.corpus.corpus import Corpus
from protovox.corpus.parts import Parts, site_column
from protovox.encoders.checkpoint import weights_digest
from protovox.encoders.load import lasting_name
from protovox.encoders.model_files import is_model
from protovox.encoders.trained import audio_digest
from protovox.errors import InputError
from protovox.fewshot.head import Choice
from protovox.fewshot.methods.catalogue import Kind
from protovox.fewshot.network import Effort
from protovox.fewshot.recogniser import Recogniser
from protovox.fewshot.selection import candidates
from protovox.storage.atomic import StrPath
from protovox.storage.text import printable
from protovox.workflows.recognition.groups import group as find_groups
from protovox.workflows.recognition.material import (
    MOST_CLIPS_TO_AUGMENT,
    Material,
    hear,
    task_of,
)
from protovox.workflows.recognition.model import Model
from protovox.workflows.recognition.regimen import Regimen, columns_named
from protovox.workflows.recognition.scrutiny import recall_by, rival_shortcuts

_CLIPS_COUNT = (
    "Each speaker has one label, but this score counts clips. With three speakers in each class, "
    "--task cohort counts speakers."
)
_SHRINKAGES = (0.25, 1.0, 4.0)


@dataclass(frozen=True)
class Course:
    """The options of `fit` that only a model of clips can follow."""

    kind: Kind
    effort: Effort
    regimen: Regimen
    shrinkage: float | None
    augment: bool | None
    balance: Sequence[str]
    adapt_speaker: bool

    def __post_init__(self) -> None:
        if self.shrinkage is not None and not (0.01 <= self.shrinkage < math.inf):
            raise InputError(f"--shrinkage must be at least 0.01, not {self.shrinkage}.")

    def refuse_for_speakers(self) -> None:
        asked = [self.shrinkage, self.augment, self.balance, self.effort.steps, *vars(self.regimen).values()]
        if self.kind != Kind.parse("prototypical") or any(asked):
            raise InputError(
                "The labels belong to the speakers, and so few people support only a linear model on a "
                "frozen encoder. Leave out the options of training, or count clips with --task content."
            )


def learn(
    corpus: Corpus,
    course: Course,
    *,
    task: str,
    group: str | None,
    parts: Parts,
    encoder: str | None,
    layers: Sequence[int] | None,
    device: str,
    out: StrPath | None,
) -> Model:
    """Nothing is written: `out` is only checked not to hold the model's own encoder."""
    kind, effort, regimen = course.kind, course.effort, course.regimen
    site_column(corpus, group)
    kind.check(len(corpus.classes))
    purpose = task_of(corpus, task)
    if course.adapt_speaker and purpose == "speaker":
        raise InputError("--adapt-speaker takes out who speaks, but the classes are speakers. Leave it out.")
    augment = len(corpus) <= MOST_CLIPS_TO_AUGMENT if course.augment is None else course.augment
    columns = columns_named(corpus, course.balance, "--balance")
    material = hear(corpus, purpose, encoder, device, layers, augment, columns, regimen)
    if out is not None and is_model(out) and material.recipe.encoder == lasting_name(str(out)):
        raise InputError(f"{printable(out)} holds the encoder of these vectors. Choose another --out.")
    groups = find_groups(corpus, purpose, material.embedding, effort.seed, group)
    examples, recipe = replace(material.examples, groups=groups.codes), material.recipe
    choices = _choices(material, kind, layers, course.shrinkage)
    # An earlier model's encoder is copied, so that the new model needs no other.
    trained = material.trained.network if material.trained else None
    trained_on = tuple(sorted(material.trained.barred if material.trained else ()))
    if material.scratch is not None:
        learned, recogniser = material.scratch.fit(kind, examples, choices[0], effort)
        groups = replace(groups, notes=(*groups.notes, regimen.note(learned, groups.unit)))
        trained = learned.encoder
        trained_on += tuple(audio_digest(samples) for _, samples in corpus.waveforms())
        recipe = replace(recipe, weights=weights_digest(trained.state_dict(), trained.name))
    else:
        recogniser = Recogniser.fit(kind, examples, choices, effort, standardise=recipe.encoder is None)
    return Model(
        tuple(corpus.classes),
        purpose,
        recipe,
        recogniser,
        groups,
        effort.seed,
        course.adapt_speaker,
        trained=trained,
        trained_on=trained_on,
        notes=(*corpus.notes, *[_CLIPS_COUNT] * has_one_label_a_speaker(corpus)),
        by=recall_by(recogniser, parts),
        shortcuts=tuple(rival_shortcuts(corpus, recogniser, effort.seed)),
    ).measured()


def _choices(
    material: Material, kind: Kind, layers: Sequence[int] | None, shrinkage: float | None
) -> list[Choice]:
    default = Choice(material.default_blocks, shrinkage or 1.0)
    shrinkages = _SHRINKAGES if shrinkage is None and kind.distance == "mahalanobis" else [default.shrinkage]
    if layers is not None:
        return list(dict.fromkeys([default, *(Choice(default.blocks, each) for each in shrinkages)]))
    return candidates(default, len(material.recipe.layers), int(material.recipe.spectrum), shrinkages)
