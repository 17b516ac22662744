"""`protovox augment`."""

from pathlib import Path
from typing import Annotated

import typer

import protovox
from protovox.cli.options import Classes, CorpusPath, Label, LabelMap, Pattern, Seed, SkipBad, read_options


def augment(
    corpus: CorpusPath,
    transforms: Annotated[
        list[str],
        typer.Option(
            "--with",
            metavar="NAME[=VALUE]",
            help="time-shift (s), noise (SNR in dB), specaugment, speed (factor), pitch (semitones), reverb "
            "(RT60 in s) or low-pass (Hz). noise=20 fixes it and noise=10:30 draws it. May be chained.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the new corpus.")],
    copies: Annotated[int, typer.Option(min=1, metavar="N", help="Of each clip.")] = 1,
    seed: Seed = 0,
    label: Label = None,
    pattern: Pattern = None,
    label_map: LabelMap = None,
    classes: Classes = None,
    skip_bad: SkipBad = False,
) -> None:
    """Write altered copies of a corpus, each marked with the clip that it came from."""
    reading = vars(read_options(label, pattern, label_map, classes))
    print(
        protovox.augment_corpus(
            corpus, transforms, out=out, copies=copies, seed=seed, skip_bad=skip_bad, **reading
        )
    )
