"""Bytes and operations per second, and their share of what the device can do."""

from dataclasses import dataclass
from statistics import median

from benchctl.analysis.environment_diff import device_info
from benchctl.analysis.summary import Summary, metric_value
from benchctl.common.records import DEFAULT_NUMBER_TYPE, Run

# A ceiling is measured once and varies a little. A rate further above it comes from other units, such as
# a GPU's TF32 cores, so that ceiling does not apply.
_HIGHEST_FLOPS_SHARE = 1.1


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
    rate, ceiling = median(rates), _ceiling(run, summary, work)
    if not ceiling or (work == "flops" and rate > _HIGHEST_FLOPS_SHARE * ceiling):
        return Rate(rate, None)
    return Rate(rate, rate / ceiling)


def _ceiling(run: Run, summary: Summary, work: str) -> float | None:
    name, number_type = f"{work}_per_s", summary.good_trials[0].number_type
    if work == "flops" and number_type not in (None, DEFAULT_NUMBER_TYPE):
        name = f"{number_type}_{name}"
    ceilings = device_info(run, summary).get("ceilings")
    ceiling = ceilings.get(name) if isinstance(ceilings, dict) else None
    return ceiling if isinstance(ceiling, float) and ceiling > 0 else None
