"""How far the machine's own speed moved between two runs, by the probes that each of them stored."""

import math
from dataclasses import dataclass
from statistics import median

from benchctl.analysis.summary import Summary

# A probe resembles no workload exactly. One may feel a change more than the probes do, and a machine
# that moved one way for the probes may have moved a little the other way for it.
_WITH_THE_PROBES, _AGAINST_THE_PROBES = 1.5, 0.5
# On a crowded machine, a call that does nothing but compute may get as little as a quarter of a core.
_FULLY_EXPOSED_CPU_SHARE = 0.25
_CLOCKED_METRICS = ("seconds", "wall_seconds", "first_call_seconds")


@dataclass(frozen=True)
class Drift:
    log: float
    """The largest move of a probe's time from A to B."""
    bias: tuple[float, float]
    """The least and the most that the machine may have added to the logarithm of the case's ratio."""


def drift_between(a: Summary, b: Summary, metric: str) -> Drift | None:
    """None if a side has no probes."""
    probes_a, probes_b = _probe_logs(a), _probe_logs(b)
    moves = [probes_b[name] - log for name, log in probes_a.items() if name in probes_b]
    if not moves:
        return None
    up, down = max(0, *moves), -min(0, *moves)
    # A workload's own metric could be a time or a rate, so the machine could move it either way.
    against = _AGAINST_THE_PROBES if metric in _CLOCKED_METRICS else _WITH_THE_PROBES
    exposure = max(_exposure(a, metric), _exposure(b, metric))
    least, most = (max(_WITH_THE_PROBES * one, against * other) for one, other in ((down, up), (up, down)))
    return Drift(max(moves, key=abs), (-exposure * least, exposure * most))


def _probe_logs(summary: Summary) -> dict[str, float]:
    """The logarithm of each probe's median time."""
    stored = [found for trial in summary.good_trials if type(found := trial.conditions.get("probes")) is dict]
    logs = {}
    for name in set().union(*stored):
        if times := [s for found in stored if type(s := found.get(name)) is float and 0 < s < 1e100]:
            logs[name] = math.log(median(times))
    # The probes are too short to be interrupted, and so miss the wait for a core.
    if (queued := median_condition(summary, "queued_share")) is not None:
        logs["waiting for a core"] = -math.log(1 - min(queued, 0.99))
    return logs


def _exposure(summary: Summary, metric: str) -> float:
    """How much of the figure hangs on the host's speed: none of a sleep, or of a busy GPU's time."""
    if metric.endswith("bytes") or (metric not in _CLOCKED_METRICS and summary.spread(metric) == 0):
        return 0
    if metric not in ("seconds", "wall_seconds"):
        return 1
    if metric == "seconds" and summary.timer == "device":
        idle_share = median_condition(summary, "device_idle_share")
        return 1 if idle_share is None else idle_share
    cpu_share = median_condition(summary, "cpu_share")
    return 1 if cpu_share is None else min(1, cpu_share / _FULLY_EXPOSED_CPU_SHARE)


def median_condition(summary: Summary, name: str) -> float | None:
    stored = [trial.conditions.get(name) for trial in summary.good_trials]
    shares = [share for share in stored if isinstance(share, (float, int)) and 0 <= share < 1e100]
    return median(shares) if shares else None
