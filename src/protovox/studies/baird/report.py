"""The Baird study as JSON, as text and as a page."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from protovox import terminal
from protovox.corpus.corpus import Corpus
from protovox.html.page import image_uri, render
from protovox.html.playlist import Playlist
from protovox.html.tsne import tsne
from protovox.stats.intervals import Estimate
from protovox.studies.baird.experiments import MODELS, SOURCE, Score, Study
from protovox.terminal import figure, interval, number

_MAPPED = 200  # clips of each set

PAPER = {  # the paper's Tables 2 and 3: on GEMEP, and each the best of five evaluations
    "fold-1": {"noise": 0.614, "specaugment": 0.779, "time-shift": 0.878, "wavegan": 0.531},
    "fold-2+3": {SOURCE: 0.593, "noise": 0.46, "specaugment": 0.483, "time-shift": 0.575, "wavegan": 0.436},
    "plausibility": {
        SOURCE: 0.604,
        "noise": 0.618,
        "specaugment": 0.61,
        "time-shift": 0.602,
        "wavegan": 0.639,
    },
}


def as_json(study: Study) -> dict[str, Any]:
    """Gather the content of `report.json`."""

    def estimates(scores: Mapping[str, Score]) -> dict[str, Estimate]:
        return {name: score.estimate for name, score in scores.items()}

    tables = study.similarity | {"plausibility": study.plausibility}
    return {
        "settings": study.settings,
        "notes": study.notes,
        "folds": _folds(study),
        "sets": {name: {"clips": len(corpus)} for name, corpus in study.sets.items()},
        "similarity": {model: estimates(scores) for model, scores in study.similarity.items()},
        "diversity": study.diversity,
        "plausibility": estimates(study.plausibility),
        "gain": {"fold-3": _gains(study.plausibility), "fold-2+3": _gains(study.held_out)},
        "best_of_five": {key: {name: each.best for name, each in row.items()} for key, row in tables.items()},
    }


def as_text(study: Study) -> str:
    """Format the three tables and the notes for a terminal."""

    def cell(estimate: Estimate, signed: bool = False) -> str:
        return f"{number(estimate.value, signed)} ({interval(estimate, signed) or 'no interval'})"

    gains, heads = _gains(study.held_out), [f"{model} model" for model in MODELS]
    similarity = [[name, *(cell(study.similarity[m][name].estimate) for m in MODELS)] for name in study.sets]
    diversity = [
        [name, *(figure(float(np.mean(list(study.diversity[m][name].values())))) for m in MODELS)]
        for name in study.sets
    ]
    plausibility = [
        [name, cell(score.estimate), cell(gains[name], True) if name in gains else ""]
        for name, score in study.plausibility.items()
    ]
    blocks = [
        terminal.table([["Similarity (F1)", *heads], *similarity]),
        terminal.table([["Diversity (distance)", *heads], *diversity]),
        terminal.table([["Plausibility", "F1 on Fold-3", "gain on Folds 2 and 3"], *plausibility]),
        [line for note in study.notes for line in terminal.paragraph(note, "- ")],
    ]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def as_page(study: Study, folder: Path) -> str:
    """Render the page, which will lie in `folder` and link to the clips from there."""
    gains = _gains(study.held_out)
    return render(
        "studies/baird/page.html",
        study=study,
        classes=study.sets[SOURCE].classes,
        folds=_folds(study),
        paper=PAPER,
        gains=[_gains(study.plausibility), gains],
        effects={
            "raises": [name for name, gain in gains.items() if (gain.low or 0) > 0],
            "lowers": [name for name, gain in gains.items() if (gain.high or 0) < 0],
        },
        images={name: (row, image_uri(levels)) for name, (row, levels) in study.examples.items()},
        maps={name: _map(study, name) for name in list(study.sets)[1:] or [SOURCE]},
        playlist=Playlist(folder),
    )


def _gains(scores: Mapping[str, Score]) -> dict[str, Estimate]:
    return {name: each.gain_over(scores[SOURCE]) for name, each in scores.items() if name != SOURCE}


def _folds(study: Study) -> dict[str, dict[str, Any]]:
    def describe(fold: Corpus) -> dict[str, Any]:
        sexes = list(dict(zip(fold.column("speaker"), fold.column("sex"), strict=True)).values())
        return {
            "speakers": fold.distinct("speaker"),
            "male": sexes.count("male"),
            "female": sexes.count("female"),
            "clips": {name: list(fold.labels).count(name) for name in study.sets[SOURCE].classes},
        }

    return {f"fold-{number}": describe(fold) for number, fold in enumerate(study.folds, 1)}


def _map(study: Study, name: str) -> list[tuple[str | None, int, float, float]]:
    """Set, row, x and y of some clips of Fold-1 and of the set, and of each prototype, whose set is None."""
    rng = np.random.default_rng(study.settings["seed"])
    rows = {key: rng.permutation(len(study.sets[key]))[:_MAPPED] for key in dict.fromkeys((SOURCE, name))}
    clips = (study.points[key].embeddings[each] for key, each in rows.items())
    places = tsne(torch.vstack([*clips, *study.prototypes]).numpy(), rng).astype(float)
    places = 30 + (places - places.min(0)) / np.maximum(np.ptp(places, axis=0), 1e-9) * (940, 540)
    marks: list[tuple[str | None, int]] = [(key, int(row)) for key, each in rows.items() for row in each]
    marks += [(None, label) for label in range(len(study.prototypes))]
    return [(key, row, x, y) for (key, row), (x, y) in zip(marks, places.round(1).tolist(), strict=True)]
