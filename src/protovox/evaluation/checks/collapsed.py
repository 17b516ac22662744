"""`collapsed`: the clips vary clearly less than real ones of as many speakers as the set claims."""

import numpy as np
import torch

from protovox.evaluation.clips.faults import BROKEN
from protovox.evaluation.fault_rates import has_fault
from protovox.evaluation.findings import Check, Evidence, deviation, weigh
from protovox.evaluation.scored_set import ScoredSet
from protovox.fewshot.prototypes import fit_scaling
from protovox.stats.scores import Codes, Floats, divide, encode, mean_by, sum_by
from protovox.text import quoted

_LEAST_CLIPS = 3  # of a class, to judge it

# Tolerances: the smallest loss against real speech that matters.
_SET_LOG_SPREAD, _CLASS_LOG_SPREAD = 0.3, 0.55  # 74% of the real spread for the set, and 58% for one class
_VOICE_VARIANCE_LOST = 0.72  # of the variance between real speakers
_NAMED_SPREAD = 0.75  # a finding on the whole set names the classes below this share of the real spread
_DOUBTFUL_SPREAD = 0.65  # below this share, a check that cannot fail is undecided
_CLASS_ERROR = 0.15  # the standard error of a class's log spread, with one degree of freedom
_WITHIN_SPEAKER = 0.7  # one speaker's share of the variance, where it cannot be measured

_ADVICE = (
    "Vary the seeds, texts and voices, or raise the sampling temperature. For a GAN, suspect mode collapse."
)


def measure(scored: ScoredSet) -> list[Evidence]:
    """Compare the spread within classes, and that between the named voices, with real speech's."""
    return [_spread(scored), *_voices(scored)]


def _scatter(groups: Codes, vectors: Floats) -> Floats:
    """Each clip's squared distance to its group's mean, and its degrees of freedom. Shape: (n, 2)."""
    residuals = vectors - mean_by(groups, vectors).astype(vectors.dtype)[groups]
    return np.stack([np.square(residuals).sum(axis=1), 1 - 1 / np.bincount(groups)[groups]], axis=1)


def _variance(groups: Codes, scatter: Floats, size: int | None = None) -> Floats:
    sums = sum_by(groups, scatter, size)
    return divide(sums[:, 0], sums[:, 1])


def _spread(scored: ScoredSet) -> Evidence:
    """A set that names no speakers claims only one."""
    clips, real, peers, classes = scored.clips, scored.real, scored.peers, len(scored.real.classes)
    standardise = scored.baseline.standardise
    vectors, labels = standardise(real.content[peers]).numpy(), real.labels[peers]
    speakers, claimed = encode(real.speakers[peers]), max(1, len(clips.named_speakers))
    total = _variance(labels, _scatter(labels, vectors), classes)
    in_cells = _scatter(encode(speakers * classes + labels), vectors)
    within = np.fmin(_variance(labels, in_cells, classes), total)
    if not real.named_speakers or in_cells[:, 1].sum() < 0.1 * len(peers):
        within = np.fmin(within, _WITHIN_SPEAKER * total)
    real_voices = speakers.max() + 1
    expected = within + (total - within) * min(1, (1 - 1 / claimed) / max(0.5, 1 - 1 / real_voices))

    held = clips.labels[clips.held_rows]
    own = sum_by(held, _scatter(held, standardise(torch.from_numpy(clips.held.content)).numpy()), classes)
    judged = (own[:, 1] >= _LEAST_CLIPS - 1.5) & (expected > 0)
    if not judged.any():
        return Evidence("spread", 0, cannot_pass=f"No class has {_LEAST_CLIPS} clips to compare. Add more.")
    by_class = np.sqrt(divide(own[:, 0], own[:, 1] * expected * judged)).clip(1e-3)
    overall = max(1e-3, np.sqrt(own[judged, 0].sum() / (own[judged, 1] @ expected[judged])))
    between = deviation(np.log(_variance(speakers, in_cells).clip(1e-9)) / 2)
    error = between * np.sqrt(1 / claimed + 1 / real_voices)
    each = weigh(
        -np.log(by_class), _CLASS_LOG_SPREAD, np.hypot(error, _CLASS_ERROR / np.sqrt(own[:, 1].clip(1)))
    )
    together = float(weigh(-np.log(overall), _SET_LOG_SPREAD, error))
    concerned = np.flatnonzero((by_class < _NAMED_SPREAD) if together >= 1 else (each >= 1))
    whose = "one real speaker" if claimed == 1 else f"{claimed} real speakers"
    subject = "Within a class, the clips" if clips.labelled else "The clips"
    if together >= 1 or not len(concerned):
        message = f"{subject} vary {overall:.0%} as much as those of {whose} would."
    else:
        names = ", ".join(f"{quoted(real.classes[label])} {by_class[label]:.0%}" for label in concerned)
        message = f"Some classes vary much less than those of {whose} would: {names} as much."
    rows = np.flatnonzero(np.isin(clips.labels, concerned))
    rows = rows[np.argsort(by_class[clips.labels[rows]], kind="stable")]
    doubt = f"The clips vary {overall:.0%} as much as real ones, but real speakers differ too much to tell."
    return Evidence(
        "spread",
        max(together, float(each.max())),
        message,
        _ADVICE,
        [real.classes[label] for label in concerned],
        rows,
        cannot_pass=doubt if overall < _DOUBTFUL_SPREAD else "",
    )


def _voices(scored: ScoredSet) -> list[Evidence]:
    """Whether the speakers that the set names differ as real speakers do."""
    clips, real = scored.clips, scored.real
    if len(clips.named_speakers) < 2 or len(real.named_speakers) < 2:
        return []
    centre, scale = (each.numpy() for each in fit_scaling(real.voice))
    faults = scored.review.faults  # silence and noise have no voice, and would hide those of the others
    sound = clips.held_rows[[not (faults and has_fault(faults[row], BROKEN)) for row in clips.held_rows]]
    if not len(sound):
        return []
    (own, error), (expected, _) = (
        _between_speakers(
            (each.held_at(rows).voice - centre) / scale, each.labels[rows], encode(each.speakers[rows])
        )
        for each, rows in ((clips, sound), (real, real.held_rows))
    )
    if not (np.isfinite(own) and expected > 0):
        return []
    kept = max(0.0, own / expected)
    message = (
        f"The set names {len(clips.named_speakers)} speakers, but their voices differ only "
        f"{np.sqrt(kept):.0%} as much as real speakers' do."
    )
    advice = "Check that the speaker column is right, and that the generator follows its speaker input."
    return [
        Evidence("voices", float(weigh(1 - kept, _VOICE_VARIANCE_LOST, error / expected)), message, advice)
    ]


def _between_speakers(vectors: Floats, labels: Codes, speakers: Codes) -> tuple[float, float]:
    """The variance between speakers within a class, by a nested analysis of variance, and its rough error."""
    cells = encode(speakers * (labels.max() + 1) + labels)
    total, total_freedom = _scatter(labels, vectors).sum(axis=0)
    within, within_freedom = _scatter(cells, vectors).sum(axis=0)
    freedom = total_freedom - within_freedom
    if min(freedom, within_freedom) < 1.5:
        return np.nan, np.nan
    weight = len(labels) - np.sum(np.bincount(cells)[cells] / np.bincount(labels)[labels])
    noise = within / within_freedom * freedom / weight
    dimensions = min(20, vectors.shape[1])  # about as many as vary independently
    return (total - within) / weight - noise, noise * np.sqrt(2 / (dimensions * min(freedom, within_freedom)))


CHECK = Check("collapsed", order=80, title="Too little variety", fault="varies too little", measure=measure)
