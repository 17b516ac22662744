"""`protovox suggest`."""

from pathlib import Path
from typing import Annotated

import protovox
from protovox.cli.options import CorpusPath, Encoder, Ray, ReadingClips, Running, option
from protovox.text import printable


def suggest(
    corpus: CorpusPath,
    out: Annotated[Path, option("The manifest to fill in, such as next.csv.", "FILE")],
    reading: ReadingClips,
    running: Running,
    count: Annotated[int, option("How many clips to choose.", "N")] = 20,
    model: Annotated[Path | None, option("The model of the labels so far, if any.", "--model MODEL")] = None,
    encoder: Encoder = None,
    ray: Ray = None,
) -> None:
    """List the clips most worth labelling next."""
    shared = reading.keywords() | running.keywords()
    with protovox.on_ray(ray, running.device):
        result = protovox.suggest(corpus, count, model=model, out=out, encoder=encoder, **shared)
    print(f"{result}\n\n{how_to_hand_back(out, model)}")


def how_to_hand_back(manifest: Path, model: Path | None) -> str:
    """Say where the manifest is, and what to do with it."""
    command = "`protovox fit`" if model is None else "`protovox fit` with --add-to"
    return f"To label: {printable(manifest)}\nFill in its label column, and give it to {command}."
