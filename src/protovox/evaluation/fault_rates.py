"""Whether a set's clips have some fault clearly more often than held-out real clips do."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import betaln, ndtri

from protovox.corpus.corpus import Texts
from protovox.evaluation.clips.faults import Fault
from protovox.evaluation.clipset import ClipSet
from protovox.evaluation.findings import Evidence
from protovox.evaluation.scored_set import ScoredSet
from protovox.stats.scores import encode, mean_by
from protovox.text import counted

_LEVEL = 0.005  # the chance that real speech has as many faults, below which they make a finding
_LEAST_EXCESS = 0.02  # of the clips, beyond the real share
_PRIOR_CLIPS = 50  # the weight of the usual share beside the real corpus's own clips


def fault_evidence(
    scored: ScoredSet,
    codes: Collection[str],
    usual_share: float,
    judged: Sequence[object] | None = None,
    real_judged: Sequence[object] | None = None,
    weights: np.ndarray | None = None,
) -> Evidence:
    """Weigh the faults with these codes. Only clips with a true entry in `judged` count, if that is given.

    A clip that is not independent of the others has one of `weights` below 1.
    """
    faults, real_faults = scored.review.faults or [], scored.review.real_faults
    found = [{fault.code for fault in each}.intersection(codes) for each in faults]
    rows = np.flatnonzero([bool(each) for each in found])
    counted_rows = np.flatnonzero([bool(each) for each in judged or [True] * len(faults)])
    count, weights = len(counted_rows), np.ones(len(faults)) if weights is None else weights
    real_rows = np.flatnonzero([bool(each) for each in real_judged or [True] * len(real_faults)])
    real = np.array([has_fault(real_faults[row], codes) for row in real_rows], dtype=bool)
    faulty, of = (round(weights[each].sum()) for each in (rows, counted_rows))
    strength = excess_strength(faulty, of, real, scored.real.speakers[real_rows], scored.clips, usual_share)
    kinds = Counter(code for each in found for code in each).most_common()
    parts = [f"{n:,} of {counted(count, 'clip')} {_DESCRIPTIONS[code][n > 1]}" for code, n in kinds[:1]]
    parts += [f"{n:,} {_DESCRIPTIONS[code][n > 1]}" for code, n in kinds[1:]]
    message = ", ".join(parts) + (f" (such faults in real speech: {real.mean():.0%})." if len(real) else ".")
    return Evidence(", ".join(codes), strength, message, rows=rows)


def has_fault(faults: Sequence[Fault], codes: Collection[str]) -> bool:
    """Tell whether any of a clip's faults has one of these codes."""
    return any(fault.code in codes for fault in faults)


def excess_strength(
    faulty: int, count: int, real: np.ndarray, real_speakers: Texts, clips: ClipSet, usual_share: float
) -> float:
    """Return the strength of the evidence that `faulty` of `count` clips are more than real speech has.

    The share that real speech would have is beta-distributed: it is uncertain because the real clips are few,
    and because speakers differ in it. The number of faulty clips is then beta-binomial.
    """
    weight = float(len(real) + _PRIOR_CLIPS)
    share = (real.sum() + usual_share * _PRIOR_CLIPS) / weight
    variance = share * (1 - share) / (weight + 1)
    if len(set(real_speakers)) > 1:
        speakers = encode(real_speakers)
        shares, sizes = mean_by(speakers, real.astype(float)), np.bincount(speakers)
        between = max(0.0, shares.var(ddof=1) - real.mean() * (1 - real.mean()) * np.mean(1 / sizes))
        variance += between * (1 / clips.voice_count + 1 / len(shares))
    weight = max(1.0, share * (1 - share) / variance - 1)
    a, b, k = share * weight, (1 - share) * weight, np.arange(faulty, count + 1)
    chances = np.exp(betaln(k + a, count - k + b) - betaln(a, b) - betaln(k + 1, count - k + 1)) / (count + 1)
    surprise = ndtri(np.clip(chances.sum(), 1e-12, 0.5)) / ndtri(_LEVEL)
    return float(min(surprise, (faulty / max(count, 1) - share) / _LEAST_EXCESS))


_DESCRIPTIONS = {  # for one clip, and for several
    "skipped_words": ("skips words", "skip words"),
    "added_words": ("adds words", "add words"),
    "replaced_words": ("replaces words", "replace words"),
    "repeated_words": ("repeats words", "repeat words"),
    "cut_off": ("is cut off", "are cut off"),
    "long_gap": ("has a long gap", "have a long gap"),
    "trailing_sound": ("has trailing sound", "have trailing sound"),
    "silent": ("is silent", "are silent"),
    "not_speech": ("is not speech", "are not speech"),
}
