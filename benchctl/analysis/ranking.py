"""Ranks several sides: it compares each with the first, and finds those that may be the best."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from benchctl.analysis.comparison import Comparison, Ranking
from benchctl.analysis.notices import merged
from benchctl.analysis.summary import Summary
from benchctl.analysis.verdicts import Outcome, judge
from benchctl.common.notices import Kind
from benchctl.common.records import Case


def ranked(first: str, against_first: Mapping[str, Comparison]) -> Comparison:
    parts = list(against_first.values())
    outcomes = [replace(o, side=side) for side, part in against_first.items() for o in part.outcomes]
    is_any_ok = any(outcome.verdict != "failed" for outcome in outcomes)
    by_case: dict[Case, list[Outcome]] = {}
    for outcome in outcomes:
        by_case.setdefault(outcome.a.case, []).append(outcome)
    return replace(
        parts[0],
        outcomes=outcomes,
        only_a=list({only.case: only for part in parts for only in part.only_a}.values()),
        only_b=[only for part in parts for only in part.only_b],
        gaps=[gap for part in parts for gap in part.gaps],
        across={axis: values for part in parts for axis, values in part.across.items()},
        notices=merged(
            n for part in parts for n in part.notices if not (is_any_ok and Kind.ALL_FAILED.matches(n))
        ),
        ranking=[
            Ranking(case, _best(first, case_outcomes, parts[0])) for case, case_outcomes in by_case.items()
        ],
    )


def _best(first: str, outcomes: Sequence[Outcome], comparison: Comparison) -> list[str]:
    """Returns the sides that no other side beats, with the best ratio first.

    A side that failed is left out, and so is one that has yet to be verified.
    """
    sides: dict[str, Summary] = {first: outcomes[0].a, **{str(o.side): o.b for o in outcomes}}
    failed = {o.side for o in outcomes if o.is_unverified or (o.verdict == "failed" and o.a.status == "ok")}
    sides = {
        name: summary for name, summary in sides.items() if summary.status == "ok" and name not in failed
    }
    losers = set()
    for a, b in combinations(sides, 2):
        (outcome,) = judge(
            [(sides[a], sides[b])], comparison.metric, lambda _: outcomes[0].threshold, len(sides) - 1
        )
        if outcome.verdict == "slower":
            losers.add(b)
        elif outcome.verdict == "faster":
            losers.add(a)
    ratios = {o.side: o.estimate.ratio for o in outcomes}
    is_reversed = comparison.metric.better == "higher"
    return sorted(
        (name for name in sides if name not in losers), key=lambda n: ratios.get(n) or 1, reverse=is_reversed
    )
