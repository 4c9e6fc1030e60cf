"""Estimates a case's change by each statistic that applies to it, alike for `ab` and for `compare`.

The typical call is the steadiest measure. Each of the others sees something to which it is blind.
"""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from benchctl.analysis import first_calls, interleaved, long_lives
from benchctl.analysis.drift import drift_between
from benchctl.analysis.estimate import estimate_ratio
from benchctl.analysis.floors import floor_estimate
from benchctl.analysis.gaps import are_unaffected
from benchctl.analysis.interleaved import Partners
from benchctl.analysis.interval import Estimate
from benchctl.analysis.outcome import Outcome, Statistic
from benchctl.analysis.summary import Summary
from benchctl.common.records import Trial

# A case's mean is read from at most this many trials a side, whose samples may have to come from disk.
_MAX_TRIALS_FOR_MEAN = 200


def measures(a: Summary, b: Summary, metric: str, threshold: float) -> tuple[Outcome, list[Outcome]]:
    """Returns the estimate for the typical call, and for times the further ones. None has a verdict yet."""
    blank = Outcome(a, b, metric, (a.value(metric), b.value(metric)), Estimate(None))
    if failed := [f"in {name}: {s.reason}" for name, s in (("A", a), ("B", b)) if s.status == "failed"]:
        return replace(blank, verdict="failed", reason="\n".join(failed)), []
    if are_unaffected(a, b):
        return replace(blank, verdict="unaffected", reason=b.reason), []
    typical = _typical(blank, metric)
    if metric != "seconds" or not typical.estimate.ratio:
        return typical, []
    if typical.pair_count:
        further = list(_further_in_pairs(typical, interleaved.all_partners(a, b), threshold))
    else:
        further = list(_further_apart(typical))
    if first_calls.is_the_work(a) or first_calls.is_the_work(b):
        values = a.value(first_calls.METRIC), b.value(first_calls.METRIC)
        further.append(_typical(replace(blank, values=values, statistic="first_call"), first_calls.METRIC))
    return typical, further


def _typical(blank: Outcome, metric: str) -> Outcome:
    if pairs := interleaved.partners(blank.a, blank.b, metric):
        estimate = interleaved.estimate_of(interleaved.typical_change(pairs, metric))
        return replace(blank, estimate=estimate, pair_count=len(pairs))
    drift = drift_between(blank.a, blank.b, metric)
    return replace(blank, estimate=estimate_ratio(blank.a, blank.b, metric, drift), drift=drift)


def _further_in_pairs(typical: Outcome, pairs: Partners, threshold: float) -> Iterator[Outcome]:
    def by(statistic: Statistic, estimate: Estimate, among: Partners = pairs) -> Outcome:
        read = interleaved.elapsed_seconds if statistic == "elapsed" else interleaved.mean_seconds
        in_a, in_b = (fmean(map(read, side)) for side in zip(*among, strict=True))
        return replace(typical, values=(in_a, in_b), estimate=estimate, statistic=statistic)

    yield by("mean", interleaved.estimate_of(interleaved.mean_change(pairs)))
    if interleaved.has_waited(pairs, threshold):
        yield by("elapsed", interleaved.estimate_of(interleaved.elapsed_change(pairs)))
    long_lived = [(a, b) for a, b in pairs if a.long_lived and b.long_lived]
    # Where every process is long-lived, the mean has seen all that there is.
    if len(long_lived) < len(pairs) and (
        estimate := long_lives.estimate_in_pairs(long_lived, interleaved.typical_change(pairs, "seconds"))
    ):
        yield by("long_lived", estimate, long_lived)


def _further_apart(typical: Outcome) -> Iterator[Outcome]:
    a, b, ratio = typical.a, typical.b, typical.estimate.ratio or 1
    if floors := floor_estimate(a, b):
        yield replace(typical, values=floors[0], estimate=floors[1], statistic="floor")
    (means_a, count_a), (means_b, count_b) = _process_means(a), _process_means(b)
    if count_a > len(means_a.good_trials) or count_b > len(means_b.good_trials):
        # What the probe explains was fitted to the medians, so it does not carry over to the means.
        estimate = estimate_ratio(means_a, means_b, "seconds", typical.drift and typical.drift.unfitted())
        values = means_a.value("seconds"), means_b.value("seconds")
        yield replace(typical, values=values, estimate=estimate, statistic="mean")
    if not all(trial.long_lived for side in (a, b) for trial in side.good_trials) and (
        stalled := long_lives.estimate_apart(a, b, ratio)
    ):
        in_a = typical.values[0] or 0
        yield replace(
            typical, values=(in_a, in_a * (stalled.ratio or 1)), estimate=stalled, statistic="long_lived"
        )


def _process_means(summary: Summary) -> tuple[Summary, int]:
    """Returns the case with each process's mean as its one trial, and how many times went into those."""
    by_process: dict[object, list[float]] = {}
    step = -(-len(summary.good_trials) // _MAX_TRIALS_FOR_MEAN)
    for position, trial in enumerate(summary.good_trials[::step]):
        by_process.setdefault(trial.process or position, []).extend(trial.samples or [trial.seconds or 0])
    means = [Trial(case=summary.case, seconds=fmean(times)) for times in by_process.values()]
    return replace(summary, good_trials=means), sum(map(len, by_process.values()))
