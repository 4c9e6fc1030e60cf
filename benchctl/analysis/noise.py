"""Estimates a machine's noise from unchanged code that was measured against itself."""

import math
from dataclasses import dataclass
from statistics import fmean, median, stdev

from benchctl.analysis import interleaved
from benchctl.analysis.interval import ALPHA
from benchctl.analysis.summary import Summary

# A change counts as resolved if a measurement finds it this often, which is the usual choice of power.
POWER = 0.9


@dataclass(frozen=True)
class Noise:
    """The noise at each level is a standard deviation, as a share of the time."""

    within_process: float
    between_processes: float
    between_partners: float
    pair_count: int
    resolution: float
    """The resolution is the smallest change that such a measurement finds with a chance of POWER."""


def noise_of(a: Summary, b: Summary) -> Noise:
    from scipy.special import stdtrit

    pairs = interleaved.partners(a, b, "seconds")
    change = interleaved.typical_change(pairs, "seconds")
    standard_errors = float(stdtrit(change.freedom, 1 - ALPHA / 2) + stdtrit(change.freedom, POWER))
    return Noise(
        within_process=median(stdev(trial.samples) / fmean(trial.samples) for trial in a.good_trials),
        between_processes=a.spread("seconds") or 0,
        between_partners=change.standard_error * math.sqrt(len(pairs)),
        pair_count=len(pairs),
        resolution=math.expm1(standard_errors * change.standard_error),
    )
