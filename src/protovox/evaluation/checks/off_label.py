"""`off_label`: some class is recognised clearly less often than in real speech."""

from dataclasses import replace

import numpy as np

from protovox.corpus.embeddings import Rows
from protovox.evaluation.findings import Check, Evidence, deviation, gap_error, weigh
from protovox.evaluation.results import Prosody
from protovox.evaluation.scored_set import ScoredSet
from protovox.stats.calibration import fit_temperature, probabilities
from protovox.stats.scores import Codes, Floats, confusion, divide, encode, mean_by, recalls, sum_by
from protovox.text import quoted

_LEAST_CLIPS = 4  # of a class, to judge it
_MOST_DESCRIBED = 3  # classes in a message

# Tolerances: the smallest loss against real speech that matters.
_CLASS_DROP = 0.7  # of one class's recall, on the arcsine scale: from 0.95 to 0.36, for example
_UAR_DROP = 0.17  # of the unweighted average recall
_SEPARATION_LOST = 0.8  # of the gap between two classes' logits
_RECALL_KEPT = 0.6  # a lost gap counts only for a class that keeps less than this share of its recall
_MERGED, _SWAPPED = 0.15, -0.3  # shares of the gap so low that new voices cannot explain them
_WRONG_LABELS = 0.06  # the share of labels that seem drawn at random
_OFFSET_CLIPS = 5  # a speaker with so many clips has half of their offset taken out
_LEAST_SKILL = 0.15  # of the way from chance to a UAR of 1, which real clips must reach

_ADVICE = "Listen to the clips listed. Check the labels, or how the generator is told which class to make."
_NO_BASELINE = (
    "The set is recognised less often than held-out real clips, but its voices are new, and the real corpus "
    "has too few speakers to show how much new voices lose. Add real speakers."
)


def measure(scored: ScoredSet) -> list[Evidence]:
    """Compare each class's recall, the UAR, and the gap between each pair of classes with real speech's."""
    clips, classes = scored.clips, len(scored.real.classes)
    if not clips.labelled:
        return []
    peers, logits = scored.real.by_case(scored.peers, scored.held_out.logits[scored.peers])
    cases, own_logits = clips.by_case(np.arange(len(clips)), scored.logits)
    labels, own_labels = scored.real.labels[peers], clips.labels[cases]
    speakers, voices = encode(scored.real.speakers[peers]), clips.voice_count
    matrix = confusion(own_labels, own_logits.argmax(axis=1), classes)
    recall, real_recall = recalls(matrix), recalls(confusion(labels, logits.argmax(axis=1), classes))
    counts, real_counts = matrix.sum(axis=1), np.bincount(labels, minlength=classes).astype(float)

    # On the arcsine scale a recall's sampling error is the same at every level.
    hits = (logits.argmax(axis=1) == labels).astype(float)
    cells = _angle(mean_by(speakers * classes + labels, hits, (speakers.max() + 1) * classes))
    between = np.mean(deviation(cells.reshape(-1, classes))[clips.present] ** 2)
    sampling = divide(np.full(classes, 0.25), counts) + divide(np.full(classes, 0.25), real_counts)
    error = np.sqrt(between * (1 / voices + 1 / (speakers.max() + 1)) + sampling / 2)
    drop = _angle(real_recall) - _angle(recall)
    one_class = weigh(drop, _CLASS_DROP, error)
    compared = np.isfinite(drop)
    overall = float(np.mean(real_recall[compared] - recall[compared])) if compared.any() else 0.0
    all_classes = weigh(overall, _UAR_DROP, gap_error(hits, speakers, voices, len(cases)))

    kept, kept_error = _separation_kept(own_labels, own_logits, labels, logits, speakers, voices)
    halved = recall < _RECALL_KEPT * real_recall
    pairs = weigh(1 - kept, _SEPARATION_LOST, kept_error / 2).max(axis=1) * halved
    fused = bool(np.isfinite(kept).any() and np.nanmean(kept) < _MERGED)

    new_voices = not scored.imitates and bool(clips.named_speakers)
    unsure = _NO_BASELINE if new_voices and not scored.held_out.by_speaker else ""
    undecidable = _why_undecidable(scored, counts, real_recall)
    concerned = (one_class >= 1) | (pairs >= 1)
    if not concerned.any():
        concerned = compared & (drop >= 0.5 * np.nanmax(drop, initial=0))
    message, names, rows = _describe(scored, np.flatnonzero(concerned), matrix, real_recall)
    remark = _explain(scored.prosody, names, fused) if scored.prosody else ""
    by_recall = [
        Evidence(check, float(strength), message, _ADVICE, names, rows, undecidable, doubt, remark)
        for check, strength, doubt in (
            ("class recall", one_class.max(), unsure),
            ("UAR", all_classes, unsure),
            ("separation", pairs.max(), "" if fused or np.nanmin(kept, initial=1) < _SWAPPED else unsure),
        )
    ]
    if any(evidence.strength >= 1 and not evidence.cannot_fail for evidence in by_recall):
        return by_recall
    return [*by_recall, replace(_label_noise(scored, cases, own_logits, peers, logits), cannot_fail=unsure)]


