"""Each clip's faults: its measures against limits that the real corpus sets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from protovox.audio.signal import TONE_PURITY, Signal
from protovox.evaluation.clips.alignment import Piece
from protovox.evaluation.clips.suspects import Span
from protovox.evaluation.clips.words import ClipWords
from protovox.stats.scores import encode
from protovox.text import quoted

WRONG_WORDS = ("skipped_words", "added_words", "replaced_words", "repeated_words")
BROKEN = ("cut_off", "long_gap", "trailing_sound", "silent", "not_speech")

Signals = Sequence[Signal] | NDArray[np.floating]  # a row for each clip
Words = Sequence[ClipWords | None] | None

_QUANTILE = 0.98  # of the real clips, so that a few broken ones among them set no limit
_MARGIN, _MARGIN_DB = 1.2, 3.0  # beyond that quantile
# Real readers depart from their texts too, so the limit on words is also bounded by a lower quantile.
_BULK_FACTOR, _BULK = 1.6, 0.9
_FOLDS = 10  # in which the real clips are held out
_FAINT_DB = 25  # silence is noise this far below the real clips, or any sound so far below the softest
_SUSTAINED_DB = 4.0  # a spectrum that varies less is one sustained sound, which may end anywhere
_WORD_S = 1.1  # a corpus of clips up to this long holds single words, which are often trimmed tightly,
_SHORT_S = 0.6  # and so may any clip this short be
_WORD_END_DB = -6.0  # the limit on their ends, and on the end of a last word that was recognised
_QUOTED_LETTERS = 60  # at most, in a message


class Fault(NamedTuple):
    """One fault of a clip. The times are None if it concerns the whole clip."""

    code: str
    message: str
    start_s: float | None = None
    end_s: float | None = None


@dataclass(frozen=True)
class Limits:
    """The measures beyond which a clip has a fault. The defaults are the floors."""

    level_db: float = -60.0  # below which anything is silence
    faint_db: float = -50.0  # below which noise is
    purity: float = TONE_PURITY
    gap_s: float = 1.4
    end_db: float = -22.0
    tail_s: float = 0.6
    edit: float = 14.0
    repeat: float = 0.55
    surplus_s: float = 0.6
    last_surplus_s: float = 0.7


def fit_limits(signals: Signals, words: Words = None) -> Limits:
    """Set each limit just beyond what nearly all real clips stay within, and never tighter than its floor."""
    floor, table = Limits(), _table(signals)
    if not len(table):
        return floor
    kept = table[:, Signal._fields.index("level_db")] > floor.level_db
    real = dict(zip(Signal._fields, (table[kept] if kept.mean() > 0.5 else table).T, strict=True))
    read = [each for each in words or () if each]
    edits = [max((edit.score for edit in each.edits), default=0) for each in read]
    single_words = np.median(real["seconds"]) <= _WORD_S
    return Limits(
        level_db=min(floor.level_db, -_high(-real["level_db"]) - _FAINT_DB),
        faint_db=float(np.median(real["level_db"])) - _FAINT_DB,
        purity=max(floor.purity, 1 - (1 - _high(real["purity"])) / 2),
        gap_s=max(floor.gap_s, _MARGIN * _high(real["gap_s"])),
        end_db=max(_WORD_END_DB if single_words else floor.end_db, _high(real["end_db"]) + _MARGIN_DB),
        tail_s=max(floor.tail_s, _MARGIN * _high(real["tail_s"])),
        edit=max(floor.edit, min(_high(edits), _BULK_FACTOR * _high(edits, _BULK))),
        repeat=max(floor.repeat, _high([each.repeat.score for each in read])),
        surplus_s=max(floor.surplus_s, _MARGIN * _high([each.surplus.score for each in read])),
        last_surplus_s=max(floor.last_surplus_s, _MARGIN * _high([each.tail.score for each in read])),
    )


def find_faults(signals: Signals, words: Words, limits: Limits) -> list[list[Fault]]:
    """List each clip's faults, in the order in which they are heard. A sound clip has none."""
    table = _table(signals)
    return [
        _clip_faults(Signal(*row.tolist()), read, limits)
        for row, read in zip(table, words or [None] * len(table), strict=True)
    ]


def held_out_faults(signals: Signals, words: Words, speakers: ArrayLike | None = None) -> list[list[Fault]]:
    """Judge each real clip by limits from other speakers, or from other clips if there is one speaker."""
    table = _table(signals)
    groups = np.zeros(0, int) if speakers is None else encode(np.asarray(speakers))
    folds = (groups if groups.any() else np.arange(len(table))) % _FOLDS
    faults: list[list[Fault]] = [[] for _ in table]
    for fold in np.unique(folds):
        held, rest = np.flatnonzero(folds == fold).tolist(), np.flatnonzero(folds != fold).tolist()
        limits = fit_limits(table[rest], words and [words[row] for row in rest])
        judged = find_faults(table[held], words and [words[row] for row in held], limits)
        for row, found in zip(held, judged, strict=True):
            faults[row] = found
    return faults


