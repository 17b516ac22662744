"""What a study of speakers' labels finds, and how that is shown as text and as a page."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from protovox.clinical.confounds import Confound, confound_lines, confound_verdict
from protovox.clinical.targets import Scale
from protovox.html import charts
from protovox.html.page import render
from protovox.stats.intervals import Estimate
from protovox.terminal import note_lines, number, paragraph, table, with_short_interval
from protovox.text import counted

TITLES = {
    "mean_recall": "UAR",
    "auc": "AUC",
    "mean_absolute_error": "Mean absolute error",
    "rank_correlation": "Rank correlation",
    "coverage": "Within the 90% interval",
}
CAUTION = "Protovox is a research tool, and has not been validated on patients."


@dataclass(frozen=True)
class Findings:
    """The cross-validated results. They are stored with the model, and name no speaker."""

    speakers: int
    clips: int
    held_out: str  # "speaker", or the column of --group
    # mean_recall and auc; or mean_absolute_error, rank_correlation and coverage
    figures: dict[str, Estimate]
    per_class: dict[str, dict[str, Estimate]]  # sensitivity and specificity
    class_sizes: dict[str, int]  # in speakers
    p_value: float  # of the AUC or the rank correlation
    guess_error: float | None  # the mean absolute error of always answering the median
    shortcuts: list[Confound]
    by: dict[str, dict[str, Estimate]] = field(default_factory=dict)  # `figures` for each "column=value"
    notes: list[str] = field(default_factory=list)

    @property
    def beats_chance(self) -> bool:
        """Tell whether the permutation test is significant at 5%."""
        return self.p_value <= 0.05

    @property
    def significance(self) -> str:
        """Say in a sentence whether the model is better than chance."""
        verdict = "better than chance" if self.beats_chance else "not distinguishable from chance"
        return f"Permutation test: p = {self.p_value:.3f}, {verdict}."


def uar_lines(by: Mapping[str, Estimate]) -> list[str]:
    """Format the UAR of each part of a corpus as a table."""
    return breakdown_lines({part: {"mean_recall": uar} for part, uar in by.items()})


def breakdown_lines(by: Mapping[str, Mapping[str, Estimate]]) -> list[str]:
    """Format the first two figures of each part of a corpus as a table."""
    if not by:
        return []
    names = list(next(iter(by.values())))[:2]
    rows = [[part, *(with_short_interval(figures[name]) for name in names)] for part, figures in by.items()]
    return ["", *table([["by", *(TITLES.get(name, name) for name in names)], *rows])]


def figure_lines(figures: Mapping[str, Estimate]) -> list[str]:
    """Format figures and their intervals as a table."""
    return table([[TITLES[name], with_short_interval(estimate)] for name, estimate in figures.items()])


def cohort_summary(scale: Scale, findings: Findings) -> str:
    """Return the text that `fit` prints."""
    lines = paragraph(
        f"The labels belong to the speakers, so everything counts {counted(findings.speakers, 'speaker')}, "
        f"not {counted(findings.clips, 'clip')}. Nested cross-validation, each {findings.held_out} held out, "
        "with 95% intervals:"
    )
    lines += ["", *figure_lines(findings.figures), "", findings.significance]
    if findings.guess_error is not None:
        lines.append(f"Always answering the median errs by {number(findings.guess_error)}.")
    if findings.per_class:
        rows = [
            [name, str(findings.class_sizes[name]), *map(with_short_interval, scores.values())]
            for name, scores in findings.per_class.items()
        ]
        lines += ["", *table([["as positive", "speakers", "sensitivity", "specificity"], *rows])]
    lines += breakdown_lines(findings.by)
    lines += confound_lines(findings.shortcuts, scale.is_graded, has_model=True)
    return "\n".join([*lines, "", *note_lines([*findings.notes, CAUTION])])


def speaker_lines(speakers: pd.DataFrame, most: int, title: str = "speaker") -> list[str]:
    """Format the answers of `predict` as a table, for at most `most` speakers."""
    figures = [name for name in speakers if name in ("score", "low", "high")]
    figures = figures or [name for name in speakers if name.startswith("p_")][:3]
    named = [] if speakers["predicted"].dtype.kind == "f" else ["predicted"]
    rows = [
        [row["speaker"], str(row["clips"]), *(row[n] for n in named), *(number(row[f]) for f in figures)]
        for row in speakers[:most].dropna(subset="predicted").to_dict("records")
    ]
    more = [f"and {len(speakers) - most:,} more"] * (len(speakers) > most)
    return [*table([[title, "clips", *named, *figures], *rows]), *more]


def cohort_page(name: str, scale: Scale, findings: Findings, speakers: pd.DataFrame) -> str:
    """Render the report. `speakers` holds the held-out answers, `label` and, if graded, `rated`."""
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
        confound_verdict=confound_verdict(findings.shortcuts, has_model=True),
        caution=CAUTION,
    )
