"""Which candidates came from real clips that must have no part in them."""

import numpy as np
from numpy.typing import NDArray

from protovox.corpus.corpus import Corpus
from protovox.splits.copies import match_audio
from protovox.splits.fingerprints import Fingerprints


class Ancestors:
    """Real clips, which are fingerprinted once for all sets."""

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
