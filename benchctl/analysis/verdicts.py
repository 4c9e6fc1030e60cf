"""From the two sides of each case to a verdict. docs/statistics.md gives the reasoning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median_low
from typing import Literal

from benchctl.analysis import interleaved
from benchctl.analysis.drift import Drift, drift_between
from benchctl.analysis.estimate import estimate_ratio
from benchctl.analysis.interval import ALPHA, Estimate, significant
from benchctl.analysis.summary import Summary
from benchctl.records import Metric, Trial

Verdict = Literal["slower", "faster", "same", "unclear", "failed"]

# Interleaved cases are tested twice, and the two tests share one chance of a false alarm.
_MEAN_ALPHA = 0.015


@dataclass(frozen=True)
class Outcome:
    a: Summary
    b: Summary
    metric: str
    values: tuple[float | None, float | None]
    estimate: Estimate
    verdict: Verdict = "unclear"
    reason: str | None = None
    """Why the verdict is `unclear` or `failed`, or rests on the mean."""
    statistic: Literal["typical", "mean"] = "typical"
    pair_count: int = 0
    """How many pairs of processes took turns. Zero if the sides were measured apart."""
    drift: Drift | None = None

    @property
    def outputs(self) -> tuple[str, str | None]:
        """Whether the sides computed the same, and if not, how they differ or why that is unknown."""
        stating = [trial for pair in self._partners for trial in pair if trial.outputs]
        if not stating:
            return "unknown", "only ab compares them, where both sides run"
        return str(stating[0].outputs), stating[0].outputs_reason

    @property
    def turns(self) -> str | None:
        return next((a.turns.length for a, _ in reversed(self._partners) if a.turns), None)

    @property
    def timed_calls(self) -> int | None:
        """In a typical process. A cost that comes more rarely than that may not have been seen."""
        counts = [min(len(t.samples) * (t.batch or 1) for t in pair) for pair in self._partners[:9]]
        return median_low(counts) if counts else None

    @cached_property
    def _partners(self) -> Sequence[tuple[Trial, Trial]]:
        return interleaved.all_partners(self.a, self.b)


def judge(cases: Sequence[tuple[Summary, Summary]], metric: Metric, threshold: float) -> list[Outcome]:
    measured = [_measure(a, b, b.own_metric(metric.name)) for a, b in cases]
    alpha = ALPHA - (_MEAN_ALPHA if any(by_mean for _, by_mean in measured) else 0)
    changed = significant([typical.estimate.p_value for typical, _ in measured], alpha)
    mean_changed = significant(
        [other.estimate.p_value if other else None for _, other in measured], _MEAN_ALPHA
    )
    outcomes = []
    for (typical, by_mean), is_changed, is_mean_changed in zip(measured, changed, mean_changed, strict=True):
        outcome = _decide(typical, is_changed, metric, threshold)
        if by_mean:
            outcome = _weigh(outcome, _decide(by_mean, is_mean_changed, metric, threshold), threshold)
        outcomes.append(outcome)
    return outcomes


def _measure(a: Summary, b: Summary, metric: str) -> tuple[Outcome, Outcome | None]:
    """By the typical call, and for interleaved times also by the mean."""
    blank = Outcome(a, b, metric, (a.value(metric), b.value(metric)), Estimate(None))
    if failed := [f"in {name}: {s.reason}" for name, s in (("A", a), ("B", b)) if s.status == "failed"]:
        return replace(blank, verdict="failed", reason="\n".join(failed)), None
    pairs = interleaved.partners(a, b, metric)
    if not pairs:
        drift = drift_between(a, b, metric)
        return replace(blank, estimate=estimate_ratio(a, b, metric, drift), drift=drift), None
    estimate = interleaved.estimate_of(interleaved.typical_change(pairs, metric))
    typical = replace(blank, estimate=estimate, pair_count=len(pairs))
    if metric != "seconds":
        return typical, None
    mean_a, mean_b = (fmean(map(interleaved.mean_seconds, side)) for side in zip(*pairs, strict=True))
    estimate = interleaved.estimate_of(interleaved.mean_change(pairs))
    return typical, replace(typical, values=(mean_a, mean_b), estimate=estimate, statistic="mean")


def _within(threshold: float, *ratios: float) -> bool:
    # Reciprocal limits, so that swapping the sides only swaps slower and faster.
    return all(1 / (1 + threshold) <= ratio <= 1 + threshold for ratio in ratios)


def _decide(outcome: Outcome, is_changed: bool, metric: Metric, threshold: float) -> Outcome:
    ratio, bounds, (a, b) = outcome.estimate.ratio, outcome.estimate.interval, outcome.values
    if outcome.verdict == "failed" or a is None or b is None:
        return replace(outcome, reason=outcome.reason or outcome.estimate.lacking)
    resolution = max(outcome.a.resolution_bytes, outcome.b.resolution_bytes)
    if outcome.metric == "peak_extra_bytes" and max(a, b) < resolution:
        return replace(outcome, reason="both peaks are too small to be measured")
    has_risen = ratio > 1 if ratio else b > a
    changed: Verdict = "slower" if has_risen == (metric.better == "lower") else "faster"
    if ratio is None or bounds is None:
        if is_changed and abs(b - a) > threshold * abs(a):
            return replace(outcome, verdict=changed)
        return replace(outcome, reason=outcome.estimate.lacking)
    if outcome.metric == "seconds" and has_mixed_clocks(outcome):
        return replace(outcome, reason="device time and wall time measure different things")
    if is_changed and not _within(threshold, ratio):
        return replace(outcome, verdict=changed)
    if _within(threshold, *bounds):
        return replace(outcome, verdict="same")
    return replace(outcome, reason=_why_unclear(outcome, bounds, is_changed))


def has_mixed_clocks(outcome: Outcome) -> bool:
    return {"wall", "device"} <= {
        trial.timer for side in (outcome.a, outcome.b) for trial in side.good_trials
    }


def _why_unclear(outcome: Outcome, bounds: tuple[float, float], is_changed: bool) -> str:
    if is_changed:
        return "the change is real, but may be smaller than the threshold"
    if not bounds[0] <= 1 <= bounds[1]:
        return "with this many tests made, a change of this size can be chance"
    drift = outcome.drift
    if drift and drift.bias[1] - drift.bias[0] > math.log(bounds[1] / bounds[0]) / 3:
        return "the machine's own speed moved between the runs"
    return "the processes differ too much among themselves"


def _weigh(typical: Outcome, by_mean: Outcome, threshold: float) -> Outcome:
    """Slower by either test is slower."""
    if typical.verdict in ("slower", by_mean.verdict):
        return typical
    if by_mean.verdict in ("slower", "faster"):
        reason = "by the mean time, as when only some calls change; the row shows means"
        return replace(by_mean, reason=reason)
    ratio, (low, high) = by_mean.estimate.ratio or 1, by_mean.estimate.interval or (1, 1)
    if typical.verdict == "same" and not _within(threshold, ratio) and not low <= 1 <= high:
        return replace(by_mean, reason="the typical call is the same, but the mean time may have changed")
    return typical
