"""Which candidates are worth keeping, and what keeping them gains."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from protovox.corpus.corpus import Texts
from protovox.corpus.embeddings import Embeddings
from protovox.evaluation.clipset import ClipSet
from protovox.evaluation.distances import nearest
from protovox.evaluation.judge import Judge
from protovox.evaluation.reference import Reference, finite_logits
from protovox.evaluation.results import Plausibility
from protovox.evaluation.scored import Scored
from protovox.evaluation.scores.plausibility import measure_plausibility
from protovox.progress import progress
from protovox.stats.calibration import probabilities
from protovox.stats.intervals import Estimate
from protovox.stats.scores import Codes, Floats

_INNER_FOLDS = 4
_CLIPPED = 0.01
_SURE = 0.9  # of a misrecognised clip's label, to keep it: a wrong label costs more than a lost clip
_FAR = 1.25  # times the distance that 99% of held-out real clips stay within


@dataclass(frozen=True)
class Choice:
    reasons: Texts  # for each clip: "" to keep it, else copy, duplicate, damaged, unlike_real or off_label
    details: Texts
    kept: Plausibility  # of the kept clips, chosen afresh without each fold's tested speakers
    gain_of_all: Estimate
    heard: bool  # both corpora had their audio


def choose(judge: Judge, clips: ClipSet) -> Choice:
    scored = judge.score(clips)
    reference = replace(scored.reference, real=scored.real.with_groups(), most_folds=_INNER_FOLDS)
    plain = _plain_faults(scored)
    faults = plain + _judged_faults(clips.embedding, clips.labels, reference)
    reasons, details = (np.select([fault[0] for fault in faults], [f[n] for f in faults], "") for n in (1, 2))

    trial, extra, folds = judge.trial(scored)
    sound, allowed = ~np.any([fault[0] for fault in plain], axis=0)[clips.sample], []
    with progress("Selecting within each fold", len(folds)) as advance:
        for fold, rows in zip(folds, extra.allowed, strict=True):
            inner = replace(reference, real=reference.real.take(fold.train))
            vectors = clips.held.take(np.searchsorted(clips.held_rows, clips.sample[rows]))
            doubts = _judged_faults(vectors, extra.labels[rows], inner) if len(rows) else []
            allowed.append(rows[sound[rows] & ~np.any([fault[0] for fault in doubts], axis=0)])
            advance(1)
    no_control = dict.fromkeys(trial.sizes, Estimate(None, reason="`evaluate` runs the control."))
    kept = measure_plausibility(trial, replace(extra, allowed=allowed), no_control)[0]
    heard = clips.corpus.clips is not None and scored.real.corpus.clips is not None
    gain_of_all = trial.gain(extra, None).estimate(limit=1)
    return Choice(reasons.astype(object), details.astype(object), kept, gain_of_all, heard)


Fault = tuple[np.ndarray, str, Texts | str]  # which clips, the reason, and its detail


def _plain_faults(scored: Scored) -> list[Fault]:
    """Those that need no classifier."""
    clips, originals = scored.clips, scored.origins.matches.originals
    takes = clips.duplicates * len(clips.classes) + clips.labels
    _, firsts, group = np.unique(takes, return_index=True, return_inverse=True)
    first = firsts[group]
    return [
        (originals >= 0, "copy", "of " + scored.real.corpus.column("path")[originals]),
        (clips.signal_stat("peak") == 0, "damaged", "silent"),
        (
            clips.signal_stat("clipped") > _CLIPPED + scored.real.signal_stat("clipped").max(),
            "damaged",
            "clipped",
        ),
        (first != np.arange(len(clips)), "duplicate", "of " + clips.corpus.column("path")[first]),
    ]


def _judged_faults(clips: Embeddings, labels: Codes, reference: Reference) -> list[Fault]:
    real, model, yardstick = reference.real, reference.model, reference.default
    standard = model.standardise(real.content)

    def measure(rows: slice, block: Embeddings) -> tuple[np.ndarray, ...]:
        content = torch.from_numpy(block.content)
        chances = probabilities(finite_logits(model, content), yardstick.temperature)
        own = chances[np.arange(len(block)), labels[rows]]
        return nearest(model.standardise(content), standard)[0], own, chances.argmax(axis=1)

    distances, label_chances, heard = clips.each(measure)
    far = distances > _FAR * np.quantile(reference.places.nearest_distance, 0.99)
    doubted = (chance_label_is_right(label_chances, len(real.classes)) < _SURE) & (heard != labels)
    return [
        (far & yardstick.by_speaker, "unlike_real", "further from real speech than any new speaker's clip"),
        (doubted, "off_label", ("sounds like " + np.array(real.classes, dtype=object))[heard]),
    ]


def chance_label_is_right(label_chances: Floats, classes: int) -> Floats:
    """Each label's posterior, with the set's share of wrong labels estimated by expectation-maximisation.

    So a hard clip is kept in a clean set, and dropped from one in which wrong labels are common.
    """
    wrong = 0.5
    for _ in range(100):
        right = (1 - wrong) * label_chances
        right = right / (right + wrong * (1 - label_chances) / (classes - 1))
        wrong = float(np.clip(1 - right.mean(), 0.01, 0.99))
    return right
