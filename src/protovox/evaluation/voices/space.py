"""The space in which voices are compared without a trained speaker model.

A clip is described by the encoder's voice layer and by its long-term spectrum. Each is whitened by how it
varies within the real speakers (within-class covariance normalisation; Hatch et al. 2006), which suppresses
words and emotion, and clips are then compared by their cosine.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from protovox.audio.clip import RATE, Waveform
from protovox.audio.endpoints import speech_span
from protovox.audio.transforms.waveform import add_noise, low_pass, reverberate
from protovox.corpus.embeddings import Rows
from protovox.encoders.pooling import fine_spectrum
from protovox.stats.scores import Codes, Floats, Matrix, encode, mean_by, unit_length

FOLDS = 5
VARIED_CLIPS = 6  # real clips whose `channel_variants` are embedded
_CHANNEL_WEIGHT = 0.5  # of their changes, which are large, against the variation within speakers
_BINS = slice(3, 448)  # of a 1024-point spectrum: 47 Hz to 7 kHz, above which resamplers and codecs differ
_EMPTY = 0.05  # a bin that is on average within 1 dB of silence
_RANK = 96  # directions of within-speaker variation that are suppressed
_RIDGE = 0.5  # added to their variances, where a feature's is 1
_PRIOR_CLIPS = 2  # weight of the mean variance in each feature's own, in clips


@dataclass(frozen=True)
class VoiceFeatures:
    """What is known of some clips' voices: one or more views, each of shape (clips, dimensions)."""

    views: Sequence[Matrix]
    seconds: Floats  # of speech; NaN without audio

    def __len__(self) -> int:
        return len(self.seconds)

    def take(self, rows: Rows) -> "VoiceFeatures":
        """Return the features of the given rows."""
        return VoiceFeatures([view[rows] for view in self.views], self.seconds[rows])


def voice_spectrum(samples: Waveform) -> tuple[Matrix, float]:
    """Return the mean log spectrum of a clip, fine enough to show its pitch, and its seconds of speech."""
    speech = samples[speech_span(samples)]
    return fine_spectrum(speech, 512)[_BINS], len(speech) / RATE


def occupied_bins(spectra: Matrix) -> int:
    """Return how many bins of some clips' `voice_spectrum` lie within their bandwidth."""
    silence = voice_spectrum(np.zeros(1, np.float32))[0]
    empty_above = np.maximum.accumulate((spectra.mean(axis=0) - silence)[::-1]) < _EMPTY
    return max(1, round((~empty_above).sum() * (0.9 if empty_above.any() else 1)))  # less the filter's slope


def channel_variants(samples: Waveform, number: int) -> list[Waveform]:
    """Return an excerpt of a clip, and that excerpt with noise, a lower bandwidth and a room.

    The strength of each, and the excerpt's length, depend on `number`, which is below `VARIED_CLIPS`.
    """
    rng, step = np.random.default_rng(number), number / (VARIED_CLIPS - 1)
    excerpt = samples[speech_span(samples)][: round(RATE * (1 + 1.5 * step))]
    return [
        excerpt,
        add_noise(excerpt, 10 + 20 * step, rng),
        low_pass(excerpt, 3400 + 2600 * step**2),
        reverberate(excerpt, 0.6 - 0.45 * step, rng),
    ]


@dataclass(frozen=True)
class Whitening:
    """Centres a view on the average speaker, and shrinks the directions in which a speaker's clips vary."""

    centre: Matrix
    scale: Matrix
    axes: Matrix  # (rank, dimensions)
    shrink: Matrix  # (rank,): the share of each axis that is removed

    @classmethod
    def fit(cls, view: Matrix, speakers: Codes, changes: Matrix) -> "Whitening":
        """Fit it to real clips. `changes` are further differences to disregard, such as noise makes."""
        speakers = encode(speakers)
        means = mean_by(speakers, view).astype(np.float32)
        variances, freedom = view.var(axis=0), len(view) - len(means)
        scale = np.sqrt(variances + variances.mean() * (0.01 + _PRIOR_CLIPS / len(view)) + 1e-20)
        rows = [
            (view - means[speakers]) / max(freedom, 1) ** 0.5,
            changes * (_CHANNEL_WEIGHT / max(len(changes), 1)) ** 0.5,
        ]
        variances, axes = _principal_axes(np.vstack(rows) / scale, min(_RANK, freedom + len(changes)))
        return cls(means.mean(axis=0), scale, axes, 1 - np.sqrt(_RIDGE / (variances + _RIDGE)))

    def __call__(self, view: Matrix) -> Matrix:
        standard = (view - self.centre) / self.scale
        return standard - (standard @ self.axes.T * self.shrink) @ self.axes


