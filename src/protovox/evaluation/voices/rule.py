"""When a clip's speaker similarity is low enough to call its voice wrong."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betainc

from protovox.stats.scores import Codes, Floats, divide

Flags = NDArray[np.bool_]

LEAST_BASELINE = 8  # held-out real clips, below which no threshold is set
FALSE_ALARMS = 0.01  # the share of held-out real clips that a threshold may reject
# Thresholds on the ratio of a clip's similarity to that expected of a real clip. They never rise above these
# caps, which leave room for a vocoder's artefacts however uniform the real recordings are.
_CLIP_CAP, _GROUP_CAP, _DOUBT_CAP = 0.8, 0.87, 0.94
_GROUP_QUANTILE = 0.1  # of the real ratios, which the median of a stranger's clips falls below
_LEAST_GROUP = 5
_LEAST_LEAD = 0.15  # of the cosine, by which another real speaker must be closer
_UNFAMILIAR = 0.8  # of the expected similarity, for a clip that is `unfamiliar`
# The chance that strangers are nearest the named speakers as often as a set's clips are: below the first the
# set has the right voices, and up to the second it is given the benefit of the doubt.
_BY_CHANCE, _IN_DOUBT = 0.07, 0.25
_PRIOR_CLIPS = 5  # weight of the corpus's median in each speaker's own


@dataclass(frozen=True)
class Trials:
    """Clips compared with the voices that they should have. A clip that names none has a NaN similarity."""

    similarity: Floats
    voice: Codes  # the real speaker's number, or -1
    seconds: Floats  # (clips, 1), or (clips, 2) with the reference's; NaN without audio
    unfamiliar: Flags  # noisier or duller than the real clips, or of a class that its speaker's lack
    cosines: Floats  # (clips, real speakers); no columns for trials against references

    @classmethod
    def of_speakers(cls, cosines: Floats, voice: Codes, seconds: Floats) -> "Trials":
        """Make the trials of clips whose cosines with all the real speakers are known."""
        own = np.where(voice >= 0, cosines[np.arange(len(voice)), voice].astype(float), np.nan)
        return cls(own, voice, seconds[:, None], np.zeros(len(voice), bool), cosines)

    @classmethod
    def of_pairs(cls, similarity: Floats, seconds: Floats) -> "Trials":
        """Make the trials of clips that were each compared with one recording."""
        count = len(similarity)
        return cls(similarity, np.full(count, -1), seconds, np.zeros(count, bool), np.empty((count, 0)))

    def leads(self, offsets: Floats) -> Floats:
        """Return by how much another real speaker is nearer than the named one, less each one's offset."""
        rival = np.full(len(self.voice), -np.inf)
        for speaker, column in enumerate(self.cosines.T):
            rival = np.fmax(rival, np.where(self.voice == speaker, -np.inf, column - offsets[speaker]))
        return rival - self.similarity + np.append(offsets, 0)[self.voice]

    def profiles(self) -> Floats:
        """Return the mean cosine of each speaker's clips with each speaker; NaN for one who has none."""
        speakers = self.cosines.shape[1]
        return np.stack([_means(self.voice, column, speakers) for column in self.cosines.T], axis=1)


