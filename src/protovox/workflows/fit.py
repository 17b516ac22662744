"""`protovox.fit` and `protovox.add`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from protovox.cohort.targets import Scale
from protovox.corpus.cohort import has_one_label_a_speaker
from protovox.corpus.load import Source
from protovox.corpus.options import ReadOptions
from protovox.corpus.parts import parts_by, site_column
from protovox.encoders.checkpoint import weights_digest
from protovox.encoders.load import lasting_name
from protovox.encoders.model_files import DESCRIPTION, TENSORS, is_model
from protovox.encoders.trained import audio_digest
from protovox.errors import InputError
from protovox.fewshot.head import Choice
from protovox.fewshot.methods.catalogue import Kind
from protovox.fewshot.network import Effort
from protovox.fewshot.recogniser import Recogniser
from protovox.fewshot.selection import candidates
from protovox.storage.atomic import StrPath, check_outputs
from protovox.storage.text import printable
from protovox.workflows.cohort.model import CohortModel
from protovox.workflows.cohort.study import study
from protovox.workflows.recognition.groups import group as find_groups
from protovox.workflows.recognition.growth import grow
from protovox.workflows.recognition.material import (
    MOST_CLIPS_TO_AUGMENT,
    Material,
    counts_speakers,
    hear,
    read_labelled,
    task_of,
)
from protovox.workflows.recognition.model import Model
from protovox.workflows.recognition.regimen import Regimen, columns_named
from protovox.workflows.recognition.scrutiny import recall_by, rival_shortcuts
from protovox.workflows.recognition.store import load_clip_model

_CLIPS_COUNT = (
    "Each speaker has one label, but this score counts clips. With three speakers in each class, "
    "--task cohort counts speakers."
)
_SHRINKAGES = (0.25, 1.0, 4.0)


def fit(
    corpus: Source,
    *,
    out: StrPath | None = None,
    method: str = "prototypical",
    task: str = "auto",
    ordered: Sequence[str] | None = None,
    numeric: bool = False,
    group: str | None = None,
    by: Sequence[str] = (),
    adapt_speaker: bool = False,
    encoder: str | None = None,
    layers: Sequence[int] | None = None,
    shrinkage: float | None = None,
    augment: bool | None = None,
    balance: Sequence[str] = (),
    steps: int | None = None,
    fine_tune: bool = False,
    top_layers: int | None = None,
    also_predict: str | Sequence[str] = (),
    adversarial: str | Sequence[str] = (),
    augment_with: str | Sequence[str] = (),
    device: str = "auto",
    seed: int = 0,
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Model | CohortModel:
    """Learn a corpus's classes, and measure how well that holds for new speakers.

    Args:
        corpus: A manifest, a folder, or a data frame or mapping of columns with `path`, `audio` or `vector`.
            Rows whose `split` is dev or test are left out.
        out: A folder for the model. Without it, nothing is written.
        method: prototypical (also with :euclidean, :cosine or :trained), siamese, matching, meta-lstm, or gnn
            (also with :class or :global attention).
        task: "speaker" if the classes are speakers, "cohort" if each speaker has one label, else "content".
            "auto" tells from the two columns.
        ordered, numeric: The labels are these grades of a speaker, from the lowest up, or are numbers.
        group: A column, such as site, whose values are held out whole.
        by: Columns to break the score down by.
        adapt_speaker: Have `predict` use each speaker's unlabelled clips, and measure what that gains.
        encoder: A pretrained model's name or folder, a trainable encoder such as "gru", or a fitted model.
        layers, shrinkage: Chosen by cross-validation where not given and there are enough clips.
        augment: Learn what to disregard from altered copies of the clips. On by default up to 2,000 clips.
        balance: Columns, such as sex, that training episodes are balanced by.
        steps: Training episodes, for a method or an encoder that is trained. It ends early stopping.
        fine_tune: Train the encoder further: Whisper's `top_layers` (1), or all of a fitted model's.
        also_predict, adversarial: Columns that an encoder in training should keep, or should forget.
        augment_with: What alters half of the clips in each of its episodes, as for `augment`.
        label, pattern, label_map, classes, skip_bad: How to read the corpus.

    Raises:
        InputError: For anything that the caller can fix; the message says how.
    """
    kind, effort = Kind.parse(method), Effort(seed, steps)
    regimen = Regimen.of(fine_tune, top_layers, also_predict, adversarial, augment_with)
    if shrinkage is not None and not (0.01 <= shrinkage < math.inf):
        raise InputError(f"--shrinkage must be at least 0.01, not {shrinkage}.")
    _check_out(out, corpus)
    loaded = read_labelled(corpus, ReadOptions(label, pattern, label_map, classes), skip_bad, only_train=True)
    parts, graded = parts_by(loaded, by), bool(ordered or numeric)
    if adapt_speaker and (graded or has_one_label_a_speaker(loaded)):
        raise InputError(
            "The labels belong to the speakers, so --adapt-speaker would subtract the label along with the "
            "voice. Leave it out."
        )
    if graded or counts_speakers(loaded, task):
        if method != "prototypical" or any([shrinkage, augment, balance, steps, *vars(regimen).values()]):
            raise InputError(
                "The labels belong to the speakers, and so few people support only a linear model on a "
                "frozen encoder. Leave out the options of training, or count clips with --task content."
            )
        scale = Scale.of(loaded.labels, ordered.split(",") if isinstance(ordered, str) else ordered, numeric)
        cohort = study(
            loaded, scale, group=group, parts=parts, encoder=encoder, layers=layers, device=device, seed=seed
        )
        if out is not None:
            cohort.save(out)
        return cohort
    site_column(loaded, group)
    kind.check(len(loaded.classes))
    purpose = task_of(loaded, task)
    if adapt_speaker and purpose == "speaker":
        raise InputError("--adapt-speaker takes out who speaks, but the classes are speakers. Leave it out.")
    augment = len(loaded) <= MOST_CLIPS_TO_AUGMENT if augment is None else augment
    columns = columns_named(loaded, balance, "--balance")
    material = hear(loaded, purpose, encoder, device, layers, augment, columns, regimen)
    if out is not None and is_model(out) and material.recipe.encoder == lasting_name(str(out)):
        raise InputError(f"{printable(out)} holds the encoder of these vectors. Choose another --out.")
    groups = find_groups(loaded, purpose, material.embedding, seed, group)
    examples, recipe = replace(material.examples, groups=groups.codes), material.recipe
    choices = _choices(material, kind, layers, shrinkage)
    # An earlier model's encoder is copied, so that the new model needs no other.
    trained = material.trained.network if material.trained else None
    trained_on = tuple(sorted(material.trained.barred if material.trained else ()))
    if material.scratch is not None:
        learned, recogniser = material.scratch.fit(kind, examples, choices[0], effort)
        groups = replace(groups, notes=(*groups.notes, regimen.note(learned, groups.unit)))
        trained = learned.encoder
        trained_on += tuple(audio_digest(samples) for _, samples in loaded.waveforms())
        recipe = replace(recipe, weights=weights_digest(trained.state_dict(), trained.name))
    else:
        recogniser = Recogniser.fit(kind, examples, choices, effort, standardise=recipe.encoder is None)
    model = Model(
        tuple(loaded.classes),
        purpose,
        recipe,
        recogniser,
        groups,
        seed,
        adapt_speaker,
        trained=trained,
        trained_on=trained_on,
        notes=(*loaded.notes, *[_CLIPS_COUNT] * has_one_label_a_speaker(loaded)),
        by=recall_by(recogniser, parts),
        shortcuts=tuple(rival_shortcuts(loaded, recogniser, seed)),
    ).measured()
    if out is not None:
        model.save(out)
    return model


def add(
    model: StrPath | Model | CohortModel,
    corpus: Source,
    *,
    out: StrPath | None = None,
    device: str = "auto",
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Model:
    """The model with a corpus's clips as further examples, of known classes or new ones. Nothing is trained.

    `out` may be the model's own folder. The other arguments are those of `fit`.
    """
    _check_out(out, corpus)
    model = load_clip_model(model)
    options = ReadOptions(label, pattern, label_map, classes)
    loaded = read_labelled(corpus, options, skip_bad, only_train=True, classes=1)
    if model.task == "speaker" and label is None and all(loaded.column("speaker")):
        loaded = replace(loaded, table=loaded.table.assign(label=loaded.table["speaker"]))
    grown = grow(model, loaded, device)
    if out is not None:
        grown.save(out)
    return grown


def _check_out(out: StrPath | None, corpus: Source) -> None:
    if out is not None:
        check_outputs([Path(out) / name for name in (DESCRIPTION, TENSORS)], inputs=[corpus])


def _choices(
    material: Material, kind: Kind, layers: Sequence[int] | None, shrinkage: float | None
) -> list[Choice]:
    default = Choice(material.default_blocks, shrinkage or 1.0)
    shrinkages = _SHRINKAGES if shrinkage is None and kind.distance == "mahalanobis" else [default.shrinkage]
    if layers is not None:
        return list(dict.fromkeys([default, *(Choice(default.blocks, each) for each in shrinkages)]))
    return candidates(default, len(material.recipe.layers), int(material.recipe.spectrum), shrinkages)
