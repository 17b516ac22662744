"""A candidate set held against the yardstick that suits it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from protovox.corpus.embeddings import Embeddings, Rows
from protovox.evaluation.clipset import ClipSet, Units, positions
from protovox.evaluation.distances import Places
from protovox.evaluation.origins import Origins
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
    def _measures(self) -> list[np.ndarray]:
        """One pass over the set's vectors."""
        clips, yardstick, model = self.clips, self.yardstick, self.reference.model
        ties, by_nearest = self.origins.tied_to, np.zeros(len(clips), dtype=bool)
        if yardstick.kind == "sentence":
            sentences = clips.corpus.column("sentence")
            ties = np.where(ties >= 0, ties, positions(sentences, self.real.corpus.column("sentence")))
            by_nearest = (ties < 0) & (sentences == "")
        known, folds = (
            np.stack([each.present for each in yardstick.models]),
            np.r_[yardstick.fold, -1],
        )
        real = model.standardise(self.real.content)

        def measure(rows: slice, block: Embeddings) -> tuple[np.ndarray, ...]:
            content, labels = torch.from_numpy(block.content), clips.labels[rows]
            place = Places.of(model.standardise(content), labels, model.prototypes, real)
            fold = folds[np.where(by_nearest[rows], place.nearest, ties[rows])]
            fold, logits = np.where(known[fold, labels], fold, -1), finite_logits(model, content)
            for number in np.unique(fold[fold >= 0]):
                logits[fold == number] = finite_logits(yardstick.models[number], content[fold == number])
            return fold, logits, *place

        return clips.embedding.each(measure)

    @property
    def fold(self) -> Codes:
        """The yardstick's fold that holds what each clip imitates, to be kept from judging it; else -1."""
        return self._measures[0]

    @property
    def logits(self) -> Floats:
        return self._measures[1]

    @property
    def places(self) -> Places:
        return Places(*self._measures[2:])

    @cached_property
    def predicted(self) -> Codes:
        return self.logits.argmax(axis=1)

    def probabilities(self, rows: Rows) -> Floats:
        return probabilities(self.logits[rows], self.yardstick.temperature)

    @cached_property
    def distances(self) -> tuple[Floats, Floats]:
        """`Yardstick.nearest` for the set's sample, and for every real clip."""
        rows = self.clips.sample
        return self.yardstick.nearest(self.clips, self.fold[rows], self.origins.matches.originals[rows])

    def describe_yardstick(self) -> str:
        if self.yardstick.by_speaker:
            return "Compared with real speakers whom the prototypes have not heard."
        held_out = f"held-out {self.yardstick.kind}s"
        if len(self.origins.imitated):
            return f"The set has the real corpus's own voices, so it is compared with their {held_out}."
        return f"Compared with the real corpus's {held_out}, since its speakers cannot be held out."
