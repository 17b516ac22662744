"""An encoder trained from scratch, for judging sets: what it learns from takes no part in the scores."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from protovox.corpus.corpus import Corpus
from protovox.encoders.base import FrameEncoder
from protovox.encoders.hardware import Device
from protovox.errors import InputError
from protovox.recognition.fit import fit
from protovox.recognition.model import load_clip_model
from protovox.splits.folds import balanced_folds
from protovox.splits.leakage import Ancestors, keep_together
from protovox.text import counted, listed, quoted


def train_on_half(
    name: str, corpora: list[Corpus], device: Device, seed: int
) -> tuple[FrameEncoder, list[Corpus]]:
    """Train on half the real speakers. Return the corpora without them and what came from them."""
    real, *sets = corpora
    speakers = real.column("speaker")
    if "" in speakers or len(set(speakers)) < 2 or any(corpus.clips is None for corpus in corpora):
        raise InputError(
            f"The {name} encoder is trained on half the real speakers and judges with the rest, so it needs "
            "audio and at least two named speakers. Add a speaker column, or leave out --encoder."
        )
    spent = training_half(real, seed)
    training = real.take(np.flatnonzero(spent))
    ancestors = Ancestors(training)
    whom = listed(ancestors.speakers)
    kept = [_without(real, spent, whom), *(_without(each, ancestors.gave(each), whom) for each in sets)]
    if lost := sorted(set(real.classes) - set(kept[0].classes)):
        raise InputError(
            f"Too few speakers have {listed(lost)} to spare half for training. Leave out --encoder."
        )
    training = replace(training, table=training.table.drop(columns="split", errors="ignore"))
    model = fit(training, task="content", encoder=name, device=device, seed=seed)
    return load_clip_model(model).encoder(device), kept


def training_half(real: Corpus, seed: int) -> NDArray[np.bool_]:
    """Mark the clips of half the real speakers, balanced by class and sex."""
    groups, strata = keep_together(real, real.column("speaker")), [real.labels, real.column("sex")]
    return balanced_folds(groups, strata, [1, 1], np.random.default_rng(seed)) == 0


def _without(corpus: Corpus, spent: NDArray[np.bool_], whom: str) -> Corpus:
    if spent.all():
        raise InputError(
            f"All of {quoted(corpus.name)} comes from the speakers that the encoder would be trained on "
            f"({whom}). Leave out --encoder, or give a model fitted on another corpus."
        )
    note = f"Left out {counted(int(spent.sum()), 'clip')} from the speakers who trained the encoder: {whom}."
    return replace(corpus.take(np.flatnonzero(~spent)), notes=(*corpus.notes, *[note] * bool(spent.any())))
