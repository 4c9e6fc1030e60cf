"""Estimates the ratio of two sides whose processes are independent of each other."""

import math
from operator import sub

from benchctl.analysis.drift import Drift
from benchctl.analysis.interval import Change, Estimate, difference, mean_of
from benchctl.analysis.summary import Summary
from benchctl.common.records import Metric


def estimate_ratio(a: Summary, b: Summary, metric: str, drift: Drift | None = None) -> Estimate:
    """Estimates B over A. Each process counts as one observation, because its samples are not independent."""
    value_a, value_b = a.value(metric), b.value(metric)
    if value_a is None or value_b is None:
        return Estimate(None, lacking=f"{metric} is unknown in {'A' if value_a is None else 'B'}")
    figures_a, figures_b = a.process_figures(metric), b.process_figures(metric)
    has_several_processes = min(len(figures_a), len(figures_b)) > 1
    if has_several_processes and {*figures_a, *figures_b} == {0}:
        return Estimate(1.0, (1.0, 1.0), 1.0)
    if min(*figures_a, *figures_b) <= 0:
        ratio = value_b / value_a if min(value_a, value_b) > 0 else None
        # A time of zero only says that it was too short for the clock.
        is_testable = has_several_processes and Metric.named(metric).unit != "s"
        p_value = difference(mean_of(figures_a), mean_of(figures_b)).p_value if is_testable else None
        return Estimate(
            ratio, p_value=p_value, lacking="some figures are zero or less, so there is no interval"
        )
    if not has_several_processes:
        is_summary = any(len(s.good_trials) == 1 and not s.good_trials[0].samples for s in (a, b))
        lacking = "has only a summary" if is_summary else "was measured in a single process"
        return Estimate(value_b / value_a, lacking=f"a side {lacking}")
    return _change(figures_a, figures_b, drift).estimate(value_b / value_a, drift.bias if drift else (0, 0))


def _change(figures_a: list[float], figures_b: list[float], drift: Drift | None) -> Change:
    sides = [list(map(math.log, figures)) for figures in (figures_a, figures_b)]
    if not (drift and drift.explained):
        return difference(*map(mean_of, sides))
    residuals = [list(map(sub, logs, part)) for logs, part in zip(sides, drift.explained, strict=True)]
    change, freedom = difference(*map(mean_of, residuals)), len(figures_a) + len(figures_b) - 2
    # Fitting the slope used up one degree of freedom.
    kept = (freedom - 1) / freedom
    return Change(change.log, change.standard_error / math.sqrt(kept), change.freedom * kept)
