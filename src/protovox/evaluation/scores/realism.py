"""Realism: how well real frames explain a set's frames, where held-out real speech scores 1."""

from dataclasses import replace

import numpy as np

from protovox.corpus.embeddings import Rows
from protovox.evaluation.clipset import Units
from protovox.evaluation.results import Realism
from protovox.evaluation.scored_set import ScoredSet
from protovox.evaluation.scores.clip_means import ClipMean
from protovox.evaluation.scores.comparisons import Contender, Measure
from protovox.stats.intervals import Estimate, Sampled

REALISM = Measure("realism", "realism")


def measure_realism(scored: ScoredSet) -> tuple[Realism, list[Contender]]:
    """Return the set's mean realism. Its interval counts the set's units and those of the real baseline."""
    if isinstance(found := scored.realism, str):
        return Realism(Estimate(None, reason=found), real_clips=0), []
    own, real = ClipMean(scored.clips, found.values), np.full(len(scored.real), np.nan)
    real[found.real_rows] = found.real_values
    mean = own.sampled(own.rows, scored.clips.units, "candidates")
    unit = ClipMean(scored.real, real).sampled(found.real_rows, scored.real.units_of(found.real_rows), "real")
    score = replace(mean, samples={**mean.samples, **unit.scaled("real", mean.value).samples}).estimate()

    def capped(rows: Rows, units: Units, sample: str) -> Sampled:
        """Speech that is more typical than real speech is not better than it."""
        part = own.sampled(rows, units, sample)
        return replace(part, value=min(1.0, part.value))

    result = Realism(replace(score, reason=found.doubt or score.reason), len(found.real_rows))
    return result, [Contender(REALISM, scored.clips, own.rows, capped, found.doubt)]
