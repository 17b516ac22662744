"""`protovox verify`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import protovox
from protovox.cli.options import Device, option


def verify(
    first: Annotated[str, Argument(metavar="A", help="An audio file.")],
    second: Annotated[str, Argument(metavar="B", help="Another.")],
    model: Annotated[
        Path | None, option("From fit --label speaker, on speech like this.", "--model MODEL")
    ] = None,
    device: Device = "auto",
) -> None:
    """Say whether two clips have the same speaker."""
    print(protovox.verify(first, second, model=model, device=device))
