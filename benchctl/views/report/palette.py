"""Gives each case one colour for the whole page."""

from collections.abc import Sequence

from benchctl.analysis.summary import Summary
from benchctl.common.records import Case, value_key
from benchctl.views.report import sizes


def hues_of(summaries: Sequence[Summary], x: str | None, series: str | None) -> dict[Case, int]:
    """The cases of one variant share a colour, or those of one line where lines are not by variant."""
    hues = {}
    for family in sizes.families(summaries):
        plan, lines = sizes.plan(family, x, series), dict[str, int]()
        axes = plan.series if plan and "variant" not in plan.series else ["variant"]
        for summary in family:
            line = value_key([sizes.params_of(summary).get(axis) for axis in axes])
            hues[summary.case] = lines.setdefault(line, len(lines))
    return hues
