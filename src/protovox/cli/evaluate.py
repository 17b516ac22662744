"""`protovox evaluate` and `protovox select`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import protovox
from protovox.cli.options import (
    By,
    Classes,
    Device,
    Encoder,
    Label,
    LabelMap,
    Pattern,
    Ray,
    Seed,
    SkipBad,
    read_options,
)
from protovox.errors import InputError
from protovox.evaluation.codes import CODES
from protovox.text import listed, printable, quoted

Real = Annotated[str, typer.Argument(metavar="REAL", help="The real corpus: a manifest or a folder.")]
TrainedOn = Annotated[
    str | None,
    typer.Option(metavar="SPEAKER,...", help="The real speakers that the generator saw, or none."),
]


def evaluate(
    real: Real,
    candidates: Annotated[
        list[str],
        typer.Argument(metavar="CANDIDATE...", help="Generated or augmented sets: PATH or NAME=PATH."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the report.")] = Path("protovox-report"),
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CODE,...", help=f"Exit with 1 if found or undecided: {', '.join(CODES)}, or any."
        ),
    ] = None,
    trained_on: TrainedOn = None,
    ratings: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Listeners' ratings, to correlate with the scores.")
    ] = None,
    by: By = None,
    distance: Annotated[
        str, typer.Option(help="To the prototypes: mahalanobis or euclidean.")
    ] = "mahalanobis",
    embed_audio: Annotated[
        bool, typer.Option("--embed-audio", help="Put clips into the page: whoever gets it gets that speech.")
    ] = False,
    encoder: Encoder = None,
    device: Device = "auto",
    ray: Ray = None,
    seed: Seed = 0,
    label: Label = None,
    pattern: Pattern = None,
    label_map: LabelMap = None,
    classes: Classes = None,
    skip_bad: SkipBad = False,
) -> None:
    """Say whether generated speech is true to its labels, new, and worth training on."""
    gate = _codes(fail_on or [])
    result = protovox.evaluate(
        real,
        candidates,
        out=out,
        trained_on=trained_on,
        ratings=ratings,
        by=by or (),
        distance=distance,
        encoder=encoder,
        device=device,
        ray=ray,
        seed=seed,
        embed_audio=embed_audio,
        skip_bad=skip_bad,
        **vars(read_options(label, pattern, label_map, classes)),
    )
    print(f"{result}\n\nReport: {printable(out / 'report.html')}")
    failures = [
        f"{printable(each.name)}: {code}{' (undecided)' * (code in each.undecided)}"
        for each in result.candidates
        for code in (*(finding.code for finding in each.findings), *each.undecided)
        if code in gate
    ]
    if failures:
        print(f"Failed on {'; '.join(failures)}", file=sys.stderr)
        raise typer.Exit(1)


def _codes(values: list[str]) -> set[str]:
    codes = {code.strip().lower().replace("-", "_") for value in values for code in value.split(",")} - {""}
    if unknown := sorted(codes - {*CODES, "any"}):
        raise InputError(
            f"--fail-on has no code {quoted(unknown[0])}. Choose from {listed([*CODES, 'any'])}."
        )
    return set(CODES) if "any" in codes else codes


def select(
    real: Real,
    candidate: Annotated[str, typer.Argument(metavar="CANDIDATE", help="A generated or augmented set.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The manifest of kept clips, such as kept.csv.")],
    trained_on: TrainedOn = None,
    encoder: Encoder = None,
    device: Device = "auto",
    ray: Ray = None,
    seed: Seed = 0,
    label: Label = None,
    pattern: Pattern = None,
    label_map: LabelMap = None,
    classes: Classes = None,
    skip_bad: SkipBad = False,
) -> None:
    """Keep a set's good clips; list its copies, damaged clips and wrong labels beside them."""
    options = vars(read_options(label, pattern, label_map, classes))
    settings: dict = {
        "trained_on": trained_on,
        "encoder": encoder,
        "device": device,
        "ray": ray,
        "seed": seed,
    }
    result = protovox.select(real, candidate, out=out, skip_bad=skip_bad, **settings, **options)
    kept, dropped = map(printable, result.files(out))
    print(f"{result}\n\nKept: {kept}\nDropped, with reasons: {dropped}")
