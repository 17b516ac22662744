"""What `protovox.benchmark` returns, as a table, a page and text."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from protovox.html.page import render
from protovox.recognition.benchmark_run import Score
from protovox.splits.units import tested_on
from protovox.stats.intervals import Estimate
from protovox.storage.atomic import StrPath, atomic_folder
from protovox.storage.formats import json_bytes, plain
from protovox.terminal import Printable, interval, note_lines, number, paragraph, table
from protovox.text import counted

FORMAT_VERSION = 1


@dataclass(frozen=True, repr=False, eq=False)
class Benchmark(Printable):
    """A UAR for each encoder, method and number of shots. Print it, show it in a notebook, or `save` it."""

    corpus: str
    clips: int
    classes: list[str]
    settings: dict[str, Any]
    encoding_s: dict[str, float]  # by encoder; little where the embeddings were cached
    scores: list[Score]
    notes: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """One row for each score: the UAR as `recall`, with its `low` and `high`, and the times."""
        return pd.DataFrame(
            {"encoder": each.encoder, "method": each.method, "shots": each.shots}
            | {"recall": each.recall.value, "low": each.recall.low, "high": each.recall.high}
            | {"episode_ms": each.episode_ms, "training_s": each.training_s, "trained_on": each.trained_on}
            for each in self.scores
        )

    @property
    def report(self) -> dict[str, Any]:
        """The content of `report.json`, whose keys are the fields of this class."""
        return {"format_version": FORMAT_VERSION, **plain(self)}

    def save(self, out: StrPath) -> Path:
        """Write `report.html` and `report.json` into the folder `out`, and return the page's path."""
        page = render("recognition/benchmark.html", result=self, lead=self._lead(), **self._standings())
        with atomic_folder(out) as stage:
            (stage / "report.html").write_bytes(page.encode())
            (stage / "report.json").write_bytes(json_bytes(self.report))
        return Path(out).expanduser() / "report.html"

    def methods(self, encoder: str, trained: bool | None = None) -> dict[str, list[Score]]:
        """Return each method's scores on the `encoder`, perhaps only of those that were `trained`, or not."""
        methods: dict[str, list[Score]] = {}
        for score in self.scores:
            if score.encoder == encoder and trained in (None, score.trained_on > 0):
                methods.setdefault(score.method, []).append(score)
        return methods

    def sections(self, encoder: str) -> dict[str, dict[str, list[Score]]]:
        """Sort the `encoder`'s methods by what they learned from, since only the like compare fairly."""
        clips = counted(max(score.trained_on for score in self.scores), "clip")
        classes = "other" if self.settings["new_classes"] else "the same"
        headings = {"From the shots alone": False, f"After training on {clips} of {classes} classes": True}
        return {heading: found for heading in headings if (found := self.methods(encoder, headings[heading]))}

    def __repr__(self) -> str:
        lines = paragraph(f"{self.corpus}: {self._lead()}")
        columns = ["method", *(counted(shots, "shot") for shots in self.settings["shots"])]
        for encoder in self.encoding_s:
            for heading, methods in self.sections(encoder).items():
                rows = []
                for method, scores in methods.items():
                    rows.append([method, *(_cell(each.recall) for each in scores)])
                    for part in scores[0].by:
                        rows.append([f"  {part}", *(_cell(each.by.get(part)) for each in scores)])
                lines += ["", *paragraph(f"{heading}, on {encoder}:"), *table([columns, *rows])]
        return "\n".join(lines + [""] * bool(self.notes) + note_lines(self.notes))

    def _standings(self) -> dict[str, Any]:
        """Find the best scores at the most shots, without training and with it, and if the two best tie."""
        most = max(self.settings["shots"])
        ranked = sorted((s for s in self.scores if s.shots == most), key=lambda s: -(s.recall.value or 0))
        kinds = [[s for s in ranked if (s.trained_on > 0) == trained] for trained in (False, True)]
        is_close = len(ranked) > 1 and (ranked[1].recall.high or 1) >= (ranked[0].recall.low or 0)
        return {"leaders": [kind[0] for kind in kinds if kind], "is_close": is_close}

    def _lead(self) -> str:
        settings = self.settings
        tested = tested_on(settings["held_out"]) + " and classes never trained on" * settings["new_classes"]
        return (
            f"UAR (unweighted average recall) on {tested}, with 95% intervals, from "
            f"{counted(settings['episodes'], 'episode')} of {settings['ways']} ways for each number of "
            f"shots. Chance is {number(1 / settings['ways'])}."
        )


def _cell(uar: Estimate | None) -> str:
    return f"{number(uar.value)} ({interval(uar).replace(' to ', '-') or 'n/a'})" if uar else "n/a"
