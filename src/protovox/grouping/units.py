"""What a test holds out whole: speakers or, failing that, something narrower."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.origins import RealNames
from protovox.grouping.folds import join
from protovox.grouping.segments import duplicates_of
from protovox.stats.scores import Codes

COLUMNS = {"speaker": "speaker", "video": "video", "sentence": "sentence", "recording": "path"}
VOICES_NOTE = "Clips without a speaker were grouped by voice, which can err; a speaker column is safer."


@dataclass(frozen=True)
class Unit:
    name: str  # such as "speaker"
    count: int  # of those, before copies tie some together
    groups: Codes
    spread: pd.Series  # in how many groups each class occurs


def widest_unit(
    corpus: Corpus, names: Sequence[str], enough: Callable[[Unit], bool], voices: Texts | None = None
) -> Unit:
    """The first of these units that every clip names and that is `enough`, or else "clip".

    A name is a column's, "recording", or "voice" for the `voices`. Copies and their sources stay together.
    """
    copies = copies_of(corpus)
    for name in names:
        keys = voices if name == "voice" else corpus.column(COLUMNS[name])
        if keys is not None and all(keys) and enough(unit := unit_of(corpus, name, keys, copies)):
            return unit
    return unit_of(corpus, "clip", np.arange(len(corpus)), copies)


def unit_of(corpus: Corpus, name: str, keys: Texts | Codes, *ties: Texts | Codes) -> Unit:
    """Rows stay together that share a key, or a value of any of the `ties`."""
    groups = join(keys, *ties)
    return Unit(name, len(pd.unique(keys)), groups, pd.Series(groups).groupby(corpus.labels).nunique())


def copies_of(corpus: Corpus) -> Codes:
    """Groups of duplicates, and of altered clips with their `source`, also through a chain of them."""
    if not any(written := corpus.column("source")):
        return duplicates_of(corpus)
    names, paths = RealNames(corpus), corpus.column("path")
    sources = np.array([source and (names.named_by(source) or source) for source in written], dtype=object)
    linked = join(np.concatenate([paths, sources]), np.tile(np.arange(len(paths)), 2))
    return join(duplicates_of(corpus), linked[: len(paths)])
