"""Options that several commands share."""

from typing import Annotated

import typer

Encoder = Annotated[
    str | None, typer.Option(help="A model's name or folder.", show_default="openai/whisper-base")
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
