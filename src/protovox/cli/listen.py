"""`protovox listen`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import protovox
from protovox.cli.options import Seed, option
from protovox.errors import InputError
from protovox.text import printable, quoted


def listen(
    report: Annotated[
        str,
        Argument(metavar="REPORT", help="The folder that evaluate wrote or, with --answers, the test's key."),
    ],
    out: Annotated[Path, option("For the test or, with --answers, for its results.", "DIR")],
    question: Annotated[str, option("naturalness, similarity (of the speaker) or label.")] = "naturalness",
    clips: Annotated[int | None, option("Of each system.", "N", shown="about 100 in all")] = None,
    rate: Annotated[int | None, option("The audio's sample rate.", "HZ", shown="the clips' lowest")] = None,
    seed: Seed = 0,
    answers: Annotated[
        list[Path] | None, option("Score the test from these listeners' files or folders.", "PATH...")
    ] = None,
    more_answers: Annotated[list[Path] | None, Argument(metavar="ANSWERS", hidden=True)] = None,
    keep_all: Annotated[
        bool, option("Also count listeners who were flagged as careless.", "--keep-all")
    ] = False,
) -> None:
    """Make a blind listening test from a report, or score the listeners' answers."""
    if answers:  # an option takes one value, so the further files after --answers arrive as arguments
        results = protovox.listen(report, out, answers=[*answers, *(more_answers or ())], keep_all=keep_all)
        print(f"{results}\n\nResults: {printable(out / 'results.html')}")
    elif more_answers:
        raise InputError(
            f"Give one report. If {quoted(more_answers[0])} holds answers, put --answers before it."
        )
    else:
        test = protovox.listen(report, out, question=question, clips=clips, rate=rate, seed=seed)
        print(
            f"{test}\n\nGive listeners the whole folder. They open: {printable(out / 'index.html')}\n"
            f"Keep the key to yourself: {printable(test.key_path(out))}\n"
            "Score their files with: protovox listen REPORT --answers FOLDER --out RESULTS"
        )
