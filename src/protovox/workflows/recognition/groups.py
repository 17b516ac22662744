"""Which clips must never be on both sides of a test."""

import hashlib
from dataclasses import dataclass

import numpy as np

from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.parts import site_column
from protovox.corpus.vectors import Embedding
from protovox.encoders.segments import are_short_segments
from protovox.errors import InputError
from protovox.grouping.units import COLUMNS, VOICES_NOTE, copies_of, unit_of, widest_unit
from protovox.grouping.voices import speakers_or_voices, timbres
from protovox.stats.scores import Codes
from protovox.storage.text import listed
from protovox.workflows.recognition.material import Task

_COLUMNS = COLUMNS | {"group": "speaker"}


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
    if column is not None:
        people = [corpus.column("speaker")] * (task == "content")
        sites = unit_of(corpus, "group", site_column(corpus, column), copies_of(corpus), *people)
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
        voices = speakers_or_voices(speakers, corpus.labels, embedding, timbres(corpus), random)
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
    names = corpus.column(_COLUMNS.get(unit, ""))
    digests = {
        name: hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12] for name in set(names) - {""}
    }
    return np.array([digests.get(name, "") for name in names], dtype=object)
