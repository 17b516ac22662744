"""Where each candidate came from, as told by its columns, its name, its waveform and its voice."""

from dataclasses import dataclass

import numpy as np
import torch

from protovox.corpus.embeddings import MOST_HELD
from protovox.evaluation.clipset import ClipSet, positions
from protovox.evaluation.known_voices import Heard, KnownVoices
from protovox.splits.copies import Matches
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
    known: Codes  # (4, clips): the speakers that it came from, by its columns, name or waveform
    suspected: Codes  # (5, clips): the same, and also by its voice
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

    heard = voices.hear(clips.embedding, intended)
    groups = encode(encode(column("speaker")) * len(voices.names) + heard.speaker)
    group_likeness = mean_by(groups, heard.likeness)[groups]
    alike = (group_likeness >= _CONFIDENCE) | (~claims_own & (heard.likeness >= _DOUBT))
    alike |= claims_own & (named < 0) & (group_likeness >= (_DOUBT + _CONFIDENCE) / 2)
    suspected = np.stack([named, by_copy, by_source, by_name, np.where(alike, heard.speaker, -1)])

    speaker = _first_known(by_copy, intended)
    unexplained = (speaker < 0) & ~(claims_own & bool(real.named_speakers)) & (group_likeness >= _CONFIDENCE)
    if (
        unexplained.any()
        and _strangeness(clips, voices, np.flatnonzero(unexplained)) < _CLOSER_THAN_STRANGERS
    ):
        speaker = np.where(unexplained, heard.speaker, speaker)
    imitated = np.unique(speaker[(speaker >= 0) & (np.mean(speaker >= 0) > 0.5)])
    made_from = np.stack([matches.originals, source])
    tied_to = _first_known(matches.originals, source, named_after)
    return Origins(matches, made_from, tied_to, intended, heard, suspected[:-1], suspected, imitated)


def _strangeness(clips: ClipSet, voices: KnownVoices, rows: Codes) -> float:
    rows = np.sort(clips.rng().permutation(rows)[:MOST_HELD])
    return voices.strangeness(torch.from_numpy(clips.embedding.take(rows).voice))


def _first_known(*options: Codes) -> Codes:
    return np.select([option >= 0 for option in options], options, default=-1)
