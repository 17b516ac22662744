"""`copied` and `missing_class`: what the set takes from the real corpus, and what it leaves out."""

import numpy as np

from protovox.evaluation.checks.evidence import Evidence
from protovox.evaluation.scored import Scored
from protovox.splits.fingerprints import SHORTEST_SECONDS
from protovox.text import counted, quoted


def check_copies(scored: Scored) -> list[Evidence]:
    clips, matches = scored.clips, scored.origins.matches
    rows = np.flatnonzero(matches.originals >= 0)
    rows = rows[np.argsort(-matches.strength[rows], kind="stable")]
    verb = "is a copy of a real clip" if len(rows) == 1 else "are copies of real clips"
    doubt = ""
    if clips.corpus.clips is None or scored.real.corpus.clips is None:
        doubt = "Altered copies can only be found in audio, not in vectors."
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


def check_classes(scored: Scored) -> list[Evidence]:
    clips = scored.clips
    missing = [name for label, name in enumerate(clips.classes) if label not in clips.present]
    message = f"The set has no clips of {', '.join(map(quoted, missing))}."
    advice = "Generate them, or restrict the evaluation with --classes."
    return [Evidence("classes", float(len(missing)), message, advice, missing)]
