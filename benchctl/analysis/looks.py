"""Decides when a verdict is known early. docs/explanation/statistics.md gives the reasoning.

Each look at the data is one more chance of a wrong interval, so the looks and the end share one 5%.
"""

import math
from collections.abc import Mapping
from itertools import combinations

from benchctl.analysis import interleaved, long_lives
from benchctl.analysis.summary import Summary
from benchctl.analysis.verdicts import Outcome, judge
from benchctl.common.records import Metric
from benchctl.spec.criteria import Thresholds

Outcomes = dict[tuple[int, int], Outcome]
"""Each two sides have their outcome under their positions."""

END_SHARE = 0.7
"""This share of the 5% is kept for an interval that ends because the time is up."""
# Looks come after these numbers of independent pairs. They thin out, because each one uses up a share.
_FIRST_LOOKS = (3, 5, 7, 10, 14, 20, 28)
_LOOKS = (*_FIRST_LOOKS, *(round(40 * 1.5**step) for step in range(20)))


def share_at(independent_pairs: int) -> float | None:
    """Returns the share of the 5% for a look after so many independent pairs, or None if no look is due.

    The first looks have equal shares. Each later one has half of the share before it, so the sum is bounded.
    """
    if independent_pairs not in _LOOKS:
        return None
    halvings = max(0, _LOOKS.index(independent_pairs) - len(_FIRST_LOOKS) + 1)
    return (1 - END_SHARE) / (len(_FIRST_LOOKS) + 1) * math.pow(0.5, halvings)


def next_look(independent_pairs: int) -> int:
    """Returns after how many pairs the first look is due that does not come before this many."""
    return next((count for count in _LOOKS if count >= independent_pairs), independent_pairs)


def outcomes_between(
    sides: Mapping[int, Summary], metric: Metric, threshold_of: Thresholds, tests: int
) -> Outcomes:
    return {
        (a, b): judge([(sides[a], sides[b])], metric, threshold_of, tests)[0]
        for a, b in combinations(sorted(sides), 2)
    }


def sides_done(outcomes: Outcomes) -> set[int]:
    """Returns the sides that need no more measuring.

    Such a side has its verdict against side 0, and has either lost to another side or been compared
    conclusively with every side that has not lost.
    """
    needed = [pair for pair, o in that_matter(outcomes).items() if not (_is_known(o) or _is_hopeless(o))]
    return {side for pair in outcomes for side in pair} - {side for pair in needed for side in pair}


def that_matter(outcomes: Outcomes) -> Outcomes:
    """Leaves out how a side that has lost compares with any but side 0."""
    known = {pair: o.verdict for pair, o in outcomes.items() if _is_known(o)}
    losers = {b if verdict == "slower" else a for (a, b), verdict in known.items() if verdict != "same"}
    return {pair: outcome for pair, outcome in outcomes.items() if 0 in pair or losers.isdisjoint(pair)}


def is_beyond(outcome: Outcome) -> bool:
    """Tells whether the best estimate is beyond the threshold, in either direction."""
    return abs(math.log(outcome.estimate.ratio or 1)) > math.log1p(outcome.threshold)


def needs_long_life(outcome: Outcome) -> bool:
    """Tells whether a case is heading for `same` without a long-lived pair, or is in doubt because of one."""
    if outcome.statistic == "long_lived":
        return True
    is_lacking = long_lives.is_lacking(outcome.a) or long_lives.is_lacking(outcome.b)
    return outcome.metric == "seconds" and is_lacking and not is_beyond(outcome)


def _is_hopeless(outcome: Outcome) -> bool:
    """More time would not make such a case `same`, so it goes on only while it looks slower."""
    if not outcome.is_too_busy:
        return False
    elapsed = interleaved.elapsed_change(interleaved.all_partners(outcome.a, outcome.b))
    return elapsed.log - elapsed.standard_error <= math.log1p(outcome.threshold)


def _is_known(outcome: Outcome) -> bool:
    """Tells whether a verdict is safe to stop on.

    The mean can still show that rare calls became slower, so every verdict but `slower` waits for it.
    """
    if outcome.verdict not in ("slower", "faster", "same") or not outcome.estimate.interval:
        return False
    (low, high), threshold = outcome.estimate.interval, outcome.threshold
    if outcome.verdict != "same" and low <= 1 + threshold and high >= 1 / (1 + threshold):
        return False
    if outcome.verdict == "slower" or outcome.metric != "seconds" or not outcome.pair_count:
        return True
    pairs = interleaved.all_partners(outcome.a, outcome.b)
    if outcome.verdict == "same" and interleaved.has_waited(pairs, threshold):
        # On a busy machine this time is too noisy to wait for, so it only holds a case up if it stands out.
        elapsed = interleaved.elapsed_change(pairs)
        if abs(elapsed.log) - 2 * elapsed.standard_error > math.log1p(threshold):
            return False
    mean = interleaved.mean_change(pairs)
    worst = (abs(mean.log) if outcome.verdict == "same" else mean.log) + mean.standard_error
    return worst <= math.log1p(threshold)
