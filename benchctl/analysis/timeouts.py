"""Counts a timeout as slower than any time, so that `bisect` can find the commit that brought it."""

import math
from dataclasses import replace

from benchctl.analysis.outcome import Outcome
from benchctl.analysis.summary import Summary


def timeout_of(summary: Summary) -> float | None:
    """Returns the limit if the case failed only by passing it."""
    limits_s = [trial.timeout_s for trial in summary.failed_trials]
    return limits_s[0] if limits_s and all(limits_s) else None


def judged(outcome: Outcome) -> Outcome:
    """Gives a verdict to a case that timed out on one side only. It has no ratio."""
    if timeout_of(outcome.b) and outcome.a.status == "ok":
        return replace(outcome, verdict="slower")
    if timeout_of(outcome.a) and outcome.b.status == "ok":
        return replace(outcome, verdict="faster")
    return outcome


def log_ratio(a: Summary, b: Summary) -> float | None:
    """Returns the log of B's time over A's, with the limit for a time. It is None if neither timed out."""
    if not (timeout_of(a) or timeout_of(b)):
        return None
    in_a, in_b = (timeout_of(side) or side.value("seconds") for side in (a, b))
    return math.log(in_b / in_a) if in_a and in_b else None
