"""Which clips must never be on both sides of a test."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.origins import RealNames
from protovox.corpus.parts import site_column
from protovox.corpus.vectors import Embedding
from protovox.encoders.segments import are_short_segments
from protovox.errors import InputError
from protovox.grouping.folds import join
from protovox.grouping.segments import duplicates_of
from protovox.grouping.voices import speakers_or_voices, timbres
from protovox.stats.scores import Codes
from protovox.storage.text import listed
from protovox.workflows.recognition.material import Task

_COLUMNS = {
    "group": "speaker",
    "speaker": "speaker",
    "video": "video",
    "sentence": "sentence",
    "recording": "path",
}


@dataclass(frozen=True)
class Groups:
    unit: str  # what a test holds out: group, speaker, voice, video, sentence, recording or clip
    codes: Codes
    names: Texts  # each clip's speaker, video and so on, as a digest; "" for voices and clips
    notes: tuple[str, ...] = ()


def group(
    corpus: Corpus, task: Task, embedding: Embedding | None, seed: int, column: str | None = None
) -> Groups:
    """The widest unit that leaves most classes something to test. Copies and their sources stay together."""
    copies = join(duplicates_of(corpus), *_made_from(corpus))
    if column is not None:
        people = [corpus.column("speaker")] * (task == "content")
        codes = join(site_column(corpus, column), copies, *people)
        if pd.Series(codes).groupby(corpus.labels).nunique().median() < 2:
            raise InputError(
                f"Most classes come from one {column}, or speakers link them all, so no test can tell a "
                f"class from its {column}. Record the classes elsewhere too."
            )
        return Groups("group", codes, names_of(corpus, "speaker"))
    notes, options = [], {}
    if task == "speaker":
        options = {unit: corpus.column(unit) for unit in ("video", "sentence") if all(corpus.column(unit))}
    elif all(speakers := corpus.column("speaker")):
        options = {"speaker": speakers}
    elif embedding is not None and corpus.clips is not None and not are_short_segments(corpus.clips):
        random = np.random.default_rng(seed)
        options = {"voice": speakers_or_voices(speakers, corpus.labels, embedding, timbres(corpus), random)}
    options |= {"recording": corpus.column("path"), "clip": copies.astype(object)}
    for unit in options:
        codes = join(options[unit], copies)
        spread = pd.Series(codes).groupby(corpus.labels).nunique()
        if (spread > 1).mean() > 0.5:
            break
    if unit == "voice":
        notes.append(
            "Clips without a speaker were grouped by voice, which can err; a speaker column is safer. "
            "If the classes are speakers, add --task speaker."
        )
    elif unit != "speaker" and task == "content":
        notes.append("No speakers could be held out, so the score says nothing about other voices.")
    if (spread > 1).any() and len(alone := spread.index[spread == 1]):
        notes.append(f"Class {listed(alone)} has clips of only one {unit}, so it cannot be tested.")
    return Groups(unit, codes, names_of(corpus, unit), tuple(notes))


def names_of(corpus: Corpus, unit: str) -> Texts:
    """Digests, so that a model holds no names of people or files."""
    names = corpus.column(_COLUMNS.get(unit, ""))
    digests = {
        name: hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12] for name in set(names) - {""}
    }
    return np.array([digests.get(name, "") for name in names], dtype=object)


def _made_from(corpus: Corpus) -> list[Texts]:
    """Keys that link each altered clip to its source, also through a chain of them."""
    if not any(written := corpus.column("source")):
        return []
    names, paths = RealNames(corpus), corpus.column("path")
    sources = np.array([source and (names.named_by(source) or source) for source in written], dtype=object)
    linked = join(np.concatenate([paths, sources]), np.tile(np.arange(len(paths)), 2))
    return [linked[: len(paths)].astype(object)]
