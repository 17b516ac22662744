"""Which candidates are worth keeping, and what keeping them gains."""

from dataclasses import replace

import numpy as np
import torch

from protovox.corpus.corpus import Texts
from protovox.corpus.embeddings import Embeddings
from protovox.evaluation.baseline import Baseline
from protovox.evaluation.clip_table import describe
from protovox.evaluation.distances import nearest
from protovox.evaluation.evaluator import Evaluator
from protovox.evaluation.results import Plausibility
from protovox.evaluation.scored_set import ScoredSet
from protovox.evaluation.scores.plausibility import AddedClips, measure_plausibility
from protovox.evaluation.scores.protocol import candidate_folds
from protovox.progress import progress
from protovox.splits.copies import find_duplicates
from protovox.stats.calibration import probabilities
from protovox.stats.intervals import Estimate
from protovox.stats.scores import Codes, Floats

_INNER_FOLDS = 4
_CLIPPED = 0.01  # of a clip's samples, beyond the most that any real clip has
_SURE = 0.9  # of a misrecognised clip's label, to keep it: a wrong label costs more than a lost clip
_FAR = 1.25  # times the distance that 99% of held-out real clips stay within
_UNREAL = 0.2  # how far below 1 a clip's realism must be for it to be dropped
_UNREAL_DEVIATIONS = 2.5  # the same, in standard deviations of the held-out real clips

Rejection = tuple[np.ndarray, Texts | str, Texts | str]  # which clips, the reason, and its detail


def find_rejections(scored: ScoredSet) -> tuple[list[Rejection], list[Rejection]]:
    """Return the reasons to drop clips: first those that need no classifier, and then those that do."""
    clips, real, originals = scored.clips, scored.real, scored.provenance.matches.originals
    takes = find_duplicates(clips.corpus, clips.fingerprints) * len(clips.classes) + clips.labels
    _, firsts, group = np.unique(takes, return_index=True, return_inverse=True)
    first = firsts[group]
    faults = scored.review.faults or [[]] * len(clips)
    codes = np.array([found[0].code if found else "" for found in faults], dtype=object)
    plain: list[Rejection] = [
        (originals >= 0, "copy", "of " + real.corpus.column("path")[originals]),
        (codes == "silent", "damaged", "silent"),
        (clips.signal_stat("clipped") > _CLIPPED + real.signal_stat("clipped").max(), "damaged", "clipped"),
        (codes != "", codes, np.array([describe(found) for found in faults], dtype=object)),
        (first != np.arange(len(clips)), "duplicate", "of " + clips.corpus.column("path")[first]),
    ]
    if not isinstance(realism := scored.realism, str) and not realism.doubt:
        least = 1 - max(_UNREAL, _UNREAL_DEVIATIONS * realism.real_values.std())
        details = [f"realism {value:.2f}, where real speech has 1" for value in realism.values]
        plain.append((realism.values < least, "unlike_real", np.array(details, dtype=object)))
    baseline = Baseline(real, scored.baseline.distance, _INNER_FOLDS)
    return plain, _by_classifier(clips.embeddings, clips.labels, baseline)


def measure_selection(
    scored: ScoredSet, evaluator: Evaluator, plain: list[Rejection]
) -> tuple[Plausibility, Estimate]:
    """Return the gain from the kept clips, and that from all of them.

    The selection is made again in each fold, without the tested speakers, who would otherwise leak into it.
    """
    clips, test = scored.clips, evaluator.training_test(scored)
    folds = candidate_folds(test.protocol, scored)
    added, allowed = AddedClips.of(scored, folds), []
    sound = ~np.any([rejected for rejected, *_ in plain], axis=0)[clips.sample]
    with progress("Selecting within each fold", len(folds)) as advance:
        for fold, rows in zip(folds, added.allowed, strict=True):
            if len(rows):
                inner = Baseline(scored.real.subset(fold.train), scored.baseline.distance, _INNER_FOLDS)
                doubts = _by_classifier(clips.held_at(clips.sample[rows]), added.labels[rows], inner)
                rows = rows[sound[rows] & ~np.any([rejected for rejected, *_ in doubts], axis=0)]
            allowed.append(rows)
            advance(1)
    no_control = dict.fromkeys(test.sizes, Estimate(None, reason="`evaluate` runs the control."))
    kept = measure_plausibility(test, replace(added, allowed=allowed), no_control)[0]
    return kept, test.gain(added, None).estimate(limit=1)


def _by_classifier(clips: Embeddings, labels: Codes, baseline: Baseline) -> list[Rejection]:
    real, held_out = baseline.real, baseline.default
    standard = baseline.standardise(real.content)

    def measure(rows: slice, block: Embeddings) -> tuple[np.ndarray, ...]:
        content = torch.from_numpy(block.content)
        chances = probabilities(baseline.model.logits(content), held_out.temperature)
        own = chances[np.arange(len(block)), labels[rows]]
        return nearest(baseline.standardise(content), standard)[0], own, chances.argmax(axis=1)

    distances, label_chances, predicted = clips.each(measure)
    far = distances > _FAR * np.nanquantile(baseline.places.nearest_distance, 0.99)
    doubted = predicted != labels
    if real.labelled:
        doubted &= chance_label_is_right(label_chances, len(real.classes)) < _SURE
    return [
        (far & held_out.by_speaker, "unlike_real", "further from real speech than any new speaker's clip"),
        (doubted, "off_label", ("sounds like " + np.array(real.classes, dtype=object))[predicted]),
    ]


def chance_label_is_right(label_chances: Floats, classes: int) -> Floats:
    """Return each label's posterior, estimating the share of wrong labels by expectation-maximisation.

    So a hard clip is kept in a clean set, and dropped from one in which wrong labels are common.
    """
    wrong = 0.5
    for _ in range(100):
        right = (1 - wrong) * label_chances
        right = right / (right + wrong * (1 - label_chances) / (classes - 1))
        wrong = float(np.clip(1 - right.mean(), 0.01, 0.99))
    return right
