"""The rule against leakage: which clips must stay on one side of every split."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.provenance import RealNames
from protovox.splits.copies import find_duplicates, match_audio
from protovox.splits.fingerprints import Fingerprints
from protovox.splits.folds import join
from protovox.stats.scores import Codes


def keep_together(corpus: Corpus, *keys: Texts | Codes, duplicates: Codes | None = None) -> Codes:
    """Number the groups of clips that no fold may divide. Every command that makes folds starts here.

    A clip stays with its duplicates, with the clip that its `source` names, and with the clips that share a
    value of any of the `keys`, such as the speaker. Pass the `duplicates` if they have been found already.
    """
    return join(find_duplicates(corpus) if duplicates is None else duplicates, _by_source(corpus), *keys)


def _by_source(corpus: Corpus) -> Codes:
    """Group altered clips with their originals, also through a chain of them.

    `source_start` names one segment of the source. Without it, a clip is tied to all segments of that file.
    """
    rows, paths = np.arange(len(corpus)), corpus.column("path")
    if not any(written := corpus.column("source")):
        return rows
    names = RealNames(corpus)
    sources = np.array([source and (names.named_by(source) or source) for source in written], dtype=object)
    own, named = paths + _start(corpus, "start"), sources + _start(corpus, "source_start")
    is_exact = pd.Index(named).isin(own) | ~pd.Index(sources).isin(paths)
    own = np.where(pd.Index(paths).isin(sources[~is_exact]), paths, own)
    named = np.where(pd.Index(sources).isin(sources[~is_exact]) | (sources == ""), sources, named)
    return join(np.concatenate([own, named]), np.tile(rows, 2))[rows]


def _start(corpus: Corpus, column: str) -> Texts:
    seconds = pd.to_numeric(corpus.column(column), errors="coerce")
    return np.array([f"@{start:.3f}" for start in seconds], dtype=object)


class Ancestors:
    """Real clips that must have no part in any candidate set. They are fingerprinted once for all sets."""

    def __init__(self, real: Corpus) -> None:
        self._real, self._prints = real, Fingerprints(real)
        self.speakers = real.distinct("speaker")

    def gave(self, clips: Corpus) -> NDArray[np.bool_]:
        """Whether each clip is by one of their speakers, names one of their files, or copies their audio."""
        came = match_audio(Fingerprints(clips), self._prints).originals >= 0
        speakers, paths = set(self.speakers), set(self._real.column("path"))
        for column, known in (
            ("speaker", speakers),
            ("path", paths),
            ("source", paths),
            ("named_after", paths),
        ):
            came |= [value in known for value in clips.column(column)]
        return came
