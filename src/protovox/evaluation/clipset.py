"""A corpus together with everything that evaluation reads from its audio."""

import zlib
from copy import copy
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.embeddings import MOST_HELD, Embeddings, Rows
from protovox.splits.copies import Matches, find_duplicates
from protovox.splits.fingerprints import Fingerprints
from protovox.splits.leakage import keep_together
from protovox.splits.voices import speakers_or_voices
from protovox.stats.scores import Codes, Floats, encode, mean_by

UNLABELLED = [""]  # the classes of a corpus without labels, whose clips are all treated as one class
LEAST_SPEAKERS = 3  # with fewer, nothing can be said about speakers in general
MOST_CLIPS = 2000  # of a set, wherever the cost grows faster than the set
_LEAST_SENTENCES = 8  # for an interval over sentences
_MOST_UNITS = 40


@dataclass(eq=False)
class Encoded:
    """What one pass over a corpus's audio gives. `encoding.encode_corpus` makes it."""

    corpus: Corpus
    embeddings: Embeddings
    spectra: Floats | None = None  # long-term spectra; this and the next two are None without audio
    fingerprints: Fingerprints | None = None
    signals: Floats | None = None  # a `clips.signal.Signal` for each clip
    matches: Matches | None = None  # with the real clips, for a candidate set with audio
    prosody: Floats | None = None  # a `ClipProsody` for each clip; None without audio, or if skipped

    def __len__(self) -> int:
        return len(self.corpus)

    def take(self, rows: Rows) -> "Encoded":
        """Return the given rows alone."""
        return Encoded(
            self.corpus.take(rows),
            self.embeddings.take(rows),
            None if self.spectra is None else self.spectra[rows],
            self.fingerprints and self.fingerprints.take(rows),
            None if self.signals is None else self.signals[rows],
            self.matches and self.matches.take(rows),
            None if self.prosody is None else self.prosody[rows],
        )

    def signal_stat(self, name: str) -> Floats:
        """Return one of the signal statistics that `screen` measured, or NaN without audio."""
        stats = self.corpus.signal_stats
        return np.full(len(self), np.nan) if stats is None else stats[name].to_numpy(dtype=float)


@dataclass(frozen=True)
class Units:
    """The groups of clips that count as independent in an interval."""

    names: Texts
    of_clip: Codes
    kind: str  # "speaker", "sentence" or "clip"

    @classmethod
    def of(cls, kind: str, names: Texts) -> "Units":
        """Group clips by name. Very many names are pooled by a hash, so that two sets' units stay paired."""
        of_clip, names = pd.factorize(names)
        if len(names) > _MOST_UNITS:
            pools = np.array([f"{kind}s {number}" for number in range(_MOST_UNITS)], dtype=object)
            names = pools[[zlib.crc32(name.encode()) % _MOST_UNITS for name in names]]
        unit, names = pd.factorize(names, sort=True)
        return cls(names, unit[of_clip], kind)


