"""An evaluation as HTML."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from protovox.evaluation.findings import all_checks
from protovox.evaluation.report.conclusion import conclusion, pairs
from protovox.evaluation.report.paper import methods
from protovox.evaluation.report.score_table import caveats
from protovox.evaluation.report.view import View
from protovox.html.page import render
from protovox.html.playlist import Playlist

METRICS = {
    "frechet": ("Fréchet distance", "Lower is closer."),
    "kernel": ("Kernel distance", "Lower is closer."),
    "precision": ("Precision", "Share of the set that lies among real clips."),
    "recall": ("Recall", "Share of real clips that lie among the set."),
    "density": ("Density", "How crowded with real clips its surroundings are."),
    "coverage": ("Coverage", "Share of real clips with a clip of the set nearby."),
    "vendi": ("Vendi score", "Effective number of different clips."),
    "inception": ("Inception-style score", "Higher when classes are clear and evenly used."),
}
_PARTS = {  # of `SetResult`, as a sentence names them
    "words": "WER",
    "voice": "speaker similarity",
    "faults": "faulty clips",
    "similarity": "F1",
    "plausibility": "training gain",
}


def full_page(view: View, folder: Path, embed_audio: bool = False, figures: Iterable[str] = ()) -> str:
    """Render `report.html`, with links that hold when it lies in `folder` beside the `figures`."""
    return render(
        "evaluation/report/page.html",
        **_summary(view),
        playlist=Playlist(folder, embed_audio),
        metrics=METRICS,
        methods=methods(view),
        figures=list(figures),
    )


def notebook_summary(view: View) -> str:
    """Render the scores and verdicts with no script and no audio, since notebooks get shared."""
    return render("evaluation/report/notebook.html", **_summary(view))


def _summary(view: View) -> dict[str, Any]:
    compared = pairs(view.assessment, view.columns)
    columns = [column for column in view.columns if column.main]
    return {
        "view": view,
        "assessment": view.assessment,
        "real": view.assessment.real,
        "sets": view.sets,
        "pairs": compared,
        "opening": conclusion(view.assessment, compared),
        "columns": columns,
        "caveats": caveats(columns),
        "not_measured": _not_measured(view),
        "titles": {code: check.title for code, check in all_checks().items()},
    }


def _not_measured(view: View) -> list[str]:
    """Say what is left out, and why or which column would add it, once for each reason."""
    lacking: dict[str, tuple[dict[str, None], dict[str, None]]] = {}
    for each in view.sets:
        for part, reason in each.result.not_measured.items():
            parts, names = lacking.setdefault(reason, ({}, {}))
            parts[_PARTS.get(part, part)] = names[each.name] = None
    return [
        f"No {' or '.join(parts)}{' for some sets' * (len(names) < len(view.sets))}: "
        f"{reason[0].lower()}{reason[1:]}"
        for reason, (parts, names) in lacking.items()
    ]
