"""The sample of real speech that realism is measured against, and what its own clips score while held out."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch

from protovox.audio.clip import RATE, Waveform
from protovox.audio.endpoints import speech_span
from protovox.corpus.embeddings import Rows, Values
from protovox.encoders.base import ClipEncoder, FrameEncoder
from protovox.encoders.cache import EmbeddingCache
from protovox.encoders.embedder import Embedder
from protovox.encoders.executor import Request, run_cached
from protovox.encoders.hardware import ranking_dtype, side_by_side
from protovox.evaluation.clipset import LEAST_SPEAKERS, ClipSet, RealSet, positions
from protovox.evaluation.provenance import Provenance
from protovox.evaluation.review import NEEDS_AUDIO, SKIPPED, SpeechOptions
from protovox.evaluation.scores.realism_frames import (
    RECIPE,
    Fit,
    FramePrototypes,
    fit_clips,
    flat_frames,
    worst_moment_s,
)
from protovox.progress import progress
from protovox.stats.scores import Codes, Floats, encode

_SAMPLE_S = 150  # of real speech, whatever the size of the corpus
_SAMPLE_CLIPS = 50, 150  # the least and the most; with fewer, the order of good systems depends on the draw
_LONGEST_S = 8  # of a real clip
_LEAST_CLIPS = 5
_LEAST_PEERS = 12  # real clips of the set's classes, for those alone to be its baseline
_WORD_S = 1.2  # clips that are typically shorter are single words
_RECURRING = 0.4  # where a clip's sentence is this share of the sample, too little is left without it
_LABELS_ARE_WORDS = 0.6  # the share of real words whose best match has their label
_BACKWARD_CLIPS = 24
_CPU = torch.device("cpu")  # where frames are matched

_OTHER_WORDS = (
    "The real corpus repeats a few words or sentences, which the set may not say, and other words lower "
    "realism too. Add a text column to both, or real clips with more varied words."
)
_OTHER_VOICES = (
    "The real corpus has too few speakers to tell how far a new voice lowers realism. Add speakers."
)
_OTHER_LENGTH = "The set has single words and the real corpus sentences, which lowers realism too."


@dataclass(frozen=True, eq=False)
class ClipRealism:
    """The realism of each clip of a set, and that of the held-out real clips that average 1."""

    values: Floats
    worst_moment_s: Floats  # from the start of the clip
    real_rows: Rows
    real_values: Floats
    real_worst_moment_s: Floats
    real_sentences: Codes  # groups of the real clips that say the same
    doubt: str  # why real speech like the set's could score below 1 too, or ""
    backward_gain: Callable[[], Floats]  # measures the realism that some clips gain when played backwards


class RealismMeter:
    """Measures the realism of candidate sets. It encodes its sample of real speech when a set first asks."""

    def __init__(self, real: RealSet, options: SpeechOptions, embedder: Embedder | None) -> None:
        self._real, self._options, self._embedder = real, options, embedder
        self._samples: dict[float | None, _RealSample] = {}

    def measure(self, clips: ClipSet, provenance: Provenance, cropped_to: float | None) -> ClipRealism | str:
        """Return each clip's realism, or the reason why there is none."""
        if clips.corpus.clips is None and "realism" not in self._options.skip:
            return NEEDS_AUDIO
        if isinstance(sample := self.prepare(cropped_to), str):
            return sample
        return sample.measure(clips, provenance, keep=bool(self._embedder and self._embedder.keeps))

    def prepare(self, cropped_to: float | None = None) -> "_RealSample | str":
        """Encode the sample of real speech, once for each length, or say why that cannot be done."""
        if "realism" in self._options.skip:
            return SKIPPED
        if self._real.corpus.clips is None:
            return NEEDS_AUDIO
        if self._embedder is None:
            return "The stored embeddings were used. Name an --encoder, so that the audio is encoded."
        if isinstance(self._embedder.encoder, ClipEncoder):
            return "It needs an encoder that gives frames, such as Whisper."
        if len(set(self._real.related)) < _LEAST_CLIPS:
            return f"It needs at least {_LEAST_CLIPS} different real clips."
        if cropped_to not in self._samples:
            self._samples[cropped_to] = _RealSample(self._real, self._embedder.top_encoder, cropped_to)
        return self._samples[cropped_to]


