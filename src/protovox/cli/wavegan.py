"""`protovox wavegan`."""

import os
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

wavegan = typer.Typer(no_args_is_help=True, help="Train a WaveGAN, and generate speech with it.")

Preset = Annotated[
    str, typer.Option(metavar="paper|cpu", help="The paper's sizes, or smaller ones that suit a laptop.")
]


@wavegan.command()
def train(
    corpus: CorpusPath,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model's folder.")],
    preset: Preset = "cpu",
    steps: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="The total, earlier runs included.", show_default="the preset's"
        ),
    ] = None,
    conditional: Annotated[
        bool | None,
        typer.Option(
            "--conditional/--separate",
            help="One model for all classes, or one for each.",
            show_default="cpu: conditional, paper: separate",
        ),
    ] = None,
    seed: Seed = 0,
    device: Device = "auto",
    label: Label = None,
    pattern: Pattern = None,
    label_map: LabelMap = None,
    classes: Classes = None,
    skip_bad: SkipBad = False,
) -> None:
    """Train on a corpus, or on its train split if it has one. Run it again to resume."""
    model = protovox.train_wavegan(
        corpus,
        out,
        preset=preset,
        steps=steps,
        conditional=conditional,
        seed=seed,
        device=device,
        skip_bad=skip_bad,
        **vars(read_options(label, pattern, label_map, classes)),
    )
    if "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["RANK"] == "0":
        print(model)


@wavegan.command()
def generate(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The --out of wavegan train.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the new corpus.")],
    per_class: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Clips of each class.", show_default="as many as in training"),
    ] = None,
    fill: Annotated[
        bool, typer.Option("--fill", help="Only top up each class to --per-class, or else to the largest.")
    ] = False,
    low_pass: Annotated[
        float | None, typer.Option(metavar="HZ", help="Remove the shimmer above this, such as 6000.")
    ] = None,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Write a corpus of generated one-second clips."""
    print(
        protovox.WaveGan(model).generate(
            per_class, out=out, fill=fill, low_pass_hz=low_pass, seed=seed, device=device
        )
    )
