"""`protovox study baird`."""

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
from protovox.cli.wavegan import Preset
from protovox.text import printable


def baird(
    corpus: CorpusPath,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the report, the sets and the models.")],
    preset: Preset = "cpu",
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="SET", help="Leave out wavegan, noise, specaugment or time-shift."),
    ] = None,
    candidate: Annotated[
        list[str] | None, typer.Option(metavar="DIR", help="A further set to judge. May be repeated.")
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(
            help="A pretrained model, such as openai/whisper-base.", show_default="the preset's CNN"
        ),
    ] = None,
    episodes: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Of training for each CNN.", show_default="the preset's"),
    ] = None,
    wavegan: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="A WaveGAN already trained on this Fold-1.")
    ] = None,
    wavegan_steps: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Of training for WaveGAN.", show_default="the preset's"),
    ] = None,
    seed: Seed = 0,
    device: Device = "auto",
    label: Label = None,
    pattern: Pattern = None,
    label_map: LabelMap = None,
    classes: Classes = None,
    skip_bad: SkipBad = False,
) -> None:
    """Repeat Baird et al. (2021): are augmented and WaveGAN clips similar, diverse and plausible?"""
    result = protovox.study_baird(
        corpus,
        out,
        preset=preset,
        without=without or (),
        candidates=candidate,
        encoder=encoder,
        episodes=episodes,
        wavegan=wavegan,
        wavegan_steps=wavegan_steps,
        seed=seed,
        device=device,
        skip_bad=skip_bad,
        **vars(read_options(label, pattern, label_map, classes)),
    )
    print(f"{result}\n\nReport: {printable(result.page)}")
