"""One row for each clip, and its place on the map."""

import numpy as np
import pandas as pd
import torch
from scipy.special import logsumexp

from protovox.corpus.vectors import Vectors
from protovox.evaluation.clipset import ClipSet
from protovox.evaluation.distances import nearest
from protovox.evaluation.known_voices import KnownVoices
from protovox.evaluation.reference import Reference
from protovox.evaluation.scored import Scored
from protovox.stats.calibration import probabilities
from protovox.stats.scores import Codes, Floats, mean_by


def label_log_odds(logits: Floats, labels: Codes) -> Floats:
    own = np.arange(logits.shape[1]) == labels[:, None]
    return logits[own] - logsumexp(np.where(own, -np.inf, logits), axis=1)


def real_rows(reference: Reference) -> pd.DataFrame:
    """Real clips are classified while held out, and find their nearest clip outside their own fold."""
    real, yardstick = reference.real, reference.default
    standard = reference.model.standardise(real.content)
    closest = nearest(standard, standard, barred=(yardstick.fold, yardstick.fold))
    table = _rows(real, "real", reference, yardstick.logits / yardstick.temperature, closest)
    return table.assign(copy_of="", copy_of_row=-1, copy_score=np.nan, voice="", voice_match=np.nan)


def candidate_rows(scored: Scored, voices: KnownVoices) -> pd.DataFrame:
    origins, logits = scored.origins, scored.logits / scored.yardstick.temperature
    originals, heard = origins.matches.originals, origins.heard
    rows = np.arange(len(scored.clips))
    judged = (origins.intended >= 0) & (len(voices.names) > 1)
    return _rows(scored.clips, "candidate", scored.reference, logits, scored.nearest_real).assign(
        copy_of=np.append(scored.real.corpus.column("path"), "")[originals],
        copy_of_row=originals,
        copy_score=np.where(originals >= 0, origins.matches.correlation, np.nan),
        voice=np.where(origins.suspected[rows, heard.speaker], voices.names[heard.speaker], ""),
        voice_match=np.where(judged, heard.probabilities[rows, origins.intended], np.nan),
    )


def _rows(
    clips: ClipSet, role: str, reference: Reference, logits: Floats, closest: tuple[Floats, Codes]
) -> pd.DataFrame:
    corpus, model, chances = clips.corpus, reference.model, probabilities(logits, 1)
    offsets = model.standardise(clips.content).sub_(model.means[clips.labels])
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
            "prototype_distance": offsets.norm(dim=1).numpy(),
            "nearest_real": reference.real.corpus.column("path")[closest[1]],
            "nearest_real_distance": closest[0],
        }
    )


def map_coordinates(reference: Reference, sets: list[Scored]) -> tuple[Vectors, Vectors]:
    """Each clip's and prototype's calibrated logits, with the distance from real speech as one more axis.

    Real clips have their held-out logits, or they would look tighter than any honest candidate can.
    """
    real, yardstick = reference.real, reference.default
    logits = np.vstack([yardstick.logits, *(scored.logits for scored in sets)]) / yardstick.temperature
    standardise = reference.model.standardise
    radii = torch.cat(
        [standardise(clips.content).norm(dim=1) for clips in (real, *(s.clips for s in sets))]
    ).numpy()
    within = (logits[: len(real)] - mean_by(real.labels, logits[: len(real)])[real.labels]).std()
    radii = (radii - radii[: len(real)].mean()) / (radii[: len(real)].std() + 1e-9) * within
    points = np.column_stack([logits, radii]).astype(np.float32)
    return points, mean_by(real.labels, points[: len(real)]).astype(np.float32)
