"""`protovox split`."""

from pathlib import Path
from typing import Annotated

import typer

import protovox
from protovox.cli.options import (
    Classes,
    CorpusPath,
    Device,
    Encoder,
    Label,
    LabelMap,
    Pattern,
    Seed,
    SkipBad,
    read_options,
)
from protovox.text import printable


def split(
    corpus: CorpusPath,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The manifest to write, such as folds.csv.")],
    ratios: Annotated[
        str | None,
        typer.Option(metavar="A:B:C", help="Sizes of train:dev:test, or train:test.", show_default="6:2:2"),
    ] = None,
    folds: Annotated[
        int | None, typer.Option(metavar="N", help="Equal folds instead, for cross-validation.")
    ] = None,
    seed: Seed = 0,
    encoder: Encoder = None,
    device: Device = "auto",
    label: Label = None,
    pattern: Pattern = None,
    label_map: LabelMap = None,
    classes: Classes = None,
    skip_bad: SkipBad = False,
) -> None:
    """Divide a corpus into folds that share no speaker, balanced by class and sex."""
    result = protovox.split(
        corpus,
        out=out,
        ratios=ratios,
        folds=folds,
        seed=seed,
        encoder=encoder,
        device=device,
        skip_bad=skip_bad,
        **vars(read_options(label, pattern, label_map, classes)),
    )
    print(f"{result}\n\nManifest: {printable(out)}")
