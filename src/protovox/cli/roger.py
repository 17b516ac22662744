"""`protovox study roger`."""

from pathlib import Path
from typing import Annotated

import typer

import protovox
from protovox.cli.options import (
    Classes,
    CorpusPath,
    Device,
    Label,
    LabelMap,
    Pattern,
    Seed,
    SkipBad,
    read_options,
)
from protovox.text import printable

_PRESETS = "the preset's"


def roger(
    corpus: CorpusPath,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the report and the models.")],
    preset: Annotated[str, typer.Option(help="paper, or cpu for a much smaller GRU.")] = "cpu",
    ablate: Annotated[
        bool, typer.Option("--ablate", help="Also test the paper's five lessons, ignoring each in turn.")
    ] = False,
    encoder: Annotated[
        str | None, typer.Option(help="gru, gru-paper, ligru, quaternion or sincnet.", show_default=_PRESETS)
    ] = None,
    episodes: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Of training for each model.", show_default=_PRESETS),
    ] = None,
    augment: Annotated[
        bool | None, typer.Option(help="Vary the examples' speed and boundaries.", show_default=_PRESETS)
    ] = None,
    seed: Seed = 0,
    device: Device = "auto",
    label: Label = None,
    pattern: Pattern = None,
    label_map: LabelMap = None,
    classes: Classes = None,
    skip_bad: SkipBad = False,
) -> None:
    """Repeat Roger et al. (2022): siamese against prototypical networks on a few examples of each phone."""
    result = protovox.study_roger(
        corpus,
        out,
        preset=preset,
        ablate=ablate,
        encoder=encoder,
        episodes=episodes,
        augment=augment,
        seed=seed,
        device=device,
        skip_bad=skip_bad,
        **vars(read_options(label, pattern, label_map, classes)),
    )
    print(f"{result}\n\nReport: {printable(result.page)}")
