"""The figures of the Roger study, and how they are shown as a page and as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from protovox.fewshot.held_out import uar_estimate
from protovox.html.page import render
from protovox.stats.intervals import Estimate, Sampled, jackknife
from protovox.stats.scores import Codes, Floats, confusion, divide, encode, sum_by
from protovox.studies.roger.models import Outcome
from protovox.studies.roger.plan import PUBLISHED, Run
from protovox.studies.roger.split import Split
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
    mean_recall: Estimate  # the UAR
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
    recall_gain: float  # in UAR


@dataclass(frozen=True)
class Findings:
    """All that the study found. `report.json` has these keys."""

    corpus: str
    classes: list[str]
    settings: dict[str, Any]
    scores: list[Cell]
    lessons: list[Lesson]
    notes: list[str]


def cell(run: Run, outcome: Outcome, split: Split) -> Cell:
    """Score one model, with intervals over the test speakers."""
    labels, groups = split.labels[split.test], split.groups[split.test]
    return Cell(
        run.method,
        run.shots,
        run.queries or None,
        _mean(outcome.predicted == labels, groups).share(len(labels)),
        uar_estimate(groups, labels, outcome.predicted),
        PUBLISHED[run],
        outcome.parameters,
        outcome.training_s,
        outcome.testing_s,
        confusion(labels, outcome.predicted, len(split.classes)).astype(int).tolist(),
    )


def lesson(pairs: Sequence[tuple[Run, Run]], outcomes: Mapping[Run, Outcome], split: Split) -> Lesson:
    """Measure what following a lesson gains, with an interval over both test speakers and repeats."""
    labels, groups = split.labels[split.test], split.groups[split.test]
    predicted = np.array([[outcomes[run].predicted for run in pair] for pair in pairs])
    followed, ignored = (predicted == labels).astype(float).swapaxes(0, 1)  # each (repeats, clips)
    gains, ablated = followed - ignored, pairs[0][1]
    over_speakers = _mean(gains.mean(0), groups)
    over_repeats = _mean(gains.mean(1), np.arange(len(pairs)), "repeats")
    gain = Sampled(over_speakers.value, {**over_speakers.samples, **over_repeats.samples}).estimate(limit=1)
    verdict = "helps" if (gain.low or 0) > 0 else "harms" if (gain.high or 0) < 0 else "unclear"
    uars = np.mean([[uar_estimate(groups, labels, run).value or 0.0 for run in two] for two in predicted], 0)
    means = float(followed.mean()), float(ignored.mean())
    return Lesson(ablated.without, ablated.method, *means, gain, verdict, float(uars[0] - uars[1]))


def _mean(values: Floats, units: Codes, sample: str = "speakers") -> Sampled:
    parts = sum_by(encode(units), np.stack([values, np.ones(len(values))], axis=1))
    return jackknife(np.arange(len(parts)), parts, lambda sums: divide(sums[..., 0], sums[..., 1]), sample)


def page(findings: Findings) -> str:
    """Render the report."""
    return render("studies/roger/page.html", findings=findings, lead=_lead(findings), names=_LESSONS)


def summary(findings: Findings) -> str:
    """Format the scores, the lessons and the notes for a terminal."""
    rows = [
        [
            each.method,
            f"{each.shots}" + f"+{each.queries}" * bool(each.queries),
            number(each.accuracy.value),
            interval(each.accuracy),
            number(each.mean_recall.value),
            number(each.published),
            f"{figure(each.training_s)} s",
        ]
        for each in findings.scores
    ]
    lines = [*paragraph(f"{findings.corpus}: {_lead(findings)}"), ""]
    lines += table([["method", "examples", "accuracy", "95%", "UAR", "paper", "training"], *rows])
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
        f"{counted(settings['test_groups'], 'new ' + settings['held_out'])}. Each model is trained from "
        "scratch, on its few examples of each class. The paper's accuracy is on TIMIT's 39 phones."
    )
