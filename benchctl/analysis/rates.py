"""Bytes and operations per second, and their share of what the device can do."""

from dataclasses import dataclass
from statistics import median

from benchctl.analysis.environment_diff import device_info
from benchctl.analysis.summary import Summary, metric_value
from benchctl.common.records import Run


@dataclass(frozen=True)
class Rate:
    per_s: float
    share: float | None
    """This is the rate's share of the device's measured ceiling."""


def rate_of(run: Run, summary: Summary, work: str) -> Rate | None:
    amounts = [(metric_value(trial, work), trial.seconds) for trial in summary.good_trials]
    rates = [amount / seconds for amount, seconds in amounts if amount is not None and seconds]
    if not rates:
        return None
    ceilings = device_info(run, summary).get("ceilings")
    ceiling = ceilings.get(f"{work}_per_s") if isinstance(ceilings, dict) else None
    return Rate(
        median(rates), median(rates) / ceiling if isinstance(ceiling, float) and ceiling > 0 else None
    )
