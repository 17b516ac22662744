"""`protovox split`."""

from pathlib import Path
from typing import Annotated

import protovox
from protovox.cli.options import CorpusPath, Encoder, Reading, Running, option
from protovox.text import printable


def split(
    corpus: CorpusPath,
    out: Annotated[Path, option("The manifest to write, such as folds.csv.", "FILE")],
    reading: Reading,
    running: Running,
    ratios: Annotated[str | None, option("train:dev:test, or train:test.", "A:B:C", shown="6:2:2")] = None,
    folds: Annotated[int | None, option("Equal folds instead, to cross-validate.", "N")] = None,
    encoder: Encoder = None,
) -> None:
    """Divide a corpus into speaker-independent folds, balanced by class and sex."""
    shared = reading.keywords() | running.keywords()
    result = protovox.split(corpus, out=out, ratios=ratios, folds=folds, encoder=encoder, **shared)
    print(f"{result}\n\nManifest: {printable(out)}")
