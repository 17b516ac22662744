"""`protovox evaluate`."""

import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit

import protovox
from protovox.cli.groups import OptionGroup
from protovox.cli.options import By, Encoder, Ray, Reading, Repeated, Report, Running, option, words
from protovox.cli.status import FINDING
from protovox.errors import InputError
from protovox.evaluation.checks import CODES
from protovox.text import listed, printable, quoted

_speech = partial(option, rich_help_panel="Words and voices")
Real = Annotated[str, Argument(metavar="REAL", help="The real corpus: a manifest or a folder.")]
TrainedOn = Annotated[str | None, option("The real speakers that the generator saw, or none.", "SPEAKER,...")]


@dataclass
class Speech(OptionGroup):
    """How `evaluate` and `select` measure the words and the voices."""

    language: Annotated[str | None, _speech("The spoken language, such as de.", "CODE", "detected")] = None
    recogniser: Annotated[
        str | None, _speech("The Whisper model that transcribes.", "MODEL", "the encoder")
    ] = None
    speaker_encoder: Annotated[
        str | None, _speech("A trained x-vector model, for similarities as in papers.", "MODEL", "built in")
    ] = None
    skip: Annotated[Repeated, _speech("Leave out words, voices, realism or prosody.", "PART,...")] = None

    def keywords(self) -> dict[str, Any]:
        """Returns the options with `--skip` as a list."""
        return vars(self) | {"skip": words(self.skip)}


def evaluate(
    real: Real,
    candidates: Annotated[
        list[str], Argument(metavar="CANDIDATE...", help="Generated or augmented sets: PATH or NAME=PATH.")
    ],
    reading: Reading,
    running: Running,
    speech: Speech,
    out: Report = Path("protovox-report"),
    fail_on: Annotated[
        Repeated, option(f"Exit with 1 if found or undecided: {', '.join(CODES)}, or any.", "CODE,...")
    ] = None,
    trained_on: TrainedOn = None,
    ratings: Annotated[
        str | None, option("Listeners' ratings. Missing ones are predicted.", "COLUMN")
    ] = None,
    score: Annotated[
        Repeated, option("Another tool's score, such as UTMOS, to compare on.", "COLUMN")
    ] = None,
    lower_is_better: Annotated[Repeated, option("The same, for a score such as MCD.", "COLUMN")] = None,
    by: By = None,
    distance: Annotated[str, option("To the prototypes: mahalanobis or euclidean.")] = "mahalanobis",
    embed_audio: Annotated[
        bool, option("Put clips into the page: whoever gets it gets that speech.", "--embed-audio")
    ] = False,
    encoder: Encoder = None,
    ray: Ray = None,
) -> None:
    """Say whether generated speech has the right words, voice and labels, and is new and useful."""
    gate = _codes(fail_on)
    result = protovox.evaluate(
        real,
        candidates,
        out=out,
        trained_on=trained_on,
        ratings=ratings,
        scores=score or (),
        lower_is_better=lower_is_better or (),
        by=by or (),
        distance=distance,
        embed_audio=embed_audio,
        encoder=encoder,
        ray=ray,
        **reading.keywords(),
        **running.keywords(),
        **speech.keywords(),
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
        raise Exit(FINDING)


def _codes(values: Repeated) -> set[str]:
    codes, known = {code.lower().replace("-", "_") for code in words(values)}, [*CODES, "any"]
    if unknown := sorted(codes.difference(known)):
        raise InputError(f"--fail-on has no code {quoted(unknown[0])}. Choose from {listed(known)}.")
    return set(CODES) if "any" in codes else codes
