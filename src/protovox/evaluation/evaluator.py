"""The real corpus, ready to judge any number of candidate sets."""

from collections.abc import Sequence

import numpy as np

from protovox.audio.clip import RATE, Waveform
from protovox.audio.measures import speech_span
from protovox.encoders.embedder import Embedder
from protovox.evaluation.baseline import Baseline
from protovox.evaluation.clipset import ClipSet, Encoded, RealSet
from protovox.evaluation.encoding import encode_windows
from protovox.evaluation.known_voices import KnownVoices
from protovox.evaluation.provenance import trace
from protovox.evaluation.scored_set import ScoredSet
from protovox.evaluation.scores.plausibility import TrainingTest
from protovox.evaluation.scores.protocol import choose_protocol
from protovox.fewshot.prototypes import Distance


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
    ) -> None:
        self.real, self.baseline = real, Baseline(real, distance)
        self._embedder = None if embedder is None or embedder.uses_stored else embedder
        self._trained_on = trained_on
        self._by_length: dict[float | None, tuple[Baseline, KnownVoices]] = {}
        self._tests: dict[tuple[str, str, bytes], TrainingTest] = {}

    def score(self, encoded: Encoded) -> ScoredSet:
        """Trace where a set's clips came from, and classify them with the real prototypes."""
        clips = ClipSet(encoded, self.real.classes, self.real.seed, self.real.cohort)
        seconds = _crop_seconds(clips, self.real) if self._embedder else None
        if seconds not in self._by_length:
            baseline = self.baseline
            if seconds and self._embedder:
                baseline = Baseline(_crop(self.real, seconds, self._embedder), baseline.distance)
            self._by_length[seconds] = baseline, KnownVoices(baseline.real)
        baseline, voices = self._by_length[seconds]
        return ScoredSet(clips, baseline, voices, trace(clips, self.real, voices), seconds)

    def training_test(self, scored: ScoredSet) -> TrainingTest:
        """Return the test of training with this set. Its real clips are whole, as in the user's own task."""
        protocol = choose_protocol(scored, self.baseline, self._trained_on)
        key = protocol.kind, protocol.risk, protocol.tested.tobytes()
        if key not in self._tests:
            self._tests[key] = TrainingTest(self.baseline, protocol, self._embedder)
        return self._tests[key]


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

    cropped = encode_windows(real.corpus, window, embedder)
    return RealSet(cropped, real.classes, real.seed, real.cohort, real.speakers, real.duplicates)
