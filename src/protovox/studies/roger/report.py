"""The phoneme study as a page and as text."""

from dataclasses import dataclass
from typing import Any

from protovox.html.page import render
from protovox.stats.intervals import Estimate
from protovox.terminal import figure, interval, note_lines, number, paragraph, table
from protovox.text import counted

_LESSONS = {
    "pairs": "Weigh like and unlike pairs equally",
    "classes": "Balance the classes",
    "sex": "Balance the sexes",
    "size": "Use the smaller encoder",
    "dialect": "Mix the dialect regions",
}


@dataclass(frozen=True)
class Cell:
    """A row of the paper's Table 6 or 7."""

    method: str
    shots: int
    queries: int | None
    accuracy: Estimate  # over all test clips
    uar: Estimate
    published: float  # the paper's accuracy, on TIMIT
    parameters: int
    training_s: float
    testing_s: float
    confusion: list[list[int]]  # [label][prediction]


@dataclass(frozen=True)
class Lesson:
    """Mean accuracy when one of the paper's lessons is followed, and when it is ignored."""

    lesson: str
    method: str
    followed: float
    ignored: float
    gain: Estimate
    effect: str  # helps, harms or unclear
    recall_gain: float


@dataclass(frozen=True)
class Findings:
    """All that the study found. `report.json` has these keys."""

    corpus: str
    classes: list[str]
    settings: dict[str, Any]
    scores: list[Cell]
    lessons: list[Lesson]
    notes: list[str]


def page(findings: Findings) -> str:
    return render("studies/roger/page.html", findings=findings, lead=_lead(findings), names=_LESSONS)


def summary(findings: Findings) -> str:
    rows = [
        [
            each.method,
            f"{each.shots}" + f"+{each.queries}" * bool(each.queries),
            number(each.accuracy.value),
            interval(each.accuracy),
            number(each.uar.value),
            number(each.published),
            f"{figure(each.training_s)} s",
        ]
        for each in findings.scores
    ]
    lines = [*paragraph(f"{findings.corpus}: {_lead(findings)}"), ""]
    lines += table([["method", "examples", "accuracy", "95%", "mean recall", "paper", "training"], *rows])
    if findings.lessons:
        rows = [
            [each.lesson, each.method, number(each.gain.value, True), interval(each.gain, True), each.effect]
            for each in findings.lessons
        ]
        lines += ["", *table([["lesson", "method", "gain", "95%", "effect"], *rows])]
    return "\n".join(lines + [""] * bool(findings.notes) + note_lines(findings.notes))


def _lead(findings: Findings) -> str:
    settings = findings.settings
    return (
        f"{counted(len(findings.classes), 'class')}, tested on {counted(settings['test_clips'], 'clip')} of "
        f"{counted(settings['test_groups'], 'new ' + settings['held_out'])}. Each model learns from nothing "
        "but its few examples of each class. The paper's accuracy is on TIMIT's 39 phones."
    )
