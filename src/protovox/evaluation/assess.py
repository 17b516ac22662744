"""All the scores and findings of one candidate set, and those of the real corpus."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from protovox.corpus.corpus import Corpus
from protovox.corpus.parts import parts_by
from protovox.evaluation.baseline import Baseline
from protovox.evaluation.checks.unlike_real import bandwidth_note
from protovox.evaluation.clip_table import candidate_rows
from protovox.evaluation.evaluator import Evaluator
from protovox.evaluation.findings import diagnose
from protovox.evaluation.results import Finding, Plausibility, RealResult, SetResult, TrainingFold
from protovox.evaluation.review import NEEDS_AUDIO, SKIPPED
from protovox.evaluation.scored_set import ScoredSet
from protovox.evaluation.scores.clip_means import measure_error_rates, measure_faults, measure_voice
from protovox.evaluation.scores.comparisons import Contender, Measure
from protovox.evaluation.scores.distribution import measure_distribution
from protovox.evaluation.scores.diversity import measure_diversity
from protovox.evaluation.scores.plausibility import AddedClips, measure_plausibility
from protovox.evaluation.scores.protocol import candidate_folds
from protovox.evaluation.scores.realism import measure_realism
from protovox.evaluation.scores.similarity import Tally, measure_similarity, similarity_contenders
from protovox.evaluation.verdict import verdict
from protovox.progress import progress
from protovox.stats.intervals import Estimate
from protovox.text import counted, listed


@dataclass(frozen=True, eq=False)
class AssessedSet:
    """One set's part of the report."""

    result: SetResult
    rows: pd.DataFrame  # of `clips.csv`
    folds: list[TrainingFold]
    contenders: list[Contender]  # its scores, in the form in which sets are compared


def assess_set(scored: ScoredSet, evaluator: Evaluator, by: Sequence[str]) -> AssessedSet:
    """Measure every score of a set, and run every check on it."""
    clips, rows, diagnosis = scored.clips, candidate_rows(scored), diagnose(scored)
    words, by_words = measure_error_rates(scored)
    voice, by_voice = measure_voice(scored)
    faults, by_faults = measure_faults(scored)
    contenders, not_measured = [*by_faults, *by_words, *by_voice], dict(scored.review.not_measured)
    if scored.prosody is None:
        not_measured["prosody"] = SKIPPED if "prosody" in evaluator.options.skip else NEEDS_AUDIO
    realism, by_realism = measure_realism(scored)
    contenders += by_realism
    if isinstance(scored.realism, str):
        not_measured["realism"] = scored.realism
    similarity, plausibility, folds = None, None, list[TrainingFold]()
    if clips.labelled:
        similarity = measure_similarity(scored, parts_by(clips.corpus, by))
        plausibility, gain, folds = _test_training(scored, evaluator)
        contenders += [*similarity_contenders(scored), gain]
    else:
        lacking = "the set" if evaluator.real.labelled else "both corpora"
        reason = f"Add a label column with two or more classes to {lacking}."
        not_measured |= dict.fromkeys(["similarity", "plausibility"], reason)
    result = SetResult(
        name=clips.corpus.name,
        clips=len(clips),
        speakers=len(clips.named_speakers) or None,
        verdict=verdict(scored, diagnosis, faults, plausibility),
        yardstick="new_speakers" if scored.held_out.by_speaker else "same_speakers",
        yardstick_description=scored.describe_baseline(),
        words=words,
        voice=voice,
        faults=faults,
        prosody=scored.prosody,
        realism=realism,
        similarity=similarity,
        diversity=measure_diversity(scored),
        plausibility=plausibility,
        not_measured=not_measured,
        findings=diagnosis.findings,
        undecided=list(diagnosis.undecided),
        undecided_reasons=diagnosis.undecided,
        distribution=measure_distribution(scored),
        ratings=None,  # this and the next come from the user's own columns, once every set is assessed
        scores={},
        notes=_set_notes(scored, diagnosis.findings),
        skipped=_skipped(clips.corpus),
    )
    return AssessedSet(result, rows, folds, contenders)


