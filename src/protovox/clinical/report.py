"""A cohort's findings, and shortcuts, as text and as a page."""

from collections.abc import Mapping

import pandas as pd

from protovox.clinical.confounds import confound_lines, confound_verdict
from protovox.clinical.results import Findings
from protovox.clinical.targets import Scale
from protovox.html import charts
from protovox.html.page import render
from protovox.stats.intervals import Estimate
from protovox.terminal import interval, note_lines, number, paragraph, table
from protovox.text import counted

TITLES = {
    "mean_recall": "Mean recall",
    "auc": "AUC",
    "mean_absolute_error": "Mean absolute error",
    "rank_correlation": "Rank correlation",
    "coverage": "Within the 90% interval",
}
CAUTION = "Protovox is a research tool, and has not been validated on patients."


def _cell(estimate: Estimate) -> str:
    return number(estimate.value) + (f" ({interval(estimate)})" if interval(estimate) else "")


def significance(findings: Findings) -> str:
    verdict = "better than chance" if findings.p_value <= 0.05 else "not distinguishable from chance"
    return f"Permutation test: p = {findings.p_value:.3f}, {verdict}."


def uar_lines(by: Mapping[str, Estimate]) -> list[str]:
    return breakdown_lines({part: {"mean_recall": recall} for part, recall in by.items()})


def breakdown_lines(by: Mapping[str, Mapping[str, Estimate]]) -> list[str]:
    """The first two figures of each part."""
    if not by:
        return []
    names = list(next(iter(by.values())))[:2]
    rows = [[part, *(_cell(figures[name]) for name in names)] for part, figures in by.items()]
    return ["", *table([["by", *(TITLES.get(name, name) for name in names)], *rows])]


def figure_lines(figures: Mapping[str, Estimate]) -> list[str]:
    return table([[TITLES[name], _cell(estimate)] for name, estimate in figures.items()])


def cohort_summary(scale: Scale, findings: Findings) -> str:
    lines = paragraph(
        f"The labels belong to the speakers, so everything counts {counted(findings.speakers, 'speaker')}, "
        f"not {counted(findings.clips, 'clip')}. Nested cross-validation, each {findings.held_out} held out, "
        "with 95% intervals:"
    )
    lines += ["", *figure_lines(findings.figures), "", significance(findings)]
    if findings.guess_error is not None:
        lines.append(f"Always answering the median errs by {number(findings.guess_error)}.")
    if findings.per_class:
        rows = [
            [name, str(findings.class_sizes[name]), *map(_cell, scores.values())]
            for name, scores in findings.per_class.items()
        ]
        lines += ["", *table([["as positive", "speakers", "sensitivity", "specificity"], *rows])]
    lines += breakdown_lines(findings.by) + confound_lines(
        findings.shortcuts, scale.is_graded, has_model=True
    )
    return "\n".join([*lines, "", *note_lines([*findings.notes, CAUTION])])


def speaker_lines(speakers: pd.DataFrame, most: int, title: str = "speaker") -> list[str]:
    """One line for each speaker that `predict` answered for."""
    figures = [name for name in speakers if name in ("score", "low", "high")]
    figures = figures or [name for name in speakers if name.startswith("p_")][:3]
    named = [] if speakers["predicted"].dtype.kind == "f" else ["predicted"]
    rows = [
        [
            row["speaker"],
            str(row["clips"]),
            *(row[name] for name in named),
            *(number(row[f]) for f in figures),
        ]
        for row in speakers[:most].dropna(subset="predicted").to_dict("records")
    ]
    more = [f"and {len(speakers) - most:,} more"] * (len(speakers) > most)
    return [*table([[title, "clips", *named, *figures], *rows]), *more]


def cohort_page(name: str, scale: Scale, findings: Findings, speakers: pd.DataFrame) -> str:
    """`speakers` has each one's held-out answer, with `label` and for graded labels `rated`."""
    axis = None
    if scale.is_graded:
        ends = speakers[["rated", "low", "high"]].to_numpy()
        low, high = float(ends.min()), float(ends.max())
        axis = charts.Axis(low, high, tuple(t for t in charts.axis([], low, high).ticks if low <= t <= high))
    return render(
        "clinical/page.html",
        name=name,
        scale=scale,
        findings=findings,
        speakers=speakers.to_dict("records"),
        axis=axis,
        titles=TITLES,
        significance=significance(findings),
        confound_verdict=confound_verdict(findings.shortcuts, has_model=True),
        caution=CAUTION,
    )
