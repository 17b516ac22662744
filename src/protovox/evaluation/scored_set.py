"""A candidate set under the real corpus's prototypes. Every score and check starts from it."""

from functools import cached_property

import numpy as np
import torch

from protovox.corpus.embeddings import Embeddings, Rows
from protovox.evaluation.baseline import Baseline
from protovox.evaluation.clipset import ClipSet, positions
from protovox.evaluation.distances import Places
from protovox.evaluation.known_voices import KnownVoices
from protovox.evaluation.provenance import Provenance
from protovox.evaluation.results import Prosody
from protovox.evaluation.review import Review
from protovox.evaluation.scores.prosody import compare_prosody
from protovox.evaluation.scores.realism_baseline import ClipRealism
from protovox.stats.calibration import probabilities
from protovox.stats.scores import Codes, Floats


class ScoredSet:
    """A candidate set, beside the held-out real speech that it is fair to compare it with.

    Attributes:
        clips: The candidates. `clips.corpus` has their table and their audio.
        real: The real corpus, cropped to `cropped_to` seconds for a generator of fixed length; its
            signal statistics stay those of the whole clips. If the set has no labels (`clips.labelled`),
            both are treated as one class.
        provenance: Which real clip and speaker each candidate came from.
        review: Each clip's words, voice and faults.
        realism: Each clip's realism, or the reason why there is none.
        held_out: The real corpus's cross-validation. It is speaker-dependent if the set imitates the real
            speakers, and otherwise speaker-independent wherever the real corpus allows.
        peers: The real rows to compare with: of the set's classes and, if it imitates some, of its speakers.
        logits, predicted, places: Each candidate's classification, and its distances from the real clips.
        distances: `CrossValidation.nearest` for the set's sample, and for the real clips.
    """

    def __init__(
        self,
        clips: ClipSet,
        baseline: Baseline,
        voices: KnownVoices,
        provenance: Provenance,
        review: Review,
        realism: ClipRealism | str,
        cropped_to: float | None = None,
    ) -> None:
        self.clips, self.real, self.baseline, self.voices = clips, baseline.real, baseline, voices
        self.provenance, self.review, self.cropped_to = provenance, review, cropped_to
        self.imitates = bool(len(provenance.imitated))
        self.realism = realism
        self.held_out = baseline.same_speakers if self.imitates else baseline.default
        self.peers = self._peers()
        fold, self.logits, *places = self._classify()
        self.predicted: Codes = self.logits.argmax(axis=1)
        self.places = Places(*places)
        originals = provenance.matches.originals
        self.distances = self.held_out.nearest(clips, fold[clips.sample], originals[clips.sample], self.peers)

    @cached_property
    def counterparts(self) -> Rows:
        """The `peers`, and the real speakers that the set names without sounding enough like them."""
        named = set(self.clips.named_speakers)
        speakers = np.array([name in named for name in self.real.corpus.column("speaker")])
        return np.union1d(
            self.peers, np.flatnonzero(speakers & np.isin(self.real.labels, self.clips.present))
        )

    @cached_property
    def prosody(self) -> Prosody | None:
        """How the set is spoken, beside its `counterparts`. It is None where prosody was not measured."""
        return compare_prosody(self.clips, self.real, self.counterparts)

    def probabilities(self, rows: Rows) -> Floats:
        """Return the calibrated class probabilities of these candidates."""
        return probabilities(self.logits[rows], self.held_out.temperature)

    def describe_baseline(self) -> str:
        """Say in a sentence which real speech the set is compared with."""
        if self.held_out.kind == "speaker" and self.baseline.heard:
            return "Compared with real speakers held out of the prototypes, whom the encoder may have heard."
        if self.held_out.kind == "speaker":
            return "Compared with held-out real speakers, so the baseline is speaker-independent."
        if self.held_out.kind == "voice":
            return "Compared with held-out groups of like voices, in which a speaker may recur."
        held_out = f"held-out {self.held_out.kind}s"
        if self.imitates:
            return f"The set has the real corpus's own voices, so it is compared with their {held_out}."
        return f"Compared with the real corpus's {held_out}, since its speakers cannot be held out."

    def _peers(self) -> Rows:
        rows, labels = self.held_out.usable, self.real.labels
        rows = rows[np.isin(labels[rows], self.clips.present)]
        imitated = rows[np.isin(self.voices.of_real[rows], self.provenance.imitated)]
        enough = np.bincount(labels[imitated], minlength=len(self.real.classes)) >= 2
        return imitated if enough[self.clips.present].all() else rows

    def _classify(self) -> list[np.ndarray]:
        """Return each clip's fold (or -1), logits and `Places`, from one pass over the embeddings.

        A clip that imitates a real clip or sentence is classified by the fold that was fitted without it.
        """
        clips, held_out, model = self.clips, self.held_out, self.baseline.model
        ties, by_nearest = self.provenance.tied_to, np.zeros(len(clips), dtype=bool)
        if held_out.kind == "sentence":
            sentences = clips.corpus.column("sentence")
            ties = np.where(ties >= 0, ties, positions(sentences, self.real.corpus.column("sentence")))
            by_nearest = (ties < 0) & (sentences == "")
        folds, real = np.r_[held_out.fold, -1], self.baseline.standardise(self.real.content)

        def measure(rows: slice, block: Embeddings) -> tuple[np.ndarray, ...]:
            content, labels = torch.from_numpy(block.content), clips.labels[rows]
            place = Places.of(self.baseline.standardise(content), labels, model.prototypes, real)
            fold = folds[np.where(by_nearest[rows], place.nearest, ties[rows])]
            fold, logits = np.where(held_out.present[fold, labels], fold, -1), model.logits(content)
            for number in np.unique(fold[fold >= 0]):
                logits[fold == number] = held_out.models[number].logits(content[fold == number])
            return fold, logits, *place

        return clips.embeddings.each(measure)
