"""Shortcuts as text."""

from collections.abc import Sequence

from protovox.cohort.shortcuts import Shortcut
from protovox.report.terminal import paragraph, table
from protovox.report.wording import number

_MOST_SHORTCUTS = 12


def shortcut_verdict(shortcuts: Sequence[Shortcut], has_model: bool) -> str:
    if not (named := [each.name for each in shortcuts if each.named]):
        return "No shortcut rivals the model." if has_model else "No shortcut predicts the label well."
    how_well = "about as well as the model does, or better" if has_model else "well"
    return (
        f"Shortcut: the label is predicted {how_well}, by {' alone and by '.join(named)} alone. Unless that "
        "is part of what you study, a model may pass by recognising it instead of the speech."
    )


def shortcut_lines(shortcuts: Sequence[Shortcut], graded: bool, has_model: bool) -> list[str]:
    if not shortcuts:
        return []
    rows = [[each.name, number(each.score), "!" * each.named] for each in shortcuts[:_MOST_SHORTCUTS]]
    heading = ["label predicted by", "rank correlation" if graded else "AUC", ""]
    return ["", *table([heading, *rows]), *paragraph(shortcut_verdict(shortcuts, has_model))]
