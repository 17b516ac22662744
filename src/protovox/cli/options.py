"""The options that several commands share, each declared once, and how their lists are read."""

import csv
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from protovox.cli.groups import OptionGroup
from protovox.errors import InputError
from protovox.text import quoted


def option(meaning: str, usage: str = "", shown: str | bool = True, **more: Any) -> Any:
    """Returns a Typer option. `usage` is like "DIR", "--flag" or "--name DIR", and `shown` is the default."""
    names = [word for word in usage.split() if word.startswith("--")]
    metavar = next((word for word in usage.split() if word not in names), None)
    return Option(*names, metavar=metavar, help=meaning, show_default=shown, **more)


# Each of these makes an option that --help shows in the named panel.
_reading = partial(option, rich_help_panel="Reading corpora")
_running = partial(option, rich_help_panel="Running")
_scale = partial(option, rich_help_panel="Labels that rate a speaker")
encoding = partial(option, rich_help_panel="Encoder")
training = partial(option, rich_help_panel="Training")
preset_count = partial(option, usage="N", shown="the preset's", min=1)  # an amount of training

Repeated = list[str] | None
CorpusPath = Annotated[str, Argument(metavar="CORPUS", help="A manifest or a folder.")]
NewCorpus = Annotated[Path, option("For the new corpus.", "DIR")]
Report = Annotated[Path, option("For the report.", "DIR")]
By = Annotated[Repeated, option("Score each value of this column. May be repeated.", "COLUMN")]
Encoder = Annotated[str | None, encoding("A model's name or folder.", shown="openai/whisper-base")]
Layers = Annotated[str | None, encoding("The encoder's layers to use.", "N,...")]
Augment = Annotated[bool | None, training("Learn what to disregard from altered copies of the clips.")]
Preset = Annotated[str, option("The paper's sizes, or smaller ones for a laptop.", "paper|cpu")]
Device = Annotated[str, _running("auto, cpu, cuda, cuda:N or mps.")]
Seed = Annotated[int, _running("The same seed gives the same result.", min=0)]
Ray = Annotated[str | None, _running("Decode and encode on Ray: local, or an address.", "ADDRESS")]


@dataclass
class Running(OptionGroup):
    """Where a command computes, and the seed of its random draws."""

    device: Device = "auto"
    seed: Seed = 0


@dataclass
class ReadingClips(OptionGroup):
    """How to read clips, for a command that cannot leave classes out."""

    label: Annotated[str | None, _reading("The column with the classes.", "COLUMN")] = None
    pattern: Annotated[
        str | None, _reading("Columns in file names, as in '{speaker}_{label}_*'.", "--pattern PATTERN")
    ] = None
    label_map: Annotated[
        Repeated, _reading("Rename labels, as in angry=anger. May be repeated.", "--map OLD=NEW,...")
    ] = None
    skip_bad: Annotated[bool, _reading("Skip and list missing or unreadable audio.", "--skip-bad")] = False

    def keywords(self) -> dict[str, Any]:
        """Returns the options with `--map` as a mapping."""
        renames: dict[str, str] = {}
        for pair in _labels(self.label_map):
            cut = pair.find("=", 1)  # a label may itself start with "="
            old, new = pair[:cut].strip(), pair[cut + 1 :].strip()
            if cut < 0 or not new:
                raise InputError(f"--map takes OLD=NEW, as in --map angry=anger, but got {quoted(pair)}.")
            if renames.setdefault(old, new) != new:
                raise InputError(f"--map renames {quoted(old)} twice. Keep one of the two.")
        return vars(self) | {"label_map": renames}


@dataclass
class Reading(ReadingClips):
    """How to read a labelled corpus."""

    classes: Annotated[Repeated, _reading("Use only these classes.", "A,B,...")] = None

    def keywords(self) -> dict[str, Any]:
        """Returns the options with `--classes` as a list of labels."""
        return super().keywords() | {"classes": _labels(self.classes) or None}


@dataclass
class Scale(OptionGroup):
    """Whether the labels rate each speaker, as a clinical severity does."""

    ordered: Annotated[Repeated, _scale("The labels are these grades.", "LOW,...,HIGH")] = None
    numeric: Annotated[bool, _scale("The labels are numbers.", "--numeric")] = False

    def keywords(self) -> dict[str, Any]:
        """Returns the options with `--ordered` as a list of grades."""
        return vars(self) | {"ordered": words(self.ordered)}


@dataclass
class Training(OptionGroup):
    """What `fit` and `benchmark` learn, and how they test it."""

    task: Annotated[
        str, option("speaker (the classes are speakers), cohort (one label a speaker), content or auto.")
    ] = "auto"
    group: Annotated[str | None, option("Hold out this column's values, such as sites.", "COLUMN")] = None
    by: By = None
    layers: Layers = None
    balance: Annotated[Repeated, training("Balance episodes by these, such as sex.", "COLUMN,...")] = None
    steps: Annotated[int | None, training("Training episodes, where something is trained.", min=1)] = None
    fine_tune: Annotated[
        bool, training("Train the encoder further: Whisper, or a fitted model's.", "--fine-tune")
    ] = False
    top_layers: Annotated[int | None, training("Whisper layers to fine-tune.", "N", shown="1")] = None
    also_predict: Annotated[Repeated, training("Also train the encoder on these.", "COLUMN,...")] = None
    adversarial: Annotated[Repeated, training("Train the encoder to forget these.", "COLUMN,...")] = None
    augment_with: Annotated[
        Repeated, training("Also learn from clips altered as by augment --with.", "NAME,...")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """Returns the options with each comma-separated list split."""
        lists = "balance", "also_predict", "adversarial", "augment_with"
        split = {name: words(getattr(self, name)) for name in lists}
        return vars(self) | split | {"by": self.by or (), "layers": numbers(self.layers, "--layers")}


def words(values: Repeated) -> list[str]:
    """Returns the comma-separated words of an option that may be repeated."""
    return [word.strip() for value in values or () for word in value.split(",") if word.strip()]


def numbers(text: str | None, name: str) -> list[int] | None:
    """Returns the comma-separated whole numbers of an option, or None if it was not given."""
    try:
        return None if text is None else [int(word) for word in text.split(",")]
    except ValueError:
        raise InputError(f"{name} takes whole numbers, as in 1,2,5, not {quoted(text)}.") from None


def _labels(values: Repeated) -> list[str]:
    """Comma-separated labels; one that holds a comma goes in double quotes."""
    rows = csv.reader((" ".join(value.splitlines()) for value in values or ()), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]
