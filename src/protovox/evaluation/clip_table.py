"""One row for each clip, and its place on the map."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from protovox.corpus.embeddings import Vectors
from protovox.evaluation.baseline import Baseline
from protovox.evaluation.clipset import ClipSet
from protovox.evaluation.distances import Places
from protovox.evaluation.scored_set import ScoredSet
from protovox.stats.calibration import probabilities
from protovox.stats.scores import Codes, Floats, mean_by


def label_log_odds(logits: Floats, labels: Codes) -> Floats:
    """Return the log odds of each clip's own label against all the others."""
    own = np.arange(logits.shape[1]) == labels[:, None]
    return logits[own] - logsumexp(np.where(own, -np.inf, logits), axis=1)


def real_rows(baseline: Baseline) -> pd.DataFrame:
    """Return the real rows of `clips.csv`. They are scored while held out."""
    real, held_out = baseline.real, baseline.default
    table = _rows(real, "real", baseline, held_out.logits / held_out.temperature, baseline.places)
    return table.assign(copy_of="", copy_of_row=-1, copy_score=np.nan, voice="", voice_match=np.nan)


def candidate_rows(scored: ScoredSet) -> pd.DataFrame:
    """Return the set's rows of `clips.csv`."""
    provenance, logits = scored.provenance, scored.logits / scored.held_out.temperature
    originals, identified, voices = provenance.matches.originals, provenance.identified, scored.voices
    return _rows(scored.clips, "candidate", scored.baseline, logits, scored.places).assign(
        copy_of=np.append(scored.real.corpus.column("path"), "")[originals],
        copy_of_row=originals,
        copy_score=np.where(originals >= 0, provenance.matches.correlation, np.nan),
        voice=np.where(
            (provenance.suspected == identified.speaker).any(axis=0), voices.names[identified.speaker], ""
        ),
        voice_match=identified.match if len(voices.names) > 1 else np.nan,
    )


def _rows(clips: ClipSet, role: str, baseline: Baseline, logits: Floats, places: Places) -> pd.DataFrame:
    corpus, chances = clips.corpus, probabilities(logits, 1)
    return pd.DataFrame(
        {
            "set": corpus.name,
            "role": role,
            "path": corpus.column("path"),
            "start": corpus.table.get("start", np.nan),
            "end": corpus.table.get("end", np.nan),
            "label": corpus.labels,
            "speaker": corpus.column("speaker"),
            "predicted": np.array(clips.classes, dtype=object)[logits.argmax(axis=1)],
            "probability": chances.max(axis=1),
            "label_probability": chances[np.arange(len(clips)), clips.labels],
            "score": label_log_odds(logits, clips.labels),
            "prototype_distance": places.prototype_distance,
            "nearest_real": baseline.real.corpus.column("path")[places.nearest],
            "nearest_real_distance": places.nearest_distance,
        }
    )


def map_coordinates(baseline: Baseline, sets: list[ScoredSet]) -> tuple[Vectors, Vectors]:
    """Each clip's and prototype's calibrated logits, with the distance from real speech as one more axis.

    Real clips have their held-out logits, or they would look tighter than any honest candidate can.
    """
    real, held_out = baseline.real, baseline.default
    logits = np.vstack([held_out.logits, *(scored.logits for scored in sets)]) / held_out.temperature
    radii = np.concatenate([baseline.places.radius, *(scored.places.radius for scored in sets)])
    within = (logits[: len(real)] - mean_by(real.labels, logits[: len(real)])[real.labels]).std()
    radii = (radii - radii[: len(real)].mean()) / (radii[: len(real)].std() + 1e-9) * within
    points = np.column_stack([logits, radii]).astype(np.float32)
    return points, mean_by(real.labels, points[: len(real)]).astype(np.float32)
