"""`protovox demo`."""

from pathlib import Path
from typing import Annotated

import protovox
from protovox.cli.options import Encoder, Running, option
from protovox.text import printable


def demo(
    *,
    out: Annotated[Path, option("For the report and its speech.", "DIR")] = Path("protovox-demo"),
    embed_audio: Annotated[bool, option("Put the clips into the page.", "--embed-audio")] = False,
    encoder: Encoder = None,
    running: Running,
) -> None:
    """Make a first report, on synthetic speech: one good set and five faulty ones."""
    print(protovox.demo(out, embed_audio=embed_audio, encoder=encoder, **running.keywords()))
    print(f"\nOpen {printable(out / 'report.html')} to see the plots and hear the clips.")