class ClipSet(Encoded):
    """An encoded corpus with its classes and speakers as arrays, and the samples that costly scores use.

    A large set's embeddings stay on disk. Read all of them through `embeddings.each`, or use `held`.
    """

    def __init__(
        self, encoded: Encoded, classes: list[str], seed: int, cohort: bool, speakers: Texts | None = None
    ) -> None:
        corpus = encoded.corpus
        super().__init__(*(getattr(encoded, field.name) for field in fields(Encoded)))
        self.labelled, self.seed = classes != UNLABELLED, seed
        self.classes = classes  # those of the real corpus
        self.cohort = cohort  # whether the real corpus's labels belong to its speakers
        self.labels = np.zeros(len(self), np.intp)
        if self.labelled:
            self.labels = positions(corpus.labels, np.array(classes, dtype=object))
        self.present = np.unique(self.labels)  # the classes that have clips
        self.named_speakers = corpus.distinct("speaker")
        if speakers is None:
            named = corpus.column("speaker")
            speakers = speakers_or_voices(
                named, self.labels.astype(object), self.embeddings, self.spectra, self.rng()
            )
        self.speakers = speakers  # where none is named, a group of like voices
        self.voice_count = len(set(speakers))
        # A case counts once in a score: it is a clip or, in a cohort, all of a speaker's clips.
        self.cases = encode(speakers) * len(classes) + self.labels if cohort else np.arange(len(self))
        self.units = self.units_of(np.arange(len(self)))
        self.held_rows = self._draw(MOST_HELD)
        self.sample = self._draw(MOST_CLIPS)  # which lies within them
        self.sampled = torch.from_numpy(self.held_at(self.sample).content)

    @cached_property
    def held(self) -> Embeddings:
        """The embeddings of the `held_rows`, in memory."""
        whole = len(self.held_rows) == len(self)
        return (self.embeddings if whole else self.embeddings.take(self.held_rows)).loaded()

    def rng(self) -> np.random.Generator:
        """Return a fresh generator, so that no draw depends on which other sets are evaluated."""
        return np.random.default_rng(self.seed)

    def shares_sentences(self, other: "ClipSet") -> bool:
        """Tell whether most clips name a sentence that the other corpus has too."""
        return bool(
            np.mean(positions(self.corpus.column("sentence"), other.corpus.column("sentence")) >= 0) > 0.5
        )

    def held_at(self, rows: Rows) -> Embeddings:
        """Return the embeddings of some of the `held_rows`."""
        return self.held.take(np.searchsorted(self.held_rows, rows))

    def by_case(self, rows: Rows, logits: Floats) -> tuple[Rows, Floats]:
        """Return one row for each case among these, and the mean of that case's logits."""
        first, means = pool_cases(self.cases[rows], logits)
        return rows[first], means

    def one_row_per_case(self, rows: Rows) -> Rows:
        """Return the first row of each case among these."""
        return self.by_case(rows, np.zeros(len(rows)))[0]

    def units_of(self, rows: Rows) -> Units:
        """Group rows by speaker; with too few speakers by sentence, or else by clip."""
        if len(set(self.speakers[rows])) >= LEAST_SPEAKERS:
            return Units.of("speaker", self.speakers[rows])
        return self.units_within_voices(rows)

    def units_within_voices(self, rows: Rows) -> Units:
        """Group rows by sentence or else by clip, for an interval that holds for these voices only."""
        sentences = self.corpus.column("sentence")[rows]
        if len(set(sentences)) >= _LEAST_SENTENCES and "" not in sentences:
            return Units.of("sentence", sentences)
        return Units.of("clip", np.array([f"clip {row}" for row in rows.tolist()], dtype=object))

    def _draw(self, most: int) -> Rows:
        """Return all rows or, of a large set, about so many seeded ones that include every class."""
        order = self.rng().permutation(len(self))
        labels = pd.Series(self.labels[order])
        return np.union1d(order[:most], order[labels.groupby(labels).cumcount().to_numpy() < most // 200])


class RealSet(ClipSet):
    """The real corpus. Its embeddings are all in memory, and it knows which clips must stay together."""

    def __init__(
        self,
        encoded: Encoded,
        classes: list[str],
        seed: int,
        cohort: bool,
        speakers: Texts | None = None,
        duplicates: Codes | None = None,
    ) -> None:
        encoded = copy(encoded)
        encoded.embeddings = encoded.embeddings.loaded()
        super().__init__(encoded, classes, seed, cohort, speakers)
        self.content = self._side_by_side(self.embeddings.content_layers)
        self.voice = self._side_by_side(self.embeddings.voice_layers)
        self.duplicates = (
            find_duplicates(self.corpus, self.fingerprints) if duplicates is None else duplicates
        )
        self.related = keep_together(self.corpus, duplicates=self.duplicates)

    def held_at(self, rows: Rows) -> Embeddings:
        """Return the embeddings of any rows."""
        return self.embeddings.take(rows)

    def _side_by_side(self, layers: tuple[int, ...]) -> Tensor:
        """Adjacent layers of a large corpus are not copied."""
        every, values = self.embeddings.layers, self.embeddings.values
        part = slice(first := every.index(layers[0]), first + len(layers))
        if len(self) > MOST_CLIPS and every[part] == layers and values.flags.writeable:
            return torch.from_numpy(values[:, part]).flatten(1)
        return torch.from_numpy(self.embeddings.of_layers(layers))

    def subset(self, rows: Rows) -> "RealSet":
        """Return these rows as a real corpus of their own, with the same classes and groups of voices."""
        groups = self.speakers[rows], self.duplicates[rows]
        return RealSet(self.take(rows), self.classes, self.seed, self.cohort, *groups)

    def without_labels(self) -> "RealSet":
        """Return the same corpus as one class, to compare a set without labels with."""
        return RealSet(self, UNLABELLED, self.seed, False, self.speakers, self.duplicates)


def pool_cases(cases: Codes, values: Floats) -> tuple[Rows, Floats]:
    """Return the position of each case's first clip, and the mean of its clips' values."""
    _, first, which = np.unique(cases, return_index=True, return_inverse=True)
    if len(first) == len(cases):
        return np.arange(len(cases)), values
    return first, mean_by(which, values).astype(values.dtype)


def positions(values: Texts, known: Texts) -> Codes:
    """Return where each value first stands in `known`; -1 if it is nowhere, or if it is empty."""
    index = {value: row for row, value in reversed(list(enumerate(known))) if value}
    return np.array([index.get(value, -1) for value in values], dtype=np.intp)
