"""The rows of `clips.csv`, and each clip's place on the map."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from scipy.special import logsumexp

from protovox.audio.prosody import ClipProsody
from protovox.corpus.embeddings import EmbeddingMatrix
from protovox.evaluation.baseline import Baseline
from protovox.evaluation.clips.alignment import Piece
from protovox.evaluation.clips.faults import Fault
from protovox.evaluation.clips.words import ClipWords
from protovox.evaluation.clipset import ClipSet
from protovox.evaluation.distances import Places
from protovox.evaluation.review import Review
from protovox.evaluation.scored_set import ScoredSet
from protovox.evaluation.scores.delivery import clip_values
from protovox.evaluation.scores.realism_baseline import ClipRealism
from protovox.stats.calibration import probabilities
from protovox.stats.scores import Codes, Floats, mean_by

_MAP_DIMENSIONS = 32


def label_log_odds(logits: Floats, labels: Codes) -> Floats:
    """Return the log odds of each clip's own label against all the others."""
    own = np.arange(logits.shape[1]) == labels[:, None]
    return logits[own] - logsumexp(np.where(own, -np.inf, logits), axis=1)


def real_rows(baseline: Baseline, sets: Sequence[ScoredSet] = ()) -> pd.DataFrame:
    """Return the real rows. They are scored while held out, in whatever ways the `sets` needed."""
    real, held_out, reviews = baseline.real, baseline.default, [each.review for each in sets]
    table = _rows(real, "real", baseline, held_out.logits / held_out.temperature, baseline.places)
    table = table.assign(copy_of="", copy_of_row=-1, copy_score=np.nan, voice="", voice_match=np.nan)
    table = table.assign(realism=np.nan, worst_moment_s=np.nan)
    measured = [each.realism for each in sets if isinstance(each.realism, ClipRealism)]
    if realism := max(measured, key=lambda each: len(each.real_rows), default=None):
        table.loc[realism.real_rows, "realism"] = realism.real_values
        table.loc[realism.real_rows, "worst_moment_s"] = realism.real_worst_moment_s
    fullest, similarity = _fullest(reviews), np.full(len(real), np.nan)
    if voice := next((review.voice for review in reviews if review.voice), None):
        similarity[voice.real_rows] = voice.real_similarity
    words = fullest.words.real if fullest and fullest.words else None
    return _with_review(table, real, words, similarity, fullest.real_faults if fullest else None)


def _fullest(reviews: Sequence[Review]) -> Review | None:
    """Return the review that measured the most of the real clips."""
    return max(reviews, key=lambda r: (bool(r.words and any(r.words.real)), len(r.real_faults)), default=None)


def candidate_rows(scored: ScoredSet) -> pd.DataFrame:
    """Return a set's rows."""
    provenance, review, names = scored.provenance, scored.review, scored.voices.names
    originals, identified = provenance.matches.originals, provenance.identified
    logits = scored.logits / scored.held_out.temperature
    realism = scored.realism if isinstance(scored.realism, ClipRealism) else None
    table = _rows(scored.clips, "candidate", scored.baseline, logits, scored.places).assign(
        copy_of=np.append(scored.real.corpus.column("path"), "")[originals],
        copy_of_row=originals,
        copy_score=np.where(originals >= 0, provenance.matches.correlation, np.nan),
        voice=np.where(
            (provenance.suspected == identified.speaker).any(axis=0), names[identified.speaker], ""
        ),
        voice_match=identified.match if len(names) > 1 else np.nan,
        realism=realism.values if realism else np.nan,
        worst_moment_s=realism.worst_moment_s if realism else np.nan,
    )
    similarity = review.voice.similarity if review.voice else np.nan
    return _with_review(
        table, scored.clips, review.words.own if review.words else None, similarity, review.faults
    )


