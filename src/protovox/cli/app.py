"""The command's entry point."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

import protovox
from protovox.cli.augment import augment
from protovox.cli.baird import baird
from protovox.cli.benchmark import benchmark, embed
from protovox.cli.cache import cache
from protovox.cli.demo import demo
from protovox.cli.evaluate import evaluate, select
from protovox.cli.fit import fit, predict, verify
from protovox.cli.inspect import inspect
from protovox.cli.roger import roger
from protovox.cli.split import split
from protovox.cli.wavegan import wavegan
from protovox.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(demo)
app.command()(evaluate)
app.command()(select)
app.command()(inspect)
app.command()(split)
app.command()(embed)
app.command()(fit)
app.command()(predict)
app.command()(verify)
app.command()(benchmark)
app.command()(augment)
app.add_typer(wavegan, name="wavegan")
study = typer.Typer(no_args_is_help=True, help="Repeat a published study on your own corpus.")
study.command()(baird)
study.command()(roger)
app.add_typer(study, name="study")
app.command()(cache)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"protovox {protovox.__version__}")
        raise typer.Exit


@app.callback()
def _describe(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Judge generated speech against a real corpus, and recognise speech from a few examples."""


def main() -> None:
    """Run the command. Exit status: 0 done, 1 a `--fail-on` finding, 2 bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack the letters of a label
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing torch and pandas makes many objects and no garbage; scanning them costs a second a run.
    gc.set_threshold(200_000)
    try:
        app()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def program() -> None:
    """`main` as a whole process, which then ends without taking torch and pandas apart object by object."""
    status = 1

    @atexit.register  # before any other, so that it runs after them
    def leave() -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)

    try:
        main()
    except SystemExit as end:
        status = end.code if isinstance(end.code, int) else int(end.code is not None)
        raise
