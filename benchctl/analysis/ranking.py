"""Several sides at once: each against the first, and which may be the best."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from benchctl.analysis.comparison import Comparison, Ranking
from benchctl.analysis.notices import merged
from benchctl.analysis.summary import Summary
from benchctl.analysis.verdicts import Outcome, judge
from benchctl.common.records import Case


def ranked(first: str, against_first: Mapping[str, Comparison]) -> Comparison:
    parts = list(against_first.values())
    outcomes = [replace(o, side=side) for side, part in against_first.items() for o in part.outcomes]
    by_case: dict[Case, list[Outcome]] = {}
    for outcome in outcomes:
        by_case.setdefault(outcome.a.case, []).append(outcome)
    return replace(
        parts[0],
        outcomes=outcomes,
        only_a=list({only.case: only for part in parts for only in part.only_a}.values()),
        only_b=[only for part in parts for only in part.only_b],
        across={axis: values for part in parts for axis, values in part.across.items()},
        notices=merged(notice for part in parts for notice in part.notices),
        ranking=[Ranking(case, _best(first, own, parts[0])) for case, own in by_case.items()],
    )


def _best(first: str, outcomes: Sequence[Outcome], terms: Comparison) -> list[str]:
    """Those that no other side beats, the likeliest first. One that failed cannot be the best."""
    sides: dict[str, Summary] = {first: outcomes[0].a, **{str(o.side): o.b for o in outcomes}}
    wrong = {o.side for o in outcomes if o.verdict == "failed" and o.a.status == "ok"}
    sides = {name: own for name, own in sides.items() if own.status == "ok" and name not in wrong}
    losers = set()
    for a, b in combinations(sides, 2):
        (outcome,) = judge([(sides[a], sides[b])], terms.metric, terms.threshold, len(sides) - 1)
        losers |= {"slower": {b}, "faster": {a}}.get(outcome.verdict, set())
    ratios = {o.side: o.estimate.ratio for o in outcomes}
    is_reversed = terms.metric.better == "higher"
    return sorted(
        (name for name in sides if name not in losers), key=lambda n: ratios.get(n) or 1, reverse=is_reversed
    )
