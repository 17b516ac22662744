"""From labelled clips to a tested model of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from protovox.corpus.corpus import Corpus
from protovox.corpus.labels import has_one_label_a_speaker
from protovox.corpus.parts import Parts, site_column
from protovox.encoders.load import lasting_name
from protovox.encoders.model_files import is_model
from protovox.encoders.pretrained.checkpoint import weights_digest
from protovox.encoders.trainable.trained import audio_digest
from protovox.errors import InputError
from protovox.fewshot.encoder_options import EncoderOptions, columns_named
from protovox.fewshot.features import (
    MOST_CLIPS_TO_AUGMENT,
    Features,
    extract_features,
    task_of,
)
from protovox.fewshot.head import Choice
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.network import TrainingOptions
from protovox.fewshot.recogniser import Recogniser
from protovox.fewshot.selection import candidates
from protovox.recognition.diagnostics import recall_by, rival_confounds
from protovox.recognition.model import Model
from protovox.splits.units import group as find_groups
from protovox.storage.atomic import StrPath
from protovox.text import printable

_CLIPS_COUNT = (
    "Each speaker has one label, but this score counts clips. With three speakers in each class, "
    "--task cohort counts speakers."
)
_SHRINKAGES = (0.25, 1.0, 4.0)


@dataclass(frozen=True)
class FitOptions:
    """The options of `fit` that only a model of clips can follow."""

    kind: MethodSpec
    training_options: TrainingOptions
    encoder_options: EncoderOptions
    shrinkage: float | None
    augment: bool | None
    balance: Sequence[str]
    adapt_speaker: bool

    def __post_init__(self) -> None:
        if self.shrinkage is not None and not (0.01 <= self.shrinkage < math.inf):
            raise InputError(f"--shrinkage must be at least 0.01, not {self.shrinkage}.")

    def refuse_for_speakers(self) -> None:
        asked = [
            self.shrinkage,
            self.augment,
            self.balance,
            self.training_options.steps,
            *vars(self.encoder_options).values(),
        ]
        if self.kind != MethodSpec.parse("prototypical") or any(asked):
            raise InputError(
                "The labels belong to the speakers, and so few people support only a linear model on a "
                "frozen encoder. Leave out the options of training, or count clips with --task content."
            )


def learn(
    corpus: Corpus,
    fit_options: FitOptions,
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
    kind, training_options, encoder_options = (
        fit_options.kind,
        fit_options.training_options,
        fit_options.encoder_options,
    )
    site_column(corpus, group)
    kind.check(len(corpus.classes))
    purpose = task_of(corpus, task)
    if fit_options.adapt_speaker and purpose == "speaker":
        raise InputError("--adapt-speaker takes out who speaks, but the classes are speakers. Leave it out.")
    augment = len(corpus) <= MOST_CLIPS_TO_AUGMENT if fit_options.augment is None else fit_options.augment
    columns = columns_named(corpus, fit_options.balance, "--balance")
    features = extract_features(corpus, purpose, encoder, device, layers, augment, columns, encoder_options)
    if out is not None and is_model(out) and features.recipe.encoder == lasting_name(str(out)):
        raise InputError(f"{printable(out)} holds the encoder of these vectors. Choose another --out.")
    groups = find_groups(corpus, purpose, features.embedding, training_options.seed, group)
    examples, recipe = replace(features.examples, groups=groups.codes), features.recipe
    choices = _choices(features, kind, layers, fit_options.shrinkage)
    # An earlier model's encoder is copied, so that the new model needs no other.
    trained = features.trained.network if features.trained else None
    trained_on = tuple(sorted(features.trained.barred if features.trained else ()))
    if features.encoder_trainer is not None:
        learned, recogniser = features.encoder_trainer.fit(kind, examples, choices[0], training_options)
        groups = replace(groups, notes=(*groups.notes, encoder_options.note(learned, groups.unit)))
        trained = learned.encoder
        trained_on += tuple(audio_digest(samples) for _, samples in corpus.waveforms())
        recipe = replace(recipe, weights=weights_digest(trained.state_dict(), trained.name))
    else:
        recogniser = Recogniser.fit(
            kind, examples, choices, training_options, standardise=recipe.encoder is None
        )
    return Model(
        tuple(corpus.classes),
        purpose,
        recipe,
        recogniser,
        groups,
        training_options.seed,
        fit_options.adapt_speaker,
        trained=trained,
        trained_on=trained_on,
        notes=(*corpus.notes, *[_CLIPS_COUNT] * has_one_label_a_speaker(corpus)),
        by=recall_by(recogniser, parts),
        shortcuts=tuple(rival_confounds(corpus, recogniser, training_options.seed)),
    ).measured()


def _choices(
    features: Features, kind: MethodSpec, layers: Sequence[int] | None, shrinkage: float | None
) -> list[Choice]:
    default = Choice(features.default_blocks, shrinkage or 1.0)
    shrinkages = _SHRINKAGES if shrinkage is None and kind.distance == "mahalanobis" else [default.shrinkage]
    if layers is not None:
        return list(dict.fromkeys([default, *(Choice(default.blocks, each) for each in shrinkages)]))
    return candidates(default, len(features.recipe.layers), int(features.recipe.spectrum), shrinkages)
