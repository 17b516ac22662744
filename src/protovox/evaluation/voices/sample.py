"""What both ways of scoring voices share: the sampled real clips, references, and the result."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from protovox.audio.clip import Clip
from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.embeddings import Rows
from protovox.corpus.screen import screen
from protovox.evaluation.voices.rule import LEAST_BASELINE, Flags
from protovox.stats.scores import Codes, Floats, encode

TOO_FEW = (
    f"Fewer than {LEAST_BASELINE} real clips can be compared with another recording of their speaker. Give "
    "the real corpus a speaker column, and several clips of each speaker."
)
_LEAST_A_SPEAKER = 6  # clips in the sample, however many speakers there are


@dataclass(frozen=True)
class VoiceScores:
    """The voices of one set, beside those of held-out real clips."""

    similarity: Floats  # of each clip; NaN where it names no voice that it can be compared with
    wrong: Flags
    real_rows: Rows  # the real clips of the baseline, which may be none
    real_similarity: Floats
    real_wrong: Flags
    undecided: str  # why it shows nothing if few clips are `wrong`, or ""
    to_references: bool = False  # whether most clips, and the baseline, were compared with one recording
    speaker_encoder: str | None = None  # the trained model that gave the similarities


@dataclass(frozen=True)
class Claims:
    """Whose voice each of some clips should have."""

    voice: Codes  # the real speaker's number, or -1
    reference: Texts  # the path of a recording, or ""
    made_from: Codes  # the real row that the clip came from, or -1

    def take(self, rows: Rows | slice) -> "Claims":
        """Return the claims of the given rows."""
        return Claims(self.voice[rows], self.reference[rows], self.made_from[rows])

    @property
    def to_references(self) -> bool:
        """Whether most of the clips that name a voice do so by a reference."""
        has_reference = self.reference != ""
        return bool(has_reference.sum() > ((self.voice >= 0) & ~has_reference).sum())


class RealSample:
    """About `most` clips of a real corpus, shared equally among its speakers as far as they have them."""

    def __init__(self, corpus: Corpus, speakers: Texts, groups: Codes, most: int) -> None:
        self.whole, self._all_groups = corpus, encode(groups)
        self.names = np.unique(speakers[speakers != ""])
        # Without any names, each group of clips counts as a speaker of its own.
        self._all_speakers = self.number(speakers) if len(self.names) else self._all_groups
        usable = np.flatnonzero(self._all_speakers >= 0)
        ranks = random_ranks(self._all_speakers[usable])
        if len(self.names):
            depth = np.sort(ranks)[most] if len(ranks) > most else len(ranks)
            self.rows = usable[ranks < max(depth, _LEAST_A_SPEAKER)]
        else:
            self.rows = usable[random_ranks(np.zeros_like(usable)) < most]
        self.corpus = corpus.take(self.rows)
        self.speakers, self.groups = encode(self._all_speakers[self.rows]), self._all_groups[self.rows]

    def number(self, names: Texts) -> Codes:
        """Return each name's number among the real speakers, or -1."""
        return pd.Index(self.names, dtype=object).get_indexer(names)

    def rows_at(self, paths: Texts) -> Codes:
        """Return the real row that each path is the only clip of, or -1."""
        return self._row_of_path.reindex(paths, fill_value=-1).to_numpy()

    def speakers_of(self, rows: Codes) -> Codes:
        """Return the number of each real row's named speaker, or -1."""
        return np.where((rows >= 0) & bool(len(self.names)), self._all_speakers[rows], -1)

    def related(self, rows: Codes) -> Codes:
        """Return the position in the sample of a clip from each real row's group, or -1."""
        positions = np.full(self._all_groups.max() + 1, -1)
        positions[self.groups] = np.arange(len(self.groups))
        return np.where(rows >= 0, positions[self._all_groups[rows]], -1)

    def partners(self, within: Codes) -> Codes:
        """Return for each clip an unrelated one with the same speaker and number in `within`, or -1."""
        cells, partners = encode(self.speakers * (within.max() + 1) + within), np.full(len(self.rows), -1)
        rng = np.random.default_rng(0)
        for members in pd.Series(cells).groupby(cells).indices.values():
            chances = rng.random((len(members), len(members))) + 1
            chances *= self.groups[members, None] != self.groups[members]
            partners[members] = np.where(chances.any(axis=1), members[chances.argmax(axis=1)], -1)
        return partners

    @cached_property
    def own_references(self) -> Claims | None:
        """The real clips' own references, if most of them have one that is another recording."""
        references = self.corpus.column("reference")
        related = self.related(self.rows_at(references))
        references = np.where((related >= 0) & (self.groups[related] == self.groups), "", references)
        if np.mean(references != "") <= 0.5:
            return None
        return Claims(np.full(len(self.rows), -1), references, self.rows)

    def scores(
        self, similarity: Floats, wrong: Flags, real_similarity: Floats, real_wrong: Flags, undecided: str
    ) -> VoiceScores:
        """Put a set's scores beside those of the sampled clips that could be scored."""
        known = np.isfinite(real_similarity)
        return VoiceScores(
            similarity, wrong, self.rows[known], real_similarity[known], real_wrong[known], undecided
        )

    @cached_property
    def _row_of_path(self) -> pd.Series:
        rows = pd.Series(np.arange(len(self.whole)), pd.Index(self.whole.column("path"), dtype=object))
        return rows[~rows.index.duplicated(keep=False)]


def read_references(paths: Texts) -> tuple[Corpus, Codes]:
    """Return the corpus of the distinct recordings, and each path's row in it. Bad files are an error."""
    rows, distinct = pd.factorize(paths)
    clips = tuple(Clip(Path(path)) for path in distinct)
    return screen([Corpus("references", pd.DataFrame({"path": distinct}), clips)])[0], rows


def random_ranks(groups: Codes) -> Codes:
    """Return each row's place in a random order of its group, which is the same in every run."""
    order = np.random.default_rng(0).permutation(len(groups))
    ranks = np.empty(len(groups), np.intp)
    ranks[order] = pd.Series(order).groupby(groups[order]).cumcount()
    return ranks
