"""`protovox pretrain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import protovox
from protovox.cli.options import Running, option


def pretrain(
    audio: Annotated[str, Argument(metavar="AUDIO", help="A manifest, a folder or one recording.")],
    *,
    out: Annotated[Path, option("A folder for the encoder.", "DIR")],
    encoder: Annotated[str, option("gru, ligru, quaternion or gru-paper.")] = "gru",
    steps: Annotated[
        int | None, option("Training steps.", "N", min=1, shown="by the amount of speech")
    ] = None,
    pattern: Annotated[
        str | None, option("Where file names give the speaker, as in '{speaker}_*'.", "--pattern PATTERN")
    ] = None,
    skip_bad: Annotated[bool, option("Skip and list missing or unreadable audio.", "--skip-bad")] = False,
    running: Running,
) -> None:
    """Train a small encoder on unlabelled audio, for use as --encoder. Run it again to resume."""
    shared = running.keywords()
    print(
        protovox.pretrain(
            audio, out=out, encoder=encoder, steps=steps, pattern=pattern, skip_bad=skip_bad, **shared
        )
    )
