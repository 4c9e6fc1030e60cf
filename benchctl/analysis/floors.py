"""Compares runs made apart by their floors, which are their fastest samples relative to the probes'.

docs/explanation/statistics.md explains why a floor is steadier than a median.
"""

import math
from statistics import median
from typing import NamedTuple

from benchctl.analysis.conditions import median_condition, probe_seconds
from benchctl.analysis.interval import Change, Estimate, mean_of
from benchctl.analysis.summary import Summary
from benchctl.common.probes import PROBES, floor

# A process whose probe stayed further above the run's best never saw the core's fast state.
_FAST_STATE = 1.2
# If the probes' floors differ by more than this ratio, the runs did not meet the same fast state.
_AGREEING_PROBES = 1.15
# A floor moves this much between runs for no visible reason. With it, the 95% interval is about 6% each way.
_STANDARD_ERROR, _DEGREES_OF_FREEDOM = 0.025, 12
# A trial with fewer samples has probably missed the fast state.
_MIN_SAMPLES = 20
# The probes say nothing about a call that waits, or about data that outgrow the caches.
_MIN_CPU_SHARE, _MAX_RESIDENT_BYTES = 0.8, 48e6


class _Floors(NamedTuple):
    seconds: float
    probes_s: list[float]
    over_probe: list[float]
    """This holds, for each process, the logarithm of its floor over its first probe's floor."""


def floor_estimate(a: Summary, b: Summary) -> tuple[tuple[float, float], Estimate] | None:
    """Returns both floors, and their ratio at equal machine speed.

    It returns None where floors cannot tell.
    """
    if not ((in_a := _floors(a)) and (in_b := _floors(b))):
        return None
    moves = [math.log(later / earlier) for earlier, later in zip(in_a.probes_s, in_b.probes_s, strict=True)]
    if max(map(abs, moves)) > math.log(_AGREEING_PROBES):
        return None
    log = median(in_b.over_probe) - median(in_a.over_probe)
    error = math.hypot(_STANDARD_ERROR, *(mean_of(side.over_probe).standard_error for side in (in_a, in_b)))
    # The workload may have followed the probe only half-way, so the interval allows for the other half.
    bias = min(0, -moves[0] / 2), max(0, -moves[0] / 2)
    return (in_a.seconds, in_b.seconds), Change(log, error, _DEGREES_OF_FREEDOM).estimate(math.exp(log), bias)


def _floors(summary: Summary) -> _Floors | None:
    if (median_condition(summary, "cpu_share") or 0) < _MIN_CPU_SHARE:
        return None
    rows = {}
    for trial in summary.good_trials:
        probes_s = [probe_seconds(trial.conditions.get("probe_floors"), name) or 0 for name in PROBES]
        resident_bytes = max((rss.after or math.inf for rss in trial.rss), default=math.inf)
        if not all(probes_s) or trial.device_memory or resident_bytes > _MAX_RESIDENT_BYTES:
            return None
        if len(trial.samples) >= _MIN_SAMPLES and (seconds := floor(list(trial.samples))) > 0:
            rows[trial.process] = [seconds, *probes_s]
    fast = [row for row in rows.values() if row[1] <= _FAST_STATE * min(row[1] for row in rows.values())]
    if len(fast) < 2:  # One process has no standard error.
        return None
    seconds, *probes_s = map(median, zip(*fast, strict=True))
    return _Floors(seconds, probes_s, [math.log(row[0] / row[1]) for row in fast])
