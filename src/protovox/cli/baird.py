"""`protovox study baird`."""

from pathlib import Path
from typing import Annotated

import protovox
from protovox.cli.options import CorpusPath, Preset, Reading, Repeated, Running, option, preset_count
from protovox.text import printable


def baird(
    corpus: CorpusPath,
    out: Annotated[Path, option("For the report, the sets and the models.", "DIR")],
    reading: Reading,
    running: Running,
    preset: Preset = "cpu",
    without: Annotated[Repeated, option("Omit wavegan, noise, specaugment or time-shift.", "SET")] = None,
    candidate: Annotated[Repeated, option("A further set to judge. May be repeated.", "DIR")] = None,
    encoder: Annotated[
        str | None, option("A pretrained model, such as openai/whisper-base.", shown="the preset's CNN")
    ] = None,
    episodes: Annotated[int | None, preset_count("Training episodes for each CNN.")] = None,
    wavegan: Annotated[Path | None, option("One already trained on this Fold-1.", "MODEL")] = None,
    wavegan_steps: Annotated[int | None, preset_count("Training steps for WaveGAN.")] = None,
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
        **reading.keywords(),
        **running.keywords(),
    )
    print(f"{result}\n\nReport: {printable(result.page)}")
