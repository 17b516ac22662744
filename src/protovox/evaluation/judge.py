"""The real corpus, ready to judge any number of candidate sets."""

from collections.abc import Sequence

from protovox.evaluation.clipset import ClipSet, Encode
from protovox.evaluation.cropping import crop, crop_seconds
from protovox.evaluation.known_voices import KnownVoices
from protovox.evaluation.origins import trace
from protovox.evaluation.reference import Reference
from protovox.evaluation.results import TrainingFold
from protovox.evaluation.scored import Scored
from protovox.evaluation.scores.plausibility import Extra, Trial, as_extra, noise_gains
from protovox.evaluation.scores.protocol import candidate_folds, choose_protocol
from protovox.fewshot.prototypes import Distance
from protovox.stats.intervals import Estimate


class Judge:
    """Keeps what sets share: cropped references, baselines and controls. Some need `encode`."""

    def __init__(
        self,
        real: ClipSet,
        distance: Distance = "mahalanobis",
        encode: Encode | None = None,
        trained_on: Sequence[str] | None = None,
    ) -> None:
        self.reference = Reference(real, distance)
        self._encode, self._trained_on = encode, trained_on
        self._voices: dict[float | None, KnownVoices] = {None: KnownVoices(self.reference)}
        self._trials: dict[tuple[str, str, bytes], Trial] = {}
        self._controls: dict[tuple[Trial, int], dict[int | None, Estimate]] = {}

    def cropped_to(self, clips: ClipSet) -> float | None:
        """The length in seconds to which the real clips are cut for this set, if they are."""
        return crop_seconds(clips, self.reference.real) if self._encode else None

    def voices(self, clips: ClipSet) -> KnownVoices:
        """The real speakers, heard in clips of the set's length."""
        seconds = self.cropped_to(clips)
        if seconds and self._encode and seconds not in self._voices:
            cropped = crop(self.reference.real, seconds, self._encode)
            self._voices[seconds] = KnownVoices(Reference(cropped, self.reference.distance))
        return self._voices[seconds]

    def score(self, clips: ClipSet) -> Scored:
        voices = self.voices(clips)
        return Scored(clips, voices.reference, trace(clips, voices, clips.match(self.reference.real)))

    def trial(self, scored: Scored) -> tuple[Trial, Extra, list[TrainingFold]]:
        """How training with the set is tested. The real clips are whole here, as in the user's own task."""
        protocol = choose_protocol(scored, self.reference, self._trained_on)
        key = protocol.kind, protocol.risk, protocol.tested.tobytes()
        trial = self._trials.setdefault(key, Trial(self.reference, protocol))
        clips, folds = scored.clips, candidate_folds(protocol, scored, self.reference.real)
        return (
            trial,
            as_extra(clips, scored.origins.made_from, folds),
            folds,
        )

    def control(self, trial: Trial, count: int) -> dict[int | None, Estimate]:
        if (trial, count) not in self._controls:
            self._controls[trial, count] = noise_gains(trial, count, self._encode)
        return self._controls[trial, count]
