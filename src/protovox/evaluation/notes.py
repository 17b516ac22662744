"""What a reader must know to take the figures rightly."""

import numpy as np

from protovox.evaluation.checks.unlike_real import bandwidth_note
from protovox.evaluation.reference import Reference
from protovox.evaluation.results import Finding
from protovox.evaluation.scored import Scored
from protovox.text import counted, listed


def real_notes(reference: Reference) -> list[str]:
    real, yardstick = reference.real, reference.default
    notes, speakers = list(real.corpus.notes), real.voice_count
    if unnamed := np.sum(real.corpus.column("speaker") == ""):
        notes.append(
            f"No speaker is named for {counted(unnamed, 'clip')}, so they were grouped by voice. That is "
            "imperfect and can flatter the real scores: add a speaker column if you can."
        )
    if real.cohort:
        notes.append(
            "The labels belong to the speakers, so prototypes, F1, confusions, gain and its sizes count "
            "speakers, each judged by all their clips."
        )
    if not yardstick.by_speaker:
        cause = f"With {counted(speakers, 'speaker')}" if speakers < 3 else "As speakers cannot be held out"
        notes.append(f"{cause}, folds are by {yardstick.kind}: the results hold for these voices only.")
    if copies := len(real) - len(set(real.duplicates)):
        notes.append(f"Duplicates of other real clips ({copies}) were kept in the same fold as those.")
    if lone := sorted(set(real.classes) - set(real.corpus.labels[yardstick.usable])):
        notes.append(f"The real F1 leaves out {listed(lone)}, which only one fold has.")
    return notes


def set_notes(scored: Scored, cropped_to: float | None, findings: list[Finding]) -> list[str]:
    clips = scored.clips
    notes = list(clips.corpus.notes)
    if not any(
        finding.code == "unlike_real" for finding in findings
    ):  # which would name the bandwidths itself
        notes.append(bandwidth_note(scored))
    if cropped_to:
        notes.append(f"The clips are short, so the real ones were cropped to {cropped_to:.1f} s to compare.")
    if clips.units.kind != "speaker":
        notes.append(
            f"With so few voices, the intervals are over {clips.units.kind}s and hold for these voices only."
        )
    elif not clips.named_speakers:
        notes.append(
            f"No speakers are named, so intervals are over {len(clips.units.names)} groups of like voices."
        )
    if len(clips.sample) < len(clips):
        notes.append(
            f"Novelty, gain and the distribution metrics use a seeded sample of {len(clips.sample):,} clips."
        )
    if len(clips.held_rows) < len(clips):
        notes.append(f"Spread and the check for collapse use a seeded sample of {len(clips.held_rows):,}.")
    return [note for note in notes if note]
