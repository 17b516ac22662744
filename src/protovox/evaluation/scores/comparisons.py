"""Which of two sets is better: for the voices that were tested, and for new speakers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from protovox.corpus.embeddings import Rows
from protovox.evaluation.clipset import LEAST_SPEAKERS, ClipSet, Units
from protovox.evaluation.results import Comparison, Verdict
from protovox.stats.intervals import Estimate, Sampled, holm
from protovox.terminal import interval, number
from protovox.text import printable

_LEVEL = 0.05
_LEAST_SHARED = 5  # sentences, for a comparison by sentence; they must also be half of the smaller set's
_FEW_VOICES = f"Each set needs {LEAST_SPEAKERS} named speakers to say anything about other voices."


@dataclass(frozen=True)
class Measure:
    """A score on which sets are compared."""

    name: str  # in `report.json`
    title: str  # in a sentence
    lower_is_better: bool = False
    limit: float = np.inf  # the largest possible difference


@dataclass(frozen=True, eq=False)
class Contender:
    """One set's score on one measure. Only scores on the same `footing` are compared.

    `score` gives the score of some of the `rows`, with the influence of each unit under a sample's name. Two
    scores with one sample name are paired. A score that is not made of the set's clips is given ready-made.
    """

    measure: Measure
    clips: ClipSet
    rows: Rows
    score: Callable[[Rows, Units, str], Sampled] | Sampled
    footing: object = None


def compare(contenders: Sequence[Contender]) -> list[Comparison]:
    """Compare each pair of sets on each measure, with Holm's correction among the pairs of a measure."""
    comparisons = []
    for measure in dict.fromkeys(each.measure for each in contenders):
        entered = [each for each in contenders if each.measure == measure]
        pairs = [(a, b) for a, b in combinations(entered, 2) if a.footing == b.footing]
        tested, general = (
            [_for_tested_voices(*pair) for pair in pairs],
            [_for_new_speakers(*pair) for pair in pairs],
        )
        p_values = zip(holm([gap for gap, _ in tested]), holm(general), strict=True)
        for (first, second), (gap, paired_by), new, (p, new_p) in zip(
            pairs, tested, general, p_values, strict=True
        ):
            names = first.clips.corpus.name, second.clips.corpus.name
            verdict, new_verdict = _verdict(measure, gap, p), _verdict(measure, new, new_p) if new else None
            summary = _summary(
                measure, names, gap.estimate(limit=measure.limit), verdict, new_verdict, paired_by
            )
            comparisons.append(
                Comparison(
                    *names,
                    measure=measure.name,
                    difference=gap.estimate(limit=measure.limit),
                    p_value=p if np.isfinite(p) else None,
                    verdict=verdict,
                    paired_by=paired_by,
                    new_speakers=new.estimate(limit=measure.limit)
                    if new
                    else Estimate(None, reason=_FEW_VOICES),
                    new_speakers_verdict=new_verdict,
                    summary=summary,
                )
            )
    return comparisons


def _for_tested_voices(a: Contender, b: Contender) -> tuple[Sampled, Literal["sentence", "speaker"] | None]:
    """Pair the sentences that both sets read. Without enough of those, the sets are independent samples."""
    if isinstance(a.score, Sampled) or isinstance(b.score, Sampled):
        assert isinstance(a.score, Sampled) and isinstance(b.score, Sampled)
        return a.score - b.score, "speaker"
    sentences = [each.clips.corpus.column("sentence")[each.rows] for each in (a, b)]
    first, second = (set(each) - {""} for each in sentences)
    shared, scores = first & second, []
    paired = len(shared) >= max(_LEAST_SHARED, min(len(first), len(second)) / 2)
    for each, score, own in zip((a, b), (a.score, b.score), sentences, strict=True):
        if paired:
            kept = pd.Index(own).isin(shared)
            scores.append(score(each.rows[kept], Units.of("sentence", own[kept]), "sentences"))
        else:
            scores.append(score(each.rows, each.clips.units_within_voices(each.rows), each.clips.corpus.name))
    return scores[0] - scores[1], "sentence" if paired else None


def _for_new_speakers(a: Contender, b: Contender) -> Sampled | None:
    """Count the speakers as well as the sentences. They are paired if both sets name the same ones."""
    if isinstance(a.score, Sampled) or isinstance(b.score, Sampled):
        return _for_tested_voices(a, b)[0]
    units = [each.clips.units_of(each.rows) for each in (a, b)]
    if not all(
        own.kind == "speaker" and each.clips.named_speakers for each, own in zip((a, b), units, strict=True)
    ):
        return None
    first, second = (
        score(each.rows, own, repr(own.names.tolist()))
        for each, score, own in zip((a, b), (a.score, b.score), units, strict=True)
    )
    return (first - second).crossed_with(_for_tested_voices(a, b)[0])


def _verdict(measure: Measure, gap: Sampled, p_value: float) -> Verdict:
    if not p_value < _LEVEL:
        return "too close to call"
    return "better" if (gap.value > 0) != measure.lower_is_better else "worse"


def _summary(
    measure: Measure,
    names: tuple[str, str],
    gap: Estimate,
    verdict: Verdict,
    general: Verdict | None,
    paired_by: str | None,
) -> str:
    first, second = map(printable, names)
    figures = "; ".join(filter(None, [number(gap.value, signed=True), interval(gap, signed=True)]))
    subject = f"On {measure.title}, {first}"
    if verdict == "too close to call":
        why = "The sets are too small or too varied to settle a gap of that size."
        if gap.low is not None and gap.high is not None and (gap.low > 0 or gap.high < 0):
            why = "Among this many comparisons, one such gap could be chance."
        elif abs(gap.value or 0) < 0.005:
            why = ""
        return f"{subject} is too close to call against {second} ({figures}). {why}".strip()
    sentence = f"{subject} is {verdict} than {second} ({figures})"
    if paired_by == "speaker":
        return f"{sentence}."
    sentence += ", sentence by sentence." if paired_by else "."
    if general == verdict:
        return f"{sentence} That should also hold for new speakers."
    doubt = "; the speakers are too few, or differ too much, to say so of new ones" if general else ""
    return f"{sentence} That holds for these voices{doubt}."
