"""Decides which cases of the sides are measured together."""

from collections.abc import Sequence

from benchctl.analysis.pairing import pair_cases
from benchctl.analysis.summary import Summary
from benchctl.common.records import Case
from benchctl.engine.plan import Plan
from benchctl.spec.experiment import ExperimentSpec

Match = dict[int, Case]
"""Each case stands under its side's position. A case that has no partner is a match by itself."""


def match_cases(plans: Sequence[Plan], spec: ExperimentSpec) -> list[Match]:
    """Each later side's cases join those of the first side, with which they are compared."""
    matches = {case: {0: case} for case in plans[0].cases}
    first, *later = ([Summary(case, "ok", None, ()) for case in plan.cases] for plan in plans)
    unpaired: dict[Case, Match] = {}
    for side, summaries in enumerate(later, start=1):
        params = [summary.case.params for summary in (*first, *summaries)]
        axes = {"suite", *(axis for point in params for axis, value in point.items() if value is not None)}
        across = dict.fromkeys([*spec.criteria.ignore, *sorted(axes.intersection(spec.varied_axes))])
        pairing = pair_cases(first, summaries, list(across), remedy="; give each side one value")
        for a, b in pairing.pairs:
            matches[a.case][side] = b.case
        for summary in pairing.only_b:
            unpaired.setdefault(summary.case, {})[side] = summary.case
    return [*matches.values(), *unpaired.values()]
