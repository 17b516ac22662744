"""`protovox benchmark`."""

import os
from pathlib import Path
from typing import Annotated

import protovox
from protovox.cli.options import (
    Augment,
    CorpusPath,
    Ray,
    Reading,
    Repeated,
    Report,
    Running,
    Training,
    encoding,
    numbers,
    option,
    words,
)
from protovox.text import printable


def benchmark(
    corpus: CorpusPath,
    *,
    out: Report = Path("protovox-benchmark"),
    method: Annotated[Repeated, option("As for fit. May be repeated.", "NAME,...", shown="all five")] = None,
    encoder: Annotated[Repeated, encoding("One or more.", "NAME,...", shown="openai/whisper-base")] = None,
    shots: Annotated[str | None, option("Support examples of each class.", "N,...", shown="1,5,20")] = None,
    ways: Annotated[int | None, option("Classes in an episode.", "N", shown="all")] = None,
    queries: Annotated[int, option("Query clips of each class in an episode.", "N")] = 5,
    episodes: Annotated[int, option("Test episodes for each number of shots.", "N")] = 200,
    folds: Annotated[int, option("Speaker-independent folds.", "N")] = 5,
    new_classes: Annotated[bool, option("Test on classes never trained on.", "--new-classes")] = False,
    unlabelled: Annotated[int, option("Unlabelled clips of each class, for gnn.", "N")] = 0,
    augment: Augment = True,
    learning: Training,
    reading: Reading,
    running: Running,
    ray: Ray = None,
) -> None:
    """Compare few-shot methods and encoders on identical episodes."""
    encoders = [name for each in encoder or () for name in ([each] if os.path.isdir(each) else words([each]))]  # noqa: PTH112 (never raises)
    shared = learning.keywords() | reading.keywords() | running.keywords()
    with protovox.on_ray(ray, running.device):
        result = protovox.benchmark(
            corpus,
            out=out,
            method=words(method),
            encoder=encoders,
            shots=numbers(shots, "--shots"),
            ways=ways,
            queries=queries,
            episodes=episodes,
            folds=folds,
            new_classes=new_classes,
            unlabelled=unlabelled,
            augment=bool(augment),
            **shared,
        )
    print(f"{result}\n\nReport: {printable(out / 'report.html')}")
