"""`protovox study roger`."""

from pathlib import Path
from typing import Annotated

import protovox
from protovox.cli.options import CorpusPath, Preset, Reading, Running, option, preset_count
from protovox.text import printable

_PRESETS = "the preset's"


def roger(
    corpus: CorpusPath,
    out: Annotated[Path, option("For the report and the models.", "DIR")],
    reading: Reading,
    running: Running,
    preset: Preset = "cpu",
    ablate: Annotated[bool, option("Also ablate each of the paper's five lessons.", "--ablate")] = False,
    encoder: Annotated[
        str | None,
        option("gru, gru-paper, ligru, quaternion or sincnet, trained from scratch.", shown=_PRESETS),
    ] = None,
    episodes: Annotated[int | None, preset_count("Training episodes for each model.")] = None,
    augment: Annotated[bool | None, option("Vary clips' speed and boundaries.", shown=_PRESETS)] = None,
) -> None:
    """Repeat Roger et al. (2022): siamese against prototypical networks on a few examples of each phone."""
    shared = reading.keywords() | running.keywords()
    result = protovox.study_roger(
        corpus,
        out,
        preset=preset,
        ablate=ablate,
        encoder=encoder,
        episodes=episodes,
        augment=augment,
        **shared,
    )
    print(f"{result}\n\nReport: {printable(result.page)}")
