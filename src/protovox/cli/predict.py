"""`protovox predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import protovox
from protovox.cli.options import By, Device, Ray, ReadingClips, option
from protovox.cli.suggest import how_to_hand_back
from protovox.text import printable

_NONE_BELOW = 'Answer "none of these" for clips less typical than this share of known ones.'


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A folder that fit made.")],
    clips: Annotated[list[str], Argument(metavar="AUDIO_OR_CORPUS...", help="Files, folders or manifests.")],
    reading: ReadingClips,
    out: Annotated[Path | None, option("A CSV file, with probabilities and warnings.", "FILE")] = None,
    adapt_speaker: Annotated[
        bool | None, option("Take each speaker's bias out, using all of their clips.", shown="as fitted")
    ] = None,
    none_below: Annotated[float, option(_NONE_BELOW, "SHARE")] = 0.0,
    suggest: Annotated[int, option("Also list so many clips to label next.", "N", False, min=0)] = 0,
    by: By = None,
    device: Device = "auto",
    ray: Ray = None,
) -> None:
    """Classify clips with a fitted model."""
    shared: dict = reading.keywords() | {"by": by or (), "device": device, "suggest": suggest}
    with protovox.on_ray(ray, device):
        result = protovox.predict(
            model, clips, out=out, adapt_speaker=adapt_speaker, none_below=none_below, **shared
        )
    print(result.summary(most_rows=None) if out is None else f"{result}\n\nPredictions: {printable(out)}")
    if out is not None and hasattr(result, "speakers"):
        print(f"Each speaker's answer: {printable(result.files(out)[1])}")
    elif out is not None and suggest:
        print(how_to_hand_back(result.files(out)[1], model))
