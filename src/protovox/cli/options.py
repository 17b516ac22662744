"""Options that several commands share."""

import csv
from typing import Annotated

import typer

from protovox.corpus.options import ReadOptions
from protovox.errors import InputError
from protovox.text import quoted

CorpusPath = Annotated[str, typer.Argument(metavar="CORPUS", help="A manifest or a folder.")]
Encoder = Annotated[
    str | None, typer.Option(help="A model's name or folder.", show_default="openai/whisper-base")
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Ray = Annotated[
    str | None,
    typer.Option("--ray", metavar="ADDRESS", help="Decode and encode on Ray: local, or a cluster's address."),
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
By = Annotated[
    list[str] | None,
    typer.Option("--by", metavar="COLUMN", help="Break the score down by this column. May be repeated."),
]
Group = Annotated[
    str | None,
    typer.Option("--group", metavar="COLUMN", help="Hold out whole values of this column, such as sites."),
]

_READING = "Reading corpora"
Label = Annotated[
    str | None,
    typer.Option("--label", metavar="COLUMN", help="The column with the classes.", rich_help_panel=_READING),
]
Pattern = Annotated[
    str | None,
    typer.Option(
        "--pattern",
        metavar="PATTERN",
        help="Read columns from file names, as in '{speaker}_{label}_*'.",
        rich_help_panel=_READING,
    ),
]
LabelMap = Annotated[
    list[str] | None,
    typer.Option(
        "--map",
        metavar="OLD=NEW,...",
        help="Rename labels, as in angry=anger. May be repeated.",
        rich_help_panel=_READING,
    ),
]
Classes = Annotated[
    list[str] | None,
    typer.Option("--classes", metavar="A,B,...", help="Use only these classes.", rich_help_panel=_READING),
]
SkipBad = Annotated[
    bool,
    typer.Option(
        "--skip-bad", help="Leave out missing or unreadable audio, and list it.", rich_help_panel=_READING
    ),
]


def read_options(
    label: Label = None, pattern: Pattern = None, label_map: LabelMap = None, classes: Classes = None
) -> ReadOptions:
    """The options as typed. A command passes them on as `workflow(..., **vars(read_options(...)))`."""
    renames: dict[str, str] = {}
    for pair in _items(label_map):
        cut = pair.find("=", 1)  # a label may itself start with "="
        old, new = pair[:cut].strip(), pair[cut + 1 :].strip()
        if cut < 0 or not new:
            raise InputError(f"--map takes OLD=NEW, as in --map angry=anger, but got {quoted(pair)}.")
        if renames.setdefault(old, new) != new:
            raise InputError(f"--map renames {quoted(old)} twice. Keep one of the two.")
    return ReadOptions(label, pattern, renames, _items(classes) or None)


def _items(values: list[str] | None) -> list[str]:
    """Comma-separated items; one that holds a comma goes in double quotes."""
    rows = csv.reader((" ".join(value.splitlines()) for value in values or ()), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]