def _label_noise(scored: ScoredSet, rows: Rows, logits: Floats, peers: Rows, real_logits: Floats) -> Evidence:
    """Estimate the share of labels that have nothing to do with their clips.

    A new speaker's errors are near misses, whereas a clip with a wrong label is clearly of another class. So
    this finds a minority of wrong labels that the recalls alone would put down to the voices.
    """
    clips, real, classes = scored.clips, scored.real, len(scored.real.classes)
    means = np.nan_to_num(mean_by(real.labels[peers], real_logits, classes))

    def without_offsets(logits: Floats, labels: Codes, speakers: Codes) -> Floats:
        offsets = sum_by(speakers, logits - means[labels]) / (np.bincount(speakers)[:, None] + _OFFSET_CLIPS)
        return logits - offsets[speakers]

    sides = (
        (logits, clips.labels[rows], clips.speakers[rows]),
        (real_logits, real.labels[peers], real.speakers[peers]),
    )
    centred = [
        (without_offsets(logits, labels, encode(speakers)), labels) for logits, labels, speakers in sides
    ]
    temperature = fit_temperature(*centred[1])
    own, theirs = (
        _chance_of_random_label(probabilities(logits, temperature)[np.arange(len(labels)), labels], classes)
        for logits, labels in centred
    )
    # The share's Fisher information is low where the classes are hardly told apart.
    chances = probabilities(centred[1][0], temperature)
    mixed = (1 - _WRONG_LABELS) * chances + _WRONG_LABELS / classes
    information = np.mean(np.sum((1 / classes - chances) ** 2 / mixed, axis=1))
    error = np.sqrt((1 / len(own) + 1 / len(theirs)) / (information + 1e-12))
    message = (
        f"About {own.mean():.0%} of the labels seem unrelated to their {_cases(scored)} "
        f"(real speech: {theirs.mean():.0%})."
    )
    doubted = rows[np.argsort(-own, stable=True)[: np.sum(own > 0.5)]]
    names = [real.classes[label] for label in np.unique(clips.labels[doubted])]
    strength = float(weigh(own.mean() - theirs.mean(), _WRONG_LABELS, error))
    return Evidence("label noise", strength, message, _ADVICE, names, doubted)


def _chance_of_random_label(label_chances: Floats, classes: int) -> Floats:
    """Fit the mixture of true labels and random ones by expectation-maximisation."""
    posterior = np.full(len(label_chances), 0.2)
    for _ in range(60):
        share = posterior.mean()
        posterior = share / (share + (1 - share) * classes * label_chances + 1e-300)
    return posterior