def _principal_axes(rows: Matrix, rank: int) -> tuple[Matrix, Matrix]:
    """The largest squared singular values and their right vectors, by a randomised SVD with one iteration."""
    sketch = rows @ np.random.default_rng(0).standard_normal((rows.shape[1], rank + 16), np.float32)
    basis = np.linalg.qr(rows @ (rows.T @ np.linalg.qr(sketch)[0]))[0]
    reduced = basis.T @ rows
    values, mixtures = np.linalg.eigh(reduced @ reduced.T)
    values, mixtures = values[::-1][:rank].clip(1e-4), mixtures[:, ::-1][:, :rank]
    return values, mixtures.T @ reduced / np.sqrt(values)[:, None]


class VoiceSpace:
    """One space for each fold of the real clips, fitted without that fold.

    Real clips are scored in the space that lacks them, and other clips in the same spaces, so that neither
    has an advantage. `changes` holds further differences to disregard, if any, for each view.
    """

    def __init__(self, real: VoiceFeatures, speakers: Codes, folds: Codes, changes: Sequence[Matrix]) -> None:
        self.folds, self._speakers = folds, int(speakers.max()) + 1
        self._whitenings: dict[int, list[Whitening]] = {}
        means, distances = {}, [np.empty((len(changes), 0))]
        for fold in np.unique(folds).tolist():
            kept, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            if len(kept) < 2:
                continue
            self._whitenings[fold] = [
                Whitening.fit(view[kept], speakers[kept], each)
                for view, each in zip(real.views, changes, strict=True)
            ]
            points = self._whiten(fold, real)
            means[fold] = [mean_by(speakers[kept], view[kept], self._speakers) for view in points]
            gaps = (
                view[held] - np.nan_to_num(mean[speakers[held]])
                for view, mean in zip(points, means[fold], strict=True)
            )
            distances.append(np.stack([np.linalg.norm(gap, axis=1) for gap in gaps]))
        # All views count alike, and a typical held-out clip lies at a distance of 1 from its speaker's mean.
        typical = np.median(np.hstack(distances), axis=1) if means else np.ones(len(changes))
        self._weights = (1 / (typical * len(changes) ** 0.5 + 1e-12)).tolist()
        self._centroids = {fold: self._join(each) for fold, each in means.items()}

    def to_speakers(self, clips: VoiceFeatures, folds: Codes) -> Floats:
        """Return each clip's cosine with each real speaker's mean. Shape: (clips, speakers).

        A clip is scored without the fold given for it, or for -1 in all the spaces, which are averaged.
        """

        def cosines(fold: int, rows: Rows) -> Floats:
            return self._place(fold, clips.take(rows)) @ self._centroids[fold].T

        return self._average(folds, self._speakers, cosines)

    def to_clips(self, clips: VoiceFeatures, others: VoiceFeatures, folds: Codes) -> Floats:
        """Return each clip's cosine with the same row of `others`. `folds` is as for `to_speakers`."""

        def cosines(fold: int, rows: Rows) -> Floats:
            first, second = (self._place(fold, each.take(rows)) for each in (clips, others))
            return (first * second).sum(axis=1, keepdims=True)

        return self._average(folds, 1, cosines)[:, 0]

    def _average(self, folds: Codes, width: int, score: Callable[[int, Rows], Floats]) -> Floats:
        sums, counts = np.zeros((2, len(folds), width))
        for fold in self._whitenings:
            rows = np.flatnonzero((folds == fold) | (folds < 0))
            scores = score(fold, rows)
            sums[rows] += np.nan_to_num(scores)
            counts[rows] += np.isfinite(scores)
        return sums / np.where(counts > 0, counts, np.nan)

    def _place(self, fold: int, clips: VoiceFeatures) -> Matrix:
        return self._join(self._whiten(fold, clips))

    def _whiten(self, fold: int, clips: VoiceFeatures) -> list[Matrix]:
        return [whiten(view) for whiten, view in zip(self._whitenings[fold], clips.views, strict=True)]

    def _join(self, views: Sequence[Floats]) -> Matrix:
        """Put the views side by side, at unit length.

        Centring on K speakers removes 1/K of the variance that sets a voice apart, and all of it for one
        voice. A constant coordinate puts that back, so the cosine with a lone voice falls with distance.
        """
        weighted = [view * weight for view, weight in zip(views, self._weights, strict=True)]
        constant = np.full((len(views[0]), 1), self._speakers**-0.5)
        return unit_length(np.hstack([*weighted, constant], dtype=np.float32))
