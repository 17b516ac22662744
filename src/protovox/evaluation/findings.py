"""What a check is, and how the checks' evidence becomes findings.

To add a check, add one file to `checks/`. `checks/missing_class.py` is the shortest example.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module

import numpy as np

from protovox.corpus.embeddings import Rows
from protovox.evaluation.checks import CODES
from protovox.evaluation.results import Finding
from protovox.evaluation.scored_set import ScoredSet
from protovox.stats.scores import Floats, encode, mean_by

_STANDARD_ERRORS = 3  # that an effect must exceed, so that sampling error seldom draws a finding
_CLIPS_NAMED = 20


@dataclass(frozen=True)
class Evidence:
    """One measurement that a check made, and what to tell the user if it is decisive."""

    name: str
    strength: float  # the effect over its threshold, as `weigh` gives it: 1 or more is a finding
    message: str = ""
    advice: str = ""
    classes: list[str] = field(default_factory=list)
    rows: Rows = field(default_factory=lambda: np.empty(0, dtype=np.intp))  # of the set, the worst first
    cannot_pass: str = ""  # if given, a weak result leaves the check undecided, for this reason
    cannot_fail: str = ""  # the same for a strong result
    remark: str = ""  # a sentence that follows the messages of all the decisive evidence


@dataclass(frozen=True)
class Check:
    """One kind of finding: its code, its wording, and the function that looks for it."""

    code: str  # also the name of its file
    order: int  # findings are listed from the lowest up, so that a cause precedes its effects
    title: str  # for the page
    fault: str  # completes "This set ..." in the verdict
    measure: Callable[[ScoredSet], list[Evidence]]  # it returns no evidence where the check does not apply
    causes: dict[str, tuple[str, str]] = field(default_factory=dict)  # by code: a remark, and other advice
    lowers_rank: bool = True  # whether the finding counts against a set in the ranking


@dataclass(frozen=True)
class Diagnosis:
    """What the checks concluded about one set."""

    findings: list[Finding]
    undecided: dict[str, str]  # the reason for each code


@cache
def all_checks() -> dict[str, Check]:
    """Return the check of each file in `checks/`, by code and in the order in which they are reported."""
    checks = [import_module(f"protovox.evaluation.checks.{code}").CHECK for code in CODES]
    return {check.code: check for check in sorted(checks, key=lambda check: check.order)}


def diagnose(scored: ScoredSet) -> Diagnosis:
    """Run every check on a set."""
    return conclude(scored, {code: check.measure(scored) for code, check in all_checks().items()})


def conclude(scored: ScoredSet, gathered: dict[str, list[Evidence]]) -> Diagnosis:
    """Turn each check's evidence into a finding, a reason why it is undecided, or nothing."""
    findings: list[Finding] = []
    undecided = {}
    for code, evidence in gathered.items():
        doubts = [each.cannot_fail if each.strength >= 1 else each.cannot_pass for each in evidence]
        if decisive := [each for each in evidence if each.strength >= 1 and not each.cannot_fail]:
            findings.append(_finding(scored, all_checks()[code], decisive, findings))
        elif any(doubts):
            undecided[code] = next(filter(None, doubts))
    return Diagnosis(findings, undecided)


def _finding(scored: ScoredSet, check: Check, evidence: list[Evidence], earlier: list[Finding]) -> Finding:
    sentences = [*(each.message for each in evidence), *(each.remark for each in evidence)]
    advice = evidence[0].advice
    for cause in earlier:
        remark, advice = check.causes.get(cause.code, ("", advice))
        sentences.append(remark)
    rows = np.concatenate([each.rows for each in evidence]).tolist()
    paths = scored.clips.corpus.column("path")[list(dict.fromkeys(rows))[:_CLIPS_NAMED]]
    classes = list(dict.fromkeys(name for each in evidence for name in each.classes if name))
    return Finding(
        check.code, classes, " ".join(dict.fromkeys(filter(None, sentences))), advice, paths.tolist()
    )


def weigh(effect: Floats | float, tolerance: Floats | float, error: Floats | float) -> Floats:
    """Divide an effect by its threshold, sqrt(tolerance² + (3 error)²).

    The tolerance is the smallest effect that matters, and the error is the effect's standard error.
    """
    return np.nan_to_num(effect / np.hypot(tolerance, _STANDARD_ERRORS * np.nan_to_num(error)), nan=0.0)


def deviation(values: Floats) -> Floats:
    """Return the standard deviation along the first axis, passing over NaN; 0 for fewer than two values."""
    return np.ma.masked_invalid(values).std(axis=0, ddof=1, keepdims=True).filled(0)[0]


def gap_error(real: Floats, real_speakers: np.ndarray, speakers: int, clips: int) -> Floats:
    """Return the standard error of (a set's mean - the real mean), if the set were new real speakers."""
    means = mean_by(encode(real_speakers), real)
    between = deviation(means) ** 2 * (1 / speakers + 1 / len(means))
    return np.sqrt(between + deviation(real) ** 2 * (1 / clips + 1 / len(real)))
