"""From the checks' evidence to findings, undecided checks and a verdict."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from protovox.evaluation.checks.collapsed import check_collapse
from protovox.evaluation.checks.coverage import check_classes, check_copies
from protovox.evaluation.checks.evidence import Evidence
from protovox.evaluation.checks.off_label import check_labels
from protovox.evaluation.checks.unlike_real import bandwidth_note, check_realism
from protovox.evaluation.codes import CODES
from protovox.evaluation.results import Finding, Plausibility
from protovox.evaluation.scored import Scored

CHECKS: dict[str, Callable[[Scored], list[Evidence]]] = {
    "unlike_real": check_realism,
    "off_label": check_labels,
    "copied": check_copies,
    "collapsed": check_collapse,
    "missing_class": check_classes,
}
NOT_CHECKED = [
    "Whether the right words are spoken, unless the words are the labels.",
    "How natural the speech sounds to a listener.",
    "Copies of recordings that are not in the real corpus, and copies changed in speed or pitch.",
]
_FAULTS = {
    "unlike_real": "is unlike real speech",
    "off_label": "is not true to its labels",
    "copied": "copies real clips",
    "collapsed": "varies too little",
    "missing_class": "lacks some classes",
}
_EFFECTS = {
    "helps": "Training with it helps.",
    "harms": "Training with it lowers F1.",
    "unclear": "Whether training with it helps is unclear.",
}
_CLIPS_NAMED = 20


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]
    undecided: dict[str, str]  # the reason for each code


def diagnose(scored: Scored) -> Diagnosis:
    return conclude(scored, {code: check(scored) for code, check in CHECKS.items()})


def conclude(scored: Scored, gathered: dict[str, list[Evidence]]) -> Diagnosis:
    findings: list[Finding] = []
    undecided = {}
    for code in CODES:
        evidence = gathered[code]
        if decisive := [each for each in evidence if each.strength >= 1 and not each.cannot_fail]:
            findings.append(_finding(scored, code, decisive, [earlier.code for earlier in findings]))
        elif doubts := [
            d for each in evidence if (d := each.cannot_fail if each.strength >= 1 else each.cannot_pass)
        ]:
            undecided[code] = doubts[0]
    return Diagnosis(findings, undecided)


def _finding(scored: Scored, code: str, evidence: list[Evidence], earlier: list[str]) -> Finding:
    sentences = [each.message for each in evidence]
    if code == "unlike_real":
        sentences.append(bandwidth_note(scored))
    advice = evidence[0].advice
    if code == "off_label" and "unlike_real" in earlier:
        advice = "Mend that first. If the F1 without the set's offset is high, the labels are right."
        sentences.append("The likely cause is that the set is unlike real speech.")
    rows = np.concatenate([each.rows for each in evidence]).tolist()
    paths = scored.clips.corpus.column("path")[list(dict.fromkeys(rows))[:_CLIPS_NAMED]]
    classes = list(dict.fromkeys(name for each in evidence for name in each.classes))
    return Finding(code, classes, " ".join(dict.fromkeys(sentences)).strip(), advice, paths.tolist())


def verdict(diagnosis: Diagnosis, plausibility: Plausibility, counts: str) -> str:
    """A sentence or two in plain words."""
    if faults := [_FAULTS[finding.code] for finding in diagnosis.findings]:
        opening = f"This set {', '.join(faults[:-1])}{' and ' * (len(faults) > 1)}{faults[-1]}."
    elif diagnosis.undecided:
        opening = "No fault was found, but the data could not settle every check."
    else:
        opening = "No fault was found: the clips are recognised as their labels, new, and varied."
    effect = _EFFECTS[plausibility.effect]
    rising = [
        at.real_per_class for at in plausibility.by_size if at.real_per_class and (at.gain.low or 0) > 0
    ]
    if plausibility.effect == "unclear" and rising and not plausibility.leak_risk:
        effect = (
            f"It helps training with {rising[-1]} real {counts} a class; with all of them, that is unclear."
        )
    return f"{opening} {effect}"