class _RealSample:
    """A few minutes of real speech as prototypes, and the rule of which of them may explain a clip.

    A clip is never explained by its own voice or its own sentence, unless too little would be left.
    """

    def __init__(self, real: RealSet, encoder: FrameEncoder, cropped_to: float | None) -> None:
        self._real, self._encoder = real, encoder
        self._rows = rows = _draw(real, cropped_to or _LONGEST_S)
        frames, speech, starts_s = self._encode(cropped_to)
        dtype = ranking_dtype(_CPU, getattr(torch, encoder.settings.get("precision", "float32")))
        self._prototypes = prototypes = FramePrototypes.fit(frames, dtype)
        self._voices, self._sentences = encode(real.speakers)[rows], real.corpus.column("sentence")[rows]
        self._digest = hashlib.sha256(prototypes.frames.numpy().data).hexdigest()
        cosines, alike = self._match_each_other(frames)
        named = positions(self._sentences, self._sentences)
        itself = real.related[rows, None] == real.related[rows]
        same_sentence = alike | ((named[:, None] == named) & (named >= 0))
        are_words = bool(np.median(real.signal_stat("speech_seconds")) < _WORD_S or cropped_to)
        self._bars_sentences = not are_words and same_sentence[~itself].mean() < _RECURRING
        self._bars_voices = len(set(self._voices)) >= LEAST_SPEAKERS
        barred = itself | (same_sentence & self._bars_sentences)
        barred |= (self._voices[:, None] == self._voices) & self._bars_voices
        self._budget = int(np.quantile(~barred @ prototypes.lengths, 0.1))
        nearest = [prototypes.nearest(*each, self._budget) for each in zip(cosines, barred, strict=True)]
        self._cosines = np.array([each[loud].mean() for each, loud in zip(nearest, speech, strict=True)])
        self._moments_s = starts_s + np.array(list(map(worst_moment_s, nearest, speech)))
        self._groups = (itself | (same_sentence & self._bars_sentences)).argmax(axis=1)
        best = np.where(barred, -1, [each.mean(axis=0) for each in cosines]).argmax(axis=1)
        labels = real.labels[rows]
        self._labels_are_words = are_words and np.mean(labels[best] == labels) >= _LABELS_ARE_WORDS
        self._cropped = bool(cropped_to)

    def measure(self, clips: ClipSet, provenance: Provenance, keep: bool) -> ClipRealism:
        """Score each clip of a set under the same rule as the held-out real clips."""
        sentences, peers = clips.corpus.column("sentence"), self._peers(clips)
        unit = float(self._cosines[peers].mean())

        def barred(row: int) -> tuple[int, ...]:
            sources = provenance.made_from[:, row]
            bars = np.isin(self._real.related[self._rows], self._real.related[sources[sources >= 0]])
            bars |= np.isin(self._voices, provenance.suspected[:, row]) & self._bars_voices
            bars |= (self._sentences == sentences[row]) & bool(sentences[row] and self._bars_sentences)
            return tuple(np.flatnonzero(bars).tolist())

        forwards = ((samples, {row: barred(row)}) for row, samples in clips.corpus.waveforms())
        cosines, moments_s = self._fit(forwards, len(clips), clips.corpus.name, keep).T

        def backward_gain() -> Floats:
            rows = clips.rng().permutation(len(clips))[:_BACKWARD_CLIPS]
            audio = clips.corpus.take(rows).waveforms()
            backwards = ((samples[::-1].copy(), {n: barred(rows[n])}) for n, samples in audio)
            fits = self._fit(backwards, len(rows), f"{clips.corpus.name}, backwards", keep)
            return (fits[:, 0] - cosines[rows]) / unit

        return ClipRealism(
            values=cosines / unit,
            worst_moment_s=moments_s,
            real_rows=self._rows[peers],
            real_values=self._cosines[peers] / unit,
            real_worst_moment_s=self._moments_s[peers],
            real_sentences=self._groups[peers],
            doubt=self._doubt(clips, bool(len(provenance.imitated))),
            backward_gain=backward_gain,
        )

    def _peers(self, clips: ClipSet) -> np.ndarray:
        of_classes = np.isin(self._real.labels[self._rows], clips.present) & clips.labelled
        return of_classes | (of_classes.sum() < _LEAST_PEERS)

    def _doubt(self, clips: ClipSet, own_voices: bool) -> str:
        """Say why the held-out real clips have an advantage over the set, if they have one."""
        if not self._bars_sentences:
            same_words = clips.shares_sentences(self._real)
            if self._cropped or not (same_words or (self._labels_are_words and clips.labelled)):
                return _OTHER_WORDS
        elif np.median(clips.signal_stat("speech_seconds")) < _WORD_S:
            return _OTHER_LENGTH
        return "" if self._bars_voices or own_voices else _OTHER_VOICES

    def _fit(self, requests: Iterable[Request], count: int, name: str, keep: bool) -> Floats:
        """Return a `Fit` for each request. Only these few numbers are kept of a clip, never its frames."""
        rule, fits = (self._budget, bool(self._bars_sentences)), np.empty((count, len(Fit._fields)))
        settings = self._encoder.settings | {"recipe": RECIPE, "prototypes": self._digest, "rule": rule}

        def store(row: int, fit: Values) -> None:
            fits[row] = fit
            advance(1)

        with progress(f"Measuring the realism of {name}", count) as advance:
            work = partial(fit_clips, self._prototypes, *rule)
            run_cached(self._encoder, work, requests, settings, store, keep)
        return fits

    def _match_each_other(self, frames: list[torch.Tensor]) -> tuple[list[Values], np.ndarray]:
        """Return `FramePrototypes.match` of each real clip. It is cached, as it takes a second or two."""
        with closing(EmbeddingCache({"recipe": RECIPE, "prototypes": self._digest})) as cache:
            if (flat := cache.get(key := cache.key(np.empty(0, np.float32)))) is None:
                cosines, alike = zip(*side_by_side(self._prototypes.match, [*zip(frames)]), strict=True)
                cache.put({key: (flat := np.vstack([*cosines, *alike]).ravel())})
        *each, shared = np.split(flat.reshape(-1, len(frames)), np.cumsum(self._prototypes.lengths))
        return each, shared > 0

    def _encode(self, cropped_to: float | None) -> tuple[list[torch.Tensor], list[np.ndarray], Floats]:
        """Return each clip's frames, which of them are speech, and the time at which they start."""
        length, count = round((cropped_to or _LONGEST_S) * RATE), len(self._rows)
        places = self._real.rng().random(count) * bool(cropped_to)
        starts, flat = np.empty(count), dict[int, Values]()

        def request(number: int, samples: Waveform) -> Request:
            span = speech_span(samples)
            starts[number] = start = span.start + int(
                places[number] * max(0, span.stop - span.start - length)
            )
            if span.stop - span.start <= length:
                return samples, {number: None}
            return samples[start : start + length], {number: None}

        requests = (request(*each) for each in self._real.corpus.take(self._rows).waveforms())
        settings = self._encoder.settings | {"recipe": f"{RECIPE}, frames"}
        run_cached(self._encoder, flat_frames, requests, settings, flat.__setitem__)
        tables = [flat[number].reshape(-1, self._encoder.width + 1) for number in range(count)]
        frames = [torch.from_numpy(table[:, :-1].copy()) for table in tables]
        return frames, [table[:, -1] > 0 for table in tables], starts / RATE


def _draw(real: RealSet, longest_s: float) -> Rows:
    """Draw different real clips, taking the voices in turn, until there is enough speech."""
    order = real.rng().permutation(len(real))
    order = order[~pd.Index(real.related[order]).duplicated()]
    voices = pd.Series(real.speakers[order])
    order = order[np.argsort(voices.groupby(voices).cumcount().to_numpy(), kind="stable")]
    enough = np.sum(np.cumsum(real.signal_stat("speech_seconds")[order].clip(max=longest_s)) <= _SAMPLE_S)
    return order[: np.clip(enough, *_SAMPLE_CLIPS)]
