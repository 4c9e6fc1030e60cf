"""Computes a ratio's interval, and tests it. docs/explanation/statistics.md gives the reasoning."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    ratio: float | None
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    """The p-value is for the hypothesis that nothing changed, before any correction for the number of cases.
    """
    lacking: str | None = None
    """This says why there is no interval, if there is none."""


@dataclass(frozen=True)
class Change:
    """A change is the logarithm of a ratio, taken as a mean over processes."""

    log: float
    standard_error: float
    freedom: float
    alpha_share: float = 1.0
    """This is the share of ALPHA that the interval may use. It is below 1 if the data had several looks."""

    @property
    def p_value(self) -> float:
        return self._p_value(abs(self.log))

    @property
    def margin(self) -> float:
        # The import is late, because it takes a quarter of a second that `run` need not wait.
        from scipy.special import stdtrit

        return float(stdtrit(self.freedom, 1 - self.alpha_share * ALPHA / 2)) * self.standard_error

    def _p_value(self, min_change: float) -> float:
        from scipy.special import stdtr

        t_value = min_change / self.standard_error if self.standard_error else math.inf
        return (
            min(1.0, 2 * float(stdtr(self.freedom, -t_value)) / self.alpha_share) if min_change > 0 else 1.0
        )

    def estimate(self, ratio: float, bias: tuple[float, float] = (0.0, 0.0)) -> Estimate:
        """Returns a t interval, stretched if necessary to hold `ratio`, which may be a ratio of medians.

        `bias` holds the least and the most that something other than the code may have added to `log`.
        """
        least, most = self.log - bias[1], self.log - bias[0]
        bounds = min(_exp(least - self.margin), ratio), max(_exp(most + self.margin), ratio)
        if ratio == 1:
            return Estimate(ratio, bounds, 1.0)
        # Only the part of the change that the bias cannot explain is tested.
        return Estimate(ratio, bounds, self._p_value(least if ratio > 1 else -most))


def _exp(exponent: float) -> float:
    # The exponent is clamped so that the result stays finite, because JSON has no infinity.
    return math.exp(max(-700.0, min(exponent, 700.0)))


def trimmed(logs: Sequence[float], share: float) -> list[float]:
    """Returns the values in order, without `share` of them at each end."""
    cut = int(share * len(logs))
    return sorted(logs)[cut : len(logs) - cut]


def mean_of(logs: Sequence[float], trimmed_share: float = 0) -> Change:
    """Returns the trimmed mean with its standard error, by Yuen's method.

    In the variance, each trimmed value counts as the nearest one that was kept.
    """
    kept = trimmed(logs, trimmed_share)
    winsorised = [min(max(log, kept[0]), kept[-1]) for log in logs]
    centre = math.fsum(winsorised) / len(logs)
    variance = math.fsum((log - centre) ** 2 for log in winsorised) / (len(kept) - 1)
    return Change(math.fsum(kept) / len(kept), math.sqrt(variance / len(kept)), len(kept) - 1)


def mean_across(one: Sequence[float], other: Sequence[float], trimmed_share: float = 0) -> Change:
    """Returns the mean midway between two groups.

    The gap between the groups is systematic, so it is taken out of the variance, at the cost of a degree of
    freedom.
    """
    half_gap = (mean_of(other, 2 * trimmed_share).log - mean_of(one, 2 * trimmed_share).log) / 2
    level = mean_of([log + half_gap for log in one] + [log - half_gap for log in other], trimmed_share)
    imbalance = (len(one) + len(other)) ** 2 / (4 * len(one) * len(other))
    widening = math.sqrt(imbalance * level.freedom / (level.freedom - 1))
    return Change(level.log, level.standard_error * widening, level.freedom - 1)


def difference(a: Change, b: Change) -> Change:
    """Returns B minus A, with the degrees of freedom by Welch's rule."""
    total = a.standard_error**2 + b.standard_error**2
    shares = [(side.standard_error**2 / total) ** 2 / side.freedom for side in (a, b)] if total else [1.0]
    return Change(b.log - a.log, math.sqrt(total), 1 / sum(shares))


def significant(p_values: Sequence[float | None], alpha: float = ALPHA) -> list[bool]:
    """Tests each p-value by Holm's method, so that the chance of any false alarm stays under `alpha`."""
    tested = sorted((p, position) for position, p in enumerate(p_values) if p is not None)
    is_significant = [False] * len(p_values)
    for rank, (p, position) in enumerate(tested):
        if p > alpha / (len(tested) - rank):
            break
        is_significant[position] = True
    return is_significant
