"""The page's figures as SVG files, each with its own title and legend."""

import re
from collections.abc import Iterator
from typing import Any

from protovox.evaluation.report.score_table import NOVELTY, SPREAD, caveats
from protovox.evaluation.report.view import View
from protovox.html.charts import GREY, MOST_CLASSES, RED, shade
from protovox.html.page import number, render
from protovox.stats.intervals import Estimate

# Every name that a figure can have. A later run replaces these, and leaves the folder's other files alone.
FIGURE_FILES = [
    *(f"figures/{name}.svg" for name in ("scores", "novelty", "spread", "confusion-real")),
    *(f"figures/{kind}-[1-9]*-*.svg" for kind in ("map", "gain", "confusion")),
]
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def figures(view: View) -> dict[str, str]:
    """Draw each figure that applies, and return it by its path in the report."""
    return {
        f"figures/{name}.svg": _NOT_XML.sub(
            "\ufffd", render(f"evaluation/report/svg/{template}.svg", view=view, **context)
        )
        for name, template, context in _plans(view)
    }


def _plans(view: View) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each figure's name, its template and what that draws."""
    classes, real = view.assessment.classes, view.assessment.real
    labelled = [each for each in view.sets if each.result.similarity]
    yield "scores", "scores", {"caveats": caveats(view.columns)}
    for field in ("novelty", "spread") if labelled else ():
        yield field, "matrix", _by_class(view, field)
    has_matrices = bool(labelled) and len(classes) <= MOST_CLASSES
    if has_matrices:
        yield "confusion-real", "matrix", _confusion(view, "held-out real speech", real.confusion, real.uar)
    for each in view.sets:
        similarity, test = each.result.similarity, each.result.plausibility
        yield f"map-{each.file_name}", "map", {"shown": each}
        if similarity and has_matrices:
            drawn = _confusion(view, each.name, similarity.confusion, similarity.uar)
            yield f"confusion-{each.file_name}", "matrix", drawn
        if test and test.by_size:
            yield f"gain-{each.file_name}", "gain", {"name": each.name, "sizes": test.by_size}


def _confusion(view: View, name: str, counts: list[list[int]], uar: Estimate) -> dict[str, Any]:
    return {
        "title": f"Confusions of {name} (UAR {number(uar.value)})",
        "caption": "Rows are labels, and columns are the predictions of prototypes of real speech. "
        f"Cells count {view.assessment.real.counts}, and are shaded by their share of the row.",
        "legend": {"right": GREY, "wrong": RED},
        "rows": view.assessment.classes,
        "columns": view.assessment.classes,
        "cells": [
            [(count or "", shade(count / max(1, sum(row)), 0, 1, n != label)) for n, count in enumerate(row)]
            for label, row in enumerate(counts)
        ],
    }


def _by_class(view: View, field: str) -> dict[str, Any]:
    scores, meaning = view.by_class(field), (NOVELTY if field == NOVELTY.name else SPREAD).meaning
    return {
        "title": f"{field.capitalize()} of each class, against “{view.assessment.real.name}”",
        "caption": f"{meaning} Real speech scores 1, and a darker cell lies further from that.",
        "legend": {},
        "rows": list(scores),
        "columns": view.unusual_classes,
        "cells": [
            [(number(each.value), shade(each.value, 1, 0.7)) if each else ("–", "none") for each in row]
            for row in scores.values()
        ],
    }
