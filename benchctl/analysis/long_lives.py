"""Reads what long-lived processes show and the others cannot: a rare stall, or calls that slow with age.

Most processes make too few calls to meet a cost such as a flush after every thousandth write.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, median

from benchctl.analysis.interleaved import Partners, independent_pair
from benchctl.analysis.interval import Change, Estimate, difference, mean_of
from benchctl.analysis.summary import Summary
from benchctl.common.records import Trial

# A shared core slows by less than this factor, so only what a sample takes beyond it counts as a stall.
_STALL_FACTOR = 2
# This share of a long-lived process's samples stands for what a short-lived one would have seen.
_YOUNG_SHARE = 0.25
# A pair's means that are within this many standard errors of each other differ by the noise of their samples.
_CHANCE_ERRORS = 3
# That noise is judged without this share of the samples at each end, or a stall would excuse itself.
_RARE_SHARE = 0.02


def is_lacking(summary: Summary) -> bool:
    """Another tool's result, or an earlier release's, does not say how long its processes lived."""
    return {trial.long_lived for trial in summary.good_trials} == {False}


def estimate_in_pairs(pairs: Partners, typical: Change) -> Estimate | None:
    """Returns the ratio of mean times that the long-lived pairs suggest, or None if there are none.

    One pair's own ratio has the luck of its processes in it, and its change with age has that of its first
    samples. A true cost shows in both, so the one that is nearer to no change counts.
    """
    logs: dict[str, float] = {}
    for a, b in pairs:
        if _is_usable(a) and _is_usable(b):
            own = math.log(fmean(b.samples) / fmean(a.samples))
            by_age = typical.log + own - _young_log(a, b)
            log = median([own, by_age, 0])
            logs.setdefault(independent_pair(a), log if abs(log) > _CHANCE_ERRORS * _error(a, b) else 0)
    return _estimate(list(logs.values()), typical)


def estimate_apart(a: Summary, b: Summary, typical_ratio: float) -> Estimate | None:
    """Goes by stalls alone, since without a partner a change with age cannot be told from the machine's."""
    in_a, in_b = ([_stall_log(t) for t in side.good_trials if _is_usable(t)] for side in (a, b))
    return Estimate(typical_ratio * math.exp(median(in_b) - median(in_a))) if in_a and in_b else None


def _is_usable(trial: Trial) -> bool:
    return bool(trial.long_lived) and min(trial.samples, default=0) > 0


def _young_log(a: Trial, b: Trial) -> float:
    young = zip(a.samples[: math.ceil(_YOUNG_SHARE * len(a.samples))], b.samples, strict=False)
    return median(math.log(in_b / in_a) for in_a, in_b in young)


def _error(a: Trial, b: Trial) -> float:
    """Returns the standard error of the pair's log ratio of means, as its ordinary samples give it."""
    scales = median(a.samples), median(b.samples)
    gaps = sorted(
        in_b / scales[1] - in_a / scales[0] for in_a, in_b in zip(a.samples, b.samples, strict=False)
    )
    rare = math.ceil(_RARE_SHARE * len(gaps))
    ordinary = gaps[rare:-rare]
    return mean_of(ordinary).standard_error if len(ordinary) > 1 else 0


def _stall_log(trial: Trial) -> float:
    limit_s = _STALL_FACTOR * median(trial.samples)
    return math.log(math.fsum(trial.samples) / math.fsum(min(sample, limit_s) for sample in trial.samples))


def _estimate(logs: Sequence[float], typical: Change) -> Estimate | None:
    """The ratio is the median, so that two further pairs outvote one that was interrupted.

    All pairs may rest on the one typical ratio, and then agree whatever its error. So that error is added.
    """
    if not logs:
        return None
    ratio = math.exp(median(logs))
    if len(logs) < 2:
        return Estimate(ratio)
    widened = difference(replace(typical, log=0), mean_of(logs))
    return replace(widened, alpha_share=typical.alpha_share).estimate(ratio)
