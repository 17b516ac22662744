"""A corpus with everything that evaluation reads from its audio."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from protovox.audio.clip import Waveform
from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.embeddings import MOST_HELD, Embeddings, Rows
from protovox.evaluation.cases import pooled
from protovox.splits.copies import Matches, find_duplicates, match_audio, match_vectors
from protovox.splits.fingerprints import Fingerprints
from protovox.splits.leakage import keep_together
from protovox.splits.voices import speakers_or_voices
from protovox.stats.scores import Codes, Floats, encode

LEAST_SPEAKERS = 3  # with fewer, nothing can be said about speakers in general
MOST_CLIPS = 2000  # of a set, wherever the cost grows faster than the set
_MOST_UNITS = 40

Audio = Iterable[tuple[int, Waveform]]  # rows and their samples
Encode = Callable[[Audio, int, str], Embeddings]  # of audio, its count, and a name


@dataclass(frozen=True)
class Units:
    """The groups of clips that count as independent in an interval."""

    names: Texts
    of_clip: Codes
    kind: str  # "speaker", "sentence" or "clip"


@dataclass(frozen=True, eq=False)
class ClipSet:
    corpus: Corpus
    classes: list[str]  # of the real corpus
    embedding: Embeddings
    long_term_spectra: Floats | None  # these two are None without audio
    prints: Fingerprints | None
    seed: int
    groups: tuple[Texts, Codes] | None = None  # speakers and duplicates, as found before a cut or a crop
    cohort: bool = False  # whether the real corpus's labels belong to its speakers
    matched: tuple[Fingerprints, Matches] | None = None  # originals that it has been matched with

    def __len__(self) -> int:
        return len(self.corpus)

    def take(self, rows: Rows) -> "ClipSet":
        return replace(
            self,
            corpus=self.corpus.take(rows),
            embedding=self.embedding.take(rows),
            long_term_spectra=None if self.long_term_spectra is None else self.long_term_spectra[rows],
            prints=None if self.prints is None else self.prints.take(rows),
            matched=self.matched and (self.matched[0], self.matched[1].take(rows)),
            groups=self.groups and (self.groups[0][rows], self.groups[1][rows]),
        )

    def with_groups(self) -> "ClipSet":
        """The same set, which hands its speakers and duplicates down to whatever is made from it."""
        return replace(self, groups=(self.speakers, self.duplicates))

    def rng(self) -> np.random.Generator:
        """A fresh generator, so that no draw depends on which other sets are evaluated."""
        return np.random.default_rng(self.seed)

    @cached_property
    def labels(self) -> Codes:
        return positions(self.corpus.labels, np.array(self.classes, dtype=object))

    @cached_property
    def present(self) -> Codes:
        """The classes that have clips."""
        return np.unique(self.labels)

    @cached_property
    def content(self) -> Tensor:
        """All in memory, like `voice`: a candidate set's are taken from `held` or `sampled`."""
        return torch.from_numpy(self.embedding.content)

    @cached_property
    def voice(self) -> Tensor:
        return torch.from_numpy(self.embedding.voice)

    def signal_stat(self, name: str) -> Floats:
        """One of `screen`'s measures of the audio; NaN without audio."""
        signal_stats = self.corpus.signal_stats
        return (
            np.full(len(self), np.nan) if signal_stats is None else signal_stats[name].to_numpy(dtype=float)
        )

    @cached_property
    def named_speakers(self) -> list[str]:
        return self.corpus.distinct("speaker")

    @cached_property
    def speakers(self) -> Texts:
        """Each clip's speaker or, where none is named, its group of like voices."""
        if self.groups:
            return self.groups[0]
        column = self.corpus.column
        return speakers_or_voices(
            column("speaker"), column("label"), self.embedding, self.long_term_spectra, self.rng()
        )

    @cached_property
    def voice_count(self) -> int:
        return len(set(self.speakers))

    @cached_property
    def cases(self) -> Codes:
        """A number shared by the clips that count as one."""
        return (
            encode(self.speakers) * len(self.classes) + self.labels if self.cohort else np.arange(len(self))
        )

    def one_a_case(self, rows: Rows) -> Rows:
        return self.judged(rows, np.zeros(len(rows)))[0]

    def judged(self, rows: Rows, logits: Floats) -> tuple[Rows, Floats]:
        """One row for each case among these, and its mean logits."""
        first, means = pooled(self.cases[rows], logits)
        return rows[first], means

    @cached_property
    def units(self) -> Units:
        return self.units_of(np.arange(len(self)))

    def units_of(self, rows: Rows) -> Units:
        """Speakers; with too few of them sentences, or else clips. Very many units are pooled by name."""
        if len(set(self.speakers[rows])) >= LEAST_SPEAKERS:
            kind, names = "speaker", self.speakers[rows]
        elif len(set(sentences := self.corpus.column("sentence")[rows])) >= 8 and "" not in sentences:
            kind, names = "sentence", sentences
        else:
            kind, names = "clip", np.array([f"clip {row}" for row in rows.tolist()], dtype=object)
        of_clip, names = pd.factorize(names)
        if len(names) > _MOST_UNITS:
            pools = np.array([f"{kind}s {number}" for number in range(_MOST_UNITS)], dtype=object)
            names = pools[[zlib.crc32(name.encode()) % _MOST_UNITS for name in names]]
        unit, names = pd.factorize(names, sort=True)
        return Units(names, unit[of_clip], kind)

    @cached_property
    def sample(self) -> Rows:
        """All rows or, of a large set, `MOST_CLIPS` seeded ones that include every class."""
        return self._drawn(MOST_CLIPS)

    @cached_property
    def held_rows(self) -> Rows:
        """The same with `MOST_HELD`; they include the `sample`."""
        return self._drawn(MOST_HELD)

    def _drawn(self, most: int) -> Rows:
        order = self.rng().permutation(len(self))
        labels = pd.Series(self.labels[order])
        return np.union1d(order[:most], order[labels.groupby(labels).cumcount().to_numpy() < most // 200])

    @cached_property
    def held(self) -> Embeddings:
        """The vectors of `held_rows`, in memory."""
        whole = len(self.held_rows) == len(self)
        return (self.embedding if whole else self.embedding.take(self.held_rows)).loaded()

    @cached_property
    def sampled(self) -> Tensor:
        """The content vectors of the `sample`."""
        return torch.from_numpy(self.held.take(np.searchsorted(self.held_rows, self.sample)).content)

    @cached_property
    def duplicates(self) -> Codes:
        """A group number for each clip, shared by copies of one recording."""
        return self.groups[1] if self.groups else find_duplicates(self.corpus, self.prints)

    @cached_property
    def related(self) -> Codes:
        return keep_together(self.corpus, duplicates=self.duplicates)

    def match(self, originals: "ClipSet") -> Matches:
        if self.prints is None or originals.prints is None:
            return match_vectors(self.embedding, originals.embedding)
        if self.matched and self.matched[0] is originals.prints:
            return self.matched[1]
        return match_audio(self.prints, originals.prints)


def positions(values: Texts, known: Texts) -> Codes:
    """Where each value first stands in `known`; -1 if nowhere, or if it is empty."""
    index = {value: row for row, value in reversed(list(enumerate(known))) if value}
    return np.array([index.get(value, -1) for value in values], dtype=np.intp)
