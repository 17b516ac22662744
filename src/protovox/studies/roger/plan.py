"""Which models the study trains."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from protovox.encoders.trainable.gru import Gru, PaperGru

SIAMESE, PROTOTYPICAL = "siamese", "prototypical"
LESSONS = ("pairs", "classes", "sex", "size", "dialect")  # in the paper's order
REPEATS = 3  # of each model that a lesson is tested with
LARGER = 550 / 256  # the width of the PyTorch-Kaldi GRU that the authors began with, over Table 5's


@dataclass(frozen=True)
class Preset:
    """The encoder of the study's models, and how it is trained."""

    encoder: str
    episodes: int
    learning_rate: float
    augment: bool
    options: dict[str, Any] = field(default_factory=dict)  # of the encoder


PRESETS = {
    "paper": Preset(PaperGru.name, 1000, 1e-3, augment=False),
    "cpu": Preset(Gru.name, 300, 1e-2, augment=True, options={"layers": 1, "stride": 2, "noise": 0.8}),
}


@dataclass(frozen=True)
class Run:
    """One model. It sees `shots` + `queries` examples of each class and no others, in any role."""

    method: str
    shots: int
    queries: int = 0  # the siamese network has none: half of its shots are paired with the others
    without: str = ""  # the lesson that it ignores
    repeat: int = 0

    @property
    def examples(self) -> int:
        """Count the examples of each class that the model sees."""
        return self.shots + self.queries

    def __str__(self) -> str:
        size = f"{self.shots} shots" + f" and {self.queries} queries" * bool(self.queries)
        return f"{self.method}, {size}" + f", ignoring {self.without}" * bool(self.without)


PUBLISHED = {  # accuracy on TIMIT: Tables 6 and 7
    Run(SIAMESE, 10): 0.2276,
    Run(SIAMESE, 25): 0.3258,
    Run(SIAMESE, 40): 0.2790,
    Run(PROTOTYPICAL, 10, 15): 0.3976,
    Run(PROTOTYPICAL, 15, 15): 0.3782,
    Run(PROTOTYPICAL, 10, 20): 0.4116,
    Run(PROTOTYPICAL, 20, 15): 0.4112,
    Run(PROTOTYPICAL, 15, 20): 0.4133,
    Run(PROTOTYPICAL, 20, 20): 0.4138,
}
_ABLATED = Run(SIAMESE, 25), Run(PROTOTYPICAL, 10, 15)  # the one size that both tables have


def ablations(lessons: Collection[str]) -> dict[tuple[str, str], list[tuple[Run, Run]]]:
    """List, for each lesson and method, pairs of runs that follow and that ignore the lesson."""
    return {
        (lesson, run.method): [
            (replace(run, repeat=repeat), replace(run, without=lesson, repeat=repeat))
            for repeat in range(REPEATS)
        ]
        for lesson in LESSONS
        for run in _ABLATED
        if lesson in lessons and (lesson != "pairs" or run.method == SIAMESE)
    }
