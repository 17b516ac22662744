"""Adding examples and classes to a model, without training."""

from dataclasses import replace

import numpy as np
import torch

from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Embeddings
from protovox.corpus.labels import match_names
from protovox.errors import InputError
from protovox.fewshot.examples import Examples
from protovox.fewshot.methods.graph import GraphNetwork
from protovox.fewshot.network import TrainingOptions
from protovox.fewshot.recogniser import Recogniser
from protovox.recognition.model import Model
from protovox.splits.copies import link_duplicates, match_vectors
from protovox.splits.folds import join
from protovox.splits.leakage import keep_together
from protovox.splits.units import Groups, names_of
from protovox.stats.intervals import Estimate
from protovox.text import counted, listed, quoted

_UNMEASURED = Estimate(None, reason="Examples were added after training. Fit on all of them to measure it.")


def grow(model: Model, corpus: Corpus, device: str) -> Model:
    """Prototypes on a frozen encoder are calibrated again. Anything trained keeps its calibration."""
    head, old = model.recogniser.head, model.recogniser.head.examples
    spellings = match_names(corpus.labels, model.classes)
    labels = [*np.array(model.classes)[old.labels], *(spellings.get(label, label) for label in corpus.labels)]
    classes, codes = np.unique(np.array(labels, dtype=object), return_inverse=True)
    if head.network and isinstance(head.network.method, GraphNetwork):
        head.network.method.check(len(classes))
    if corpus.clips is None and model.recipe.variation != "none":
        raise InputError(
            f"The model was fitted on audio. Give the audio of {quoted(corpus.name)}, not its vectors."
        )
    added = model.blocks(corpus, device)
    changes = old.changes.new_empty(len(corpus), *old.changes.shape[1:])
    if model.recipe.variation != "none":
        changes = model.recipe.changes(model.encoder(device), corpus, added)
    blocks = torch.cat([old.blocks, added])
    groups = _joined(model.groups, corpus, blocks)
    examples = Examples(
        blocks, torch.cat([old.changes, changes]), codes, groups.codes, len(classes), np.zeros_like(codes)
    )
    if head.network is None and model.trained is None:
        standardise = model.recipe.encoder is None
        recogniser = Recogniser.fit(
            head.kind, examples, [head.choice], TrainingOptions(model.seed), standardise
        )
    else:
        held = model.recogniser.held
        if len(classes) > len(model.classes):  # only how typical known clips are still holds
            held = replace(held, logits=held.logits[:, :0])
        recogniser = Recogniser(head.with_examples(examples), held, model.recogniser.temperature, _UNMEASURED)
    new = sorted(set(classes) - set(model.classes))
    note = f"Added {counted(len(corpus), 'clip')}" + (f", with the new class {listed(new)}." if new else ".")
    notes = (*corpus.notes, note)
    return replace(
        model, classes=tuple(map(str, classes)), recogniser=recogniser, groups=groups, notes=notes
    ).measured()


def _joined(old: Groups, corpus: Corpus, blocks: torch.Tensor) -> Groups:
    """A new clip joins the old group of its speaker, or of an old clip with the same vector."""
    names, unit = names_of(corpus, old.unit), old.unit
    if not all(names) and unit != "clip":
        names, unit = names_of(corpus, "recording"), "recording"
    vectors = blocks.flatten(1).numpy()
    own = np.concatenate([old.codes, keep_together(corpus) + len(old.codes)])
    names = np.concatenate([old.names, names])
    return Groups(
        unit,
        join(names, own, link_duplicates(match_vectors(whole := Embeddings(vectors[:, None]), whole))),
        names,
    )
