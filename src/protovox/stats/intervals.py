"""Figures with 95% intervals that count speakers, not clips: the delete-a-group jackknife."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from protovox.stats.scores import Floats


@dataclass(frozen=True)
class Estimate:
    """This is a figure with its 95% interval. What cannot be had is None, and `reason` says why."""

    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None


_NO_VALUE = "There are too few clips."
_NO_INTERVAL = "An interval needs at least two independent groups of clips."

Influence = Mapping[str, float]  # of each unit; the squares sum to the variance that the sample contributes


@dataclass(frozen=True)
class Sampled:
    """This is a statistic, with how it moves when a unit of one of its independent samples is left out."""

    value: float
    samples: Mapping[str, Influence]
    least_error: float = 0.0
    most_freedom: float = np.inf

    def __sub__(self, other: "Sampled") -> "Sampled":
        """The difference, paired wherever the two share a sample and a unit."""
        samples = {}
        for name in sorted({*self.samples, *other.samples}):
            a, b = self.samples.get(name, {}), other.samples.get(name, {})
            samples[name] = {unit: a.get(unit, 0) - b.get(unit, 0) for unit in sorted({*a, *b})}
        return Sampled(self.value - other.value, samples, max(self.least_error, other.least_error))

    def scaled(self, sample: str, factor: float) -> "Sampled":
        """Multiply one sample's standard error."""
        influence = {unit: factor * amount for unit, amount in self.samples[sample].items()}
        return replace(self, samples={**self.samples, sample: influence})

    def crossed_with(self, other: "Sampled") -> "Sampled":
        """Add the variance from another way of sampling the same clips, but none of its degrees of freedom.

        Few speakers can agree by chance, and the many sentences would then make the result seem certain.
        """
        return replace(self, samples={**other.samples, **self.samples}, most_freedom=self._freedom())

    def at_least(self, error: float) -> "Sampled":
        """Put a floor under the standard error, for counts that happen to agree in every unit."""
        return replace(self, least_error=error)

    @property
    def error(self) -> float:
        """Return the standard error, or NaN if a sample has fewer than two units."""
        return float(np.maximum(np.sqrt(self._variances().sum()), self.least_error))

    def quantile(self, probability: float) -> float:
        """Return a quantile of Student's t, with the degrees of freedom of Welch and Satterthwaite."""
        if not self.samples:
            return float(ndtri(probability))
        return float(stdtrit(self._freedom(), probability))

    def p_value(self) -> float:
        """Return the two-sided p-value against a true value of zero, or NaN without a standard error."""
        statistic = -abs(self.value) / max(self.error, 1e-12)
        return float(2 * (stdtr(self._freedom(), statistic) if self.samples else ndtr(statistic)))

    def detectable(self) -> float | None:
        """Return the minimum detectable effect, at a two-sided level of 5% and a power of 80%."""
        return (self.quantile(0.975) + self.quantile(0.8)) * self.error if np.isfinite(self.error) else None

    def estimate(self, level: float = 0.95, limit: float = np.inf) -> Estimate:
        """Give the value a symmetric interval, kept within plus and minus `limit`."""
        margin = self.quantile((1 + level) / 2) * self.error
        return self._between(max(-limit, self.value - margin), min(limit, self.value + margin))

    def ratio(self) -> Estimate:
        """Give a positive statistic an interval that is symmetric in its logarithm."""
        factor = np.exp(min(5.0, self.quantile(0.975) * self.error / max(self.value, 1e-9)))
        return self._between(self.value / factor, self.value * factor)

    def share(self, clips: float) -> Estimate:
        """Give a proportion Wilson's interval, at the effective number of clips (Korn and Graubard)."""
        p, t = self.value, self.quantile(0.975)
        weight = 1.96**2 / max(clips, 1)
        if 0 < p < 1:
            weight = max(weight, (t * self.error) ** 2 / (p * (1 - p)))
        margin = np.sqrt(weight * p * (1 - p) + weight**2 / 4)
        low, high = (p + weight / 2 - margin) / (1 + weight), (p + weight / 2 + margin) / (1 + weight)
        return self._between(min(p, max(0.0, low)), max(p, min(1.0, high)))

    def _freedom(self) -> float:
        variances = self._variances() + 1e-30
        freedom = np.array([max(1, len(influence) - 1) for influence in self.samples.values()])
        return min(self.most_freedom, float(variances.sum() ** 2 / (variances**2 / freedom).sum()))

    def _variances(self) -> Floats:
        return np.array(
            [sum(x**2 for x in each.values()) if len(each) > 1 else np.nan for each in self.samples.values()]
        )

    def _between(self, low: float, high: float) -> Estimate:
        if not np.isfinite(self.value):
            return Estimate(None, reason=_NO_VALUE)
        if not np.isfinite(self.error):
            return Estimate(float(self.value), reason=_NO_INTERVAL)
        return Estimate(float(self.value), float(low), float(high))


def influence(units: NDArray[np.generic], left_out: Floats) -> Influence:
    """Compute each unit's influence from the statistic without it. Undefined values are passed over."""
    known = np.isfinite(left_out)
    if not known.any():
        return {}
    deviations = (left_out[known] - left_out[known].mean()) * np.sqrt(1 - 1 / known.sum())
    return dict(zip(map(str, units[known]), deviations.tolist(), strict=True))


def jackknife(
    units: NDArray[np.generic], parts: Floats, statistic: Callable[[Floats], Floats], sample: str = "speakers"
) -> Sampled:
    """Jackknife a statistic of a sum. `parts` holds each unit's term, and empty ones do not count."""
    used = parts.reshape(len(parts), -1).any(axis=1)
    total = parts.sum(axis=0)
    left_out = statistic(total - parts[used])
    return Sampled(float(statistic(total)), {sample: influence(units[used], left_out)})


def holm(gaps: Sequence[Sampled | None]) -> list[float]:
    """Return Holm's adjusted p-values, with NaN where there is no test."""
    raw = np.array([gap.p_value() if gap else np.nan for gap in gaps])
    order = np.argsort(raw)[: np.isfinite(raw).sum()]
    raw[order] = np.maximum.accumulate(raw[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return raw.tolist()
