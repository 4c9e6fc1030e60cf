"""Turns the two sides of each case into a verdict. docs/statistics.md gives the reasoning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median_low
from typing import Literal

from benchctl.analysis import interleaved
from benchctl.analysis.drift import Drift, drift_between
from benchctl.analysis.estimate import estimate_ratio
from benchctl.analysis.floors import floor_estimate
from benchctl.analysis.interval import ALPHA, Estimate, significant
from benchctl.analysis.memory import MemoryChange
from benchctl.analysis.profiles import Profile
from benchctl.analysis.summary import Summary
from benchctl.common.records import Metric, Trial
from benchctl.spec.keys import KEYS

Verdict = Literal["slower", "faster", "same", "unclear", "failed"]

# A case may get a second test, by its mean or its floor. That test takes this much of ALPHA, so that the two
# together have no greater chance of a false alarm than one.
_SECOND_ALPHA = 0.015


@dataclass(frozen=True)
class Outcome:
    a: Summary
    b: Summary
    metric: str
    values: tuple[float | None, float | None]
    estimate: Estimate
    verdict: Verdict = "unclear"
    reason: str | None = None
    """The reason says why the verdict is `unclear` or `failed`, or why it rests on another statistic."""
    statistic: Literal["typical", "mean", "floor"] = "typical"
    pair_count: int = 0
    """This counts the interleaved pairs of processes. It is zero if the sides were measured apart."""
    drift: Drift | None = None
    memory: MemoryChange | None = None
    profile: Profile | None = None
    side: str | None = None
    """This is the label of B, where there are more than two sides."""

    @property
    def outputs(self) -> tuple[str, str | None]:
        """Returns whether the sides computed the same, and if not, how they differ or why that is unknown."""
        checked = [trial for pair in self._partners for trial in pair if trial.outputs]
        if not checked:
            return "unknown", "only ab compares them, where both sides run"
        return str(checked[0].outputs), checked[0].outputs_reason

    @property
    def turns(self) -> str | None:
        return next((a.turns.length for a, _ in reversed(self._partners) if a.turns), None)

    @property
    def timed_calls(self) -> int | None:
        """Returns how many calls a typical process timed. A rarer cost than that may not have been seen."""
        # A few pairs are enough for the median, and the samples of the rest may have to be read from disk.
        counts = [min(len(t.samples) * (t.batch or 1) for t in pair) for pair in self._partners[:9]]
        return median_low(counts) if counts else None

    @cached_property
    def _partners(self) -> Sequence[tuple[Trial, Trial]]:
        return interleaved.all_partners(self.a, self.b)


def judge(
    cases: Sequence[tuple[Summary, Summary]], metric: Metric, threshold: float, family: int = 1
) -> list[Outcome]:
    """Returns a verdict for each case.

    The cases are one of `family` such sets, which together have one chance of a false alarm.
    """
    measured = [_measure(a, b, b.effective_metric(metric.name)) for a, b in cases]
    alpha = ALPHA - (_SECOND_ALPHA if any(second for _, second in measured) else 0)
    changed = significant([typical.estimate.p_value for typical, _ in measured], alpha / family)
    second_changed = significant(
        [s.estimate.p_value if s else None for _, s in measured], _SECOND_ALPHA / family
    )
    outcomes = []
    for (typical, second), is_changed, is_second_changed in zip(
        measured, changed, second_changed, strict=True
    ):
        outcome = _decide(typical, is_changed, metric, threshold)
        if second:
            other = _decide(second, is_second_changed, metric, threshold)
            if other.statistic == "mean":
                outcome = _combine_with_mean(outcome, other, threshold)
            else:
                outcome = _combine_with_floor(outcome, other)
        outcomes.append(outcome)
    return outcomes


def _measure(a: Summary, b: Summary, metric: str) -> tuple[Outcome, Outcome | None]:
    """Estimates the change in the typical call.

    For times, it also estimates that of the mean or the floor.
    """
    blank = Outcome(a, b, metric, (a.value(metric), b.value(metric)), Estimate(None))
    if failed := [f"in {name}: {s.reason}" for name, s in (("A", a), ("B", b)) if s.status == "failed"]:
        return replace(blank, verdict="failed", reason="\n".join(failed)), None
    pairs = interleaved.partners(a, b, metric)
    if not pairs:
        drift = drift_between(a, b, metric)
        typical = replace(blank, estimate=estimate_ratio(a, b, metric, drift), drift=drift)
        if metric == "seconds" and (floors := floor_estimate(a, b)):
            return typical, replace(blank, values=floors[0], estimate=floors[1], statistic="floor")
        return typical, None
    estimate = interleaved.estimate_of(interleaved.typical_change(pairs, metric))
    typical = replace(blank, estimate=estimate, pair_count=len(pairs))
    if metric != "seconds":
        return typical, None
    mean_a, mean_b = (fmean(map(interleaved.mean_seconds, side)) for side in zip(*pairs, strict=True))
    estimate = interleaved.estimate_of(interleaved.mean_change(pairs))
    return typical, replace(typical, values=(mean_a, mean_b), estimate=estimate, statistic="mean")


def _within(threshold: float, *ratios: float) -> bool:
    # The limits are reciprocals, so that swapping the sides only swaps slower and faster.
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
    timers = {trial.timer for side in (outcome.a, outcome.b) for trial in side.good_trials}
    return len(timers & {*KEYS["timer"].choices}) > 1


def _why_unclear(outcome: Outcome, bounds: tuple[float, float], is_changed: bool) -> str:
    if is_changed:
        return "the change is real, but may be smaller than the threshold"
    if not bounds[0] <= 1 <= bounds[1]:
        return "with this many tests made, a change of this size can be chance"
    drift = outcome.drift
    # The drift is blamed if it makes up over a third of the interval's width.
    if drift and drift.bias[1] - drift.bias[0] > math.log(bounds[1] / bounds[0]) / 3:
        return "the machine's own speed moved between the runs"
    return "the processes differ too much among themselves"


def _combine_with_floor(typical: Outcome, by_floor: Outcome) -> Outcome:
    """Lets the floor decide only where the typical call is unclear and does not contradict it, because a
    floor is blind to slow calls.
    """
    low, high = typical.estimate.interval or (0, math.inf)
    is_allowed = low <= (by_floor.estimate.ratio or 1) <= high
    hides_change = by_floor.verdict == "same" and not low <= 1 <= high
    if typical.verdict != "unclear" or by_floor.verdict == "unclear" or hides_change or not is_allowed:
        return typical
    reason = "by the fastest calls, which the row shows; a change in slower calls alone would be missed"
    return replace(by_floor, reason=reason, drift=typical.drift)


def _combine_with_mean(typical: Outcome, by_mean: Outcome, threshold: float) -> Outcome:
    """Combines two tests so that slower by either is slower, since only the mean sees rare slow calls."""
    if typical.verdict in ("slower", by_mean.verdict):
        return typical
    if by_mean.verdict in ("slower", "faster"):
        reason = "by the mean time, as when only some calls change; the row shows means"
        return replace(by_mean, reason=reason)
    ratio, (low, high) = by_mean.estimate.ratio or 1, by_mean.estimate.interval or (1, 1)
    if typical.verdict == "same" and not _within(threshold, ratio) and not low <= 1 <= high:
        return replace(by_mean, reason="the typical call is the same, but the mean time may have changed")
    return typical
