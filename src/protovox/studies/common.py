"""What the studies share: the result, its files, and the estimate of how long a study will take."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from protovox.fewshot.training import Trainer
from protovox.progress import notice
from protovox.storage.atomic import atomic_folder
from protovox.storage.formats import json_bytes, plain
from protovox.terminal import Printable
from protovox.text import duration

FORMAT_VERSION = 1
PAGE, REPORT = "report.html", "report.json"
_TRIAL_S = 0.25  # the least time for which trial steps are run


@dataclass(frozen=True, repr=False, eq=False)
class StudyResult(Printable):
    """A study's tables. Print it, show it in a notebook, or read `report`."""

    report: dict[str, Any]  # the content of `report.json`
    page: Path
    text: str

    def __repr__(self) -> str:
        return self.text


def save_study(folder: Path, findings: object, page: str, text: str) -> StudyResult:
    """Write the findings as `report.json` and the page as `report.html`, and return the result."""
    report = {"format_version": FORMAT_VERSION, **plain(findings)}
    with atomic_folder(folder) as stage:
        (stage / PAGE).write_bytes(page.encode())
        (stage / REPORT).write_bytes(json_bytes(report))
    return StudyResult(report, folder / PAGE, text)


def step_seconds(step: Callable[[], object]) -> float:
    """Time one training step, after another to warm up."""
    step()
    started, steps = time.monotonic(), 0
    while not steps or time.monotonic() - started < _TRIAL_S:
        step()
        steps += 1
    return (time.monotonic() - started) / steps


def episode_seconds(trainer: Trainer) -> float:
    """Time one episode of a trainer, which must be thrown away afterwards."""
    return step_seconds(lambda: trainer.run(len(trainer.losses) + 1, "Timing"))


def announce_time(seconds: float, remark: str = "") -> None:
    """Tell the user how long the study should take."""
    notice(f"Expected time: {duration(seconds)}.{remark} If stopped, the same command resumes.")
