"""Taking a speaker's own bias out of the logits, using that speaker's unlabelled clips.

A clip's logits are modelled as its class's mean + its speaker's offset + noise, all three as seen on held-out
speakers. Estimating the offset together with the speaker's mix of classes is safe for any mix. Where the mix
is like those of the training speakers, assuming that it is theirs gains more.

Another channel, such as babble, moves the logits further than any speaker does, so that every mix looks like
one class. There the evidence of a mix is how widely the logits spread, which an offset cannot change.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.linalg import helmert
from scipy.special import digamma, log_softmax, logsumexp, polygamma, softmax

from protovox.fewshot.held_out import HeldOut, uar_estimate
from protovox.stats.calibration import fit_temperature
from protovox.stats.intervals import Estimate
from protovox.stats.scores import Floats, encode, mean_by

LEAST_CLIPS = 8
_LEAST_SPEAKERS, _MOST_SPEAKERS, _MOST_CLASSES = 3, 50, 100
_ONE_CLASS = 0.35  # of the way from a class's usual share to all clips
_FURTHEST_MIX = 0.35  # in total variation
_UNMIXED, _MIXED = -1.6, -0.85  # between these, the evidence of a mix takes out none to all of the offset
_ROBUST = 0.5  # more evidence is asked of a model with degraded copies, whose logits a channel shrinks less
_APART = 3.0  # the variance of a mix over that of one class, beyond which classes lie far apart
_CAUTION, _MAJORITY = 1.5, 1.125  # what it loses for a standard error, and for all answers being one class
_ROUNDS = 30  # of each iterative estimate


class Declined(Exception):
    """Adapting would harm. The message says why."""


@dataclass(frozen=True)
class Adapter:
    """A model of speakers' biases, for calibrated logits that sum to zero."""

    shares: Floats  # (classes,)
    means: Floats  # (classes, classes)
    noise: Floats  # (classes, classes): the covariance within a speaker and class
    offsets: Floats  # (classes, classes): the covariance between speakers
    usual_mix: float = 0.0  # a mix of classes nearer than this to `shares` is taken to be them
    temperature: float = 1.0
    is_robust: bool = False  # whether the model was fitted with degraded copies

    @classmethod
    def fit(cls, held: HeldOut) -> "Adapter":
        """Fit it to held-out speakers' calibrated logits, and raise `Declined` unless it helps them."""
        speakers = np.flatnonzero(np.bincount(held.groups) >= LEAST_CLIPS)[:_MOST_SPEAKERS]
        held = held.take(np.flatnonzero(np.isin(held.groups, speakers)))
        classes = held.logits.shape[1]
        if len(speakers) < _LEAST_SPEAKERS or not len(set(held.labels)) == classes <= _MOST_CLASSES:
            raise Declined(
                f"it needs a model of up to {_MOST_CLASSES} classes, each tested on held-out speakers, "
                f"and {_LEAST_SPEAKERS} such speakers with {LEAST_CLIPS} clips each"
            )
        if len(set(zip(held.groups, held.labels, strict=True))) == len(speakers):
            raise Declined("each training speaker has one label, so adapting would subtract the label")
        safe = cls._moments(held)
        mixes = [safe._distance(safe._offset(held.logits[held.groups == each])[1]) for each in speakers]
        bold = replace(safe, usual_mix=min(_FURTHEST_MIX, max(mixes) + 1e-9))
        tried = [held.logits, *(each.of_speakers(held.logits, held.groups)[0] for each in (safe, bold))]
        temperatures = [fit_temperature(logits, held.labels) for logits in tried]
        rows = np.arange(len(held)), held.labels
        right = [softmax(each / heat, 1)[rows].sum() for each, heat in zip(tried, temperatures, strict=True)]
        if (best := int(np.argmax(right))) == 0:
            raise Declined("it did not help the clips that `fit` held out")
        return replace(safe if best == 1 else bold, temperature=temperatures[best])

    def __call__(self, logits: Floats, in_other_channel: bool = False) -> Floats:
        """Adapt one speaker's logits, whose clips may have been recorded unlike the training clips."""
        if len(logits) < LEAST_CLIPS:
            raise Declined(f"fewer than {LEAST_CLIPS} clips")
        if in_other_channel:
            return self._recentred(logits)
        offset, mix = self._offset(logits)
        if ((mix - self.shares) / (1 - self.shares)).max() > _ONE_CLASS:
            raise Declined("the clips are mostly of one class")
        if self._distance(mix) >= self.usual_mix:
            return self._fits(logits - offset) / self.temperature
        centred = matched = self._fits(logits - logits.mean(0) + self.shares @ self.means)
        for _ in range(_ROUNDS):  # Sinkhorn's scaling, to the training shares
            matched = log_softmax(matched, 1)
            matched = matched - 0.8 * (logsumexp(matched, 0) - np.log(len(logits) * self.shares))
        return (centred + matched) / 2 / self.temperature

    def _recentred(self, logits: Floats) -> Floats:
        """Move the logits towards the training clips' mean and spread, as far as they are surely a mix."""
        centre, deviations = self.shares @ self.means, logits - logits.mean(0)
        usual = np.trace(self.noise) + self.shares @ np.square(self.means - centre).sum(1)
        # Classes that lie far apart would spread a mix widely, so more evidence is asked of them.
        apart = max(0.0, np.log(usual / np.trace(self.noise) / _APART)) / 2
        evidence = self._evidence_of_mix(logits) - apart - _ROBUST * self.is_robust
        if (trust := min(1.0, (evidence - _UNMIXED) / (_MIXED - _UNMIXED))) <= 0:
            raise Declined("in this channel, the clips differ too little to rule out that they are one class")
        stretch = np.sqrt(max(1.0, usual / deviations.var(0, ddof=1).sum()))
        return logits + trust * (centre + stretch * deviations - logits)

    def _evidence_of_mix(self, logits: Floats) -> float:
        """The mean log variance over that of one class, less its sampling error and the answers' majority."""
        clips, classes = logits.shape
        if clips <= classes:
            return -np.inf
        basis, halves = helmert(classes), (clips - np.arange(1, classes)) / 2  # of the degrees of freedom
        covariances = (np.cov(logits.T), self.noise)
        spread, noise = (np.linalg.slogdet(basis @ each @ basis.T)[1] for each in covariances)
        bias, error = (digamma(halves) - np.log(halves[0])).sum(), np.sqrt(polygamma(1, halves).sum())
        majority = np.bincount(logits.argmax(1)).max() / clips * classes - 1
        return float(spread - bias - noise - _CAUTION * error - _MAJORITY * majority) / (classes - 1)

    @classmethod
    def _moments(cls, held: HeldOut) -> "Adapter":
        logits, speakers = held.logits.astype(float), encode(held.groups)
        means = mean_by(held.labels, logits)
        offsets = mean_by(speakers, logits - means[held.labels])
        residuals = logits - means[held.labels] - offsets[speakers]
        noise = residuals.T @ residuals / len(residuals) + 1e-3 * np.eye(len(means))
        between = offsets.T @ offsets / len(offsets)
        between = 0.7 * between + 0.3 * noise * np.trace(between) / np.trace(noise)  # speakers are few
        return cls(np.bincount(held.labels) / len(held), means, noise, between)

    def _fits(self, logits: Floats) -> Floats:
        """Each class's log-likelihood, once the speaker's offset is out."""
        directions = np.linalg.solve(self.noise, self.means.T)
        return logits @ directions - (self.means * directions.T).sum(1) / 2

    def _offset(self, logits: Floats) -> tuple[Floats, Floats]:
        """The speaker's most probable offset and mix of classes, by expectation-maximisation."""
        clips, classes = logits.shape
        gain = self.offsets @ np.linalg.inv(self.offsets + self.noise / clips)
        offset, mix = np.zeros(classes), self.shares
        for _ in range(_ROUNDS):
            beliefs = softmax(self._fits(logits - offset) + np.log(mix), 1)
            mix = (beliefs.sum(0) + classes / 2 * self.shares) / (clips + classes / 2)
            offset = gain @ (logits - beliefs @ self.means).mean(0)
        return offset, beliefs.mean(0)

    def _distance(self, mix: Floats) -> float:
        return float(np.abs(mix - self.shares).sum() / 2)

    def of_speakers(
        self, logits: Floats, speakers: np.ndarray, in_other_channel: np.ndarray | None = None
    ) -> tuple[Floats, dict[str, str]]:
        """Adapt each speaker's logits, and give the reason for each speaker that was left as it was."""
        adapted, declined = logits.astype(float), {}
        for speaker, rows in sorted(pd.Series(speakers).groupby(speakers).indices.items()):
            try:
                adapted[rows] = self(
                    adapted[rows], in_other_channel is not None and in_other_channel[rows].mean() > 0.5
                )
            except Declined as reason:
                declined[str(speaker)] = str(reason)
        return adapted, declined


def adapted_uar(held: HeldOut) -> Estimate:
    """Return the UAR to expect with adaptation. Each fold is adapted by what the other folds taught."""
    predicted = held.logits.argmax(1)
    for fold in np.unique(held.folds):
        inside = held.folds == fold
        try:
            adapter = Adapter.fit(held.take(np.flatnonzero(~inside)))
        except Declined:
            continue
        predicted[inside] = adapter.of_speakers(held.logits[inside], held.groups[inside])[0].argmax(1)
    return uar_estimate(held.groups, held.labels, predicted)
