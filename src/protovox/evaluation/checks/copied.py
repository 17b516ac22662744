"""`copied`: some clips are copies of real ones, altered or not."""

import numpy as np

from protovox.evaluation.findings import Check, Evidence
from protovox.evaluation.scored_set import ScoredSet
from protovox.splits.fingerprints import SHORTEST_SECONDS
from protovox.text import counted


def measure(scored: ScoredSet) -> list[Evidence]:
    """Report the clips that match a real one. `splits.fingerprints` has the thresholds of a match."""
    clips, matches = scored.clips, scored.provenance.matches
    rows = np.flatnonzero(matches.originals >= 0)
    rows = rows[np.argsort(-matches.strength[rows], kind="stable")]
    verb = "is a copy of a real clip" if len(rows) == 1 else "are copies of real clips"
    doubt = ""
    if clips.corpus.clips is None or scored.real.corpus.clips is None:
        doubt = "Altered copies can only be found in audio, not in embeddings."
    elif np.median(clips.signal_stat("speech_seconds")) < SHORTEST_SECONDS:
        doubt = f"Altered copies cannot be told from chance in clips shorter than {SHORTEST_SECONDS} s."
    return [
        Evidence(
            "copies",
            float(matches.strength.max()),
            f"{len(rows):,} of {counted(len(clips), 'clip')} {verb}, altered or not.",
            "For augmented clips this is expected: keep them on the same side of every split as their "
            "originals. From a generator it means memorising: train for less long, or drop them with "
            "`protovox select`.",
            [clips.classes[label] for label in np.unique(clips.labels[rows])],
            rows,
            cannot_pass=doubt,
        )
    ]


CHECK = Check("copied", order=70, title="Copies of real clips", fault="copies real clips", measure=measure)
