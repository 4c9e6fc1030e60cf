"""A ratio with its interval, and the tests on it. docs/statistics.md gives the reasoning."""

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
    """For the hypothesis that nothing changed, before any correction for the number of cases."""
    lacking: str | None = None
    """Why there is no interval."""


@dataclass(frozen=True)
class Change:
    """The logarithm of a ratio, as a mean over processes."""

    log: float
    standard_error: float
    freedom: float
    alpha_share: float = 1.0
    """Below 1 where the data were looked at several times."""

    @property
    def p_value(self) -> float:
        return self._p_value(abs(self.log))

    @property
    def margin(self) -> float:
        from scipy.special import stdtrit  # A quarter of a second that `run` need not wait.

        return float(stdtrit(self.freedom, 1 - self.alpha_share * ALPHA / 2)) * self.standard_error

    def _p_value(self, certain: float) -> float:
        from scipy.special import stdtr

        t_value = certain / self.standard_error if self.standard_error else math.inf
        return min(1.0, 2 * float(stdtr(self.freedom, -t_value)) / self.alpha_share) if certain > 0 else 1.0

    def estimate(self, ratio: float, bias: tuple[float, float] = (0.0, 0.0)) -> Estimate:
        """A t interval, stretched if need be to hold `ratio`, which may be of medians.

        `bias` holds the least and the most that something other than the code may have added to `log`.
        """
        least, most = self.log - bias[1], self.log - bias[0]
        bounds = min(_exp(least - self.margin), ratio), max(_exp(most + self.margin), ratio)
        certain = least if ratio > 1 else -most if ratio < 1 else 0
        return Estimate(ratio, bounds, self._p_value(certain))


def _exp(exponent: float) -> float:
    return math.exp(max(-700.0, min(exponent, 700.0)))  # JSON has no infinity.


def trimmed(logs: Sequence[float], share: float) -> list[float]:
    """In order, less that share at each end."""
    cut = int(share * len(logs))
    return sorted(logs)[cut : len(logs) - cut]


def mean_of(logs: Sequence[float], trimmed_share: float = 0) -> Change:
    """Less a share at each end, by Yuen's method: in the spread, those count as the nearest kept."""
    kept = trimmed(logs, trimmed_share)
    pulled_in = [min(max(log, kept[0]), kept[-1]) for log in logs]
    centre = math.fsum(pulled_in) / len(logs)
    variance = math.fsum((log - centre) ** 2 for log in pulled_in) / (len(kept) - 1)
    return Change(math.fsum(kept) / len(kept), math.sqrt(variance / len(kept)), len(kept) - 1)


def mean_across(one: Sequence[float], other: Sequence[float], trimmed_share: float = 0) -> Change:
    """Midway between two groups. What sets them apart is no error, and costs a degree of freedom."""
    half_gap = (mean_of(other, 2 * trimmed_share).log - mean_of(one, 2 * trimmed_share).log) / 2
    level = mean_of([log + half_gap for log in one] + [log - half_gap for log in other], trimmed_share)
    imbalance = (len(one) + len(other)) ** 2 / (4 * len(one) * len(other))
    widening = math.sqrt(imbalance * level.freedom / (level.freedom - 1))
    return Change(level.log, level.standard_error * widening, level.freedom - 1)


def difference(a: Change, b: Change) -> Change:
    """B less A, by Welch's rule."""
    total = a.standard_error**2 + b.standard_error**2
    shares = [(side.standard_error**2 / total) ** 2 / side.freedom for side in (a, b)] if total else [1.0]
    return Change(b.log - a.log, math.sqrt(total), 1 / sum(shares))


def significant(p_values: Sequence[float | None], alpha: float = ALPHA) -> list[bool]:
    """Holm's method: however many cases there are, the chance of any false alarm stays under `alpha`."""
    tested = sorted((p, position) for position, p in enumerate(p_values) if p is not None)
    found = [False] * len(p_values)
    for rank, (p, position) in enumerate(tested):
        if p > alpha / (len(tested) - rank):
            break
        found[position] = True
    return found
