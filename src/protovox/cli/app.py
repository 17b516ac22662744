"""The command's entry point."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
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
from protovox.cli.listen import listen
from protovox.cli.predict import predict
from protovox.cli.pretrain import pretrain
from protovox.cli.roger import roger
from protovox.cli.search import search
from protovox.cli.select import select
from protovox.cli.split import split
from protovox.cli.status import FAILURE, exit_status
from protovox.cli.suggest import suggest
from protovox.cli.verify import verify
from protovox.cli.wavegan import generate, train


def _group(*commands: Callable[..., None]) -> typer.Typer:
    group = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    for command in commands:
        group.command()(with_groups(command))
    return group


app = _group(
    demo,
    evaluate,
    select,
    listen,
    inspect,
    split,
    embed,
    fit,
    predict,
    suggest,
    verify,
    search,
    benchmark,
    pretrain,
    augment,
    cache,
)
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
    """Runs the command, and exits with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack the letters of a label
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing torch and pandas makes many objects and no garbage; scanning them costs a second a run.
    gc.set_threshold(200_000)
    sys.exit(exit_status(app))


def program() -> None:
    """`main` as a whole process, which then ends without taking torch and pandas apart object by object."""
    status = FAILURE

    @atexit.register  # before any other, so that it runs after them
    def leave() -> None:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError):  # a closed pipe
                stream.flush()
        os._exit(status)

    try:
        main()
    except SystemExit as end:
        status = int(end.code or 0)
        raise
