"""The ratio of two sides, with its interval. docs/statistics.md gives the reasoning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, variance

from benchctl.analysis.summary import Summary

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    ratio: float | None
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    """For the hypothesis that nothing changed, before any correction for the number of cases."""
    lacking: str | None = None
    """Why there is no interval."""


def estimate_ratio(a: Summary, b: Summary, metric: str) -> Estimate:
    """B over A, with the process as the unit of replication."""
    value_a, value_b = a.value(metric), b.value(metric)
    if value_a is None or value_b is None:
        return Estimate(None, lacking=f"{metric} is unknown in {'A' if value_a is None else 'B'}")
    figures_a, figures_b = a.replicates(metric), b.replicates(metric)
    is_replicated = min(len(figures_a), len(figures_b)) > 1
    if is_replicated and len({*figures_a, *figures_b}) == 1:
        return Estimate(1.0, (1.0, 1.0), 1.0)
    if min(*figures_a, *figures_b) <= 0:
        ratio = value_b / value_a if min(value_a, value_b) > 0 else None
        return Estimate(ratio, lacking=f"{metric} is not always above zero")
    if not is_replicated:
        return Estimate(value_b / value_a, lacking="a side was measured in a single process")
    return _welch(value_b / value_a, [math.log(v) for v in figures_a], [math.log(v) for v in figures_b])


def _welch(ratio: float, logs_a: Sequence[float], logs_b: Sequence[float]) -> Estimate:
    shares = [(variance(logs) / len(logs), len(logs) - 1) for logs in (logs_a, logs_b)]
    total = sum(share for share, _ in shares)
    freedom = 1 / sum((share / total) ** 2 / count for share, count in shares) if total else 1
    return from_t(ratio, fmean(logs_b) - fmean(logs_a), math.sqrt(total), freedom)


def from_t(ratio: float, log_change: float, standard_error: float, freedom: float) -> Estimate:
    """A t interval around `log_change`, stretched if need be to hold `ratio`, which may be of medians."""
    from scipy.special import stdtr, stdtrit  # A quarter of a second that `run` and `list` need not wait.

    margin = float(stdtrit(freedom, 1 - ALPHA / 2)) * standard_error
    low, high = min(_exp(log_change - margin), ratio), max(_exp(log_change + margin), ratio)
    if log_change * math.log(ratio) <= 0:  # Means and medians disagree even on the direction.
        return Estimate(ratio, (low, high), 1.0)
    t_value = abs(log_change) / standard_error if standard_error else math.inf
    return Estimate(ratio, (low, high), 2 * float(stdtr(freedom, -t_value)))


def _exp(exponent: float) -> float:
    return math.exp(max(-700.0, min(exponent, 700.0)))  # JSON has no infinity.


def significant(p_values: Sequence[float | None]) -> list[bool]:
    """Holm's method: however many cases there are, the chance of any false alarm stays under ALPHA."""
    tested = sorted((p, position) for position, p in enumerate(p_values) if p is not None)
    found = [False] * len(p_values)
    for rank, (p, position) in enumerate(tested):
        if p > ALPHA / (len(tested) - rank):
            break
        found[position] = True
    return found
