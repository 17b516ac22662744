"""A corpus's fingerprints, and their search: shortlists by autocorrelation and contour, then alignment."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock

import numpy as np

from protovox.audio.clip import Clip
from protovox.audio.decode import decode
from protovox.audio.fingerprint import Fingerprint, fingerprint, spectrogram_match, waveform_match
from protovox.audio.rescaled import MOST_CHANGE, fit_rescaling, resampled_match
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Rows
from protovox.encoders.cache import cache_file
from protovox.errors import InputError
from protovox.splits.neighbours import most_alike, top
from protovox.stats.scores import Codes, Floats, Matrix
from protovox.storage.spill import SpillFile

# Short clips resemble each other by chance, so the correlation that makes a copy falls with length.
SHORTEST_SECONDS = 0.14  # below this, only an unaltered copy counts
_SECONDS, _WAVEFORM_MATCH = (SHORTEST_SECONDS, 0.22, 0.7, 1.2), np.arctanh((0.99, 0.95, 0.95, 0.8))
_SPECTROGRAM_MATCH, _SENTENCE_SECONDS = np.arctanh(0.81), 1.0
_LEAST_ECHO, _LEAST_PITCH = 0.5, 0.7
# A search over tempo and pitch gives second takes more chances to fit, so it needs higher correlations.
_RESCALED_MATCH, _RESAMPLED_MARGIN = np.arctanh((0.97, 0.92, 0.92, 0.86)), 1.1  # the margin multiplies z
_LEAST_CONTOUR, _MOST_CONTOURS = 0.82, 3  # a shortlist of so many clips, if their contours correlate so well
_MOST_DISTANCE = 2.0  # of a shortlisted contour from the clip's, in squared distances of the nearest
_LEAST_RESAMPLED = 0.72  # correlation of the harmonics, below which the waveforms are not worth aligning
# A fingerprint holds the audio's low band, 30 MB an hour. Those that fit in neither place are made again.
_KEPT_BYTES, _SPILLED_BYTES = 2**26, 2**32  # in memory, and in a temporary file
_PAGE = 1024  # numbers in a row of that file
_seeking = Lock()

Match = tuple[float, float, int]  # strength, correlation, and row or -1


class Kept:
    """The fingerprints that were made, as far as there is room: the first in memory, and then on disk."""

    def __init__(self, prints: dict[Clip, Fingerprint] | None = None) -> None:
        self.prints, self._room = prints or {}, _KEPT_BYTES
        self._spilled: dict[Clip, range] = {}  # rows of the file
        self._free = range(_SPILLED_BYTES // (4 * _PAGE))

    def __contains__(self, clip: Clip) -> bool:
        return clip in self.prints or clip in self._spilled

    def get(self, clip: Clip) -> Fingerprint | None:
        """Return the clip's fingerprint, if it was kept."""
        if (rows := self._spilled.get(clip)) is None:
            return self.prints.get(clip)
        with _seeking:
            return Fingerprint.unpacked(
                next(self._file.read_rows((_PAGE,), len(rows), np.array(rows))).ravel()
            )

    def offer(self, clip: Clip, found: Fingerprint) -> None:
        """Keep the fingerprint if there is room."""
        if clip in self:
            return
        numbers = found.packed()
        if self._room > 0:
            self.prints[clip], self._room = found, self._room - numbers.nbytes
        elif (count := -(-len(numbers) // _PAGE)) <= len(self._free):
            with _seeking:
                rows, self._free = self._free[:count], self._free[count:]
                try:
                    self._file.write(np.resize(numbers, count * _PAGE), 4 * _PAGE * rows.start)
                    self._spilled[clip] = rows
                except (InputError, OSError):  # the disk is full
                    self._free = range(0)

    @cached_property
    def _file(self) -> SpillFile:
        return SpillFile(cache_file().parent)


@dataclass(frozen=True)
class _Index:
    """What the shortlists are drawn from, with a row for each clip."""

    echoes: Matrix
    pitches: Matrix
    contours: Matrix
    log_spreads: Floats
    typical_seconds: float


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """The fingerprints of a corpus. Each is made when it is first needed."""

    corpus: Corpus
    kept: Kept = field(default_factory=Kept)

    def __len__(self) -> int:
        return len(self.corpus)

    def __getitem__(self, row: int) -> Fingerprint:
        clip = (self.corpus.clips or ())[row]
        return self.kept.get(clip) or fingerprint(decode(clip).samples)

    def take(self, rows: Rows) -> "Fingerprints":
        """Return the fingerprints of the given rows."""
        return replace(self, corpus=self.corpus.take(rows))

    def numbered(self) -> Iterator[tuple[int, Fingerprint]]:
        """Yield each row's number and fingerprint, in any order."""
        clips = self.corpus.clips or ()
        is_kept = np.array([clip in self.kept for clip in clips], dtype=bool)
        yield from ((row, self[row]) for row in np.flatnonzero(is_kept).tolist())
        rest = np.flatnonzero(~is_kept)
        for position, found in self.corpus.take(rest).map_audio(fingerprint):
            self.kept.offer(clips[rest[position]], found)
            yield int(rest[position]), found

    @cached_property
    def _index(self) -> _Index:
        first, (seconds, spreads) = self[0], np.empty((2, len(self)))
        echoes, pitches, contours = (
            np.empty((len(self), len(x)), np.float32) for x in (first.echo, first.pitch, first.contour.shape)
        )
        for row, found in self.numbered():
            echoes[row], pitches[row], contours[row] = found.echo, found.pitch, found.contour.shape
            seconds[row], spreads[row] = found.seconds, found.contour.spread_s
        return _Index(echoes, pitches, contours, np.log(spreads), float(np.median(seconds)))

    def original_of(self, clip: Fingerprint, hints: Iterable[int] = ()) -> Match:
        """Return the best match here for a clip from elsewhere, which may have another speed, tempo or pitch.

        `hints` are rows that are tried whatever the shortlists say, such as the clip's `source`; -1 is none.
        """
        hinted, echoes, pitches = (
            {int(row) for row in hints if row >= 0},
            self._index.echoes,
            self._index.pitches,
        )
        by_echo, by_pitch = (echoes @ clip.echo)[None], (pitches @ clip.pitch)[None]
        excerpt = clip.seconds < 0.7 * self._index.typical_seconds  # which needs a deeper shortlist
        same_echo = (
            _above(*top(by_echo + by_pitch / 2, 8), 0) if excerpt else _above(*top(by_echo, 2), _LEAST_ECHO)
        )
        best = self._best(clip, same_echo, _above(*top(by_pitch, 2), _LEAST_PITCH) | hinted, excerpt)
        return best if best[0] >= 1 else self._rescaled_original(clip, hinted) or best

    def _rescaled_original(self, clip: Fingerprint, hinted: set[int]) -> Match | None:
        """The first row with a like contour, or hinted, of which the whole clip is a rescaled copy."""
        in_reach = np.abs(self._index.log_spreads - np.log(clip.contour.spread_s)) < 1.2 * MOST_CHANGE
        (scores,), (alike,) = top(
            np.where(in_reach, self._index.contours @ clip.contour.shape, -1)[None], _MOST_CONTOURS
        )
        least = max(_LEAST_CONTOUR, 1 - _MOST_DISTANCE * (1 - scores[0]))
        rows = dict.fromkeys(
            [*(row for row in sorted(hinted) if in_reach[row]), *alike[scores >= least].tolist()]
        )
        if not rows or clip.seconds < SHORTEST_SECONDS:
            return None
        harmonics = clip.spectrogram()
        for row in rows:
            strength, correlation = _rescaled_trial(clip, harmonics, self[row])
            if strength >= 1:
                return strength, correlation, row
        return None

    def twins(self) -> Iterator[tuple[int, Match]]:
        """Yield each row's best match among the other rows, at the same speed and pitch."""
        echoes, pitches = self._index.echoes, self._index.pitches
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
            by_waveform = excerpt or self._index.echoes[row] @ clip.echo > 0.2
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
    return [(_strength(found, needed), found) for found, needed in trials]


def _rescaled_trial(clip: Fingerprint, harmonics: Matrix, other: Fingerprint) -> tuple[float, float]:
    """Strength and correlation once a change of tempo and pitch is undone."""
    seconds = min(clip.seconds, other.seconds)
    if seconds < SHORTEST_SECONDS:
        return 0.0, 0.0
    fit = fit_rescaling(clip, harmonics, other)
    strength = _strength(fit.correlation, np.interp(seconds, _SECONDS, _RESCALED_MATCH))
    if (
        strength >= 1
        or fit.correlation < _LEAST_RESAMPLED
        or abs(fit.tempo / fit.pitch - 1) > MOST_CHANGE / 2
    ):
        return strength, fit.correlation
    found = resampled_match(clip, other)  # tempo and pitch changed alike, so the very waveform may be shared
    return _strength(found, _RESAMPLED_MARGIN * np.interp(seconds, _SECONDS, _WAVEFORM_MATCH)), found


def _strength(correlation: float, needed: float) -> float:
    """The correlation's Fisher z over that which is `needed` for a copy."""
    return float(np.arctanh(np.clip(correlation, 0, 1 - 1e-7)) / needed)
