"""Who is tested when the candidates are trained on, and which candidates must then stay out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from protovox.corpus.embeddings import Rows
from protovox.evaluation.baseline import Baseline
from protovox.evaluation.clipset import LEAST_SPEAKERS, ClipSet, positions
from protovox.evaluation.results import TrainingFold
from protovox.evaluation.scored_set import ScoredSet
from protovox.splits.folds import even_folds
from protovox.stats.scores import encode

NOBODY = "none"


@dataclass(frozen=True)
class Protocol:
    """The folds on which training with a candidate set is tested."""

    kind: Literal["test_split", "unseen_speakers", "cross_validation", "same_voices"]
    description: str
    splits: list[tuple[Rows, Rows]]  # real rows to train on and to test
    risk: str = ""  # why the generator may have seen the tested speakers

    @property
    def tested(self) -> Rows:
        """All the real rows that some fold tests."""
        return np.sort(np.concatenate([test for _, test in self.splits]))


def _speakers_seen(clips: ClipSet, real: ClipSet, trained_on: Sequence[str] | None) -> set[str] | None:
    """The real speakers that the generator saw, by the option and the set's column; None if unknown."""
    cells = set(clips.corpus.column("trained_on"))
    names = {name.strip() for cell in cells for name in cell.split(";")} | cells | set(trained_on or ())
    names -= {NOBODY, ""}
    # An augmentation learns nothing, but what it altered may be a generator's output rather than a real clip.
    column = clips.corpus.column
    altered_other = (column("source") != "") & (positions(column("source"), real.corpus.column("path")) < 0)
    unknown = trained_on is None and ("" in cells or NOBODY in column("trained_on")[altered_other])
    return None if unknown or (names and not real.named_speakers) else names


def choose_protocol(scored: ScoredSet, baseline: Baseline, trained_on: Sequence[str] | None) -> Protocol:
    """Choose the strictest test that the corpus allows, given the speakers that the generator saw."""
    real, groups = baseline.real, baseline.speaker_groups
    seen = _speakers_seen(scored.clips, real, trained_on)
    unseen = ~np.isin(groups, groups[np.isin(real.speakers, sorted(seen or ()))])
    in_test = real.corpus.column("split") == "test"
    test = np.flatnonzero(in_test & unseen & ~np.isin(groups, groups[~in_test]))
    if len(test) and real.named_speakers and len(set(real.labels[~in_test])) == len(real.classes):
        from_tested = np.isin(scored.provenance.known, scored.voices.of_real[test]).any()
        risk = "some of its clips come from the test split's speakers" if seen is None and from_tested else ""
        description = (
            "Tested only on the real test split, whose speakers are taken as unseen by the generator."
        )
        return Protocol("test_split", description, [(np.flatnonzero(~in_test), test)], risk)

    held_out = baseline.default
    risk = "nothing says which real speakers the generator saw" if seen is None else ""
    if not unseen.any() or (not held_out.by_speaker and not unseen.all()):
        risk = "the generator was trained on the tested speakers"
    if not held_out.by_speaker:
        description = (
            f"Cross-validated by {held_out.kind}, so the result holds for these voices only. A candidate "
            f"stays out of training while a {held_out.kind} that it may have come from is tested."
        )
        return Protocol("same_voices", description, held_out.splits, risk)
    if unseen.any() and not unseen.all():
        rows = np.flatnonzero(unseen)
        fold = np.full(len(real), -1)
        fold[rows] = even_folds(groups[rows], real.labels[rows], baseline.most_folds, real.rng())
        splits = [(np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in range(fold.max() + 1)]
        return Protocol(
            "unseen_speakers", "Tested only on the speakers that the generator did not see.", splits
        )
    description = (
        f"Cross-validated by {held_out.kind}. A candidate stays out of training while a speaker that it "
        "may have come from is tested."
    )
    return Protocol("cross_validation", description, held_out.splits, risk)


def few_tested_note(protocol: Protocol, real: ClipSet) -> str:
    """Return a sentence of caution if very few speakers are tested."""
    if protocol.kind != "same_voices" and len(set(real.speakers[protocol.tested])) < LEAST_SPEAKERS:
        return " So few speakers are tested that the result holds for their voices only."
    return ""


def candidate_folds(protocol: Protocol, scored: ScoredSet) -> list[TrainingFold]:
    """Return the protocol's folds, each with the candidates that owe nothing to its test clips."""
    provenance, clips, real = scored.provenance, scored.clips, scored.real
    if protocol.kind != "same_voices":
        speakers = encode(real.speakers)
        barred = [np.isin(provenance.suspected, speakers[test]).any(axis=0) for _, test in protocol.splits]
    else:
        sentence = positions(clips.corpus.column("sentence"), real.corpus.column("sentence"))
        if scored.held_out.kind != "sentence":
            sentence[:] = -1
        ties = np.stack([*provenance.made_from, provenance.tied_to, sentence])
        twin = np.where((ties >= 0).any(axis=0), -1, scored.places.nearest)  # perhaps another take of it
        barred = [np.isin([*ties, twin], test).any(axis=0) for _, test in protocol.splits]
    return [
        TrainingFold(*split, np.flatnonzero(~out)) for split, out in zip(protocol.splits, barred, strict=True)
    ]
