"""The command's entry point."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

import protovox
from protovox.cli.augment import augment
from protovox.cli.baird import baird
from protovox.cli.benchmark import benchmark
from protovox.cli.cache import cache
from protovox.cli.demo import demo
from protovox.cli.embed import embed
from protovox.cli.evaluate import evaluate
from protovox.cli.fit import fit
from protovox.cli.groups import with_groups
from protovox.cli.inspect import inspect
from protovox.cli.predict import predict
from protovox.cli.roger import roger
from protovox.cli.select import select
from protovox.cli.split import split
from protovox.cli.verify import verify
from protovox.cli.wavegan import generate, train
from protovox.errors import InputError


def _group(*commands: Callable[..., None]) -> typer.Typer:
    group = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    for command in commands:
        group.command()(with_groups(command))
    return group


app = _group(demo, evaluate, select, inspect, split, embed, fit, predict, verify, benchmark, augment, cache)
app.add_typer(_group(train, generate), name="wavegan", help="Train a WaveGAN, and generate speech with it.")
app.add_typer(_group(baird, roger), name="study", help="Repeat a published study on your own corpus.")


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
