"""`protovox wavegan`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument

import protovox
from protovox.cli.options import CorpusPath, NewCorpus, Preset, Reading, Running, option, preset_count


def train(
    corpus: CorpusPath,
    out: Annotated[Path, option("The model's folder.", "MODEL")],
    reading: Reading,
    running: Running,
    preset: Preset = "cpu",
    steps: Annotated[int | None, preset_count("Training steps in all, earlier runs included.")] = None,
    conditional: Annotated[
        bool | None,
        option(
            "One model for all classes, or one for each.",
            "--conditional/--separate",
            shown="cpu: conditional, paper: separate",
        ),
    ] = None,
) -> None:
    """Train on a corpus, or on its train split if it has one. Run it again to resume."""
    shared = reading.keywords() | running.keywords()
    model = protovox.train_wavegan(corpus, out, preset=preset, steps=steps, conditional=conditional, **shared)
    if "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["RANK"] == "0":
        print(model)


def generate(
    model: Annotated[Path, Argument(metavar="MODEL", help="The --out of wavegan train.")],
    out: NewCorpus,
    running: Running,
    per_class: Annotated[
        int | None, option("Clips of each class.", "N", min=1, shown="as many as in training")
    ] = None,
    fill: Annotated[
        bool, option("Only top up each class to --per-class, or else to the largest.", "--fill")
    ] = False,
    low_pass: Annotated[float | None, option("Remove the shimmer above this, such as 6000.", "HZ")] = None,
) -> None:
    """Write a corpus of generated one-second clips."""
    generator = protovox.WaveGan(model)
    print(generator.generate(per_class, out=out, fill=fill, low_pass_hz=low_pass, **running.keywords()))
