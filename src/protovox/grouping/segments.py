"""Duplicates in a corpus that may hold very short segments, such as phones."""

import hashlib

import numpy as np

from protovox.corpus.corpus import Corpus
from protovox.grouping.copies import duplicate_groups
from protovox.grouping.folds import join
from protovox.stats.scores import Codes

_BRIEF_S = 0.25  # a few periods of one vowel correlate with another speaker's by chance


def duplicates_of(corpus: Corpus) -> Codes:
    """As `duplicate_groups`, but a brief segment is a duplicate only of one with the very same samples."""
    if corpus.clips is None or "end" not in corpus.table:
        return duplicate_groups(corpus)
    is_brief = (corpus.table["end"] - corpus.table["start"].fillna(0) < _BRIEF_S).to_numpy()
    brief, others = np.flatnonzero(is_brief), np.flatnonzero(~is_brief)
    keys = np.full(len(corpus), "", dtype=object)
    for position, samples in corpus.take(brief).waveforms():
        if np.ptp(samples):
            keys[brief[position]] = hashlib.sha256(samples.tobytes()).hexdigest()
    if len(others):
        keys[others] = duplicate_groups(corpus.take(others)).astype(str)
    return join(keys)