def _rows(clips: ClipSet, role: str, baseline: Baseline, logits: Floats, places: Places) -> pd.DataFrame:
    corpus = clips.corpus
    by_label = {"predicted": "", "probability": np.nan, "label_probability": np.nan, "score": np.nan}
    if clips.labelled:
        chances = probabilities(logits, 1)
        by_label = {
            "predicted": np.array(clips.classes, dtype=object)[logits.argmax(axis=1)],
            "probability": chances.max(axis=1),
            "label_probability": chances[np.arange(len(clips)), clips.labels],
            "score": label_log_odds(logits, clips.labels),
        }
    return pd.DataFrame(
        {
            "set": corpus.name,
            "role": role,
            "path": corpus.column("path"),
            "start": corpus.table.get("start", np.nan),
            "end": corpus.table.get("end", np.nan),
            "label": corpus.labels,
            "speaker": corpus.column("speaker"),
            **by_label,
            "prototype_distance": places.prototype_distance,
            "nearest_real": np.append(baseline.real.corpus.column("path"), "")[places.nearest],
            "nearest_real_distance": places.nearest_distance,
        }
    )


def _with_review(
    table: pd.DataFrame,
    clips: ClipSet,
    words: Sequence[ClipWords | None] | None,
    similarity: Floats | float,
    faults: Sequence[Sequence[Fault]] | None,
) -> pd.DataFrame:
    return table.assign(
        **{name: clips.corpus.column(name) for name in ("channel", "reference", "sentence", "text")},
        transcript=[each.transcript if each else "" for each in words] if words else "",
        wer=[w.word_errors / w.words if w and w.words else np.nan for w in words] if words else np.nan,
        speaker_similarity=similarity,
        **dict(zip(ClipProsody._fields, clip_values(clips).T, strict=True)),
        faults=[";".join(dict.fromkeys(fault.code for fault in found)) for found in faults] if faults else "",
        fault_details=[describe(found) for found in faults] if faults else "",
    )


def faulty_rows(sets: Sequence[ScoredSet]) -> tuple[dict[int, list[Fault]], dict[int, list[Piece]]]:
    """Return the faults of each faulty candidate, and its text aligned with its transcript, by table row."""
    faults, differences, first = {}, {}, len(sets[0].real)
    for scored in sets:
        words = scored.review.words
        for row, found in enumerate(scored.review.faults or ()):
            if found:
                faults[first + row] = found
                if words and (clip := words.own[row]):
                    differences[first + row] = clip.difference
        first += len(scored.clips)
    return faults, differences


def describe(faults: Sequence[Fault]) -> str:
    """Put a clip's faults into words, each with its time if it has one."""
    return " ".join(
        fault.message if fault.start_s is None else f"At {fault.start_s:.1f} s: {fault.message}"
        for fault in faults
    )


def map_coordinates(baseline: Baseline, sets: list[ScoredSet]) -> tuple[EmbeddingMatrix, EmbeddingMatrix]:
    """Return a point for each clip and prototype, in a space where Euclidean distance is meaningful.

    With labels, the axes are the calibrated logits and the distance from real speech. Real clips have their
    held-out logits, or they would look tighter than any honest candidate can. Without labels, the axes are a
    random projection of the standardised embeddings, which favours no set.
    """
    real, held_out = baseline.real, baseline.default
    if all(scored.clips.labelled for scored in sets):
        logits = np.vstack([held_out.logits, *(scored.logits for scored in sets)]) / held_out.temperature
        radii = np.concatenate([baseline.places.radius, *(scored.places.radius for scored in sets)])
        within = (logits[: len(real)] - mean_by(real.labels, logits[: len(real)])[real.labels]).std()
        radii = (radii - radii[: len(real)].mean()) / (radii[: len(real)].std() + 1e-9) * within
        points = np.column_stack([logits, radii]).astype(np.float32)
    else:
        axes = real.rng().standard_normal((real.content.shape[1], _MAP_DIMENSIONS), np.float32)
        points = np.vstack([_project(clips, baseline, axes) for clips in (real, *(s.clips for s in sets))])
    prototypes = mean_by(real.labels, points[: len(real)]).astype(np.float32)
    return points, prototypes if real.labelled else prototypes[:0]


def _project(clips: ClipSet, baseline: Baseline, axes: EmbeddingMatrix) -> EmbeddingMatrix:
    return clips.embeddings.each(
        lambda _, block: (baseline.standardise(torch.from_numpy(block.content)).numpy() @ axes,)
    )[0]
