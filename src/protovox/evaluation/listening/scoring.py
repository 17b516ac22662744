"""From listeners' files to results: match them with the key, screen the listeners, and average."""

from dataclasses import replace

import pandas as pd

from protovox.errors import InputError
from protovox.evaluation.listening.answers import (
    AnswerSheet,
    check_one_test,
    one_for_each_listener,
    response_table,
)
from protovox.evaluation.listening.key import Key
from protovox.evaluation.listening.mos import differences, mean_score, score_estimate
from protovox.evaluation.listening.questions import QUESTIONS
from protovox.evaluation.listening.report_clips import DESCRIPTION, PLACE
from protovox.evaluation.listening.results import ListeningResults, SystemScore
from protovox.evaluation.listening.screening import LEAST_PANEL, Listener, screen_listeners
from protovox.stats.intervals import Estimate
from protovox.text import counted, listed, quoted

_LEAST_SENTENCES = 4  # with fewer, as in a corpus of one carrier phrase, clips take their place
_RESPONSE_COLUMNS = [
    "listener",
    "used",
    "position",
    "answer",
    "score",
    "reaction_s",
    "system",
    "role",
    "sentence",
]


def score_answers(sheets: list[AnswerSheet], key: Key, keep_all: bool, notes: list[str]) -> ListeningResults:
    """Score one test. `notes` are those that reading the files gave."""
    check_one_test(sheets, key)
    sheets, repeats = one_for_each_listener(sheets)
    question, trials = QUESTIONS[sheets[0].question], sheets[0].trials
    has_scale, responses = bool(question.scale), response_table(sheets, key)
    listeners = screen_listeners(responses, [sheet.listener for sheet in sheets], trials, has_scale)
    if keep_all:
        listeners = [replace(each, used=each.answers > 0) for each in listeners]
    notes = [*notes, *repeats, *_panel_notes(listeners, trials)]
    if responses.loc[responses["role"] != "real", "sentence"].nunique() < _LEAST_SENTENCES:
        responses["sentence"] = responses["name"]
        notes.append(
            "With so few sentences, the intervals are over clips, and hold for these sentences only."
        )
    responses["used"] = responses["listener"].map({each.name: each.used for each in listeners})

    used = responses[responses["used"]]
    groups = sorted(used.groupby("system"), key=lambda group: -group[1]["score"].mean())
    means = {name: mean_score(rows, has_scale) for name, rows in groups}
    systems = [
        SystemScore(
            name=name,
            role=rows["role"].iloc[0],
            score=score_estimate(means[name], len(rows), has_scale),
            clips=rows["clip"].nunique(),
            ratings=len(rows),
            own_scores={
                title: Estimate(*(each.get(part) for part in ("value", "low", "high", "reason")))
                for title, each in key.scores.get(name, {}).items()
            },
        )
        for name, rows in groups
    ]
    return ListeningResults(
        test=key.test,
        question=sheets[0].question,
        systems=systems,
        differences=differences(means, has_scale),
        listeners=listeners,
        notes=notes,
        ratings=_ratings(used, question.column),
        responses=_filled(responses[[*_RESPONSE_COLUMNS, *PLACE, *DESCRIPTION]]),
    )


def _panel_notes(listeners: list[Listener], trials: int) -> list[str]:
    used, notes = [each for each in listeners if each.used], []
    if not used:
        lines = "".join(f"\n  {quoted(each.name)} {each.findings}." for each in listeners)
        raise InputError(
            f"No listener is left to score:{lines}\nAdd listeners, or use these with --keep-all."
        )
    if partial := [each.name for each in used if each.answers < trials]:
        notes.append(
            f"Used the unfinished answers of {counted(len(partial), 'listener')}: {listed(partial)}."
        )
    if len(used) == 1:
        notes.append("With one listener there are no intervals, and no difference can be tested.")
    elif len(listeners) < LEAST_PANEL:
        notes.append(f"It takes {LEAST_PANEL} listeners to check each of them against the others.")
    return notes


def _ratings(used: pd.DataFrame, column: str) -> pd.DataFrame:
    """Real clips stay out, since `evaluate` would find them to be copies."""
    by_clip = used[used["role"] != "real"].groupby(["system", *PLACE, *DESCRIPTION])["score"]
    table = by_clip.agg(**{column: "mean", "listeners": "count"}).reset_index()
    return _filled(table[[*PLACE, "system", *DESCRIPTION, column, "listeners"]])


def _filled(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[:, (table != "").any()]
