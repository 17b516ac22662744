"""A corpus with everything that evaluation reads from its audio."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from protovox.audio.clip import Waveform
from protovox.audio.fingerprint import Fingerprint
from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.vectors import Embedding, Rows
from protovox.evaluation.cases import pooled
from protovox.grouping.copies import Matches, fingerprints, link_duplicates, match_audio, match_vectors
from protovox.grouping.voices import speakers_or_voices, timbres
from protovox.stats.scores import Codes, Floats, encode

LEAST_SPEAKERS = 3  # with fewer, nothing can be said about speakers in general
MOST_CLIPS = 2000  # of a set, wherever the cost grows faster than the set
_MOST_UNITS = 40

Encode = Callable[[Iterable[tuple[int, Waveform]], int, str], Embedding]  # numbered audio, its count, a name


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
    embedding: Embedding
    timbres: Floats | None  # these two are None without audio
    prints: list[Fingerprint] | None
    seed: int
    groups: tuple[Texts, Codes] | None = None  # speakers and duplicates, as found before a cut or a crop
    cohort: bool = False  # whether the real corpus's labels belong to its speakers

    @classmethod
    def measure(cls, corpus: Corpus, classes: list[str], embedding: Embedding, seed: int) -> "ClipSet":
        prints = None if corpus.clips is None else fingerprints(corpus)
        return cls(corpus, classes, embedding, timbres(corpus), prints, seed)

    def __len__(self) -> int:
        return len(self.corpus)

    def take(self, rows: Rows) -> "ClipSet":
        return replace(
            self,
            corpus=self.corpus.take(rows),
            embedding=self.embedding.take(rows),
            timbres=None if self.timbres is None else self.timbres[rows],
            prints=None if self.prints is None else [self.prints[row] for row in rows],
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
        codes = {name: code for code, name in enumerate(self.classes)}
        return np.array([codes[label] for label in self.corpus.labels], dtype=np.intp)

    @cached_property
    def present(self) -> Codes:
        """The classes that have clips."""
        return np.unique(self.labels)

    @cached_property
    def content(self) -> Tensor:
        return torch.from_numpy(self.embedding.content)

    @cached_property
    def voice(self) -> Tensor:
        return torch.from_numpy(self.embedding.voice)

    def fact(self, name: str) -> Floats:
        """One of `screen`'s measures of the audio; NaN without audio."""
        facts = self.corpus.facts
        return np.full(len(self), np.nan) if facts is None else facts[name].to_numpy(dtype=float)

    @cached_property
    def named_speakers(self) -> list[str]:
        return sorted(set(self.corpus.column("speaker")) - {""})

    @cached_property
    def speakers(self) -> Texts:
        """Each clip's speaker or, where none is named, its group of like voices."""
        if self.groups:
            return self.groups[0]
        column = self.corpus.column
        return speakers_or_voices(
            column("speaker"), column("label"), self.embedding, self.timbres, self.rng()
        )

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
            kind, names = "clip", np.array([f"clip {row}" for row in rows], dtype=object)
        if len(set(names)) > _MOST_UNITS:
            pools = [f"{kind}s {zlib.crc32(name.encode()) % _MOST_UNITS}" for name in names]
            names = np.array(pools, dtype=object)
        return Units(*np.unique(names, return_inverse=True), kind)

    @cached_property
    def sample(self) -> Rows:
        """All rows or, of a large set, `MOST_CLIPS` seeded ones that include every class."""
        order = self.rng().permutation(len(self))
        firsts = [order[self.labels[order] == label][:10] for label in self.present]
        return np.union1d(order[:MOST_CLIPS], np.concatenate(firsts))

    @cached_property
    def duplicates(self) -> Codes:
        """A group number for each clip, shared by copies of one recording."""
        return self.groups[1] if self.groups else link_duplicates(self.match(self))

    def match(self, originals: "ClipSet") -> Matches:
        if self.prints is None or originals.prints is None:
            vectors = self.content.numpy()
            return match_vectors(vectors, vectors if originals is self else originals.content.numpy())
        return match_audio(self.prints, originals.prints)
