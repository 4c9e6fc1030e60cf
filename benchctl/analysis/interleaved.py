"""The ratio of two sides that took turns, in pairs of processes. The pair is the unit of replication."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from benchctl.analysis.interval import Change, Estimate, mean_across, mean_of, trimmed
from benchctl.analysis.summary import Summary, metric_value
from benchctl.common.records import Trial, value_key

Partners = Sequence[tuple[Trial, Trial]]

# From each end. Now and then a whole process runs far slower than its like, with no help from the code.
_TRIMMED_SAMPLES, _TRIMMED_PAIRS = 0.2, 0.1
_FEWEST_IN_AN_ORDER = 4  # Fewer replicates cannot spare a degree of freedom.


def all_partners(a: Summary, b: Summary) -> Partners:
    of_b = {trial.pair: trial for trial in b.good_trials if trial.pair}
    return [(trial, of_b[trial.pair]) for trial in a.good_trials if trial.pair in of_b]


def partners(a: Summary, b: Summary, metric: str) -> Partners:
    """The trials that took turns with each other. Empty unless there are enough for an interval."""
    found = all_partners(a, b)
    is_usable = all((metric_value(trial, metric) or 0) > 0 for pair in found for trial in pair)
    return found if is_usable and len({_replicate(trial) for trial, _ in found}) > 1 else []


def _replicate(trial: Trial) -> str:
    """Mirrored pairs have names that agree up to a slash. They are not independent, and count once."""
    return (trial.pair or "").partition("/")[0]


def _position(trial: Trial) -> int:
    return (trial.turns and trial.turns.position) or 0


def _over_replicates(pairs: Partners, logs: Sequence[float], trimmed_share: float = 0) -> Change:
    by_replicate: dict[str, list[float]] = {}
    for (trial, _), log in zip(pairs, logs, strict=True):
        by_replicate.setdefault(_replicate(trial), []).append(log)
    # The side that is set up first can be several percent slower, for minutes on end.
    a_led = {_replicate(a) for a, b in pairs if _position(a) < _position(b)}
    by_order = [
        [fmean(mirrored) for name, mirrored in by_replicate.items() if (name in a_led) == is_a_first]
        for is_a_first in (True, False)
    ]
    if min(map(len, by_order)) >= _FEWEST_IN_AN_ORDER:
        change = mean_across(by_order[0], by_order[1], trimmed_share)
    else:
        change = mean_of(by_order[0] + by_order[1], trimmed_share)
    return replace(change, alpha_share=min(trial.alpha_share or 1 for trial in pairs[-1]))


def axes_between_partners(side_a: Sequence[Summary], side_b: Sequence[Summary]) -> list[str]:
    """What `ab` varied between the sides, so that `compare` pairs the same cases without being told."""
    of_b = {pair: summary.case for summary in side_b for pair in summary.pair_names}
    axes = []
    for summary in side_a:
        if other := next((of_b[pair] for pair in summary.pair_names if pair in of_b), None):
            in_a, in_b = ({"suite": case.suite, **case.params} for case in (summary.case, other))
            axes += [axis for axis in in_a | in_b if value_key(in_a.get(axis)) != value_key(in_b.get(axis))]
    return list(dict.fromkeys(axes))


def typical_change(pairs: Partners, metric: str) -> Change:
    return _over_replicates(pairs, [_typical_log(a, b, metric) for a, b in pairs], _TRIMMED_PAIRS)


def mean_change(pairs: Partners) -> Change:
    """Of the mean time, which a rare slow call moves and the typical time does not."""
    return _over_replicates(pairs, [_mean_log(a, b) for a, b in pairs])


def pair_logs(a: Summary, b: Summary, metric: str, by_mean: bool) -> list[float]:
    return [_mean_log(*pair) if by_mean else _typical_log(*pair, metric) for pair in partners(a, b, metric)]


def _mean_log(a: Trial, b: Trial) -> float:
    return math.log(mean_seconds(b) / mean_seconds(a))


def mean_seconds(trial: Trial) -> float:
    return (fmean(trial.samples) if len(trial.samples) else 0) or trial.seconds or 0


def estimate_of(change: Change) -> Estimate:
    return change.estimate(math.exp(change.log))


def _typical_log(a: Trial, b: Trial, metric: str) -> float:
    """Samples with the same index were taken next to each other, on a machine in the same state."""
    took_turns = not (a.turns and a.turns.length == "whole")
    if (
        metric == "seconds"
        and took_turns
        and len(a.samples) == len(b.samples) > 0
        and min(*a.samples, *b.samples) > 0
    ):
        logs = [math.log(in_b / in_a) for in_a, in_b in zip(a.samples, b.samples, strict=True)]
        return fmean(trimmed(logs, _TRIMMED_SAMPLES))
    return math.log((metric_value(b, metric) or 0) / (metric_value(a, metric) or 0))
