"""Scores that add up over clips: error rates, speaker similarity and the share of faulty clips."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from protovox.corpus.embeddings import Rows
from protovox.evaluation.clips.alignment import cer_leads
from protovox.evaluation.clips.words import ClipWords
from protovox.evaluation.clipset import ClipSet, Units
from protovox.evaluation.results import Faults, Voice, Words
from protovox.evaluation.scored_set import ScoredSet
from protovox.evaluation.scores.comparisons import Contender, Measure
from protovox.stats.intervals import Estimate, Sampled, jackknife
from protovox.stats.scores import Floats, divide, sum_by

WER, CER = Measure("wer", "WER", lower_is_better=True), Measure("cer", "CER", lower_is_better=True)
VOICE, FAULTS = (
    Measure("voice", "speaker similarity"),
    Measure("faults", "faulty clips", lower_is_better=True, limit=1),
)


@dataclass(frozen=True, eq=False)
class ClipMean:
    """The sum of the clips' values over that of their weights. A clip whose value is NaN is left out."""

    clips: ClipSet
    values: Floats
    weights: Floats | float = 1.0
    counts: bool = False  # whether the values count errors, of which one more could always have occurred

    @property
    def rows(self) -> Rows:
        """The clips that have a value."""
        return np.flatnonzero(np.isfinite(self.values))

    def sampled(self, rows: Rows, units: Units, sample: str = "speakers") -> Sampled:
        """Return the score of these rows, with each unit's influence on it."""
        terms = np.column_stack([self.values[rows], np.broadcast_to(self.weights, len(self.values))[rows]])
        parts = sum_by(units.of_clip, terms)
        score = jackknife(units.names, parts, lambda sums: divide(sums[..., 0], sums[..., 1]), sample)
        return score.at_least(1 / max(1, parts[:, 1].sum())) if self.counts else score

    def estimate(
        self, reason: str = "No clip could be scored.", least: float = -np.inf, most: float = np.inf
    ) -> Estimate:
        """Return the score, with an interval that stays between `least` and `most`."""
        if not len(rows := self.rows):
            return Estimate(None, reason=reason)
        found = self.sampled(rows, self.clips.units_of(rows)).estimate()
        if found.low is None or found.high is None:
            return found
        return Estimate(found.value, max(least, found.low), min(most, found.high))

    def share(self, reason: str = "No clip could be scored.") -> Estimate:
        """Return the score of values that are 0 or 1, with an interval that suits a share."""
        if not len(rows := self.rows):
            return Estimate(None, reason=reason)
        return self.sampled(rows, self.clips.units_of(rows)).at_least(0).share(len(rows))

    def contender(self, measure: Measure, footing: object = None) -> Contender:
        """Enter the score into the comparisons between sets."""
        return Contender(measure, self.clips, self.rows, self.sampled, footing)


def measure_error_rates(scored: ScoredSet) -> tuple[Words | None, list[Contender]]:
    """Return WER and CER beside the real corpus's, if the set was transcribed."""
    if (words := scored.review.words) is None:
        return None, []
    (wer, cer), real = _error_rates(scored.clips, words.own), _error_rates(scored.real, words.real)
    lead = CER if cer_leads(words.language) else WER
    no_baseline = "No real clip has a text in the set's language. Add a text column to the real corpus."
    result = Words(
        len(wer.rows),
        wer=wer.estimate(least=0),
        cer=cer.estimate(least=0),
        real_wer=real[0].estimate(no_baseline, least=0),
        real_cer=real[1].estimate(no_baseline, least=0),
        lead="cer" if lead is CER else "wer",
        language=words.language,
        recogniser=words.recogniser,
    )
    rates = [] if words.failure else [(CER, cer)] if lead is CER else [(WER, wer), (CER, cer)]
    return result, [rate.contender(measure, words.language) for measure, rate in rates]


def measure_voice(scored: ScoredSet) -> tuple[Voice | None, list[Contender]]:
    """Return the speaker similarity beside that of real clips, if the set names voices."""
    if (voice := scored.review.voice) is None:
        return None, []
    real = np.full(len(scored.real), np.nan)
    real[voice.real_rows] = voice.real_similarity
    own = ClipMean(scored.clips, voice.similarity)
    result = Voice(
        clips=len(own.rows),
        similarity=own.estimate(least=-1, most=1),
        real_similarity=ClipMean(scored.real, real).estimate("Too few real clips share a speaker.", -1, 1),
        compared_with="reference" if voice.to_references else "speaker",
        speaker_encoder=voice.speaker_encoder,
    )
    return result, [own.contender(VOICE, voice.to_references)]


def measure_faults(scored: ScoredSet) -> tuple[Faults | None, list[Contender]]:
    """Return the share of clips with any fault beside that of held-out real clips, if the set has audio."""
    review = scored.review
    if review.faults is None:
        return None, []
    own = ClipMean(scored.clips, np.array([bool(each) for each in review.faults], float), counts=True)
    real = np.array([float(bool(each)) for each in review.real_faults] or [np.nan] * len(scored.real), float)
    if review.words and not review.words.failure and any(review.words.real):
        real[[each is None for each in review.words.real]] = np.nan  # these were not checked for their words
    if review.voice:
        wrong = review.voice.real_rows[review.voice.real_wrong]
        real[wrong] = np.maximum(real[wrong], 1)
    counts = Counter(code for found in review.faults for code in dict.fromkeys(fault.code for fault in found))
    real_share = ClipMean(scored.real, real).share("The real corpus has no audio.")
    result = Faults(int(own.values.sum()), own.share(), real_share, dict(counts.most_common()))
    return result, [own.contender(FAULTS, (review.words is None, review.voice is None))]


def _error_rates(clips: ClipSet, words: Sequence[ClipWords | None]) -> tuple[ClipMean, ClipMean]:
    counts = np.array(
        [(w.word_errors, w.words, w.character_errors, w.characters) if w else (np.nan,) * 4 for w in words],
        float,
    ).T
    return ClipMean(clips, counts[0], counts[1], counts=True), ClipMean(
        clips, counts[2], counts[3], counts=True
    )
