"""How far the machine's own speed moved between two runs, by the probes that each of them stored."""

import math
from dataclasses import dataclass
from statistics import fmean, median

from benchctl.analysis.summary import Summary
from benchctl.common.records import Metric

# A probe resembles no workload exactly. One may feel a change more than the probes do, and a machine
# that moved one way for the probes may have moved a little the other way for it.
_WITH_THE_PROBES, _AGAINST_THE_PROBES = 1.5, 0.5
# On a crowded machine, a call that does nothing but compute may get as little as a quarter of a core.
_FULLY_EXPOSED_CPU_SHARE = 0.25
_CLOCKED_METRICS = ("seconds", "wall_seconds", "first_call_seconds")
# The one probe that is timed between a trial's samples, and so sees what the trial saw.
_CLOSE_PROBE = "interpreter"
# Fitting a slope costs a degree of freedom, which fewer processes cannot spare.
_FEWEST_TO_FIT = 4

Sides = tuple[list[float], list[float]]


@dataclass(frozen=True)
class Drift:
    log: float
    """The largest move of a probe's time from A to B."""
    bias: tuple[float, float]
    """The least and the most that the machine may have added to the logarithm of the case's ratio."""
    explained: Sides | None = None
    """For each process, how far the machine put its logarithm from the side's mean. None if that is unknown.

    `bias` already allows for where those means fell, so counting this as chance would count it twice.
    """


def drift_between(a: Summary, b: Summary, metric: str) -> Drift | None:
    """None if a side has no probes."""
    probes_a, probes_b = _probe_logs(a), _probe_logs(b)
    moves = {name: probes_b[name] - log for name, log in probes_a.items() if name in probes_b}
    close = _close_probe_logs(a, b, metric)
    if close:
        moves[_CLOSE_PROBE] = fmean(close[1]) - fmean(close[0])  # Means, like the interval's own centre.
    if not moves:
        return None
    up, down = max(0, *moves.values()), -min(0, *moves.values())
    exposure, is_clocked = max(_exposure(a, metric), _exposure(b, metric)), metric in _CLOCKED_METRICS
    along = exposure * _WITH_THE_PROBES
    # A workload's own metric could be a time or a rate, so the machine could move it either way.
    against = exposure * _AGAINST_THE_PROBES if is_clocked else along
    bias = -max(along * down, against * up), max(along * up, against * down)
    explained = close and _explained(close, (a.replicates(metric), b.replicates(metric)), -against, along)
    return Drift(max(moves.values(), key=abs), bias, explained)


def _probe_logs(summary: Summary) -> dict[str, float]:
    """The logarithm of each probe's median time."""
    stored = [found for trial in summary.good_trials if type(found := trial.conditions.get("probes")) is dict]
    logs = {}
    for name in set().union(*stored):
        if times := [s for found in stored if (s := probe_seconds(found, name))]:
            logs[name] = math.log(median(times))
    # The probes are too short to be interrupted, and so miss the wait for a core.
    if (queued := median_condition(summary, "queued_share")) is not None:
        logs["waiting for a core"] = -math.log(1 - min(queued, 0.99))
    return logs


def probe_seconds(probes: object, name: str) -> float | None:
    seconds = probes.get(name) if type(probes) is dict else None
    return seconds if type(seconds) is float and 0 < seconds < 1e100 else None


def _close_probe_logs(a: Summary, b: Summary, metric: str) -> Sides | None:
    """One for each process, in the order of its replicates. None unless every trial has both figures."""
    sides = []
    for side in (a, b):
        times = [probe_seconds(trial.conditions.get("probes"), _CLOSE_PROBE) for trial in side.good_trials]
        if not times or None in times or None in side.figures(metric):
            return None
        sides.append([math.log(seconds) for seconds in side.per_process(times)])
    return sides[0], sides[1]


def _explained(probes: Sides, figures: Sides, least_slope: float, most_slope: float) -> Sides | None:
    """By one slope, fitted within the runs, so that a change between them plays no part in it."""
    if min(map(len, figures)) < _FEWEST_TO_FIT or min(map(min, figures)) <= 0:
        return None
    in_a, in_b = map(_centred, probes)
    followed = [log for side in figures for log in _centred([math.log(figure) for figure in side])]
    variation = math.fsum(log * log for log in in_a + in_b)
    covariation = math.fsum(x * y for x, y in zip(in_a + in_b, followed, strict=True))
    slope = min(max(covariation / variation, least_slope), most_slope) if variation > 1e-12 else 0
    return ([slope * log for log in in_a], [slope * log for log in in_b]) if slope else None


def _centred(logs: list[float]) -> list[float]:
    mean = fmean(logs)
    return [log - mean for log in logs]


def _exposure(summary: Summary, metric: str) -> float:
    """How much of the figure hangs on the host's speed: none of a sleep, or of a busy GPU's time."""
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


def median_condition(summary: Summary, name: str) -> float | None:
    stored = [trial.conditions.get(name) for trial in summary.good_trials]
    shares = [share for share in stored if isinstance(share, (float, int)) and 0 <= share < 1e100]
    return median(shares) if shares else None
