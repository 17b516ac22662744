"""What the listeners found, in the terminal and as files."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from protovox import terminal
from protovox.corpus.write import write_csv
from protovox.errors import InputError
from protovox.evaluation.listening.folder import AUDIO, PAGE
from protovox.evaluation.listening.mos import Difference
from protovox.evaluation.listening.questions import QUESTIONS
from protovox.evaluation.listening.report_clips import OWN_SCORES
from protovox.evaluation.listening.screening import Listener
from protovox.html.page import render
from protovox.stats.intervals import Estimate
from protovox.storage.atomic import StrPath, atomic_folder
from protovox.storage.formats import json_bytes, plain
from protovox.terminal import Printable, interval, note_lines, number, paragraph
from protovox.text import counted, listed, printable, quoted

RESULTS_VERSION = 1
_SECTIONS = ("test", "question", "systems", "differences", "listeners", "notes")
_MOST_PAIRS = 10  # that the terminal lists with their intervals


@dataclass(frozen=True)
class SystemScore:
    """What listeners and Protovox made of one system."""

    name: str
    role: str  # "candidate", or "real" for the hidden anchors
    score: Estimate  # the MOS, or the share of right labels
    clips: int
    ratings: int
    own_scores: dict[str, Estimate]  # Protovox's, of the whole set


@dataclass(frozen=True, eq=False, repr=False)
class ListeningResults(Printable):
    """The scores of a listening test. The fields down to `notes` are `results.json`."""

    test: str
    question: str
    systems: list[SystemScore]  # the best first
    differences: list[Difference]
    listeners: list[Listener]
    notes: list[str]
    ratings: pd.DataFrame  # a corpus of the generated clips, each with its mean score
    responses: pd.DataFrame  # every answer, also of the listeners who were left out

    @cached_property
    def report(self) -> dict[str, Any]:
        """The content of `results.json`."""
        return {"format_version": RESULTS_VERSION, **plain({name: getattr(self, name) for name in _SECTIONS})}

    @property
    def own_titles(self) -> list[str]:
        """The titles of those of Protovox's own scores that the report had."""
        return [title for title in OWN_SCORES if any(title in each.own_scores for each in self.systems)]

    @property
    def headline(self) -> str:
        """A sentence on what was asked, and of how many listeners."""
        used = sum(each.used for each in self.listeners)
        left_out = f" counted, {len(self.listeners) - used} left out" if used < len(self.listeners) else ""
        return f"Listening test of {self.question}: {counted(used, 'listener')}{left_out}."

    def beaten_by(self, system: str) -> list[str]:
        """List the systems that scored significantly below this one."""
        return [each.second for each in self.differences if each.first == system and each.significant]

    def __repr__(self) -> str:
        titles = self.own_titles
        rows = [
            [each.name, number(each.score.value), interval(each.score) or "n/a"]
            + [number(each.own_scores.get(title, Estimate(None)).value) for title in titles]
            for each in self.systems
        ]
        scores = terminal.table([["", QUESTIONS[self.question].title, "95% interval", *titles], *rows])
        if titles:
            scores += paragraph(f"Protovox's own scores of the whole sets: {', '.join(titles)}.")
        flagged = [
            line
            for each in self.listeners
            if each.flags
            for line in paragraph(
                f"{'Kept' if each.used else 'Left out'} {quoted(each.name)}, who {each.findings}.",
                rest="  ",
            )
        ]
        parts = [[self.headline], scores, self._difference_lines(), flagged + note_lines(self.notes)]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _difference_lines(self) -> list[str]:
        if 0 < len(self.differences) <= _MOST_PAIRS:
            rows = [
                [
                    f"{each.first} - {each.second}",
                    number(each.difference.value, signed=True),
                    interval(each.difference, signed=True) or "n/a",
                    "yes" if each.significant else "no",
                ]
                for each in self.differences
            ]
            return terminal.table([["", "Difference", "95% interval", "Significant (Holm)"], *rows])
        lines = [
            line
            for each in self.systems
            if (beaten := self.beaten_by(each.name))
            for line in paragraph(f"{quoted(each.name)} is above {listed(beaten)}.", "  ", "    ")
        ]
        return (
            ["Significant differences (Holm):", *lines] if lines else ["No two systems differ significantly."]
        )

    def save(self, out: StrPath) -> Path:
        """Write `results.html`, `results.json`, `ratings.csv` and `responses.csv`; return the first."""
        folder = Path(out).expanduser().resolve()
        if any((each / PAGE).is_file() and any(each.glob(AUDIO)) for each in (folder, *folder.parents)):
            raise InputError(
                f"The results name the systems, and {printable(folder)} is in a test that listeners get. "
                "Choose another --out."
            )
        page = render("evaluation/listening/results.html", results=self, question=QUESTIONS[self.question])
        with atomic_folder(folder) as stage:
            (stage / "results.html").write_bytes(page.encode())
            (stage / "results.json").write_bytes(json_bytes(self.report))
            write_csv(self.ratings, stage / "ratings.csv")
            write_csv(self.responses, stage / "responses.csv")
        return folder / "results.html"
