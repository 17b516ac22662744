"""`broken`: more clips than in real speech are silent, not speech, cut off, or have gaps or tails."""

from dataclasses import replace

from protovox.evaluation.clips.faults import BROKEN
from protovox.evaluation.fault_rates import fault_evidence
from protovox.evaluation.findings import Check, Evidence
from protovox.evaluation.review import NO_SPEECH
from protovox.evaluation.scored_set import ScoredSet

# The shares of real clips that draw such faults, before this corpus's own are counted.
_USUAL_WITHOUT_SPEECH, _USUAL_OTHER = 0.002, 0.02
_ADVICE = (
    "Listen to the clips listed, and check how the generator stops and how its audio is written. "
    "`protovox select` drops them."
)


def measure(scored: ScoredSet) -> list[Evidence]:
    """Compare the shares of clips without speech, and of otherwise broken ones, with held-out real clips'."""
    if scored.review.faults is None:
        return []
    others = [code for code in BROKEN if code not in NO_SPEECH]
    kinds = (NO_SPEECH, _USUAL_WITHOUT_SPEECH), (others, _USUAL_OTHER)
    return [replace(fault_evidence(scored, codes, usual), advice=_ADVICE) for codes, usual in kinds]


CHECK = Check("broken", order=10, title="Broken clips", fault="has broken clips", measure=measure)
