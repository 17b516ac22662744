"""A benchmark as a page and as text."""

from dataclasses import dataclass
from typing import Any

from protovox.html.page import render
from protovox.recognition.benchmark_run import Score
from protovox.stats.intervals import Estimate
from protovox.terminal import interval, note_lines, number, paragraph, table
from protovox.text import counted


@dataclass(frozen=True)
class Standings:
    """All that a benchmark found. `report.json` has these keys."""

    corpus: str
    clips: int
    classes: list[str]
    settings: dict[str, Any]
    encoding_s: dict[str, float]  # by encoder; little where the vectors were cached
    scores: list[Score]
    notes: list[str]

    def of(self, encoder: str, trained: bool | None = None) -> dict[str, list[Score]]:
        """Each method's scores, by rising shots; perhaps only those that were trained first, or were not."""
        methods: dict[str, list[Score]] = {}
        for score in self.scores:
            if score.encoder == encoder and trained in (None, score.trained_on > 0):
                methods.setdefault(score.method, []).append(score)
        return methods

    def sections(self, encoder: str) -> dict[str, dict[str, list[Score]]]:
        """The methods under headings that say what they learned from; only those under one compare fairly."""
        clips = counted(max(score.trained_on for score in self.scores), "clip")
        classes = "other" if self.settings["new_classes"] else "the same"
        headings = "From the shots alone", f"After training on {clips} of {classes} classes"
        sections = {heading: self.of(encoder, bool(trained)) for trained, heading in enumerate(headings)}
        return {heading: methods for heading, methods in sections.items() if methods}


def page(standings: Standings) -> str:
    return render("recognition/benchmark.html", standings=standings, lead=_lead(standings))


def summary(standings: Standings) -> str:
    lines = paragraph(f"{standings.corpus}: {_lead(standings)}")
    columns = ["method", *(counted(shots, "shot") for shots in standings.settings["shots"])]
    for encoder in standings.encoding_s:
        for heading, methods in standings.sections(encoder).items():
            rows = []
            for method, scores in methods.items():
                rows.append([method, *(_cell(each.recall) for each in scores)])
                for part in scores[0].by:
                    rows.append([f"  {part}", *(_cell(each.by.get(part, Estimate(None))) for each in scores)])
            lines += ["", *paragraph(f"{heading}, on {encoder}:"), *table([columns, *rows])]
    return "\n".join(lines + [""] * bool(standings.notes) + note_lines(standings.notes))


def _cell(recall: Estimate) -> str:
    return f"{number(recall.value)} ({interval(recall).replace(' to ', '-') or 'n/a'})"


def _lead(standings: Standings) -> str:
    settings = standings.settings
    tested = f"new {settings['held_out']}s" + " and classes never trained on" * settings["new_classes"]
    return (
        f"Mean recall on {tested}, with 95% intervals, from {counted(settings['episodes'], 'episode')} of "
        f"{settings['ways']} ways for each number of shots. Chance is {number(1 / settings['ways'])}."
    )
