"""`protovox.fit`: from labelled clips to a tested model of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from protovox.clinical.class_confounds import class_confounds
from protovox.clinical.conditions import measure_conditions
from protovox.clinical.confounds import find_confounds
from protovox.clinical.model import CohortModel
from protovox.clinical.study import study
from protovox.clinical.targets import Scale
from protovox.corpus.corpus import Corpus
from protovox.corpus.labelling import ReadOptions
from protovox.corpus.labels import case_note, has_one_label_a_speaker
from protovox.corpus.load import Source, load_partly_labelled
from protovox.corpus.parts import Parts, parts_by, site_column
from protovox.encoders.hardware import Device
from protovox.encoders.load import EncoderSource, lasting_name
from protovox.encoders.model_files import DESCRIPTION, TENSORS, is_model
from protovox.encoders.pretrained.checkpoint import weights_digest
from protovox.encoders.trainable.trained import audio_digest
from protovox.errors import InputError
from protovox.fewshot.confounded import cross_validate_fairly
from protovox.fewshot.encoder_options import EncoderOptions, columns_named
from protovox.fewshot.features import Features, extract_features, ready_to_learn, resolve_task
from protovox.fewshot.head import Choice
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.network import TrainingOptions
from protovox.fewshot.selection import candidates
from protovox.recognition.model import Model, confounded_classes
from protovox.recognition.target import Target
from protovox.recognition.unlabelled import left_out, with_unlabelled
from protovox.splits.units import Groups, find_groups, name_digests
from protovox.stats.calibration import probabilities
from protovox.stats.intervals import Estimate
from protovox.stats.ranks import auc
from protovox.storage.atomic import StrPath, check_outputs
from protovox.text import printable

_MOST_CLIPS_TO_VARY = 2000  # more clips show by themselves how voices vary, but not how channels do
_SHRINKAGES = (0.25, 1.0, 4.0)  # that cross-validation tries
_NOT_HELD_OUT = Estimate(None, reason="None of these clips was held out.")
_COUNTS_CLIPS = (
    "Each speaker has one label, but this score counts clips. With three speakers in each class, "
    "--task cohort counts speakers."
)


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
    target: Source | None = None,
    transposition: str | None = None,
    encoder: EncoderSource | None = None,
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
    device: Device = "auto",
    seed: int = 0,
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Model | CohortModel:
    """Learn a corpus's classes, and measure by cross-validation how well they are recognised.

    The result's `expected` is speaker-independent only if the corpus names every clip's speaker.

    Args:
        corpus: A manifest, a folder, or a data frame or mapping of columns with `path`, `audio` or `vector`.
            Rows whose `split` is dev or test are left out. Rows without a label refine the prototypes.
        out: A folder for the model. Without it, nothing is written.
        method: prototypical (also with :euclidean, :cosine or :trained), siamese, matching, meta-lstm, or gnn
            (also with :class or :global attention).
        task: "speaker" if the classes are speakers, "cohort" if each speaker has one label, else "content".
            "auto" tells from the two columns.
        ordered: The labels are these grades of a speaker, from the lowest up.
        numeric: The labels are numbers that rate a speaker.
        group: A column, such as site, whose values are held out whole.
        by: Columns to break the score down by.
        adapt_speaker: Have `predict` use each speaker's unlabelled clips, and measure what that gains.
        target: About 50 clips, or a long recording, from where the model will be used. Labels are ignored.
        transposition: How their embeddings are mapped to the corpus's: ridge, shift or cycle-gan. The
            default is ridge, or shift where there is no audio.
        encoder: A pretrained model's name or folder, a trainable encoder such as "gru", a fitted model's
            folder, or your own function or torch module of a 16 kHz waveform.
        layers, shrinkage: The encoder's layers, and how far the covariance is shrunk. Where they are not
            given and there are enough clips, cross-validation chooses them.
        augment: Learn what to disregard from altered copies of the clips: other speeds, by default up to
            2,000 clips, and other channels, unless the labels belong to the speakers.
        balance: Columns, such as sex, that training episodes are balanced by.
        steps: Training episodes, for a method or an encoder that is trained. It turns early stopping off.
        fine_tune, top_layers: Train the encoder further: Whisper's top layers (one), or a fitted model's.
        also_predict, adversarial: Columns that an encoder in training should keep, or should forget.
        augment_with: Your own alterations, as for `augment_corpus`. A frozen encoder's classifier learns to
            disregard them, and an encoder in training sees them in half of each episode's clips.
        device: "cpu", "cuda" or "mps". "auto" takes a GPU if there is one.
        seed: It decides the folds, the episodes and the first weights.
        label: The column that holds the classes.
        pattern: Columns to read from the file names, as in "{speaker}_{label}_*".
        label_map, classes: Labels to rename, and the classes to keep after that.
        skip_bad: Leave out unreadable clips instead of stopping.

    Raises:
        InputError: For anything that the caller can fix; the message says how.
    """
    spec, options = MethodSpec.parse(method), TrainingOptions(seed, steps)
    encoder_options = EncoderOptions.of(fine_tune, top_layers, also_predict, adversarial, augment_with)
    if shrinkage is not None and not 0.01 <= shrinkage < math.inf:
        raise InputError(f"--shrinkage must be at least 0.01, not {shrinkage}.")
    check_model_folder(out, corpus, target)
    reading = ReadOptions(label, pattern, label_map, classes)
    clips, unlabelled = load_partly_labelled(corpus, reading)
    clips = ready_to_learn(clips, skip_bad, only_train=True, spectra=True)  # for the confounds
    task, parts = "cohort" if ordered or numeric else resolve_task(clips, task), parts_by(clips, by)
    _check(clips, task, spec, group, adapt_speaker)
    domain = Target.read(target, transposition, clips, task, skip_bad, seed)
    model: Model | CohortModel
    if task == "cohort":
        _refuse_training(spec, shrinkage, augment, balance, steps, *vars(encoder_options).values())
        clips = replace(
            clips, notes=(*clips.notes, *left_out(len(unlabelled), "the labels belong to speakers"))
        )
        scale = Scale.of(clips.labels, ordered.split(",") if isinstance(ordered, str) else ordered, numeric)
        model = study(
            clips, scale, group=group, parts=parts, encoder=encoder, layers=layers, device=device, seed=seed
        )
    else:
        vary = len(clips) <= _MOST_CLIPS_TO_VARY if augment is None else augment
        # A symptom such as breathiness or a weak voice sounds like a channel, and must not be disregarded.
        degrade = augment in (None, True) and not has_one_label_a_speaker(clips)
        columns = columns_named(clips, balance, "--balance")
        features = extract_features(
            clips, task, encoder, device, layers, vary, columns, encoder_options, degrade
        )
        if out is not None and is_model(out) and features.recipe.encoder == lasting_name(out):
            raise InputError(f"{printable(out)} holds the encoder of these embeddings. Choose another --out.")
        groups = find_groups(clips, task, features.embeddings, seed, group)
        groups = groups.under(features.settings, clips, task)
        choices = _choices(features, spec, layers, shrinkage)
        model = _learn(clips, task, features, groups, spec, choices, options, encoder_options)
        model = _diagnosed(replace(model, adapt_speaker=adapt_speaker).measured(), clips, parts)
        model = with_unlabelled(model, unlabelled, skip_bad, device)
        model = domain.adapt(model, clips, device) if domain else model
    if out is not None:
        model.save(out)
    return model


def check_model_folder(out: StrPath | None, *corpora: Source | None) -> None:
    """Fail now, rather than after the work, if a model could not be saved there."""
    if out is not None:
        check_outputs([Path(out) / name for name in (DESCRIPTION, TENSORS)], inputs=corpora)


def _check(clips: Corpus, task: str, spec: MethodSpec, group: str | None, adapt_speaker: bool) -> None:
    site_column(clips, group)
    spec.check(len(clips.classes))
    if adapt_speaker and (task != "content" or has_one_label_a_speaker(clips)):
        raise InputError(
            "The labels belong to the speakers, so --adapt-speaker would subtract the label along with the "
            "voice. Leave it out."
        )


def _refuse_training(spec: MethodSpec, *options: object) -> None:
    if spec != MethodSpec.parse("prototypical") or any(options):
        raise InputError(
            "The labels belong to the speakers, and so few people support only a linear model on a "
            "frozen encoder. Leave out the options of training, or count clips with --task content."
        )


def _choices(
    features: Features, spec: MethodSpec, layers: Sequence[int] | None, shrinkage: float | None
) -> list[Choice]:
    """List what cross-validation may choose from, which is whatever the user left open."""
    default, recipe = Choice(features.default_blocks, shrinkage or 1.0), features.recipe
    shrinkages = _SHRINKAGES if shrinkage is None and spec.distance == "mahalanobis" else [default.shrinkage]
    return candidates(default, shrinkages, len(recipe.layers) if layers is None else 0, recipe.spectrum)


def _learn(
    clips: Corpus,
    task: str,
    features: Features,
    groups: Groups,
    spec: MethodSpec,
    choices: Sequence[Choice],
    options: TrainingOptions,
    encoder_options: EncoderOptions,
) -> Model:
    examples, recipe = replace(features.examples, groups=groups.codes), features.recipe
    conditions = measure_conditions(clips)
    confounded = confounded_classes(class_confounds(conditions, clips.labels), clips.classes, task)
    earlier = features.trained  # it is copied into the new model, which then needs no other
    trained, seen = (earlier.network, tuple(sorted(earlier.barred))) if earlier else (None, ())
    if features.encoder_trainer is None:
        standardise = recipe.encoder is None
        head, validation = cross_validate_fairly(spec, examples, choices, options, standardise, confounded)
    else:
        learned, head, validation = features.encoder_trainer.fit(spec, examples, choices[0], options)
        if confounded and len(validation.held):
            validation = replace(validation, uar=validation.held.uar(confounded))
        groups = replace(groups, notes=(*groups.notes, encoder_options.note(learned, groups.unit)))
        trained, seen = learned.encoder, (*seen, *(audio_digest(each) for _, each in clips.waveforms()))
        recipe = replace(recipe, weights=weights_digest(trained.state_dict(), trained.name))
    names = name_digests(clips, groups.unit)
    model = Model(tuple(clips.classes), task, recipe, head, validation, groups, names, options.seed)
    return replace(model, trained=trained, trained_on=seen, conditions=conditions)


def _diagnosed(model: Model, clips: Corpus, parts: Parts) -> Model:
    """Add the UAR of each part, the confounds that rival the model, and the notes."""
    held, examples, confounds = model.validation.held, model.head.examples, []
    # Find each held-out clip's row. A group's clips of one class are tested all or none, and in their order.
    cells, tested = (each.groups * examples.classes + each.labels for each in (examples, held))
    known, rows = np.flatnonzero(np.isin(cells, tested)), np.empty(len(held), dtype=np.intp)
    rows[np.argsort(tested, stable=True)] = known[np.argsort(cells[known], stable=True)]
    found = {part: np.flatnonzero(np.isin(rows, own)) for part, own in parts.items()}
    by = {
        part: held.take(own).uar(model.confounded) if len(own) else _NOT_HELD_OUT
        for part, own in found.items()
    }
    if len(held):
        rivalled = float(auc(probabilities(held.logits, 1), held.labels[:, None] == range(examples.classes)))
        random = np.random.default_rng(model.seed)
        confounds = find_confounds(clips, Scale.of(clips.labels), examples.groups, False, random, rivalled)
    notes = (*clips.notes, *[_COUNTS_CLIPS] * has_one_label_a_speaker(clips))
    notes += tuple(filter(None, [case_note("label", clips.classes)]))
    return replace(model, by=by, shortcuts=tuple(confounds), notes=notes)
