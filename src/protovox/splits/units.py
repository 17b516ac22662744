"""The unit that a test holds out: speakers where possible, else the widest unit that the corpus names."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.embeddings import Embeddings
from protovox.corpus.parts import site_column
from protovox.encoders.load import heard_by
from protovox.encoders.segments import are_short_segments
from protovox.errors import InputError
from protovox.splits.folds import join
from protovox.splits.leakage import keep_together
from protovox.splits.voices import long_term_spectra, speakers_or_voices
from protovox.stats.intervals import Estimate
from protovox.stats.scores import Codes
from protovox.text import counted, listed, printable, quoted

# The column that names each unit. The other units are "voice" (estimated), "group" (from --group) and "clip".
_COLUMNS = {"speaker": "speaker", "video": "video", "sentence": "sentence", "recording": "path"}
VOICES_NOTE = (
    "Clips without a speaker were grouped by how they sound, and one person can be in several groups. A "
    "score on these groups is a guide only to more clips of the same people: for other people it can be "
    "much too high. Name every clip's speaker in a speaker column to measure that."
)
_NO_SPEAKERS_NOTE = "No speakers could be held out, so the score says nothing about other voices."
_HEARD = "heard "  # begins the unit of speakers or groups that a pre-trained encoder may have heard
_HEARD_NOTE = (
    "The encoder may have heard the tested speakers, so the score does not count as speaker-independent, and "
    "can be too high for other people. To measure that, pre-train on other speakers, and name them."
)


@dataclass(frozen=True)
class Groups:
    """A corpus's clips in groups that no test may divide. Copies can tie several units into one group."""

    unit: str
    codes: Codes  # each clip's group
    notes: tuple[str, ...] = ()

    def spread(self, labels: Texts) -> pd.Series:
        """Count the groups in which each class occurs."""
        return pd.Series(self.codes).groupby(labels).nunique()

    @property
    def noun(self) -> str:
        """What messages call the unit. An estimated voice is never called a speaker."""
        return "voice group" if self.unit == "voice" else self.unit.removeprefix(_HEARD)

    def caveat(self, task: str) -> str | None:
        """Say why a score on these groups is not speaker-independent, where a reader might assume so."""
        if task != "speaker" and self.unit.startswith(_HEARD):
            return _HEARD_NOTE
        if task == "speaker" or self.unit in ("speaker", "group"):
            return None
        return VOICES_NOTE if self.unit == "voice" else _NO_SPEAKERS_NOTE

    def under(self, settings: Mapping[str, Any], corpus: Corpus, task: str) -> "Groups":
        """Return the groups for scores with the encoder of these `settings`, which may have heard them."""
        if (note := heard_note(settings, corpus)) is None:
            return self
        groups = replace(self, unit=_HEARD + self.unit) if self.unit in ("speaker", "group") else self
        notes = filter(None, [*self.notes, note, groups.caveat(task)])
        return replace(groups, notes=tuple(dict.fromkeys(notes)))

    def qualified(self, score: Estimate, task: str) -> Estimate:
        """Return a score on these groups with the caveat, if there is one, in its `reason`."""
        if score.value is None or not (caveat := self.caveat(task)):
            return score
        return replace(score, reason=f"{score.reason or ''} {caveat}".strip())


def heard_note(settings: Mapping[str, Any], corpus: Corpus) -> str | None:
    """Say what the pre-trained encoder of these `settings` heard of the corpus, unless that is nothing."""
    overlap = (heard := heard_by(settings)) and heard.overlap(corpus)
    return f"The encoder {printable(settings['encoder'])} {overlap}." if overlap else None


def tested_on(unit: str) -> str:
    """Say what a score on held-out groups of this unit was measured on."""
    if unit.startswith(_HEARD):
        return f"{unit.removeprefix(_HEARD)}s that the encoder may have heard"
    return "held-out clips of the corpus's own speakers" if unit == "voice" else f"new {unit}s"


def unit_names(corpus: Corpus, unit: str, voices: Texts | None = None) -> Texts:
    """Return each clip's speaker, voice, video and so on, or "" where it has none."""
    return voices if unit == "voice" and voices is not None else corpus.column(_COLUMNS.get(unit, ""))


def widest_unit(
    corpus: Corpus, units: Sequence[str], enough: Callable[[Groups], bool], voices: Texts | None = None
) -> Groups:
    """Group by the first of these units that every clip names and that is `enough`, or else by clip."""
    copies = keep_together(corpus)
    for unit in units:
        names = unit_names(corpus, unit, voices)
        if all(names) and enough(groups := Groups(unit, join(names, copies))):
            return groups
    return Groups("clip", copies)


def find_groups(
    corpus: Corpus, task: str, embeddings: Embeddings | None, seed: int, site: str | None = None
) -> Groups:
    """Group by the `site` column, or else by the widest unit that leaves most classes something to test.

    Where speakers are not named, voices are estimated from the `embeddings`, if there are any.
    """
    speakers, labels, voices, notes = corpus.column("speaker"), corpus.labels, None, []
    if site is not None:
        people = [] if task == "speaker" else [speakers]
        groups = Groups("group", keep_together(corpus, site_column(corpus, site), *people))
        if groups.spread(labels).median() < 2:
            raise InputError(
                f"Most classes come from one {site}, or speakers link them all, so no test can tell a "
                f"class from its {site}. Record the classes elsewhere too."
            )
        return groups
    has_utterances = corpus.clips is not None and not are_short_segments(corpus.clips)
    if task != "speaker" and not all(speakers) and embeddings is not None and has_utterances:
        random = np.random.default_rng(seed)
        voices = speakers_or_voices(speakers, labels, embeddings, long_term_spectra(corpus), random)
    units = ["video", "sentence", "recording"] if task == "speaker" else ["speaker", "voice", "recording"]
    groups = widest_unit(corpus, units, lambda groups: (groups.spread(labels) > 1).mean() > 0.5, voices)
    if caveat := groups.caveat(task):
        notes.append(caveat)
    if groups.unit == "voice":
        notes.append("If the classes are speakers, add --task speaker.")
    spread = groups.spread(labels)
    if (spread > 1).any() and len(alone := spread.index[spread == 1]):
        notes.append(f"Class {listed(alone)} has clips of only one {groups.noun}, so it cannot be tested.")
    return replace(groups, notes=tuple(notes))


def training_split(corpus: Corpus) -> Corpus:
    """Return the corpus without the clips of its dev and test splits, and with a note if it had any."""
    kept_out = np.isin(corpus.column("split"), ["dev", "test"])
    if not kept_out.any():
        return corpus
    if kept_out.all():
        raise InputError(f"{quoted(corpus.name)} has only dev and test clips. Add some with split=train.")
    note = f"Left out {counted(int(kept_out.sum()), 'clip')} of the dev and test splits."
    return replace(corpus.take(np.flatnonzero(~kept_out)), notes=(*corpus.notes, note))


def name_digests(corpus: Corpus, unit: str) -> Texts:
    """Return a digest of each clip's speaker, video and so on, or "", so that a model holds no names."""
    unit = unit.removeprefix(_HEARD)
    names = unit_names(corpus, "speaker" if unit == "group" else unit)
    digests = {name: hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12] for name in set(names)}
    return np.array([name and digests[name] for name in names], dtype=object)