class VoiceRule:
    """Thresholds from the trials of held-out real clips.

    `enrolled` counts each real speaker's clips. It is None for trials of one clip against one clip.
    """

    def __init__(self, real: Trials, enrolled: Codes | None) -> None:
        known = np.isfinite(real.similarity)
        similarity, voice = real.similarity[known], real.voice[known]
        median = float(np.median(similarity).clip(0.05, 0.999))
        self._seconds, self._speakers = np.median(real.seconds[known]), 0
        self._usual = np.array([median**0.5])  # each of two clips has this cosine with their speaker's mean
        if enrolled is not None:
            # The mean of fewer clips is noisier, so a speaker who has few is expected to score lower.
            prior = median * _cosine(median, 1 / enrolled) / _cosine(median, 1 / np.median(enrolled[voice]))
            own = pd.Series(similarity).groupby(voice).median().reindex(range(len(enrolled)), fill_value=0)
            counts = np.bincount(voice, minlength=len(enrolled))
            usual = (counts * own.to_numpy() + _PRIOR_CLIPS * prior) / (counts + _PRIOR_CLIPS)
            self._usual, self._speakers = usual.clip(0.05, 0.999), len(enrolled)
        ratios = self.ratios(real)[known]
        lowest, low, one_below, middle = np.quantile(ratios, [FALSE_ALARMS, _GROUP_QUANTILE, 0.16, 0.5])
        deviation = middle - one_below  # of the lower half; few clips put the lowest quantile too high
        self.clip_threshold = min(lowest, middle - 3 * deviation, _CLIP_CAP)
        self.group_threshold = min(low, _GROUP_CAP)
        self._typical = middle - deviation / 2
        self._no_offsets = np.zeros(self._speakers)
        self._profiles = real.profiles() if self._speakers else np.empty((0, 0))
        leads = real.leads(self._no_offsets)[known].clip(-1)
        self._lead = max(np.quantile(leads, 1 - FALSE_ALARMS / 2), _LEAST_LEAD)

    @classmethod
    def fit(cls, real: Trials, enrolled: Codes | None) -> "VoiceRule | None":
        """Return the rule, or None if too few real clips have a similarity."""
        return cls(real, enrolled) if np.isfinite(real.similarity).sum() >= LEAST_BASELINE else None

    def accepts(self, trials: Trials) -> Flags:
        """Say which clips, each judged alone, are nearest their voice and about as near as real ones."""
        return (self.ratios(trials) >= self.group_threshold) & (trials.leads(self._no_offsets) < 0)

    def ratios(self, trials: Trials) -> Floats:
        """Return each similarity over that of a typical real clip of the same speaker and length."""
        usual = self._usual[trials.voice if self._speakers else np.zeros_like(trials.voice)]
        shortness = np.fmax(1, self._seconds / trials.seconds)  # a mean's variance falls with its frames
        expected = _cosine(usual[:, None], shortness).prod(axis=1)
        return trials.similarity / (expected * np.where(trials.unfamiliar, _UNFAMILIAR, 1))

    def judge(self, trials: Trials) -> tuple[Flags, bool]:
        """Return which clips have the wrong voice, and whether many others passed only for want of evidence.

        If far more clips are nearest their own speaker than strangers of the same sex would be, then what
        lowers all the similarities alike is a vocoder, a room or an emotion, and it is taken off first.
        """
        ratios = self.ratios(trials)
        strict = self._wrong(ratios, trials, self._no_offsets)
        chance, offsets = self._identify(trials)
        if chance >= _IN_DOUBT:
            passed = ratios[np.isfinite(ratios) & ~strict]
            is_low = len(passed) >= 2 * _LEAST_GROUP and np.median(passed) < min(self._typical, _DOUBT_CAP)
            return strict, bool(is_low)
        ratios = self.ratios(replace(trials, similarity=trials.similarity - offsets[trials.voice]))
        wrong = self._wrong(ratios + max(0.0, 1 - float(np.nanmedian(ratios))), trials, offsets)
        return wrong, bool(chance >= _BY_CHANCE and (strict & ~wrong).sum() > np.isfinite(ratios).sum() / 4)

    def _wrong(self, ratios: Floats, trials: Trials, offsets: Floats) -> Flags:
        """Each clip that is far from its voice, is closer to another, or is one of a stranger's many."""
        groups = pd.Series(ratios).groupby(trials.voice)
        strangers = (groups.transform("count") >= _LEAST_GROUP) & (
            groups.transform("median") < self.group_threshold
        )
        threshold = np.where(strangers, max(self._typical, self.clip_threshold), self.clip_threshold)
        return (ratios < threshold) | (trials.leads(offsets) > self._lead)

    def _identify(self, trials: Trials) -> tuple[float, Floats]:
        """The chance that strangers are identified so well, and how much nearer each speaker is to all."""
        known = np.isfinite(trials.similarity)
        names = len(np.unique(trials.voice[known]))
        if self._speakers <= 2 or not names:
            return 1.0, self._no_offsets
        offsets = self._no_offsets
        if names > 2:  # each speaker's offset comes from the clips that name others
            changes = np.ma.masked_invalid(trials.profiles() - self._profiles)
            changes[np.diag_indices(self._speakers)] = np.ma.masked
            offsets = changes.mean(axis=0).filled(0)
        is_nearest = np.where(known, trials.leads(offsets) < 0, np.nan)
        share = np.nanmean(_means(trials.voice, is_nearest, self._speakers))
        chance = betainc(max(share * names, 1e-9), (1 - share) * names + 1, 2 / self._speakers)  # binomial
        return float(chance) if share > 0.5 else 1.0, offsets


def _means(groups: Codes, values: Floats, size: int) -> Floats:
    """The mean of each group's finite values; -1 is no group."""
    known = (groups >= 0) & np.isfinite(values)
    sums = np.bincount(groups[known], values[known], size).astype(float)
    return divide(sums, np.bincount(groups[known], minlength=size).astype(float))


def _cosine(usual: Floats | float, noise: Floats | float) -> Floats:
    """The cosine of a noisy embedding with its mean, if it is `usual` where the noise's variance is 1."""
    return 1 / np.sqrt(1 + (1 / np.square(usual) - 1) * noise)
