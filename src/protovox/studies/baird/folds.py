"""The three folds, and keeping the last two out of every candidate set."""

import numpy as np

from protovox.corpus.corpus import Corpus
from protovox.datatools.split import split
from protovox.encoders.hardware import Device
from protovox.errors import InputError
from protovox.splits.leakage import Ancestors, keep_together
from protovox.text import counted, listed, quoted

SPLITS = ("train", "dev", "test")


def three_folds(corpus: Corpus, seed: int, device: Device) -> tuple[Corpus, list[str]]:
    """Give the corpus a `split` column, keeping its own if that is speaker-independent. Also return notes."""
    if len(corpus.classes) < 2:
        raise InputError(f"{quoted(corpus.name)} has one class, and the study needs two. Check --label.")
    notes = []
    if _is_sound(corpus):
        notes.append("The folds are the corpus's own train, dev and test split.")
    else:
        if any(corpus.column("split")):
            notes.append("The corpus's own split was not used: the study needs three that share no speaker.")
        folds = split(corpus, seed=seed, device=device)
        corpus, notes = folds.corpus, [*notes, *folds.notes]
    for name, splits in (("Fold-1", SPLITS[:1]), ("Folds 2 and 3", SPLITS[1:])):
        labels = list(rows_of(corpus, *splits).labels)
        if few := [label for label in corpus.classes if labels.count(label) < 2]:
            raise InputError(
                f"Class {listed(few)} has under 2 clips in {name}. Add clips, or name the other classes "
                "with --classes."
            )
    if not all(corpus.column("speaker")):
        notes.append("Without speakers' names the intervals count clips, and are too narrow for new voices.")
    return corpus, notes


def rows_of(corpus: Corpus, *splits: str) -> Corpus:
    """Return the clips that are in these splits."""
    return corpus.take(np.flatnonzero(np.isin(corpus.column("split"), splits)))


def _is_sound(corpus: Corpus) -> bool:
    splits, speakers = corpus.column("split"), corpus.column("speaker")
    if set(splits) != set(SPLITS) or not all(speakers):
        return False
    groups = keep_together(corpus, speakers, corpus.column("path"))
    return len(set(zip(groups, splits, strict=True))) == len(set(groups))


def from_fold_1(candidates: Corpus, held_out: Ancestors) -> tuple[Corpus, list[str]]:
    """Drop the clips that came from Folds 2 and 3, or from a generator that saw them. Also return notes."""
    speakers = set(held_out.speakers)
    leaks = held_out.gave(candidates) | [
        not speakers.isdisjoint(map(str.strip, seen.split(";"))) for seen in candidates.column("trained_on")
    ]
    name, notes = quoted(candidates.name), []
    if leaks.all():
        raise InputError(
            f"All of {name} comes from the speakers of Folds 2 and 3 ({listed(sorted(speakers))}), or from a "
            "generator that saw them. Make it from the train rows of `protovox split` with the same --seed."
        )
    if leaks.any():
        notes.append(f"Left out {counted(int(leaks.sum()), 'clip')} of {name} that came from Folds 2 and 3.")
    kept = candidates.take(np.flatnonzero(~leaks))
    if not all(kept.column("trained_on") + kept.column("source")):
        notes.append(
            f"Nothing says what {name} was made from. If its maker saw Folds 2 and 3, it scores too high."
        )
    return kept, notes
