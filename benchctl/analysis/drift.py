"""Estimates how far the machine's speed moved between two runs, from the probes that each of them stored."""

import math
from dataclasses import dataclass, replace
from statistics import fmean, median

from benchctl.analysis.conditions import median_condition, probe_seconds
from benchctl.analysis.summary import Summary
from benchctl.common.records import Metric

# A probe resembles no workload exactly. A workload may feel a change more than the probes do, and it may even
# move a little the other way. These factors bound its move as multiples of the probes' move.
_WITH_THE_PROBES, _AGAINST_THE_PROBES = 1.5, 0.5
# On a crowded machine, a call that does nothing but compute may get as little as a quarter of a core.
_FULLY_EXPOSED_CPU_SHARE = 0.25
_CLOCKED_METRICS = ("seconds", "wall_seconds", "first_call_seconds")
# Only this probe is timed between a trial's samples, so only it meets the machine as the trial did.
_IN_TRIAL_PROBE = "interpreter"
# Fitting a slope costs a degree of freedom, which fewer processes cannot spare.
_MIN_PROCESSES_TO_FIT = 4

Sides = tuple[list[float], list[float]]


@dataclass(frozen=True)
class Drift:
    log: float
    """This is the log ratio, B over A, of the probe whose time moved the most."""
    bias: tuple[float, float]
    """The bias is the least and the most that the machine may have added to the case's log ratio."""
    explained: Sides | None = None
    """This holds, for each process, how far the machine moved its log time from the side's mean.

    It is None if that is unknown. `bias` already allows for where the means fell, so treating these moves as
    noise would count them twice.
    """

    def unfitted(self) -> "Drift":
        return replace(self, explained=None)


def drift_between(a: Summary, b: Summary, metric: str) -> Drift | None:
    """Returns the drift from A to B, or None if a side has no probes."""
    probes_a, probes_b = _probe_logs(a), _probe_logs(b)
    moves = {name: probes_b[name] - log for name, log in probes_a.items() if name in probes_b}
    in_trial = _in_trial_probe_logs(a, b, metric)
    if in_trial:
        # The move is between means, because the interval is centred on means too.
        moves[_IN_TRIAL_PROBE] = fmean(in_trial[1]) - fmean(in_trial[0])
    if not moves:
        return None
    up, down = max(0, *moves.values()), -min(0, *moves.values())
    exposure, is_clocked = max(_exposure(a, metric), _exposure(b, metric)), metric in _CLOCKED_METRICS
    along = exposure * _WITH_THE_PROBES
    # A metric that the workload reports could be a time or a rate, so the machine could move it either way.
    against = exposure * _AGAINST_THE_PROBES if is_clocked else along
    bias = -max(along * down, against * up), max(along * up, against * down)
    explained = in_trial and _explained(
        in_trial, (a.process_figures(metric), b.process_figures(metric)), -against, along
    )
    return Drift(max(moves.values(), key=abs), bias, explained)


def _probe_logs(summary: Summary) -> dict[str, float]:
    """Returns the logarithm of each probe's median time."""
    stored = [
        probes for trial in summary.good_trials if type(probes := trial.conditions.get("probes")) is dict
    ]
    logs = {}
    for name in set().union(*stored):
        if times := [seconds for probes in stored if (seconds := probe_seconds(probes, name))]:
            logs[name] = math.log(median(times))
    # The probes are too short to be interrupted, so the wait for a core counts as a probe of its own.
    if (queued := median_condition(summary, "queued_share")) is not None:
        logs["waiting for a core"] = -math.log(1 - min(queued, 0.99))
    return logs


def _in_trial_probe_logs(a: Summary, b: Summary, metric: str) -> Sides | None:
    """Returns the probe's log time in each process, or None if a trial lacks the probe or the metric."""
    sides = []
    for side in (a, b):
        times = [probe_seconds(trial.conditions.get("probes"), _IN_TRIAL_PROBE) for trial in side.good_trials]
        if not times or None in times or None in side.figures(metric):
            return None
        sides.append([math.log(seconds) for seconds in side.per_process(times)])
    return sides[0], sides[1]


def _explained(probes: Sides, figures: Sides, min_slope: float, max_slope: float) -> Sides | None:
    """Returns the part of each process's log figure that follows the probe.

    The slope is fitted within the runs, so that a change between them plays no part in it.
    """
    if min(map(len, figures)) < _MIN_PROCESSES_TO_FIT or min(map(min, figures)) <= 0:
        return None
    in_a, in_b = map(_centred, probes)
    figure_logs = [log for side in figures for log in _centred([math.log(figure) for figure in side])]
    variation = math.fsum(log * log for log in in_a + in_b)
    covariation = math.fsum(x * y for x, y in zip(in_a + in_b, figure_logs, strict=True))
    slope = min(max(covariation / variation, min_slope), max_slope) if variation > 1e-12 else 0
    return ([slope * log for log in in_a], [slope * log for log in in_b]) if slope else None


def _centred(logs: list[float]) -> list[float]:
    mean = fmean(logs)
    return [log - mean for log in logs]


def _exposure(summary: Summary, metric: str) -> float:
    """Returns the share of the figure that depends on the host's speed. It is 0 for a sleep or a busy GPU."""
    if Metric.named(metric).unit == "B" or (metric not in _CLOCKED_METRICS and summary.spread(metric) == 0):
        return 0
    if metric not in ("seconds", "wall_seconds"):
        return 1
    if metric == "seconds" and summary.timer == "kernels":
        return 0
    if metric == "seconds" and summary.timer == "device":
        idle_share = median_condition(summary, "device_idle_share")
        return 1 if idle_share is None else idle_share
    cpu_share = median_condition(summary, "cpu_share")
    return 1 if cpu_share is None else min(1, cpu_share / _FULLY_EXPOSED_CPU_SHARE)
