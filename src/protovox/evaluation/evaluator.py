"""The real corpus, ready to judge any number of candidate sets."""

from collections.abc import Sequence

import numpy as np

from protovox.audio.clip import RATE, Waveform
from protovox.audio.endpoints import speech_span
from protovox.encoders.embedder import Embedder
from protovox.evaluation.baseline import Baseline
from protovox.evaluation.clipset import UNLABELLED, ClipSet, Encoded, RealSet
from protovox.evaluation.encoding import encode_windows
from protovox.evaluation.known_voices import KnownVoices
from protovox.evaluation.provenance import trace
from protovox.evaluation.review import Reviewer, SpeechOptions
from protovox.evaluation.scored_set import ScoredSet
from protovox.evaluation.scores.plausibility import TrainingTest
from protovox.evaluation.scores.protocol import choose_protocol
from protovox.evaluation.scores.realism_baseline import RealismMeter
from protovox.fewshot.prototypes import Distance

_SAME_LENGTH_S = 0.02  # within which a generator of fixed length keeps nearly all its clips
_LEAST_FIXED_CLIPS = 3


class Evaluator:
    """Fits the real-speech baseline once, and keeps what candidate sets can share.

    `embedder` encodes cropped real clips and the noise control. Without it, both are left out.
    """

    def __init__(
        self,
        real: RealSet,
        distance: Distance = "mahalanobis",
        embedder: Embedder | None = None,
        trained_on: Sequence[str] | None = None,
        options: SpeechOptions | None = None,
    ) -> None:
        self.real, self.baseline = real, Baseline(real, distance)
        self._embedder = None if embedder is None or embedder.uses_stored else embedder
        self._trained_on, self.options = trained_on, options or SpeechOptions()
        self._reviewer = Reviewer(real, self.options, self._embedder)
        self.realism = RealismMeter(real, self.options, self._embedder)
        self._baselines: dict[tuple[bool, float | None], tuple[Baseline, KnownVoices]] = {}
        self._tests: dict[tuple[str, str, bytes], TrainingTest] = {}

    def score(self, encoded: Encoded) -> ScoredSet:
        """Trace where a set's clips came from, review each, and classify them with the prototypes."""
        real = self.real
        labelled = real.labelled and all(encoded.corpus.labels)
        clips = ClipSet(
            encoded, real.classes if labelled else UNLABELLED, real.seed, real.cohort and labelled
        )
        fixed_length = _has_fixed_length(clips)
        seconds = _crop_seconds(clips, real) if fixed_length and self._embedder else None
        baseline, voices = self._baseline_for(labelled, seconds)
        provenance = trace(clips, real, voices, self._reviewer.voices)
        review = self._reviewer.review(clips, provenance, fixed_length=bool(seconds))
        realism = self.realism.measure(clips, provenance, seconds)
        return ScoredSet(clips, baseline, voices, provenance, review, realism, seconds)

    def _baseline_for(self, labelled: bool, seconds: float | None) -> tuple[Baseline, KnownVoices]:
        if (labelled, seconds) not in self._baselines:
            real = self.real if labelled == self.real.labelled else self.real.without_labels()
            real = _crop(real, seconds, self._embedder) if seconds and self._embedder else real
            baseline = self.baseline if real is self.real else Baseline(real, self.baseline.distance)
            self._baselines[labelled, seconds] = baseline, KnownVoices(real)
        return self._baselines[labelled, seconds]

    def training_test(self, scored: ScoredSet) -> TrainingTest:
        """Return the test of training with this set. Its real clips are whole, as in the user's own task."""
        protocol = choose_protocol(scored, self.baseline, self._trained_on)
        key = protocol.kind, protocol.risk, protocol.tested.tobytes()
        if key not in self._tests:
            self._tests[key] = TrainingTest(self.baseline, protocol, self._embedder)
        return self._tests[key]


def _has_fixed_length(clips: ClipSet) -> bool:
    low, high = np.quantile(clips.signal_stat("seconds"), [0.1, 0.9])
    return len(clips) >= _LEAST_FIXED_CLIPS and bool(high - low <= _SAME_LENGTH_S)


def _crop_seconds(clips: ClipSet, real: RealSet) -> float | None:
    """Return the length to crop to, if real clips are sentences and nearly all candidates much shorter."""
    own, theirs = clips.signal_stat("speech_seconds"), real.signal_stat("speech_seconds")
    typical = float(np.median(own))
    shorter = typical < 0.7 * np.median(theirs) and np.quantile(own, 0.9) < np.quantile(theirs, 0.25)
    return max(0.2, round(typical, 1)) if shorter and np.median(theirs) > 1 else None


def _crop(real: RealSet, seconds: float, embedder: Embedder) -> RealSet:
    """Take one seeded window of each real clip's speech, so that length alone is not held against a set."""
    length, places = round(seconds * RATE), real.rng().random(len(real))

    def window(row: int, samples: Waveform) -> Waveform:
        speech = samples[speech_span(samples)]
        start = int(places[row] * max(0, len(speech) - length))
        return speech[start : start + length]

    cropped = encode_windows(real.corpus, window, embedder, real.prosody is not None)
    return RealSet(cropped, real.classes, real.seed, real.cohort, real.speakers, real.duplicates)
