"""Which clips are copies of which: a shortlist by autocorrelation, confirmed by aligning the signals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from protovox.audio.fingerprint import Fingerprint, fingerprint, spectrogram_match, waveform_match
from protovox.corpus.corpus import Corpus
from protovox.corpus.vectors import Vectors
from protovox.grouping.folds import components
from protovox.stats.scores import Codes, Floats

# Short clips resemble each other by chance, so the correlation that makes a copy falls with length.
SHORTEST_SECONDS = 0.14  # below this, only an unaltered copy counts
_SECONDS, _WAVEFORM_MATCH = (SHORTEST_SECONDS, 0.22, 0.7, 1.2), np.arctanh((0.99, 0.95, 0.95, 0.8))
_SPECTROGRAM_MATCH, _SENTENCE_SECONDS = np.arctanh(0.81), 1.0
_BLOCK = 512


@dataclass(frozen=True)
class Matches:
    """Each clip's most likely original."""

    rows: Codes  # -1 where nothing came close
    correlation: Floats
    strength: Floats  # the correlation's Fisher z over that which makes a copy

    @property
    def originals(self) -> Codes:
        """The original's row for a copy, else -1."""
        return np.where(self.strength >= 1, self.rows, -1)


def fingerprints(corpus: Corpus) -> list[Fingerprint]:
    found = {row: fingerprint(samples) for row, samples in corpus.waveforms()}
    return [found[row] for row in range(len(corpus))]


def match_audio(clips: Sequence[Fingerprint], originals: Sequence[Fingerprint]) -> Matches:
    """Match each clip against the originals; given the same list twice, against the others in it."""
    echo, pitch = (np.stack([getattr(each, part) for each in originals]) for part in ("echo", "pitch"))
    typical_seconds = float(np.median([each.seconds for each in originals]))
    best = []
    for start in range(0, len(clips), _BLOCK):
        block = clips[start : start + _BLOCK]
        echoes = np.stack([clip.echo for clip in block]) @ echo.T
        pitches = np.stack([clip.pitch for clip in block]) @ pitch.T
        if clips is originals:
            np.fill_diagonal(echoes[:, start:], -np.inf)
            np.fill_diagonal(pitches[:, start:], -np.inf)
        for clip, by_echo, by_pitch in zip(block, echoes, pitches, strict=True):
            excerpt = clips is not originals and clip.seconds < 0.7 * typical_seconds
            best.append(max(_trials(clip, originals, by_echo, by_pitch, excerpt), default=(0.0, 0.0, -1)))
    strength, correlation, rows = (np.array(column) for column in zip(*best, strict=True))
    return Matches(rows, correlation, strength)


def _trials(
    clip: Fingerprint, originals: Sequence[Fingerprint], by_echo: Floats, by_pitch: Floats, excerpt: bool
) -> Iterator[tuple[float, float, int]]:
    """Strength, correlation and row of each alignment worth trying. An excerpt needs a deeper shortlist."""
    same_pitch = _top(by_pitch, 2, least=0.7)
    same_echo = _top(by_echo + by_pitch / 2, 8, least=0) if excerpt else _top(by_echo, 2, least=0.5)
    for row in sorted({*same_echo, *same_pitch}):
        seconds = min(clip.seconds, originals[row].seconds)
        if seconds < SHORTEST_SECONDS:
            a, b = clip.low_band, originals[row].low_band
            if len(a) == len(b) and np.allclose(a, b, atol=0.02):
                yield 2.0, 1.0, row
            continue
        trials = []
        if excerpt or by_echo[row] > 0.2:
            trials.append(
                (waveform_match(clip, originals[row]), np.interp(seconds, _SECONDS, _WAVEFORM_MATCH))
            )
        if row in same_pitch and seconds >= _SENTENCE_SECONDS:
            trials.append((spectrogram_match(clip, originals[row]), _SPECTROGRAM_MATCH))
        for correlation, needed in trials:
            yield float(np.arctanh(np.clip(correlation, 0, 1 - 1e-7)) / needed), correlation, row


def _top(scores: Floats, count: int, least: float) -> list[int]:
    rows = np.flatnonzero(scores > least)
    return rows[np.argsort(-scores[rows], kind="stable")[:count]].tolist()


def match_vectors(clips: Vectors, originals: Vectors) -> Matches:
    """Without audio only unaltered copies show: vectors all but equal, as seen from the corpus mean."""
    centre = originals.mean(axis=0)
    a, b = (x - centre for x in (clips, originals))
    a, b = (x / (np.linalg.norm(x, axis=1, keepdims=True) + 1e-20) for x in (a, b))
    rows = np.empty(len(a), dtype=np.intp)
    for start in range(0, len(a), _BLOCK):
        cosines = a[start : start + _BLOCK] @ b.T
        if clips is originals:
            np.fill_diagonal(cosines[:, start:], -np.inf)
        rows[start : start + _BLOCK] = cosines.argmax(axis=1)
    gap = np.linalg.norm(clips - originals[rows], axis=1)
    tolerance = min(0.045, clips.shape[1] / 8000)  # in few dimensions, clips come close by chance
    same = gap <= tolerance * np.linalg.norm(originals[rows] - centre, axis=1)
    return Matches(np.where(same, rows, -1), same.astype(float), same.astype(float))


def link_duplicates(matches: Matches) -> Codes:
    """A group number for each row, from a corpus's matches with itself."""
    copies = np.flatnonzero(matches.originals >= 0)
    return components(len(matches.rows), copies, matches.rows[copies])


def duplicate_groups(corpus: Corpus) -> Codes:
    """A group number for each row; copies of one recording, altered or not, share theirs."""
    if corpus.clips is None and corpus.embedding is not None:
        vectors = corpus.embedding.content
        return link_duplicates(match_vectors(vectors, vectors))
    prints = fingerprints(corpus)
    return link_duplicates(match_audio(prints, prints))
