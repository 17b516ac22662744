"""Where each candidate came from, as told by its columns, its name, its waveform and its voice."""

from dataclasses import dataclass

import numpy as np
import torch

from protovox.corpus.embeddings import MOST_HELD
from protovox.evaluation.clipset import ClipSet, RealSet, positions
from protovox.evaluation.known_voices import Identified, KnownVoices
from protovox.evaluation.voices.real_voices import RealVoices
from protovox.splits.copies import Matches, match_audio, match_embeddings
from protovox.stats.scores import Codes, encode, mean_by

# On the scale of `Identified.likeness`. Doubt keeps a clip out of training; only confidence makes the
# baseline speaker-dependent.
_DOUBT, _CONFIDENCE = 0.5, 0.72
_CLOSER_THAN_STRANGERS = 0.95  # on the scale of `KnownVoices.strangeness`


@dataclass(frozen=True)
class Provenance:
    """Rows of the real corpus and numbers of its speakers, -1 where unknown."""

    matches: Matches
    made_from: Codes  # (2, clips): the row that it is a copy of, and the one that `source` gives
    tied_to: Codes  # one of those rows, or else the row whose name it carries
    intended: Codes  # the speaker that it should sound like
    identified: Identified  # the speaker that it does sound like
    known: Codes  # (4, clips): the speakers that it came from, by its columns, name or waveform
    suspected: Codes  # (5, clips): the same, and also by its voice
    imitated: Codes  # the real speakers that the set as a whole imitates; none if its voices are new


def trace(clips: ClipSet, real: RealSet, voices: KnownVoices, verifier: RealVoices) -> Provenance:
    """Find the real clip and the real speaker that each candidate came from or imitates.

    A name counts as imitation only if the `verifier` finds that speaker's voice in the clips that carry it.
    """
    column, paths = clips.corpus.column, real.corpus.column("path")
    matches = clips.matches or _match(clips, real)
    source, named_after = positions(column("source"), paths), positions(column("named_after"), paths)
    named = positions(column("speaker"), voices.names) if real.named_speakers else np.full(len(clips), -1)
    speaker_of_row = np.append(voices.of_real, -1)
    by_copy, by_source, by_name = (speaker_of_row[rows] for rows in (matches.originals, source, named_after))
    has_speaker = column("speaker") != ""
    is_named = has_speaker & bool(real.named_speakers)
    intended = np.where(is_named, named, _first_known(by_source, by_name))
    if len(voices.names) == 1:  # a clip that names no voice is meant to have the only one
        intended = np.where(is_named, intended, 0)
    identified = voices.identify(clips.embeddings, intended)

    groups = encode(encode(column("speaker")) * len(voices.names) + identified.speaker)
    group_likeness = mean_by(groups, identified.likeness)[groups]
    alike = (group_likeness >= _CONFIDENCE) | (~has_speaker & (identified.likeness >= _DOUBT))
    alike |= has_speaker & (named < 0) & (group_likeness >= (_DOUBT + _CONFIDENCE) / 2)
    suspected = np.stack([named, by_copy, by_source, by_name, np.where(alike, identified.speaker, -1)])

    names = np.append(voices.names, "")[intended]
    verified = verifier.match_names(clips.corpus, clips.embeddings, names)
    is_stranger = np.isin(names, [name for name, has_voice in verified.items() if not has_voice])
    speaker = _first_known(by_copy, np.where(is_stranger, -1, intended))
    unexplained = np.flatnonzero((speaker < 0) & (~is_named | is_stranger) & (group_likeness >= _CONFIDENCE))
    if len(unexplained) and _strangeness(clips, voices, unexplained) < _CLOSER_THAN_STRANGERS:
        speaker[unexplained] = identified.speaker[unexplained]
    imitated = np.unique(speaker[(speaker >= 0) & (np.mean(speaker >= 0) > 0.5)])
    made_from = np.stack([matches.originals, source])
    tied_to = _first_known(matches.originals, source, named_after)
    return Provenance(matches, made_from, tied_to, intended, identified, suspected[:-1], suspected, imitated)


def _match(clips: ClipSet, real: RealSet) -> Matches:
    if clips.fingerprints and real.fingerprints:
        return match_audio(clips.fingerprints, real.fingerprints)
    return match_embeddings(clips.embeddings, real.embeddings)


def _strangeness(clips: ClipSet, voices: KnownVoices, rows: Codes) -> float:
    rows = np.sort(clips.rng().permutation(rows)[:MOST_HELD])
    return voices.strangeness(torch.from_numpy(clips.embeddings.take(rows).voice))


def _first_known(*options: Codes) -> Codes:
    return np.select([option >= 0 for option in options], options, default=-1)
