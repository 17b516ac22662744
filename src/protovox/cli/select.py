"""`protovox select`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import protovox
from protovox.cli.evaluate import Real, Speech, TrainedOn
from protovox.cli.options import Encoder, Ray, Reading, Running, option
from protovox.text import printable


def select(
    real: Real,
    candidate: Annotated[str, Argument(metavar="CANDIDATE", help="A generated or augmented set.")],
    out: Annotated[Path, option("The manifest of kept clips, such as kept.csv.", "FILE")],
    reading: Reading,
    running: Running,
    speech: Speech,
    trained_on: TrainedOn = None,
    encoder: Encoder = None,
    ray: Ray = None,
) -> None:
    """Keep a set's good clips; list its copies, faulty clips and wrong labels beside them."""
    shared = reading.keywords() | running.keywords() | speech.keywords()
    result = protovox.select(
        real, candidate, out=out, trained_on=trained_on, encoder=encoder, ray=ray, **shared
    )
    kept, dropped = map(printable, result.files(out))
    print(f"{result}\n\nKept: {kept}\nDropped, with reasons: {dropped}")
