"""`protovox.listen`: make a blind listening test from a report, or score its answers."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import overload

from protovox.errors import InputError
from protovox.evaluation.listening.answers import AnswerSheet, read_sheets
from protovox.evaluation.listening.folder import ListeningTest, make_test
from protovox.evaluation.listening.key import Key, key_from_report, read_key
from protovox.evaluation.listening.questions import QUESTIONS
from protovox.evaluation.listening.report_clips import ReportClips, read_report
from protovox.evaluation.listening.results import ListeningResults
from protovox.evaluation.listening.scoring import score_answers
from protovox.evaluation.listening.stimuli import HIGHEST_RATE, LOWEST_RATE
from protovox.evaluation.report.result import Evaluation
from protovox.storage.atomic import StrPath
from protovox.text import listed, quoted


@overload
def listen(
    report: Evaluation | StrPath,
    out: StrPath | None = None,
    *,
    question: str = "naturalness",
    clips: int | None = None,
    rate: int | None = None,
    seed: int = 0,
) -> ListeningTest: ...


@overload
def listen(
    report: Evaluation | StrPath,
    out: StrPath | None = None,
    *,
    answers: StrPath | Sequence[StrPath],
    keep_all: bool = False,
) -> ListeningResults: ...


def listen(
    report: Evaluation | StrPath,
    out: StrPath | None = None,
    *,
    question: str = "naturalness",
    clips: int | None = None,
    rate: int | None = None,
    seed: int = 0,
    answers: StrPath | Sequence[StrPath] | None = None,
    keep_all: bool = False,
) -> ListeningTest | ListeningResults:
    """Make a blind listening test of a report's systems or, given `answers`, score that test.

    Args:
        report: The result of `evaluate`, or its folder. With `answers`, the test's key will do too.
        out: A folder for the test, or for its results. Without it, nothing is written.
        question: "naturalness", "similarity" (of the speaker) or "label".
        clips: How many of each system. By default, the whole test has about 100.
        rate: The sample rate of the test's audio in Hz. By default, it is the lowest among the clips.
        seed: For the choice of clips.
        answers: The files that listeners saved, or folders of them.
        keep_all: Also count the listeners who were flagged as careless.

    Returns:
        The test, or with `answers` each system's score with its interval. Either has `save(out)`.

    Raises:
        InputError: For anything that the caller can fix; the message says how.
    """
    result: ListeningTest | ListeningResults
    if answers is None:
        if question not in QUESTIONS:
            raise InputError(f"There is no question {quoted(question)}. Choose from {listed(QUESTIONS)}.")
        if clips is not None and clips < 2:
            raise InputError(f"--clips is {clips}, but an interval needs at least 2 clips of each system.")
        if rate is not None and not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise InputError(f"--rate is {rate}. Give a sample rate from {LOWEST_RATE} to {HIGHEST_RATE} Hz.")
        result = make_test(read_report(report), question, clips, rate, seed)
    else:
        sheets, notes = read_sheets(answers)
        path = Path(report).expanduser() if isinstance(report, str | os.PathLike) else None
        if path and path.suffix.lower() == ".json" and path.name != "report.json" and not path.is_dir():
            key = read_key(path)
        else:
            key = _likeliest_key(read_report(report), sheets)
        result = score_answers(sheets, key, keep_all, notes)
    if out is not None:
        result.save(out)
    return result


def _likeliest_key(report: ReportClips, sheets: list[AnswerSheet]) -> Key:
    """Of this report's tests, take the one that most sheets answer, so that an error names the strays."""
    keys = [key_from_report(report, test) for test, _ in Counter(each.test for each in sheets).most_common()]
    clips = [each["clip"] for sheet in sheets for each in sheet.answers]
    return next((key for key in keys if key.clips.index.isin(clips).any()), keys[0])
