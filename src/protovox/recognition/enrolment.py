"""`protovox.add`: enrolling examples and classes in a model, without training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from protovox.clinical.class_confounds import class_confounds
from protovox.clinical.conditions import measure_conditions
from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.embeddings import Embeddings, Rows
from protovox.corpus.labelling import ReadOptions
from protovox.corpus.labels import match_names
from protovox.corpus.load import Source, load_partly_labelled
from protovox.encoders.hardware import Device
from protovox.errors import InputError
from protovox.fewshot.confounded import cross_validate_fairly
from protovox.fewshot.degradation import degraded_copies
from protovox.fewshot.examples import Examples
from protovox.fewshot.features import ready_to_learn
from protovox.fewshot.network import TrainingOptions
from protovox.recognition.fit import check_model_folder
from protovox.recognition.model import Model, ModelSource, confounded_classes, load_clip_model
from protovox.recognition.target import with_target
from protovox.recognition.unlabelled import with_unlabelled
from protovox.splits.copies import link_duplicates, match_embeddings
from protovox.splits.folds import join
from protovox.splits.leakage import keep_together
from protovox.splits.units import Groups, name_digests
from protovox.stats.intervals import Estimate
from protovox.storage.atomic import StrPath
from protovox.text import counted, listed, quoted

_UNMEASURED = Estimate(None, reason="Examples were added after training. Fit on all of them to measure it.")


def add(
    model: ModelSource,
    corpus: Source,
    *,
    out: StrPath | None = None,
    device: Device = "auto",
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Model:
    """Return the model with a corpus's clips as further examples, of known classes or new ones.

    Nothing is trained. Prototypes on a frozen encoder are tested and calibrated again. A trained method or
    encoder keeps its calibration, and no longer states a UAR to expect. Audio that the model already holds
    replaces that example, so a label can be corrected.

    Args:
        model: What `fit` or `load_model` returned, or its folder.
        corpus: The clips to add, in any form that `fit` takes. Some may lack a label.
        out: A folder for the new model, which may be the old one's. Without it, nothing is written.
        device, label, pattern, label_map, classes, skip_bad: As for `fit`.
    """
    check_model_folder(out, corpus)
    model, reading = load_clip_model(model), ReadOptions(label, pattern, label_map, classes)
    clips, unlabelled = load_partly_labelled(corpus, reading)
    clips = ready_to_learn(clips, skip_bad, only_train=True, classes=1)
    if model.task == "speaker" and label is None and all(clips.column("speaker")):
        clips = replace(clips, table=clips.table.assign(label=clips.table["speaker"]))
    model = with_target(with_unlabelled(_enrol(model, clips, device), unlabelled, skip_bad, device))
    if out is not None:
        model.save(out)
    return model


def _enrol(model: Model, clips: Corpus, device: Device) -> Model:
    head, old, recipe = model.head, model.head.examples, model.recipe
    is_varied = recipe.variation != "none" or bool(recipe.augment_with)
    if clips.clips is None and (is_varied or old.degraded):
        raise InputError(f"The model was fitted on audio. Give the audio of {quoted(clips.name)} too.")
    added = torch.from_numpy(replace(model, transposition=None).embeddings(clips, device).values)
    kept = np.arange(len(old)) if clips.clips is None else _not_among(old.blocks, added, model)
    replaced, old = len(old) - len(kept), old.take(kept)
    spellings = match_names(clips.labels, model.classes)
    labels = [*np.array(model.classes)[old.labels], *(spellings.get(label, label) for label in clips.labels)]
    classes, codes = np.unique(np.array(labels, dtype=object), return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"{quoted(clips.name)} gives all of the model's clips one label. Check its labels.")
    if head.network:
        head.network.method.check(len(classes))
    degraded, changes = old.degraded, old.changes.new_empty(len(clips), *old.changes.shape[1:])
    if is_varied:
        changes = recipe.changes(model.encoder(device), clips, added)
    if degraded:
        degraded = degraded_copies(recipe, model.encoder(device), clips, added, degraded, len(old))
    added = model.transposition(added) if model.transposition else added
    blocks, changes = torch.cat([old.blocks, added]), torch.cat([old.changes, changes])
    groups, names = _regroup(model, kept, clips, _whole(blocks))
    examples = Examples(blocks, changes, codes, groups.codes, len(classes), np.zeros_like(codes), degraded)
    known = model.conditions.reindex(kept)
    conditions = pd.concat([known, measure_conditions(clips)], ignore_index=True).astype(np.float32)
    confounded = confounded_classes(class_confounds(conditions, classes[codes]), list(classes), model.task)
    new, changed = sorted(set(classes) - set(model.classes)), set(classes) != set(model.classes)
    if head.network is None and model.trained is None:
        options, standardise = TrainingOptions(model.seed), recipe.encoder is None
        head, validation = cross_validate_fairly(
            head.spec, examples, [head.choice], options, standardise, confounded
        )
    else:
        held = model.validation.held
        held = replace(held, logits=held.logits[:, :0]) if changed else held  # only its typicality holds
        head, validation = head.with_examples(examples), replace(model.validation, held=held, uar=_UNMEASURED)
    note = f"Added {counted(len(clips), 'clip')}" + (f", with the new class {listed(new)}." if new else ".")
    note += f" The model already held {replaced:,} of them, which now have these labels." * bool(replaced)
    if model.groups.unit not in (groups.unit, "voice"):  # no clip can name an estimated voice
        note += f" Some name no {model.groups.noun}, so recordings were held out instead."
    model = replace(
        model, head=head, validation=validation, groups=groups, group_names=names, conditions=conditions
    )
    return replace(model, classes=tuple(map(str, classes)), notes=(*clips.notes, note)).measured()


def _whole(blocks: Tensor) -> Embeddings:
    return Embeddings(blocks.flatten(1).numpy()[:, None])


def _not_among(examples: Tensor, added: Tensor, model: Model) -> Rows:
    """Find the examples that are not added again, whether or not they were transposed at the time."""
    again = torch.cat([added, model.transposition(added)]) if model.transposition else added
    found = match_embeddings(_whole(again), _whole(examples)).originals
    return np.setdiff1d(np.arange(len(examples)), found)


def _regroup(model: Model, kept: Rows, clips: Corpus, everything: Embeddings) -> tuple[Groups, Texts]:
    """Put each new clip in the old group of its speaker, or of an old clip with the same embedding."""
    old, unit = model.groups.codes[kept], model.groups.unit
    if not all(names := name_digests(clips, unit)) and unit != "clip":
        names, unit = name_digests(clips, "recording"), "recording"
    apart = np.concatenate([old, keep_together(clips) + len(model.groups.codes)])
    names = np.concatenate([model.group_names[kept], names])
    return Groups(unit, join(names, apart, link_duplicates(match_embeddings(everything, everything)))), names
