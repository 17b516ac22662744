"""Options that `fit`, `benchmark` and `embed` share."""

from typing import Annotated

import typer

from protovox.errors import InputError
from protovox.text import quoted

Task = Annotated[
    str,
    typer.Option(help="speaker (the classes are speakers), cohort (one label a speaker), content or auto."),
]
Layers = Annotated[str | None, typer.Option(metavar="N,...", help="The encoder's layers to use.")]
Augment = Annotated[
    bool | None, typer.Option(help="Learn what to disregard from altered copies of the clips.")
]
Balance = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN,...", help="Balance episodes by these columns, such as sex."),
]
Steps = Annotated[int | None, typer.Option(min=1, help="Training episodes, where something is trained.")]
FineTune = Annotated[
    bool, typer.Option("--fine-tune", help="Train the encoder further: Whisper, or a fitted model's.")
]
TopLayers = Annotated[
    int | None, typer.Option(metavar="N", help="How many of Whisper's layers to fine-tune.", show_default="1")
]
AlsoPredict = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN,...", help="Train the encoder on these columns too.")
]
Adversarial = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN,...", help="Train the encoder to forget these columns.")
]
AugmentWith = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME,...", help="Alter clips while the encoder trains, as augment --with does."),
]
Ordered = Annotated[
    list[str] | None, typer.Option(metavar="LOW,...,HIGH", help="The labels are these grades of a speaker.")
]
Numeric = Annotated[bool, typer.Option("--numeric", help="The labels are numbers that rate a speaker.")]


def words(values: list[str] | None) -> list[str]:
    return [word.strip() for value in values or () for word in value.split(",") if word.strip()]


def numbers(text: str | None, option: str) -> list[int] | None:
    try:
        return None if text is None else [int(word) for word in text.split(",")]
    except ValueError:
        raise InputError(f"{option} takes whole numbers, as in 1,2,5, not {quoted(text)}.") from None
