"""Which clips are copies of which, by their audio or else by their embeddings."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import MOST_HELD, EmbeddingMatrix, Embeddings, Rows
from protovox.splits.fingerprints import Fingerprints, Match
from protovox.splits.folds import components, join
from protovox.splits.neighbours import most_alike
from protovox.stats.scores import Codes, Floats

_BRIEF_S = 0.25  # a few periods of one vowel correlate with another speaker's by chance
_SKETCH = 128  # dimensions, which keep a distance to within a tenth or so


@dataclass(frozen=True)
class Matches:
    """Each clip's most likely original."""

    rows: Codes  # -1 where nothing came close
    correlation: Floats
    strength: Floats  # the correlation's Fisher z over that which makes a copy

    @classmethod
    def of(cls, found: Iterable[tuple[int, Match]]) -> "Matches":
        """Collect each row's match; they may arrive in any order."""
        matches = (match for _, match in sorted(found))
        strength, correlation, rows = (np.array(column) for column in zip(*matches, strict=True))
        return cls(rows, correlation, strength)

    @property
    def originals(self) -> Codes:
        """The row of each copy's original, and -1 for the other clips."""
        return np.where(self.strength >= 1, self.rows, -1)

    def take(self, rows: Rows) -> "Matches":
        """Return the matches of the given rows."""
        return Matches(self.rows[rows], self.correlation[rows], self.strength[rows])


def match_audio(clips: Fingerprints, originals: Fingerprints, hints: Codes | None = None) -> Matches:
    """Match each clip against the originals; given the same ones twice, against the others among them.

    `hints` holds rows of the originals to try for each clip, or -1. Shape: (clips,) or (clips, any).
    """
    if clips is originals:
        return Matches.of(clips.twins())
    hinted = np.empty((len(clips), 0), np.intp) if hints is None else hints.reshape(len(clips), -1)
    return Matches.of((row, originals.original_of(clip, hinted[row])) for row, clip in clips.numbered())


def match_embeddings(clips: Embeddings, originals: Embeddings) -> Matches:
    """Match clips without audio. That finds only unaltered copies, whose embeddings are all but equal."""
    centre = originals.take(np.arange(0, len(originals), -(-len(originals) // MOST_HELD))).content.mean(0)
    size = len(centre)
    axes = np.linalg.qr(np.random.default_rng(0).standard_normal((size, min(size, _SKETCH)), np.float32))[0]

    def sketch(block: Embeddings) -> EmbeddingMatrix:
        return (block.content - centre) @ axes

    (theirs,) = originals.each(lambda _, block: (sketch(block),))
    lengths = np.linalg.norm(theirs, axis=1)
    unit = theirs / (lengths[:, None] + 1e-20)
    tolerance = min(0.045, size / 8000)  # in few dimensions, clips come close by chance

    def confirmed(own: EmbeddingMatrix, rows: Codes) -> Codes:
        return np.where(np.linalg.norm(own - theirs[rows], axis=1) <= tolerance * lengths[rows], rows, -1)

    if clips is originals:
        rows = confirmed(theirs, most_alike(unit, 1, unit)[1][:, 0])
    else:
        (rows,) = clips.each(lambda _, block: (confirmed(own := sketch(block), (own @ unit.T).argmax(1)),))
    return Matches(rows, (rows >= 0).astype(float), (rows >= 0).astype(float))


def link_duplicates(matches: Matches) -> Codes:
    """Return a group number for each row, from a corpus's matches with itself."""
    copies = np.flatnonzero(matches.originals >= 0)
    return components(len(matches.rows), copies, matches.rows[copies])


def find_duplicates(corpus: Corpus, fingerprints: Fingerprints | None = None) -> Codes:
    """Number the groups of rows that are copies of one recording, altered or not.

    A brief segment is a duplicate only of one with the very same samples.
    """
    if corpus.clips is None and corpus.embedding is not None:
        return link_duplicates(match_embeddings(corpus.embedding, corpus.embedding))
    fingerprints = fingerprints or Fingerprints(corpus)
    if "end" not in corpus.table:
        return link_duplicates(match_audio(fingerprints, fingerprints))
    is_brief = (corpus.table["end"] - corpus.table["start"].fillna(0) < _BRIEF_S).to_numpy()
    brief, others = np.flatnonzero(is_brief), np.flatnonzero(~is_brief)
    keys = np.full(len(corpus), "", dtype=object)
    for position, samples in corpus.take(brief).waveforms():
        if np.ptp(samples):
            keys[brief[position]] = hashlib.sha256(samples.tobytes()).hexdigest()
    if len(others):
        longer = fingerprints.take(others) if len(brief) else fingerprints
        keys[others] = link_duplicates(match_audio(longer, longer)).astype(str)
    return join(keys)
