"""The files that listeners save."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from protovox.corpus.names import folded
from protovox.errors import InputError
from protovox.evaluation.listening.key import Key, key_name
from protovox.evaluation.listening.questions import QUESTIONS
from protovox.evaluation.listening.report_clips import read_json
from protovox.storage.atomic import StrPath
from protovox.storage.formats import check_version
from protovox.text import counted, listed, printable, quoted

ANSWERS_FORMAT, ANSWERS_VERSION = "listening test answers", 1
_FIELDS = {"test": str, "question": str, "listener": str, "session": str, "trials": int, "updated": str}


@dataclass(frozen=True)
class AnswerSheet:
    """One saved file. A session is one sitting of the test, however often it was stopped and saved."""

    path: Path
    test: str
    question: str
    listener: str
    session: str
    trials: int  # in the whole test
    updated: str  # the time of the last answer
    answers: list[dict[str, Any]]  # clip, answer, reaction_s; in the order heard


def read_sheets(sources: StrPath | Sequence[StrPath]) -> tuple[list[AnswerSheet], list[str]]:
    """Read these files, and the answers in and below these folders. Return them with any notes."""
    paths = [sources] if isinstance(sources, str | os.PathLike) else sources
    sheets, others = {}, []
    for source in (Path(path).expanduser() for path in paths):
        files = sorted(source.rglob("[!.]*.[jJ][sS][oO][nN]")) if source.is_dir() else [source]
        for file in files:
            stored = read_json(file)
            if isinstance(stored, dict) and stored.get("format") == ANSWERS_FORMAT:
                sheets[file.resolve()] = _sheet(file, stored)
            elif file == source:
                raise InputError(f"{printable(file)} is not a file that a listener saved. Leave it out.")
            else:
                others.append(file.name)
    if not sheets:
        raise InputError(
            f"There are no answers in {listed(paths)}. Listeners' files are called answers-*.json."
        )
    notes = (
        [f"Passed over {counted(len(others), 'file')} without answers: {listed(others, 3)}."]
        if others
        else []
    )
    return list(sheets.values()), notes


def _sheet(path: Path, stored: dict[str, Any]) -> AnswerSheet:
    check_version(stored, ANSWERS_VERSION, printable(path))
    answers = stored.get("answers")
    if not (
        all(type(stored.get(name)) is kind for name, kind in _FIELDS.items())
        and stored["question"] in QUESTIONS
        and isinstance(answers, list)
        and all(_is_answer(each, stored["question"]) for each in answers)
        and len({each["clip"] for each in answers}) == len(answers) <= stored["trials"]
    ):
        raise InputError(
            f"{printable(path)} was changed after it was saved. Ask the listener to save it again."
        )
    return AnswerSheet(path, answers=answers, **{name: stored[name] for name in _FIELDS})


def _is_answer(each: object, question: str) -> bool:
    if not isinstance(each, dict) or not isinstance(each.get("clip"), str):
        return False
    answer, reaction = each.get("answer"), each.get("reaction_s")
    is_offered = (
        type(answer) is int and 1 <= answer <= 5 if QUESTIONS[question].scale else isinstance(answer, str)
    )
    return is_offered and isinstance(reaction, int | float) and math.isfinite(reaction)


def check_one_test(sheets: list[AnswerSheet], key: Key) -> None:
    """Raise an `InputError` unless all the sheets answer the test that this is the key of."""
    question = sheets[0].question
    others = [sheet for sheet in sheets if sheet.test != key.test]
    if others := others or [sheet for sheet in sheets if sheet.question != question]:
        raise InputError(
            f"These files answer another test than {quoted(key.test)}: "
            f"{listed(each.path for each in others)}. Score each test on its own."
        )
    if unknown := [
        each for each in sheets if any(one["clip"] not in key.clips.index for one in each.answers)
    ]:
        raise InputError(
            f"The clips in {listed((each.path for each in unknown), 3)} are not in this report: the test was "
            "made from another one, or `protovox evaluate` has run again since. In place of the report, give "
            f"the key that was written beside the test's folder, {printable(key_name('FOLDER', key.test))}."
        )


def one_for_each_listener(sheets: list[AnswerSheet]) -> tuple[list[AnswerSheet], list[str]]:
    """Keep the fullest save of each session, and each listener's first full session. Say what was dropped."""
    fullest = sorted(sheets, key=lambda sheet: (len(sheet.answers), sheet.updated))
    sessions = {sheet.session: sheet for sheet in fullest}
    kept: dict[str, AnswerSheet] = {}
    notes = []
    if len(sessions) < len(sheets):
        notes.append(f"Passed over {counted(len(sheets) - len(sessions), 'file')} that a later save repeats.")
    for sheet in sorted(sessions.values(), key=lambda sheet: (-len(sheet.answers), sheet.updated)):
        if (first := kept.setdefault(folded(sheet.listener), sheet)) is not sheet:
            notes.append(
                f"{quoted(sheet.listener)} took the test again, so {quoted(first.path.name)} counts and "
                f'{quoted(sheet.path.name)} does not. If these are two people, change "listener" in one file.'
            )
    return [kept[name] for name in sorted(kept)], notes


def response_table(sheets: list[AnswerSheet], key: Key) -> pd.DataFrame:
    """Make a row of each answer. Its `score` is the rating, or 1 for the right label and 0 for another."""
    rows = [
        (sheet.listener, position, each["clip"], each["answer"], each["reaction_s"])
        for sheet in sheets
        for position, each in enumerate(sheet.answers, 1)
    ]
    if not rows:
        raise InputError("The listeners saved their files before answering anything. Ask them to go on.")
    table = pd.DataFrame(rows, columns=["listener", "position", "clip", "answer", "reaction_s"])
    table = table.join(key.clips, on="clip")
    scores = table["answer"] if QUESTIONS[sheets[0].question].scale else table["answer"] == table["label"]
    return table.assign(score=scores.astype(float))