def _test_training(
    scored: ScoredSet, evaluator: Evaluator
) -> tuple[Plausibility, Contender, list[TrainingFold]]:
    clips = scored.clips
    with progress(f"Training with {clips.corpus.name}", 1):
        test = evaluator.training_test(scored)
        folds, control = candidate_folds(test.protocol, scored), test.noise_control(len(clips.sample))
        plausibility, gain = measure_plausibility(test, AddedClips.of(scored, folds), control)
    contender = Contender(
        Measure("gain", "training gain", limit=1), clips, clips.sample, gain, test.protocol.tested.tolist()
    )
    return plausibility, contender, folds


def assess_real(baseline: Baseline) -> RealResult:
    """Score the real corpus's own clips while they are held out."""
    real, held_out = baseline.real, baseline.default
    tally = Tally.held_out(held_out, held_out.usable)
    no_labels = Estimate(None, reason="The real corpus has no classes.")
    return RealResult(
        name=real.corpus.name,
        clips=len(real),
        speakers=len(real.named_speakers) or None,
        folds=held_out.kind,
        f1=tally.f1() if real.labelled else no_labels,
        uar=tally.uar() if real.labelled else no_labels,
        per_class=tally.per_class(real.classes, tally) if real.labelled else {},
        confusion=tally.confusion if real.labelled else [],
        counts="speakers" if real.cohort else "clips",
        notes=_real_notes(baseline),
        skipped=_skipped(real.corpus),
    )


def _skipped(corpus: Corpus) -> list[dict[str, str]]:
    return [{"path": path, "reason": reason} for path, reason in corpus.skipped]


def _real_notes(baseline: Baseline) -> list[str]:
    real, held_out = baseline.real, baseline.default
    notes, speakers = list(real.corpus.notes), real.voice_count
    if len(real.corpus.classes) == 1:
        notes.append(f"Every clip has the label {listed(real.corpus.classes)}, so classes were not scored.")
    if speakers == 1 and not real.named_speakers:
        notes.append("No speaker is named, and the clips were taken to be one voice.")
    elif unnamed := np.sum(real.corpus.column("speaker") == ""):
        notes.append(
            f"No speaker is named for {counted(unnamed, 'clip')}, so they were grouped by voice. That is "
            "imperfect and can flatter the real scores: add a speaker column if you can."
        )
    if baseline.heard:
        notes.append(
            f"{baseline.heard} The real scores thus do not count as speaker-independent, and a set in other "
            "voices can look worse beside them than it is."
        )
    if len(real.sample) < len(real):
        notes.append(
            f"Real clips' own novelty and the distribution metrics use a sample of {len(real.sample):,}."
        )
    if real.cohort:
        notes.append(
            "The labels belong to the speakers, so prototypes, F1, confusions, gain and its sizes count "
            "speakers, each judged by all their clips."
        )
    if not held_out.by_speaker:
        cause = f"With {counted(speakers, 'voice')}" if speakers < 3 else "As speakers cannot be held out"
        notes.append(f"{cause}, folds are by {held_out.kind}: the results hold for these voices only.")
    if copies := len(real) - len(set(real.duplicates)):
        notes.append(f"Duplicates of other real clips ({copies}) were kept in the same fold as those.")
    if lone := [real.classes[n] for n in np.setdiff1d(real.present, real.labels[held_out.usable])]:
        notes.append(f"The real F1 leaves out {listed(lone)}, which only one fold has.")
    return notes


def _set_notes(scored: ScoredSet, findings: list[Finding]) -> list[str]:
    clips, cropped_to = scored.clips, scored.cropped_to
    notes = [*scored.prosody.warnings.values(), *scored.prosody.notes] if scored.prosody else []
    notes += clips.corpus.notes
    if "unlike_real" not in [finding.code for finding in findings]:  # which would name the bandwidths itself
        notes.append(bandwidth_note(scored))
    else:
        notes.append(
            "Novelty is no merit in a set that is unlike real speech: noise and artefacts raise it too."
        )
    if cropped_to:
        notes.append(
            f"The clips all have one short length, so the real ones were cropped to {cropped_to:.1f} s "
            "to compare, and no clip counts as cut off."
        )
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
