"""Estimates the ratio of two interleaved sides, which were measured in pairs of processes.

Each independent pair counts as one observation.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, median

from benchctl.analysis import first_calls
from benchctl.analysis.interval import Change, Estimate, mean_across, mean_of, trimmed
from benchctl.analysis.summary import Summary, metric_value
from benchctl.common.records import Trial, value_key

Partners = Sequence[tuple[Trial, Trial]]

# This share of a pair's sample ratios is trimmed from each end, because an interruption hits one side only.
_TRIMMED_SAMPLES = 0.2
# This share of the pairs is trimmed from each end, because now and then a whole process is slow by chance.
_TRIMMED_PAIRS = 0.1
# Allowing for the order of set-up costs a degree of freedom, which fewer independent pairs cannot spare.
_MIN_PAIRS_PER_ORDER = 4


def all_partners(a: Summary, b: Summary) -> Partners:
    of_b = {trial.pair: trial for trial in b.good_trials if trial.pair}
    return [(trial, of_b[trial.pair]) for trial in a.good_trials if trial.pair in of_b]


def partners(a: Summary, b: Summary, metric: str) -> Partners:
    """Returns the trials that were interleaved with each other, or none if too few for an interval."""
    pairs = all_partners(a, b)
    is_usable = all((metric_value(trial, metric) or 0) > 0 for pair in pairs for trial in pair)
    return pairs if is_usable and len({independent_pair(trial) for trial, _ in pairs}) > 1 else []


def independent_pair(trial: Trial) -> str:
    """Returns the name that the pairs of one round share, up to the slash.

    They are mirrored, or were forked from one server. So they are not independent, and count once.
    """
    return (trial.pair or "").partition("/")[0]


def _position(trial: Trial) -> int:
    return (trial.turns and trial.turns.position) or 0


def _over_independent_pairs(pairs: Partners, logs: Sequence[float], trimmed_share: float = 0) -> Change:
    by_pair: dict[str, list[float]] = {}
    for (trial, _), log in zip(pairs, logs, strict=True):
        by_pair.setdefault(independent_pair(trial), []).append(log)
    # The side that is set up first can be several percent slower, so the pairs are grouped by that order.
    a_first = {independent_pair(a) for a, b in pairs if _position(a) < _position(b)}
    # Where slow processes are trimmed, one of them must not spoil a whole round either.
    centre = median if trimmed_share else fmean
    by_order = [
        [centre(mirrored) for name, mirrored in by_pair.items() if (name in a_first) == is_a_first]
        for is_a_first in (True, False)
    ]
    if min(map(len, by_order)) >= _MIN_PAIRS_PER_ORDER:
        change = mean_across(by_order[0], by_order[1], trimmed_share)
    else:
        change = mean_of(by_order[0] + by_order[1], trimmed_share)
    return replace(change, alpha_share=alpha_share(pairs))


def alpha_share(pairs: Partners) -> float:
    return min(trial.alpha_share or 1 for trial in pairs[-1])


def axes_between_partners(side_a: Sequence[Summary], side_b: Sequence[Summary]) -> list[str]:
    """Returns the axes that `ab` varied between the sides, so that `compare` pairs the same cases unasked."""
    of_b = {pair: summary.case for summary in side_b for pair in summary.pair_names}
    axes = []
    for summary in side_a:
        if other := next((of_b[pair] for pair in summary.pair_names if pair in of_b), None):
            in_a, in_b = ({"suite": case.suite, **case.params} for case in (summary.case, other))
            axes += [axis for axis in in_a | in_b if value_key(in_a.get(axis)) != value_key(in_b.get(axis))]
    return list(dict.fromkeys(axes))


def typical_change(pairs: Partners, metric: str) -> Change:
    return _over_independent_pairs(pairs, [_typical_log(a, b, metric) for a, b in pairs], _TRIMMED_PAIRS)


def mean_change(pairs: Partners) -> Change:
    """Returns the change in the mean time, which shows a rare slow call that the typical time hides."""
    return _over_independent_pairs(pairs, [_mean_log(a, b) for a, b in pairs])


def elapsed_change(pairs: Partners) -> Change:
    """Returns the change in the mean time with the waits for a core put back.

    A call that hands its work to a server may wait for a core because that server is on it.
    """
    return _over_independent_pairs(pairs, [_elapsed_log(a, b) for a, b in pairs])


def has_waited(pairs: Partners, threshold: float) -> bool:
    """Tells whether enough waiting was taken out of a typical pair to hide a change beyond the threshold."""
    shares = [max(elapsed_seconds(trial) / mean_seconds(trial) for trial in pair) - 1 for pair in pairs]
    return median(shares) > threshold


def pair_logs(a: Summary, b: Summary, metric: str, statistic: str) -> list[float]:
    """Returns each pair's log ratio by the statistic that gave a verdict."""
    pairs = partners(a, b, metric)
    if statistic in ("mean", "long_lived"):
        return [_mean_log(*pair) for pair in pairs]
    if statistic == "elapsed":
        return [_elapsed_log(*pair) for pair in pairs]
    return [
        _typical_log(*pair, first_calls.METRIC if statistic == "first_call" else metric) for pair in pairs
    ]


def _mean_log(a: Trial, b: Trial) -> float:
    return math.log(mean_seconds(b) / mean_seconds(a))


def _elapsed_log(a: Trial, b: Trial) -> float:
    return math.log(elapsed_seconds(b) / elapsed_seconds(a))


def mean_seconds(trial: Trial) -> float:
    return (fmean(trial.samples) if len(trial.samples) else 0) or trial.seconds or 0


def elapsed_seconds(trial: Trial) -> float:
    return mean_seconds(trial) + (trial.core_wait_seconds or 0)


def estimate_of(change: Change) -> Estimate:
    return change.estimate(math.exp(change.log))


def _typical_log(a: Trial, b: Trial, metric: str) -> float:
    """Returns a pair's log ratio.

    Samples with the same index are compared, because they were taken next to each other, on a machine in the
    same state.
    """
    is_interleaved = not (a.turns and a.turns.length == "whole")
    if (
        metric == "seconds"
        and is_interleaved
        and len(a.samples) == len(b.samples) > 0
        and min(*a.samples, *b.samples) > 0
    ):
        logs = [math.log(in_b / in_a) for in_a, in_b in zip(a.samples, b.samples, strict=True)]
        return fmean(trimmed(logs, _TRIMMED_SAMPLES))
    return math.log((metric_value(b, metric) or 0) / (metric_value(a, metric) or 0))
