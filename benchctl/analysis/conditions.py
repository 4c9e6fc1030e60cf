"""Reads the conditions stored with trials. They are free-form JSON, so each value is checked before use."""

from statistics import median

from benchctl.analysis.summary import Summary
from benchctl.common.records import LARGEST


def median_condition(summary: Summary, name: str) -> float | None:
    stored = [trial.conditions.get(name) for trial in summary.good_trials]
    shares = [share for share in stored if isinstance(share, (float, int)) and 0 <= share < LARGEST]
    return median(shares) if shares else None


def probe_seconds(probes: object, name: str) -> float | None:
    seconds = probes.get(name) if type(probes) is dict else None
    return seconds if type(seconds) is float and 0 < seconds < LARGEST else None
