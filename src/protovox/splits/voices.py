"""Group clips by voice where no speakers are named."""

from collections.abc import Callable

import numpy as np

from protovox.audio.measures import SPECTRUM_BANDS, long_term_spectrum
from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.embeddings import MOST_HELD, Embeddings, Rows
from protovox.stats.scores import Codes, Floats, encode, mean_by, unit_length

_MOST_CLIPS = 1200  # are clustered; the rest join the nearest group
_MOST_VOICES = 24
# One reader's sentences vary by 2 to 2.5 dB, and two readers' by over 3. Words and acted emotions vary more,
# so one speaker of those still comes out as several groups.
_ONE_VOICE_DB = 2.9
_EMPTY_BAND_DB = 45  # below the strongest band
_LEAST_CLIPS_A_VOICE = 8
_NEIGHBOURS = 10  # of each clip, in the graph that is clustered


def long_term_spectra(corpus: Corpus) -> Floats | None:
    """Return each clip's `long_term_spectrum`, or None without audio. Shape: (clips, 2, bands)."""
    if corpus.clips is None:
        return None
    spectra = np.empty((len(corpus), 2, SPECTRUM_BANDS), np.float32)
    for row, found in corpus.map_audio(long_term_spectrum):
        spectra[row] = found
    return spectra


def speakers_or_voices(
    speakers: Texts, labels: Texts, embedding: Embeddings, spectra: Floats | None, rng: np.random.Generator
) -> Texts:
    """Fill the gaps of the speaker column: with the nearest named speaker, or with "voice 1" and so on.

    Two speakers in one group leak nothing, whereas one speaker in two groups does, so groups are large.
    """
    named = speakers != ""
    if named.all():
        return speakers
    classes, some_named = encode(labels), len(set(speakers[named])) >= 2
    held = _at_most(np.arange(len(speakers)), rng)
    if not some_named and spectra is not None and _is_one_voice(spectra[held]):
        return np.full(len(speakers), "voice 1", dtype=object)
    held = np.union1d(held, _at_most(np.flatnonzero(named), rng)) if some_named else held
    part, own = embedding.take(held).loaded(), classes[held]

    def cues(rows: Rows | slice, block: Embeddings) -> list[Floats]:
        shapes = [] if spectra is None else [spectra[rows] - spectra[rows].mean(2, keepdims=True)]
        return [block.voice, *shapes]

    scalers = [_fit_residuals(cue, own, classes.max() + 1) for cue in cues(held, part)]

    def points(rows: Rows | slice, block: Embeddings) -> list[Floats]:
        return [scale(cue, classes[rows]) for scale, cue in zip(scalers, cues(rows, block), strict=True)]

    known = points(held, part)
    if some_named:
        rows = np.flatnonzero(named[held])
        names = speakers[held[rows]]
    else:
        rows = np.sort(rng.permutation(len(held))[:_MOST_CLIPS])
        names = _voices(part, own, rows, known)
    distinct, groups = np.unique(names, return_inverse=True)
    centres = unit_length(mean_by(groups, np.hstack(known)[rows])).T.astype(np.float32)
    (nearest,) = embedding.each(lambda at, block: ((np.hstack(points(at, block)) @ centres).argmax(axis=1),))
    filled = distinct[nearest]
    filled[held[rows]] = names
    return np.where(named & some_named, speakers, filled)


def _is_one_voice(spectra: Floats) -> bool:
    """Tell whether the clips' long-term spectra differ less than those of any two readers do."""
    loud = spectra[:, 0]
    typical = np.median(loud, axis=0)
    loud = loud[:, typical > typical.max() - _EMPTY_BAND_DB]
    shapes = loud - loud.mean(axis=1, keepdims=True)
    return len(loud) >= _LEAST_CLIPS_A_VOICE and bool(np.sqrt(shapes.var(axis=0).mean()) < _ONE_VOICE_DB)


def _at_most(rows: Rows, rng: np.random.Generator) -> Rows:
    return rows if len(rows) <= MOST_HELD else np.sort(rng.choice(rows, MOST_HELD, replace=False))


def _voices(embedding: Embeddings, classes: Codes, rows: Rows, points: list[Floats]) -> Texts:
    voice, *others = (each[rows] for each in points)
    kernel = voice @ voice.T
    if embedding.layers[-1] not in embedding.voice_layers:  # what the top layer also holds is the words
        top = embedding.values[:, -1]
        words = _fit_residuals(top, classes, classes.max() + 1)(top[rows], classes[rows])
        strengths, axes = _top_eigenvectors(kernel - words @ words.T, 12)
        kernel = (reduced := unit_length(axes * np.sqrt(strengths.clip(0)))) @ reduced.T
    kernel = kernel + sum(other @ other.T for other in others)
    return np.array([f"voice {group + 1}" for group in _communities(kernel, classes[rows])], dtype=object)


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
        clusters = encode(fcluster(linkage(unit_length(axes[:, :count]), "ward"), count, "maxclust"))
        members = np.eye(clusters.max() + 1)[clusters]
        modularity = np.trace(members.T @ graph @ members) - np.square(degree @ members).sum()
        if modularity > best:
            best, groups = modularity, clusters
        elif count > groups.max() + 4:
            break
    return groups


def _top_eigenvectors(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    from scipy.linalg import eigh

    values, vectors = eigh(matrix, subset_by_index=(max(0, len(matrix) - count), len(matrix) - 1))
    return values[::-1], vectors[:, ::-1]


def _fit_residuals(values: Floats, classes: Codes, size: int) -> Callable[[Floats, Codes], Floats]:
    """The function that takes their class's mean off such values, and scales them."""
    flat = values.reshape(len(values), -1)
    means = mean_by(classes, flat, size).astype(flat.dtype)
    means = np.where(np.isnan(means), flat.mean(axis=0), means)
    scale = (flat - means[classes]).std(axis=0) + 1e-12
    return lambda values, classes: unit_length((values.reshape(len(values), -1) - means[classes]) / scale)
