"""Which clips must never be on both sides of a test."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.embeddings import Embeddings
from protovox.corpus.parts import site_column
from protovox.encoders.segments import are_short_segments
from protovox.errors import InputError
from protovox.splits.folds import join
from protovox.splits.leakage import keep_together
from protovox.splits.voices import long_term_spectra, speakers_or_voices
from protovox.stats.scores import Codes
from protovox.text import listed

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
    copies = keep_together(corpus)
    for name in names:
        keys = voices if name == "voice" else corpus.column(COLUMNS[name])
        if keys is not None and all(keys) and enough(unit := unit_of(corpus, name, keys, copies)):
            return unit
    return unit_of(corpus, "clip", np.arange(len(corpus)), copies)


def unit_of(corpus: Corpus, name: str, keys: Texts | Codes, *ties: Texts | Codes) -> Unit:
    """Rows stay together that share a key, or a value of any of the `ties`."""
    groups = join(keys, *ties)
    return Unit(name, len(pd.unique(keys)), groups, pd.Series(groups).groupby(corpus.labels).nunique())


@dataclass(frozen=True)
class Groups:
    unit: str  # what a test holds out: group, speaker, voice, video, sentence, recording or clip
    codes: Codes
    names: Texts  # each clip's speaker, video and so on, as a digest; "" for voices and clips
    notes: tuple[str, ...] = ()


def group(
    corpus: Corpus, task: str, embedding: Embeddings | None, seed: int, column: str | None = None
) -> Groups:
    """The widest unit that leaves most classes something to test. Copies and their sources stay together."""
    if column is not None:
        people = [corpus.column("speaker")] * (task == "content")
        sites = unit_of(corpus, "group", site_column(corpus, column), keep_together(corpus), *people)
        if sites.spread.median() < 2:
            raise InputError(
                f"Most classes come from one {column}, or speakers link them all, so no test can tell a "
                f"class from its {column}. Record the classes elsewhere too."
            )
        return Groups(sites.name, sites.groups, names_of(corpus, sites.name))
    speakers, voices, notes = corpus.column("speaker"), None, []
    heard = corpus.clips is not None and not are_short_segments(corpus.clips)
    if task == "content" and not all(speakers) and embedding is not None and heard:
        random = np.random.default_rng(seed)
        voices = speakers_or_voices(speakers, corpus.labels, embedding, long_term_spectra(corpus), random)
    wide = ("video", "sentence") if task == "speaker" else ("speaker", "voice")
    unit = widest_unit(corpus, [*wide, "recording"], lambda unit: (unit.spread > 1).mean() > 0.5, voices)
    if unit.name == "voice":
        notes.append(f"{VOICES_NOTE} If the classes are speakers, add --task speaker.")
    elif unit.name != "speaker" and task == "content":
        notes.append("No speakers could be held out, so the score says nothing about other voices.")
    if (unit.spread > 1).any() and len(alone := unit.spread.index[unit.spread == 1]):
        notes.append(f"Class {listed(alone)} has clips of only one {unit.name}, so it cannot be tested.")
    return Groups(unit.name, unit.groups, names_of(corpus, unit.name), tuple(notes))


def names_of(corpus: Corpus, unit: str) -> Texts:
    """Digests, so that a model holds no names of people or files."""
    names = corpus.column((COLUMNS | {"group": "speaker"}).get(unit, ""))
    digests = {
        name: hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12] for name in set(names) - {""}
    }
    return np.array([digests.get(name, "") for name in names], dtype=object)