def _explain(prosody: Prosody, names: list[str], fused: bool) -> str:
    """Compare the worst classes' prosody with real speech's, unless it has nothing to do with them."""
    classes = [prosody.per_class[name] for name in names if name in prosody.per_class]
    telling = [each for each in classes if each.differs or abs(each.real_offsets.pitch_st.value or 0) >= 1]
    ignored = ["The system seems to ignore its label altogether."] * (
        fused and "ignores_label" in prosody.warnings
    )
    return " ".join([*ignored, *(each.explanation for each in telling[:_MOST_DESCRIBED])])


def _cases(scored: ScoredSet) -> str:
    return "speakers" if scored.real.cohort else "clips"


def _angle(shares: Floats) -> Floats:
    return np.arcsin(np.sqrt(shares))


def _separation_kept(
    own_labels: Codes, own_logits: Floats, labels: Codes, logits: Floats, speakers: Codes, voices: int
) -> tuple[Floats, Floats]:
    """For each pair of classes, the set's gap between them over the real gap, and its standard error.

    New speakers keep about 1, merged or shuffled classes 0, and swapped ones -1. No shared offset affects it.
    """
    classes = logits.shape[1]

    def gaps(labels: Codes, logits: Floats) -> Floats:
        means = mean_by(labels, logits, classes)
        lead = means.diagonal()[:, None] - means
        return lead + lead.T

    real = gaps(labels, logits)
    each = np.stack([gaps(labels[speakers == s], logits[speakers == s]) for s in np.unique(speakers)])
    variances = np.zeros((classes, classes))
    for label in np.intersect1d(labels, own_labels):
        own = logits[labels == label]
        variances[label] = (own[:, [label]] - own).var(axis=0) / np.sum(own_labels == label)
    error = np.sqrt(deviation(each) ** 2 * (1 / voices + 1 / len(each)) + variances + variances.T)
    return divide(gaps(own_labels, own_logits), real), divide(error, real)


def _why_undecidable(scored: ScoredSet, counts: Floats, real_recall: Floats) -> str:
    names = scored.real.classes
    for label in scored.clips.present:
        if counts[label] < _LEAST_CLIPS:
            return f"{quoted(names[label])} has fewer than {_LEAST_CLIPS} {_cases(scored)}. Add more."
        if not np.isfinite(real_recall[label]):
            return f"Only one real speaker has {quoted(names[label])}, so its recall cannot be measured."
    chance, mean = 1 / len(names), float(np.mean(real_recall[scored.clips.present]))
    if mean < chance + _LEAST_SKILL * (1 - chance):
        return f"Even real clips are hardly recognised ({mean:.0%}), so wrong labels would not show."
    return ""


def _describe(
    scored: ScoredSet, concerned: Codes, matrix: Floats, real_recall: Floats
) -> tuple[str, list[str], Codes]:
    names, labels, recall = scored.real.classes, scored.clips.labels, recalls(matrix)
    concerned = concerned[np.argsort((recall - real_recall)[concerned], kind="stable")]
    sentences = []
    for label in concerned[:_MOST_DESCRIBED]:
        mistaken = np.where(np.arange(len(names)) == label, -1, matrix[label]).argmax()
        sentences.append(
            f"{quoted(names[label])} is recognised in {recall[label]:.0%} of its {_cases(scored)} "
            f"(real speech: {real_recall[label]:.0%}) "
            f"and is most often predicted as {quoted(names[mistaken])}."
        )
    if len(concerned) > _MOST_DESCRIBED:
        sentences.append(f"{len(concerned)} classes are affected in all.")
    rows = np.flatnonzero(np.isin(labels, concerned) & (scored.predicted != labels))
    rows = rows[np.argsort(scored.probabilities(rows)[np.arange(len(rows)), labels[rows]], kind="stable")]
    return " ".join(sentences), [names[label] for label in concerned], rows


CHECK = Check(
    "off_label",
    order=60,
    title="Not true to its labels",
    fault="is not true to its labels",
    measure=measure,
    causes={
        "unlike_real": (
            "The likely cause is that the set is unlike real speech.",
            "Mend that first. If the F1 without the set's offset is high, the labels are right.",
        )
    },
)
