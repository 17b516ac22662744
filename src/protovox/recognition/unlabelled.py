"""What `fit` and `add` do with the rows of a table that have no label."""

from dataclasses import replace

import numpy as np
import torch

from protovox.corpus.corpus import Corpus
from protovox.corpus.screen import screen
from protovox.encoders.hardware import Device
from protovox.fewshot.self_training import (
    LEAST_CLIPS,
    can_self_train,
    gain_in_likeness,
    like_the_examples,
    self_trained,
)
from protovox.recognition.model import Model
from protovox.text import counted

_MOST_CLIPS = 500  # unlabelled ones; more are sampled
_MOST_LABELS_A_CLASS, _MOST_LABELS = 20, 1000


def left_out(rows: int, why: str) -> list[str]:
    """Make the note that so many rows without a label were not used, if there are any."""
    return [f"Left out {counted(rows, 'row')} without a label: {why}."] * bool(rows)


def with_unlabelled(model: Model, unlabelled: Corpus, skip_bad: bool, device: Device) -> Model:
    """Self-train a model whose head has seen only labelled clips, on these clips and any that it holds.

    The model's validation stays that of the labelled clips alone.
    """
    head, rows = model.head, len(unlabelled)
    if not rows and model.unlabelled is None:
        return model
    if why := _why_not(model):
        return replace(model, unlabelled=None, notes=(*model.notes, *left_out(rows, why)))
    pool = head.examples.blocks[:0] if model.unlabelled is None else model.unlabelled
    training = unlabelled.take(np.flatnonzero(~np.isin(unlabelled.column("split"), ["dev", "test"])))
    if len(training):
        sample = training.sample(_MOST_CLIPS, np.random.default_rng(model.seed))
        added = torch.from_numpy(model.embeddings(screen([sample], skip_bad=skip_bad)[0], device).values)
        pool = torch.cat([pool, added])[-_MOST_CLIPS:]
    used = like_the_examples(head, pool)
    if len(used) < LEAST_CLIPS:
        notes = left_out(rows, f"learning from them needs {LEAST_CLIPS} that resemble the labelled clips")
        return replace(model, unlabelled=pool, notes=(*model.notes, *notes))
    note = f"Found {counted(rows, 'row')} without a label. " * bool(rows)
    note += f"Refined the prototypes by self-training on {counted(len(used), 'unlabelled clip')}"
    note += f", but not on {len(pool) - len(used):,} unlike the labelled ones" * (len(used) < len(pool))
    note += ". The UAR to expect is that of the labelled clips alone."
    held = model.validation.held  # typicality is a rank among these, so they must move with the prototypes
    held = replace(held, likeness=held.likeness + gain_in_likeness(head, used))
    model = replace(model, head=self_trained(head, used), validation=replace(model.validation, held=held))
    return replace(model, unlabelled=pool, notes=(*model.notes, note))


def _why_not(model: Model) -> str | None:
    head = model.head
    if not can_self_train(head) or model.trained is not None:
        return "only the default method on a frozen encoder uses them"
    if model.task == "speaker":
        return "the classes are speakers, and these may be anyone's"
    if model.confounded:
        return "they would teach the model the channel that a class is confounded with"
    if len(head.examples) > min(_MOST_LABELS_A_CLASS * len(model.classes), _MOST_LABELS):
        return f"they serve only up to {_MOST_LABELS_A_CLASS} labels a class, and {_MOST_LABELS:,} in all"
    return None