def _table(signals: Signals) -> NDArray[np.float32]:
    return np.asarray(signals, np.float32).reshape(-1, len(Signal._fields))


def _high(values: Sequence[float] | NDArray[np.floating], quantile: float = _QUANTILE) -> float:
    return float(np.quantile(values, quantile, method="lower")) if len(values) else 0.0


def _clip_faults(signal: Signal, words: ClipWords | None, limits: Limits) -> list[Fault]:
    if signal.level_db < limits.level_db or (signal.is_noise() and signal.level_db < limits.faint_db):
        return [Fault("silent", "The clip is silent.")]
    if signal.is_noise():
        return [Fault("not_speech", "The clip is noise, not speech.")]
    if signal.is_tone(limits.purity):
        return [Fault("not_speech", "The clip is a steady tone, not speech.")]
    faults = _word_faults(signal, words, limits) if words else []
    if signal.gap_s > limits.gap_s:
        start, end = signal.gap_start_s, signal.gap_start_s + signal.gap_s
        faults.append(Fault("long_gap", f"There is a pause of {signal.gap_s:.1f} s.", start, end))
    if not any(fault.code in ("cut_off", "trailing_sound") for fault in faults):
        faults += _end_faults(signal, words, limits)
    return sorted(faults, key=lambda fault: fault.start_s or 0)


def _end_faults(signal: Signal, words: ClipWords | None, limits: Limits) -> Iterator[Fault]:
    whole = signal.seconds < _SHORT_S or bool(
        words and words.difference and words.difference[-1].kind in ("same", "added")
    )
    sustained = signal.change_db < _SUSTAINED_DB
    if signal.tail_s > limits.tail_s:
        message = f"A steady sound goes on for {signal.tail_s:.1f} s after the speech."
        yield Fault("trailing_sound", message, signal.tail_start_s, signal.tail_start_s + signal.tail_s)
    elif words and words.tail.score > limits.last_surplus_s and not _has_number(words.transcript[-4:]):
        yield Fault("trailing_sound", "Sound goes on after the last word.", *words.tail[1:])
    elif not sustained and signal.end_db > max(limits.end_db, _WORD_END_DB if whole else -np.inf):
        yield Fault("cut_off", "The clip stops in the middle of a sound.", signal.end_s, signal.end_s)


def _word_faults(signal: Signal, words: ClipWords, limits: Limits) -> list[Fault]:
    pieces = words.difference
    differences = [n for n, piece in enumerate(pieces) if piece.kind != "same"]
    faults = [
        _edit_fault(pieces, n, edit, signal)
        for n, edit in zip(differences, words.edits, strict=True)
        if edit.score > limits.edit
    ]
    if words.repeat.score > limits.repeat and not any(fault.code == "repeated_words" for fault in faults):
        faults.append(Fault("repeated_words", "A stretch of speech is said twice.", *words.repeat[1:]))
    if words.surplus.score > limits.surplus_s and not faults and not _has_number(words.transcript):
        faults.append(
            Fault("added_words", "There is speech that the text does not account for.", *words.surplus[1:])
        )
    return faults


def _edit_fault(pieces: list[Piece], n: int, edit: Span, signal: Signal) -> Fault:
    (kind, asked, heard), times = pieces[n], (edit.start_s, edit.end_s)
    if len(pieces) == 1 and not heard:
        return Fault("not_speech", "No words are recognised in the clip.")
    if 0 < n == len(pieces) - 1 and 2 * len(heard) < len(asked):
        message = f"The clip ends before {_shown(asked)}."
        return Fault("cut_off", message, signal.end_s, signal.end_s)
    if kind == "skipped":
        return Fault("skipped_words", f"{_shown(asked)} is not said.", *times)
    if kind == "replaced":
        return Fault("replaced_words", f"{_shown(heard)} is said instead of {_shown(asked)}.", *times)
    before, after = (pieces[k].heard if 0 <= k < len(pieces) else "" for k in (n - 1, n + 1))
    if before.endswith(heard) or after.startswith(heard):
        return Fault("repeated_words", f"{_shown(heard)} is said twice.", *times)
    return Fault("added_words", f"{_shown(heard)} is said, but is not in the text.", *times)


def _has_number(text: str) -> bool:
    """Digits do not show how long a number takes to say."""
    return any(map(str.isdigit, text))


def _shown(words: str) -> str:
    return quoted(words if len(words) <= _QUOTED_LETTERS else words[:_QUOTED_LETTERS] + "…")
