"""A corpus's fingerprints, and their search: a shortlist by autocorrelation, confirmed by aligning."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from protovox.audio.clip import Clip
from protovox.audio.decode import decode
from protovox.audio.fingerprint import Fingerprint, fingerprint, spectrogram_match, waveform_match
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Rows, Vectors
from protovox.splits.neighbours import most_alike, top
from protovox.stats.scores import Codes, Floats

# Short clips resemble each other by chance, so the correlation that makes a copy falls with length.
SHORTEST_SECONDS = 0.14  # below this, only an unaltered copy counts
_SECONDS, _WAVEFORM_MATCH = (SHORTEST_SECONDS, 0.22, 0.7, 1.2), np.arctanh((0.99, 0.95, 0.95, 0.8))
_SPECTROGRAM_MATCH, _SENTENCE_SECONDS = np.arctanh(0.81), 1.0
_LEAST_ECHO, _LEAST_PITCH = 0.5, 0.7
_KEPT_BYTES = 2**28  # a fingerprint holds the audio's low band, so those past this are made again when needed

Match = tuple[float, float, int]  # strength, correlation, and row or -1


@dataclass(eq=False)
class Kept:
    prints: dict[Clip, Fingerprint] = field(default_factory=dict)
    room: int = _KEPT_BYTES

    def offer(self, clip: Clip, found: Fingerprint) -> None:
        if self.room > 0 and clip not in self.prints:
            self.prints[clip] = found
            self.room -= found.low_band.nbytes + found.echo.nbytes + found.pitch.nbytes


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """Each is made when it is first needed."""

    corpus: Corpus
    kept: Kept = field(default_factory=Kept)

    def __len__(self) -> int:
        return len(self.corpus)

    def __getitem__(self, row: int) -> Fingerprint:
        clip = (self.corpus.clips or ())[row]
        return self.kept.prints.get(clip) or fingerprint(decode(clip).samples)

    def take(self, rows: Rows) -> "Fingerprints":
        return replace(self, corpus=self.corpus.take(rows))

    def numbered(self) -> Iterator[tuple[int, Fingerprint]]:
        """In any order."""
        clips = self.corpus.clips or ()
        is_kept = np.array([clip in self.kept.prints for clip in clips], dtype=bool)
        yield from ((row, self[row]) for row in np.flatnonzero(is_kept).tolist())
        rest = np.flatnonzero(~is_kept)
        for position, found in self.corpus.take(rest).map_audio(fingerprint):
            self.kept.offer(clips[rest[position]], found)
            yield int(rest[position]), found

    @cached_property
    def _index(self) -> tuple[Vectors, Vectors, float]:
        """All the echoes and pitches, and the median length."""
        seconds = np.empty(len(self))
        echoes, pitches = (np.empty((len(self), len(x)), np.float32) for x in (self[0].echo, self[0].pitch))
        for row, found in self.numbered():
            echoes[row], pitches[row], seconds[row] = found.echo, found.pitch, found.seconds
        return echoes, pitches, float(np.median(seconds))

    def original_of(self, clip: Fingerprint) -> Match:
        """The best match here for a clip from elsewhere. An excerpt needs a deeper shortlist."""
        echoes, pitches, typical_seconds = self._index
        by_echo, by_pitch = (echoes @ clip.echo)[None], (pitches @ clip.pitch)[None]
        excerpt = clip.seconds < 0.7 * typical_seconds
        same_echo = (
            _above(*top(by_echo + by_pitch / 2, 8), 0) if excerpt else _above(*top(by_echo, 2), _LEAST_ECHO)
        )
        return self._best(clip, same_echo, _above(*top(by_pitch, 2), _LEAST_PITCH), excerpt)

    def twins(self) -> Iterator[tuple[int, Match]]:
        """Each row's best match among the other rows."""
        echoes, pitches, _ = self._index
        (by_echo, echo_rows), (by_pitch, pitch_rows) = (most_alike(x, 2, pitches) for x in (echoes, pitches))
        for row, clip in self.numbered():
            same_echo = _above(by_echo[row], echo_rows[row], _LEAST_ECHO)
            yield (
                row,
                self._best(clip, same_echo, _above(by_pitch[row], pitch_rows[row], _LEAST_PITCH), False),
            )

    def _best(self, clip: Fingerprint, same_echo: set[int], same_pitch: set[int], excerpt: bool) -> Match:
        matches = [(0.0, 0.0, -1)]
        for row in same_echo | same_pitch:
            by_waveform = excerpt or self._index[0][row] @ clip.echo > 0.2
            matches += [(*trial, row) for trial in _trials(clip, self[row], by_waveform, row in same_pitch)]
        return max(matches)


def _above(scores: Floats, rows: Codes, least: float) -> set[int]:
    return set(rows[scores > least].tolist())


def _trials(
    clip: Fingerprint, other: Fingerprint, by_waveform: bool, by_spectrogram: bool
) -> Iterable[tuple[float, float]]:
    """Strength and correlation of each alignment worth trying."""
    seconds, trials = min(clip.seconds, other.seconds), []
    if seconds < SHORTEST_SECONDS:
        a, b = clip.low_band, other.low_band
        return [(2.0, 1.0)] if len(a) == len(b) and np.allclose(a, b, atol=0.02) else []
    if by_waveform:
        trials.append((waveform_match(clip, other), np.interp(seconds, _SECONDS, _WAVEFORM_MATCH)))
    if by_spectrogram and seconds >= _SENTENCE_SECONDS:
        trials.append((spectrogram_match(clip, other), _SPECTROGRAM_MATCH))
    return [(float(np.arctanh(np.clip(found, 0, 1 - 1e-7)) / needed), found) for found, needed in trials]
