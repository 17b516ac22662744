"""All the measures, for the real corpus and each candidate set."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from protovox.corpus.corpus import Corpus
from protovox.corpus.parts import parts_by
from protovox.evaluation.clip_table import candidate_rows, map_coordinates, real_rows
from protovox.evaluation.clipset import ClipSet
from protovox.evaluation.findings import NOT_CHECKED, diagnose, verdict
from protovox.evaluation.judge import Judge
from protovox.evaluation.notes import real_notes, set_notes
from protovox.evaluation.reference import Reference
from protovox.evaluation.results import Assessment, RealResult, SetResult
from protovox.evaluation.scores.comparisons import Contender, compare
from protovox.evaluation.scores.distribution import measure_distribution
from protovox.evaluation.scores.diversity import measure_diversity
from protovox.evaluation.scores.plausibility import measure_plausibility
from protovox.evaluation.scores.ratings import measure_ratings
from protovox.evaluation.scores.similarity import Tally, measure_similarity, sampled_f1
from protovox.progress import progress


def assess(
    judge: Judge, sets: Sequence[ClipSet], ratings: str | None, by: Sequence[str], settings: dict[str, Any]
) -> Assessment:
    real = judge.reference.real
    results, tables, contenders, all_folds, all_scored = [], [real_rows(judge.reference)], [], [], []
    for clips in sets:
        scored, voices, name = judge.score(clips), judge.voices(clips), clips.corpus.name
        trial, extra, folds = judge.trial(scored)
        control = judge.control(trial, len(clips.sample))
        with progress(f"Testing {name}", 2) as advance:
            plausibility, gain = measure_plausibility(trial, extra, control)
            advance(1)
            diagnosis, table = diagnose(scored), candidate_rows(scored, voices)
            result = SetResult(
                name=name,
                clips=len(clips),
                speakers=len(clips.named_speakers) or None,
                verdict=verdict(diagnosis, plausibility, "speakers" if real.cohort else "clips"),
                yardstick="new_speakers" if scored.yardstick.by_speaker else "same_speakers",
                yardstick_description=scored.describe_yardstick(),
                similarity=measure_similarity(scored, voices, parts_by(clips.corpus, by)),
                diversity=measure_diversity(scored),
                plausibility=plausibility,
                findings=diagnosis.findings,
                undecided=list(diagnosis.undecided),
                undecided_reasons=diagnosis.undecided,
                distribution=measure_distribution(scored),
                ratings=measure_ratings(clips, table["score"].to_numpy(), ratings),
                notes=set_notes(scored, judge.cropped_to(clips), diagnosis.findings),
                skipped=_skipped(clips.corpus),
            )
        results.append(result)
        tables.append(table)
        all_folds.append(folds)
        all_scored.append(scored)
        contenders.append(Contender(name, "f1", sampled_f1(scored), clips.present.tolist()))
        contenders.append(Contender(name, "gain", gain, trial.protocol.tested.tolist()))
    coordinates, prototypes = map_coordinates(judge.reference, all_scored)
    return Assessment(
        settings=settings,
        classes=real.classes,
        real=_real_result(judge.reference),
        candidates=results,
        comparisons=compare(contenders),
        not_checked=NOT_CHECKED,
        clips=pd.concat(tables, ignore_index=True),
        corpora=[clips.corpus for clips in (real, *sets)],
        coordinates=coordinates,
        prototypes=prototypes,
        folds=all_folds,
    )


def _real_result(reference: Reference) -> RealResult:
    real, yardstick = reference.real, reference.default
    tally = Tally.held_out(yardstick, yardstick.usable)
    return RealResult(
        name=real.corpus.name,
        clips=len(real),
        speakers=real.voice_count,
        folds=yardstick.kind,
        f1=tally.f1(),
        per_class=tally.per_class(real.classes, tally),
        confusion=tally.confusion,
        counts="speakers" if real.cohort else "clips",
        notes=real_notes(reference),
        skipped=_skipped(real.corpus),
    )


def _skipped(corpus: Corpus) -> list[dict[str, str]]:
    return [{"path": path, "reason": reason} for path, reason in corpus.skipped]
