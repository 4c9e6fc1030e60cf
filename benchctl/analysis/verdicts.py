"""Turns the two sides of each case into a verdict. docs/explanation/statistics.md gives the reasoning."""

import math
from collections.abc import Sequence
from dataclasses import replace

from benchctl.analysis import long_lives
from benchctl.analysis.interval import ALPHA, significant
from benchctl.analysis.measures import measures
from benchctl.analysis.outcome import Outcome, Verdict
from benchctl.analysis.summary import Summary
from benchctl.common.records import Metric
from benchctl.spec.criteria import Thresholds
from benchctl.spec.keys import KEYS

__all__ = ["Outcome", "Verdict", "has_mixed_clocks", "judge"]

# A case may get further tests, such as that of its mean. They share this much of ALPHA, so that all tests
# together have no greater chance of a false alarm than one.
_FURTHER_ALPHA = 0.015

# Each further statistic has what a row says when it gives the verdict, and when it only casts doubt.
_REASONS = {
    "mean": (
        "by the mean time, as when only some calls change; the row shows means",
        "the mean time may have changed, though the typical call does not show it; the row shows means",
    ),
    "first_call": (
        "by the first call, which does the work; the row shows first calls",
        "the first call does the work, and may have changed; the row shows first calls",
    ),
    "long_lived": (
        "by the mean time in long-lived processes, as when a rare call stalls; the row shows that",
        "the mean time differs in a long-lived process, as when a rare call stalls; the row shows that",
    ),
    "elapsed": (
        "by the time with waits for a core, as when another process does the work; the row shows that",
        "the time with waits for a core may have changed, as when another process does the work",
    ),
}
_TOO_BUSY = (
    "the machine is too busy to tell a cost that comes now and then from a wait for a core, so the row "
    "shows times with those waits; measure on a quieter machine"
)
_TOO_SHORT_LIVED = (
    "the times agree, but a side has no process that made 1,000 calls or a second's worth, "
    "so a rare cost may be hidden; a longer sampling= settles that"
)


def judge(
    cases: Sequence[tuple[Summary, Summary]], metric: Metric, threshold_of: Thresholds, family: float = 1
) -> list[Outcome]:
    """Returns a verdict for each case.

    The cases are one of `family` such sets, which together have one chance of a false alarm.
    """
    measured = [measures(a, b, b.effective_metric(metric.name), threshold_of(a.case)) for a, b in cases]
    further_p_values = [other.estimate.p_value for _, further in measured for other in further]
    alpha = ALPHA - (_FURTHER_ALPHA if further_p_values else 0)
    changed = significant([typical.estimate.p_value for typical, _ in measured], alpha / family)
    further_changed = iter(significant(further_p_values, _FURTHER_ALPHA / family))
    outcomes = []
    for (typical, further), is_changed in zip(measured, changed, strict=True):
        threshold = threshold_of(typical.a.case)
        outcome = _decide(typical, is_changed, metric, threshold)
        others = [_decide(other, next(further_changed), metric, threshold) for other in further]
        for other in others:
            if other.statistic == "floor":
                outcome = _combine_with_floor(outcome, other)
            else:
                outcome = _combine(outcome, other, metric, threshold)
        outcomes.append(
            replace(_unless_short_lived(_checked_with_waits(outcome, others)), threshold=threshold)
        )
    return outcomes


def _within(threshold: float, *ratios: float) -> bool:
    # The limits are reciprocals, so that swapping the sides only swaps slower and faster.
    return all(1 / (1 + threshold) <= ratio <= 1 + threshold for ratio in ratios)


def _decide(outcome: Outcome, is_changed: bool, metric: Metric, threshold: float) -> Outcome:
    ratio, bounds, (a, b) = outcome.estimate.ratio, outcome.estimate.interval, outcome.values
    if outcome.verdict == "failed" or a is None or b is None:
        return replace(outcome, reason=outcome.reason or outcome.estimate.lacking)
    if outcome.is_below_resolution:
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
    return replace(by_floor, reason="by the fastest calls, which the row shows")


def _combine(outcome: Outcome, other: Outcome, metric: Metric, threshold: float) -> Outcome:
    """Adds a further test. Slower by any test is slower, and the same means that none has a doubt."""
    if outcome.verdict == "slower" or outcome.verdict == other.verdict != "unclear":
        return outcome
    if has_mixed_clocks(outcome):
        return outcome
    as_verdict, as_doubt = _REASONS[other.statistic]
    may_be_slower = outcome.slowdown(metric) > 1 + threshold
    if other.verdict == "slower" or (other.verdict == "faster" and not may_be_slower):
        return replace(other, reason=as_verdict)
    looks_worse = other.slowdown(metric) > max(1 + threshold, outcome.slowdown(metric))
    if (outcome.verdict == "same" or looks_worse) and _casts_doubt(other, threshold):
        return replace(other, reason=as_doubt, awaits_long_life=other.statistic == "long_lived")
    return outcome


def _casts_doubt(other: Outcome, threshold: float) -> bool:
    """Means are too noisy to be required to be the same, but first calls that are the work have to be."""
    if other.verdict != "unclear":
        return False
    if other.statistic == "first_call":
        return True
    low, high = other.estimate.interval or (1, 1)
    is_credible = other.statistic == "long_lived" or not low <= 1 <= high
    return is_credible and not _within(threshold, other.estimate.ratio or 1)


def _checked_with_waits(outcome: Outcome, others: Sequence[Outcome]) -> Outcome:
    """Where waits were only estimated, a real cost may have been taken for one.

    So the times with their waits must bear out `same` and `faster`, and must not contradict `slower`.
    """
    is_estimated = any(trial.conditions.get("waits_are_estimated") for trial in outcome.b.good_trials)
    elapsed = next((other for other in others if other.statistic == "elapsed"), None)
    if not (is_estimated and elapsed) or outcome.verdict == "unclear" or outcome.statistic == "elapsed":
        return outcome
    low, high = elapsed.estimate.interval or (0, math.inf)
    if outcome.verdict in (elapsed.verdict, "slower") and low <= (outcome.estimate.ratio or 1) <= high:
        return outcome
    if elapsed.verdict != "unclear":
        return replace(elapsed, reason=_REASONS["elapsed"][0])
    return replace(elapsed, reason=_TOO_BUSY, is_too_busy=outcome.verdict == "same")


def _unless_short_lived(outcome: Outcome) -> Outcome:
    if outcome.verdict != "same" or outcome.metric != "seconds":
        return outcome
    if long_lives.is_lacking(outcome.a) or long_lives.is_lacking(outcome.b):
        return replace(outcome, verdict="unclear", reason=_TOO_SHORT_LIVED, awaits_long_life=True)
    return outcome
