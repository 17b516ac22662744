"""Group clips by voice where no speakers are named."""

import numpy as np
import scipy.linalg

from protovox.audio.measures import timbre
from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.vectors import Embedding
from protovox.stats.scores import Codes, Floats, encode, mean_by

_MOST_CLIPS = 1200  # are clustered; the rest join the nearest group
_MOST_VOICES = 24
_LEAST_CLIPS_A_VOICE = 8
_NEIGHBOURS = 10


def timbres(corpus: Corpus) -> Floats | None:
    """Each clip's `timbre`, or None for a corpus without audio. Shape: (clips, 2, bands)."""
    if corpus.clips is None:
        return None
    found = {row: timbre(samples) for row, samples in corpus.waveforms()}
    return np.stack([found[row] for row in range(len(corpus))])


def speakers_or_voices(
    speakers: Texts, labels: Texts, embedding: Embedding, spectra: Floats | None, rng: np.random.Generator
) -> Texts:
    """The speaker column with its gaps filled: by the nearest named voice, or else by "voice 1" and so on.

    Two speakers in one group leak nothing, whereas one speaker in two groups does, so groups are large.
    """
    named = speakers != ""
    if named.all():
        return speakers
    classes = encode(labels)
    voice = _unit_residuals(embedding.voice, classes)
    others = [] if spectra is None else [_unit_residuals(spectra - spectra.mean(2, keepdims=True), classes)]
    if len(set(speakers[named])) >= 2:
        return _nearest_group(np.hstack([voice, *others]), np.flatnonzero(named), speakers[named])
    rows = np.sort(rng.permutation(len(voice))[:_MOST_CLIPS])
    kernel = voice[rows] @ voice[rows].T
    if embedding.layers[-1] not in embedding.voice_layers:  # what the top layer also holds is the words
        words = _unit_residuals(embedding.values[:, -1], classes)[rows]
        strengths, axes = _top_eigenvectors(kernel - words @ words.T, 12)
        kernel = (points := _unit(axes * np.sqrt(strengths.clip(0)))) @ points.T
    kernel = kernel + sum(other[rows] @ other[rows].T for other in others)
    names = np.array([f"voice {group + 1}" for group in _communities(kernel, classes[rows])], dtype=object)
    return _nearest_group(np.hstack([voice, *others]), rows, names)


def _communities(kernel: Floats, classes: Codes) -> Codes:
    """Spectral clusters of the graph of nearest clips, as many as give it the highest modularity."""
    from scipy.cluster.hierarchy import fcluster, linkage

    clips = len(kernel)
    most = min(_MOST_VOICES, clips // _LEAST_CLIPS_A_VOICE)
    if most < 2:
        return np.zeros(clips, dtype=np.intp)
    kernel = kernel - 9 * np.eye(clips) - 4 * (classes[:, None] == classes)  # voice is what classes share
    graph = np.zeros((clips, clips))
    np.put_along_axis(graph, np.argsort(-kernel, axis=1)[:, : min(_NEIGHBOURS, clips // 8)], 1, axis=1)
    graph = (graph + graph.T) / (2 * graph.sum())
    degree = graph.sum(axis=1)
    axes = _top_eigenvectors(graph / np.sqrt(np.outer(degree, degree)), most)[1]
    best, groups = -np.inf, np.zeros(clips, dtype=np.intp)
    for count in range(2, most + 1):
        trial = encode(fcluster(linkage(_unit(axes[:, :count]), "ward"), count, "maxclust"))
        members = np.eye(trial.max() + 1)[trial]
        modularity = np.trace(members.T @ graph @ members) - np.square(degree @ members).sum()
        if modularity > best:
            best, groups = modularity, trial
        elif count > groups.max() + 4:
            break
    return groups


def _nearest_group(points: Floats, rows: Codes, names: Texts) -> Texts:
    """`names` at `rows`, and elsewhere the name of the group whose mean lies nearest."""
    distinct, groups = np.unique(names, return_inverse=True)
    filled = distinct[(points @ _unit(mean_by(groups, points[rows])).T).argmax(axis=1)]
    filled[rows] = names
    return filled


def _top_eigenvectors(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    values, vectors = scipy.linalg.eigh(
        matrix, subset_by_index=(max(0, len(matrix) - count), len(matrix) - 1)
    )
    return values[::-1], vectors[:, ::-1]


def _unit_residuals(values: Floats, classes: Codes) -> Floats:
    flat = values.reshape(len(values), -1)
    residuals = flat - mean_by(classes, flat).astype(flat.dtype)[classes]
    return _unit(residuals / (residuals.std(axis=0) + 1e-12))


def _unit(rows: Floats) -> Floats:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)
