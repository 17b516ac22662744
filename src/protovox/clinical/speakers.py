"""A corpus with one row for each speaker."""

from dataclasses import dataclass

import numpy as np

from protovox.corpus.corpus import Texts
from protovox.stats.scores import Codes, Floats, encode, mean_by

_MOST_SINGLE_FOLDS, _FOLDS = 60, 10


@dataclass(frozen=True)
class Speakers:
    """Each speaker's mean vector and label, so that a person counts once however many clips they gave."""

    names: Texts
    clips: Codes  # how many
    means: Floats  # (speakers, layers, width)
    variances: Floats  # of their clips about those means
    targets: Floats  # (speakers, targets)
    groups: Codes  # never on both sides of a test: a site, or speakers who share a recording

    @classmethod
    def of(cls, speakers: Texts, blocks: Floats, targets: Floats, groups: Codes) -> "Speakers":
        names, first, who = np.unique(speakers, return_index=True, return_inverse=True)
        means = mean_by(who, blocks)
        variances = mean_by(who, np.square(blocks - means.astype(blocks.dtype)[who]))
        return cls(names, np.bincount(who), means, variances, mean_by(who, targets), encode(groups[first]))

    def __len__(self) -> int:
        return len(self.names)

    def take(self, rows: Codes) -> "Speakers":
        return Speakers(*(values[rows] for values in vars(self).values()))


def deal_folds(groups: Codes, rng: np.random.Generator) -> Codes:
    """A fold for each group, or ten for very many. They ignore the labels, as a permutation test requires."""
    groups = encode(groups)
    return groups if groups.max() < _MOST_SINGLE_FOLDS else rng.permutation(groups.max() + 1)[groups] % _FOLDS
