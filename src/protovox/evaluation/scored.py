"""A candidate set held against the yardstick that suits it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from protovox.corpus.vectors import Rows
from protovox.evaluation.clipset import ClipSet, Units
from protovox.evaluation.distances import nearest
from protovox.evaluation.origins import Origins, positions
from protovox.evaluation.reference import Reference, Yardstick, finite_logits
from protovox.stats.calibration import probabilities
from protovox.stats.scores import Codes, Floats, encode


@dataclass(frozen=True, eq=False)
class Scored:
    clips: ClipSet
    reference: Reference
    origins: Origins

    @property
    def real(self) -> ClipSet:
        return self.reference.real

    @cached_property
    def yardstick(self) -> Yardstick:
        return self.reference.same_speakers if len(self.origins.imitated) else self.reference.default

    @property
    def lacks_yardstick(self) -> bool:
        """Whether the set has voices of its own, but the real corpus cannot show how new speakers score."""
        own_voices = not len(self.origins.imitated) and bool(self.clips.named_speakers)
        return own_voices and not self.yardstick.by_speaker

    @cached_property
    def peers(self) -> Rows:
        """The real clips to compare with: of the set's classes and, if it imitates some, of its speakers."""
        rows = self.yardstick.usable
        rows = rows[np.isin(self.real.labels[rows], self.clips.present)]
        imitated = rows[np.isin(encode(self.real.speakers)[rows], self.origins.imitated)]
        enough = np.bincount(self.real.labels[imitated], minlength=len(self.real.classes)) >= 2
        return imitated if enough[self.clips.present].all() else rows

    @cached_property
    def peer_units(self) -> Units:
        return self.real.units_of(self.peers)

    @cached_property
    def fold(self) -> Codes:
        """The yardstick's fold that holds what each clip imitates, to be kept from judging it; else -1."""
        rows = self.origins.tied_to
        if self.yardstick.kind == "sentence":
            sentences = self.clips.corpus.column("sentence")
            rows = np.where(rows >= 0, rows, positions(sentences, self.real.corpus.column("sentence")))
            rows = np.where((rows < 0) & (sentences == ""), self.nearest_real[1], rows)
        fold = np.append(self.yardstick.fold, -1)[rows]
        known = np.stack([model.present.numpy() for model in self.yardstick.models])
        return np.where(known[fold, self.clips.labels], fold, -1)

    @cached_property
    def logits(self) -> Floats:
        logits = finite_logits(self.reference.model, self.clips.content)
        for number, model in enumerate(self.yardstick.models):
            rows = np.flatnonzero(self.fold == number)
            logits[rows] = finite_logits(model, self.clips.content[rows])
        return logits

    @cached_property
    def predicted(self) -> Codes:
        return self.logits.argmax(axis=1)

    @cached_property
    def probabilities(self) -> Floats:
        return probabilities(self.logits, self.yardstick.temperature)

    @cached_property
    def nearest_real(self) -> tuple[Floats, Codes]:
        standardise = self.reference.model.standardise
        return nearest(standardise(self.clips.content), standardise(self.real.content))

    @cached_property
    def distances(self) -> tuple[Floats, Floats]:
        """`Yardstick.nearest` for the set's sample, and for every real clip."""
        rows = self.clips.sample
        return self.yardstick.nearest(
            self.clips.take(rows), self.fold[rows], self.origins.matches.originals[rows]
        )

    def describe_yardstick(self) -> str:
        if self.yardstick.by_speaker:
            return "Compared with real speakers whom the prototypes have not heard."
        held_out = f"held-out {self.yardstick.kind}s"
        if len(self.origins.imitated):
            return f"The set has the real corpus's own voices, so it is compared with their {held_out}."
        return f"Compared with the real corpus's {held_out}, since its speakers cannot be held out."
