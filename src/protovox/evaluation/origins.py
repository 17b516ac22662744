"""Where each candidate came from, as told by its columns, its name, its waveform and its voice."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from protovox.corpus.corpus import Texts
from protovox.evaluation.clipset import ClipSet
from protovox.evaluation.known_voices import Heard, KnownVoices
from protovox.grouping.copies import Matches
from protovox.stats.scores import Codes, encode, mean_by

# On the scale of `Heard.likeness`. Doubt keeps a clip out of training; only confidence changes the yardstick.
_DOUBT, _CONFIDENCE = 0.5, 0.72
_CLOSER_THAN_STRANGERS = 0.95


@dataclass(frozen=True)
class Origins:
    """Rows of the real corpus and numbers of its speakers, -1 where unknown."""

    matches: Matches
    made_from: Codes  # (2, clips): the row that it is a copy of, and the one that `source` gives
    tied_to: Codes  # one of those rows, or else the row whose name it carries
    intended: Codes  # the speaker that it should sound like
    heard: Heard
    known: NDArray[np.bool_]  # (clips, real speakers): came from, by its columns, name or waveform
    suspected: NDArray[np.bool_]  # the same, and also by its voice
    imitated: Codes  # the real speakers that the set as a whole imitates; none if its voices are new


def trace(clips: ClipSet, voices: KnownVoices, matches: Matches) -> Origins:
    real, column = voices.reference.real, clips.corpus.column
    paths = real.corpus.column("path")
    source, named_after = positions(column("source"), paths), positions(column("named_after"), paths)
    named = positions(column("speaker"), voices.names) if real.named_speakers else np.full(len(clips), -1)
    speaker_of_row = np.append(voices.of_real, -1)
    by_copy, by_source, by_name = (speaker_of_row[rows] for rows in (matches.originals, source, named_after))
    claims_own = column("speaker") != ""
    intended = np.where(claims_own & bool(real.named_speakers), named, _first_known(by_source, by_name))

    heard = voices.hear(clips.voice)
    groups = encode(encode(column("speaker")) * len(voices.names) + heard.speaker)
    group_likeness = mean_by(groups, heard.likeness)[groups]
    alike = (group_likeness >= _CONFIDENCE) | (~claims_own & (heard.likeness >= _DOUBT))
    alike |= claims_own & (named < 0) & (group_likeness >= (_DOUBT + _CONFIDENCE) / 2)
    everyone = np.arange(len(voices.names))
    known = (np.stack([named, by_copy, by_source, by_name])[..., None] == everyone).any(axis=0)
    suspected = known | (alike[:, None] & (heard.speaker[:, None] == everyone))

    speaker = _first_known(by_copy, intended)
    unexplained = (speaker < 0) & ~(claims_own & bool(real.named_speakers)) & (group_likeness >= _CONFIDENCE)
    if unexplained.any() and voices.strangeness(clips.voice[unexplained]) < _CLOSER_THAN_STRANGERS:
        speaker = np.where(unexplained, heard.speaker, speaker)
    imitated = np.unique(speaker[speaker >= 0]) if np.mean(speaker >= 0) > 0.5 else everyone[:0]
    made_from = np.stack([matches.originals, source])
    tied_to = _first_known(matches.originals, source, named_after)
    return Origins(matches, made_from, tied_to, intended, heard, known, suspected, imitated)


def positions(values: Texts, known: Texts) -> Codes:
    """Where each value first stands in `known`; -1 if nowhere, or if it is empty."""
    index = {value: row for row, value in reversed(list(enumerate(known))) if value}
    return np.array([index.get(value, -1) for value in values], dtype=np.intp)


def _first_known(*options: Codes) -> Codes:
    return np.select([option >= 0 for option in options], options, default=-1)
