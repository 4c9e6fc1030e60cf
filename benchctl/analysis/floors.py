"""Runs made apart, by the floors of their samples over those of their probes. docs/statistics.md says why."""

import math
from statistics import median
from typing import NamedTuple

from benchctl.analysis.drift import median_condition, probe_seconds
from benchctl.analysis.interval import Change, Estimate, mean_of
from benchctl.analysis.summary import Summary
from benchctl.common.probes import PROBES, floor

# A process whose probe stayed further above the run's best never saw the core's fast state.
_FAST_STATE = 1.2
_AGREEING_PROBES = 1.15
# How far a floor moves between runs for no reason that they show. With this, 95% is within about 6%.
_STANDARD_ERROR, _FREEDOM = 0.025, 12
_FEWEST_SAMPLES, _FEWEST_PROCESSES = 20, 2
# The probes say nothing of a wait, or of data that outgrow the caches.
_LEAST_CPU_SHARE, _MOST_RESIDENT_BYTES = 0.8, 48e6


class _Floors(NamedTuple):
    seconds: float
    probes_s: list[float]
    over_probe: list[float]
    """A logarithm for each process."""


def floor_estimate(a: Summary, b: Summary) -> tuple[tuple[float, float], Estimate] | None:
    """The two floors, and B's over A's at the same speed of the machine. None where floors cannot tell."""
    if not ((in_a := _floors(a)) and (in_b := _floors(b))):
        return None
    moves = [math.log(later / earlier) for earlier, later in zip(in_a.probes_s, in_b.probes_s, strict=True)]
    if max(map(abs, moves)) > math.log(_AGREEING_PROBES):
        return None
    log = median(in_b.over_probe) - median(in_a.over_probe)
    error = math.hypot(_STANDARD_ERROR, *(mean_of(own.over_probe).standard_error for own in (in_a, in_b)))
    # The workload may have followed the probe only half-way.
    bias = min(0, -moves[0] / 2), max(0, -moves[0] / 2)
    return (in_a.seconds, in_b.seconds), Change(log, error, _FREEDOM).estimate(math.exp(log), bias)


def _floors(summary: Summary) -> _Floors | None:
    if (median_condition(summary, "cpu_share") or 0) < _LEAST_CPU_SHARE:
        return None
    rows = {}
    for trial in summary.good_trials:
        probes_s = [probe_seconds(trial.conditions.get("probe_floors"), name) or 0 for name in PROBES]
        resident_bytes = max((rss.after or math.inf for rss in trial.rss), default=math.inf)
        if not all(probes_s) or trial.device_memory or resident_bytes > _MOST_RESIDENT_BYTES:
            return None
        if len(trial.samples) >= _FEWEST_SAMPLES and (seconds := floor(list(trial.samples))) > 0:
            rows[trial.process] = [seconds, *probes_s]
    fast = [row for row in rows.values() if row[1] <= _FAST_STATE * min(row[1] for row in rows.values())]
    if len(fast) < _FEWEST_PROCESSES:
        return None
    seconds, *probes_s = map(median, zip(*fast, strict=True))
    return _Floors(seconds, probes_s, [math.log(row[0] / row[1]) for row in fast])
