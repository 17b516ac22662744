"""`wrong_words`: words are skipped, added, repeated or replaced clearly more often than in real speech."""

from collections import Counter
from dataclasses import replace

import numpy as np

from protovox.evaluation.clips.faults import WRONG_WORDS
from protovox.evaluation.clips.words import error_rates
from protovox.evaluation.fault_rates import fault_evidence
from protovox.evaluation.findings import Check, Evidence
from protovox.evaluation.scored_set import ScoredSet

_USUAL_SHARE = 0.02  # of real clips that draw such a fault, before this corpus's own are counted
_SHARE_OF_CER = 0.5  # more are expected, up to a quarter, where the real speech is hard to recognise
_ADVICE = (
    "Listen to the clips listed, and check the text normalisation and the alignment or stopping of the "
    "generator. `protovox select` drops them."
)


def measure(scored: ScoredSet) -> list[Evidence]:
    """Compare the share of transcribed clips with a fault in their words with that of held-out real clips."""
    if (words := scored.review.words) is None:
        return []
    if words.failure:
        return [Evidence("words", 0, cannot_pass=words.failure)]
    usual = np.fmax(_USUAL_SHARE, min(0.25, _SHARE_OF_CER * error_rates(words.real)[1]))
    evidence = fault_evidence(scored, WRONG_WORDS, usual, words.own, words.real, _weights(scored))
    return [replace(evidence, advice=_ADVICE)]


def _weights(scored: ScoredSet) -> np.ndarray:
    """One speaker's n takes of one text tend to be misread or misheard alike, so they count as sqrt(n)."""
    takes = list(zip(*(scored.clips.corpus.column(name) for name in ("speaker", "text")), strict=True))
    counts = Counter(takes)
    return np.array([counts[take] ** -0.5 for take in takes])


CHECK = Check("wrong_words", order=30, title="Wrong words", fault="says wrong words", measure=measure)
