"""The sentences that sum a set up, and the order of the sets."""

from collections.abc import Sequence
from typing import Any

from protovox.evaluation.findings import Diagnosis, all_checks
from protovox.evaluation.results import Faults, Plausibility, SetResult
from protovox.evaluation.scored_set import ScoredSet
from protovox.terminal import number
from protovox.text import counted, joined

NOT_CHECKED = [
    "How natural the speech sounds to a listener.",
    "Copies of recordings that are not in the real corpus, and copies changed by over 10% in speed or pitch.",
]
_DELIVERY = {
    "monotonous": "is monotonous",
    "ignores_label": "hardly changes with the label",
    "wrong_loudness": "has the wrong loudness for its labels",
}


def verdict(
    scored: ScoredSet, diagnosis: Diagnosis, faults: Faults | None, plausibility: Plausibility | None
) -> str:
    """Say in a few sentences what was found, and leave out whatever was not."""
    if found := [all_checks()[finding.code].fault for finding in diagnosis.findings]:
        sentences = [f"This set {joined(found)}."]
    elif diagnosis.undecided:
        sentences = ["No fault was found in the set as a whole, but the data could not settle every check."]
    else:
        sentences = [f"No fault was found in the set as a whole: the clips {joined(_merits(scored))}."]
    if faults and faults.clips:
        verb = "has" if faults.clips == 1 else "have"
        sentences.append(f"{faults.clips:,} of {counted(len(scored.clips), 'clip')} {verb} a fault.")
    if scored.prosody and scored.prosody.warnings:
        sentences.append(f"Its delivery {joined([_DELIVERY[code] for code in scored.prosody.warnings])}.")
    if plausibility:
        sentences.append(_training(plausibility, "speakers" if scored.clips.cohort else "clips"))
    return " ".join(filter(None, sentences))


def rank(results: Sequence[SetResult]) -> list[str]:
    """Order the sets by their findings, then by faulty clips, WER, F1 and speaker similarity.

    A score takes part only if every set has it. The comparisons say which differences are more than chance.
    """
    columns: list[list[Any]] = [
        [sum(all_checks()[finding.code].lowers_rank for finding in each.findings) for each in results],
        [each.faults and each.faults.share.value for each in results],
        [each.words and each.words.leading.value for each in results],
        [each.similarity and -(each.similarity.f1.value or 0) for each in results],
        [each.voice and -(each.voice.similarity.value or 0) for each in results],
    ]
    keys = list(zip(*(column for column in columns if None not in column), strict=True))
    return [results[n].name for n in sorted(range(len(results)), key=keys.__getitem__)]


def _merits(scored: ScoredSet) -> list[str]:
    is_new = (scored.provenance.made_from >= 0).any(axis=0).mean() < 0.5
    merits = {
        "say their words": scored.review.words is not None,
        "have their voices": scored.review.voice is not None
        and bool((scored.provenance.intended >= 0).any()),
        "are recognised as their labels": scored.clips.labelled,
        "are new": is_new,
        "are varied": True,
    }
    return [merit for merit, holds in merits.items() if holds]


def _training(test: Plausibility, cases: str) -> str:
    if test.effect == "harms":
        return f"Training with it lowers F1 by {number(-(test.gain.value or 0))}."
    if not (rising := [size for size in test.by_size if (size.gain.low or 0) > 0]):
        return ""
    size, gain = rising[-1].real_per_class, number(rising[-1].gain.value)
    amount = f" with {size} real {cases} a class, but not clearly with all of them" if size else ""
    caveat = f" That may be leakage, since {test.leak_risk}." if test.leak_risk else ""
    return f"Training with it raises F1 by {gain}{amount}.{caveat}"
