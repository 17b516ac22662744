"""What a listening test takes from a report: its clips, and Protovox's own scores of each system."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from protovox.corpus.columns import as_text
from protovox.corpus.corpus import Corpus
from protovox.corpus.manifests.read import read_manifest
from protovox.corpus.names import key
from protovox.corpus.paths import stem
from protovox.corpus.times import parse_time
from protovox.errors import InputError
from protovox.evaluation.report.result import FORMAT_VERSION, Evaluation
from protovox.storage.atomic import StrPath
from protovox.storage.formats import check_version
from protovox.text import listed, printable

# A clip is these columns. All of them are text, and "" where the report has nothing.
PLACE = ["path", "start", "end", "channel"]
DESCRIPTION = ["label", "speaker", "text", "reference"]
REAL = "real speech"  # the system that the hidden anchors belong to

# Each score's title, its section and name in a candidate, and the name of real speech's figure there.
OWN_SCORES = {
    "UAR": ("similarity", "uar", "real_uar"),
    "F1": ("similarity", "f1", "real_f1"),
    "WER": ("words", "wer", "real_wer"),
    "CER": ("words", "cer", "real_cer"),
    "Voice": ("voice", "similarity", "real_similarity"),
    "Realism": ("realism", "score", "real_score"),
}
Scores = dict[str, dict[str, dict[str, Any]]]  # system -> title -> an estimate, as in report.json


@dataclass(frozen=True, eq=False)
class ReportClips:
    """A report's clips and scores, which are the same for an `Evaluation` and for the folder that it saved.

    `clips` has `system`, `role`, `sentence`, `name` (the path within the set) and the columns above. Its
    index is the row of `clips.csv`.
    """

    digest: str  # of report.json
    clips: pd.DataFrame
    scores: Scores
    one_voice: bool  # whether the real corpus has only one
    folder: Path | None
    corpora: Sequence[Corpus]  # of an `Evaluation`, whose audio may be in memory


def read_report(source: Evaluation | StrPath) -> ReportClips:
    """Read an `Evaluation`, a report's folder, or the folder of a report's file."""
    if isinstance(source, Evaluation):
        report, table, folder, corpora = source.report, source.clips, None, source.corpora
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser().resolve()
        folder, corpora = path.parent if path.is_file() else path, []
        report, table = _read_folder(folder)
    else:
        raise InputError(f"A report is a folder or the result of evaluate, not {type(source).__name__}.")
    names = [each["name"] for each in report["candidates"]]
    real = next(name for marks in range(len(names) + 1) if (name := REAL + "*" * marks) not in names)
    return ReportClips(
        digest=hashlib.sha256(json.dumps(report, sort_keys=True).encode()).hexdigest(),
        clips=_clips(table, real),
        scores=_scores(report["candidates"], real),
        one_voice=report["real"]["speakers"] == 1,
        folder=folder,
        corpora=corpora,
    )


def read_json(path: Path) -> Any:
    """Read a JSON file, or raise an `InputError` that names it."""
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {printable(path)}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{printable(path)} is damaged, or is not JSON. Get a new copy of it.") from error


def _read_folder(folder: Path) -> tuple[dict[str, Any], pd.DataFrame]:
    if missing := [name for name in ("report.json", "clips.csv") if not (folder / name).is_file()]:
        raise InputError(
            f"{printable(folder)} is not a report: it lacks {listed(missing)}. "
            "Give the folder that `protovox evaluate` wrote."
        )
    report = read_json(folder / "report.json")
    check_version(report, FORMAT_VERSION, printable(folder / "report.json"))
    table = pd.DataFrame(read_manifest(folder / "clips.csv").columns)
    if missing := [name for name in ("candidates", "real") if name not in report] + [
        name for name in ("set", "role", "path") if name not in table
    ]:
        raise InputError(
            f"The report in {printable(folder)} lacks {listed(missing)}. Run `protovox evaluate` again."
        )
    return report, table


def _clips(table: pd.DataFrame, real: str) -> pd.DataFrame:
    clips = table.reindex(columns=["set", "role", *PLACE, *DESCRIPTION, "sentence"]).map(as_text)
    for name in ("start", "end"):
        clips[name] = clips[name].map({text: _seconds(text) for text in set(clips[name])})
    clips.insert(0, "system", clips.pop("set").where(clips["role"] != "real", real))
    clips = clips.drop_duplicates(["system", *PLACE])
    clips["name"] = clips.groupby("system")["path"].transform(_within_set) + clips["start"].radd(" ")
    words = clips["text"].map({text: key(text) for text in set(clips["text"])})
    ids = clips["sentence"].where(clips["sentence"] != "", clips["name"])
    clips["sentence"] = words.where(words != "", ids)
    return clips


def _seconds(text: str) -> str:
    """Times keep one spelling, also after a spreadsheet has saved them."""
    seconds = parse_time(text.replace(",", "."))
    return "" if seconds is None else np.format_float_positional(seconds, precision=6, trim="0")


def _within_set(paths: pd.Series) -> list[str]:
    """Systems that were given one list of sentences mostly name their files alike."""
    shared = re.sub(r"[^\\/]*$", "", os.path.commonprefix([paths.min(), paths.max()]))  # noqa: RUF071
    return [stem(path.removeprefix(shared)) for path in paths]


def _scores(candidates: list[dict[str, Any]], real: str) -> Scores:
    scores: Scores = {name: {} for name in (real, *(each["name"] for each in candidates))}
    for title, (section, name, real_name) in OWN_SCORES.items():
        found = {each["name"]: each[section] for each in candidates if (each.get(section) or {}).get(name)}
        if section == "words":  # CER takes the place of WER in a language that is written without spaces
            found = {system: each for system, each in found.items() if each.get("lead", "wer") == name}
        elif name == "f1":  # only for older reports, which have no UAR
            found = {system: each for system, each in found.items() if "uar" not in each}
        for system, figures in found.items():
            scores[system][title] = figures[name]
        baselines = [figures.get(real_name) for figures in found.values()]
        # Sets can have different baselines, and then no one figure stands for real speech.
        if baselines and baselines[0] and baselines.count(baselines[0]) == len(baselines):
            scores[real][title] = baselines[0]
    return scores
