"""`wrong_voice`: clips lack the voice that they name clearly more often than real clips do."""

import numpy as np

from protovox.evaluation.fault_rates import excess_strength
from protovox.evaluation.findings import Check, Evidence
from protovox.evaluation.scored_set import ScoredSet
from protovox.text import counted

_USUAL_SHARE = 0.02  # of real clips that fail to match their speaker, before this corpus's own are counted
_ADVICE = (
    "Listen to the clips listed beside the voice that they should have, and check how the generator is told "
    "its speaker. If they are meant to be other people, give them names of their own in a speaker column."
)


def measure(scored: ScoredSet) -> list[Evidence]:
    """Compare the share of clips with the wrong voice with that of held-out real clips."""
    if (voice := scored.review.voice) is None:
        return []
    compared, rows = int(np.isfinite(voice.similarity).sum()), np.flatnonzero(voice.wrong)
    speakers = scored.real.speakers[voice.real_rows]
    strength = excess_strength(len(rows), compared, voice.real_wrong, speakers, scored.clips, _USUAL_SHARE)
    message = f"{len(rows):,} of {counted(compared, 'clip')} do not have the voice that they should"
    if len(voice.real_rows):
        message += (
            f" (real speech: {np.mean(voice.real_wrong):.0%}). Their speaker similarity is "
            f"{np.nanmean(voice.similarity):.2f}, and that of real clips "
            f"{np.nanmean(voice.real_similarity):.2f}"
        )
    rows = rows[np.argsort(voice.similarity[rows], stable=True)]
    return [Evidence("voice", strength, f"{message}.", _ADVICE, rows=rows, cannot_pass=voice.undecided)]


CHECK = Check("wrong_voice", order=40, title="Wrong voice", fault="has the wrong voice", measure=measure)
