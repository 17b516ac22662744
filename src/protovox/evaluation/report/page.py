"""An evaluation as HTML."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from protovox.evaluation.findings import all_checks
from protovox.evaluation.report.clip_map import clip_map
from protovox.evaluation.report.folds import fold_folder
from protovox.evaluation.report.listening import scored_corpora
from protovox.evaluation.results import Assessment, Comparison
from protovox.html.charts import MOST_CLASSES, colour
from protovox.html.page import render
from protovox.html.playlist import Playlist
from protovox.stats.intervals import Estimate
from protovox.terminal import known

MEASURES = {"f1": "F1", "gain": "gain"}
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


def full_page(assessment: Assessment, folder: Path, embed_audio: bool = False) -> str:
    """The content of `report.html`, with links that hold when it lies in `folder`."""
    corpora, heat_classes = scored_corpora(assessment), _most_unusual_classes(assessment)
    return render(
        "evaluation/report/page.html",
        assessment=assessment,
        real=assessment.real,
        sets=assessment.candidates,
        corpora=corpora,
        clip_map=clip_map(assessment, corpora),
        colours={name: colour(index) for index, name in enumerate(assessment.classes)},
        comparisons=_both_ways(assessment.comparisons),
        heat_classes=heat_classes,
        heat={field: _by_class(assessment, heat_classes, field) for field in ("novelty", "spread")},
        playlist=Playlist(folder, embed_audio),
        fold_folder=fold_folder,
        titles=_titles(),
        measures=MEASURES,
        metrics=METRICS,
    )


def notebook_summary(assessment: Assessment) -> str:
    """Scores and verdicts as a fragment with no script and no audio, since notebooks get shared."""
    return render(
        "evaluation/report/notebook.html", real=assessment.real, sets=assessment.candidates, titles=_titles()
    )


def _titles() -> dict[str, str]:
    return {code: check.title for code, check in all_checks().items()}


def _most_unusual_classes(assessment: Assessment) -> list[str]:
    """The classes of the heat map: all, or those whose novelty or spread lies furthest from 1."""
    oddness = dict.fromkeys(assessment.classes, 0.0)
    for result in assessment.candidates:
        for name, scores in result.diversity.per_class.items():
            gaps = (abs(value - 1) for value in (scores.novelty.value, scores.spread.value) if known(value))
            oddness[name] = max([oddness[name], *gaps])
    kept = set(sorted(oddness, key=lambda name: -oddness[name])[:MOST_CLASSES])
    return [name for name in assessment.classes if name in kept]


def _by_class(assessment: Assessment, classes: list[str], field: str) -> list[list[Estimate | None]]:
    return [
        [getattr(result.diversity.per_class.get(name), field, None) for name in classes]
        for result in assessment.candidates
    ]


def _both_ways(comparisons: list[Comparison]) -> dict[str, dict[tuple[str, str], Comparison]]:
    """For each measure, each comparison by its two sets' names, in either order."""
    tables: dict[str, dict[tuple[str, str], Comparison]] = {measure: {} for measure in MEASURES}
    for pair in (each for each in comparisons if each.measure in MEASURES):
        gap = pair.difference
        value, low, high = (None if end is None else -end for end in (gap.value, gap.high, gap.low))
        verdict: Any = {"better": "worse", "worse": "better"}.get(pair.verdict, pair.verdict)
        mirror = replace(
            pair, first=pair.second, second=pair.first, difference=Estimate(value, low, high), verdict=verdict
        )
        tables[pair.measure] |= {(one.first, one.second): one for one in (pair, mirror)}
    return tables
