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
    speaker_encoder: Annotated[
        str | None, option("Or a trained x-vector model, by name or folder.", "--speaker-encoder MODEL")
    ] = None,
    calibration: Annotated[
        str | None, option("Speakers recorded like this, who set that model's threshold.", "CORPUS")
    ] = None,
    device: Device = "auto",
) -> None:
    """Say whether two clips have the same speaker. It needs a speaker model."""
    print(
        protovox.verify(
            first,
            second,
            model=model,
            speaker_encoder=speaker_encoder,
            calibration=calibration,
            device=device,
        )
    )
