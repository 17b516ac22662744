"""`protovox demo`."""

from pathlib import Path
from typing import Annotated

import typer

import protovox
from protovox.cli.options import Device, Encoder, Seed
from protovox.text import printable


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the report and its speech.")] = Path(
        "protovox-demo"
    ),
    embed_audio: Annotated[
        bool, typer.Option("--embed-audio", help="Put the clips into the page, so that it plays anywhere.")
    ] = False,
    encoder: Encoder = None,
    device: Device = "auto",
    seed: Seed = 0,
) -> None:
    """Make a first report, on synthetic speech: one good set and four faulty ones."""
    print(protovox.demo(out, embed_audio=embed_audio, encoder=encoder, device=device, seed=seed))
    print(f"\nOpen {printable(out / 'report.html')} to see the plots and hear the clips.")
