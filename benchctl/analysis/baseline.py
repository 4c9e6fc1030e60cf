"""Speed-ups of the cases of one result over those with a given value on one axis, and which variant won."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchctl.analysis.estimate import estimate_ratio
from benchctl.analysis.interval import Estimate
from benchctl.analysis.summary import Summary
from benchctl.common.errors import unknown
from benchctl.common.records import Case, Metric, point_key, value_text


@dataclass(frozen=True)
class Win:
    """The quickest of the variants of one piece of work."""

    variant: str
    runner_up: str
    lead: float
    is_clear: bool


def variant_groups(summaries: Sequence[Summary]) -> list[list[Summary]]:
    """Each holds the variants of one piece of work, the quickest first."""
    groups: dict[object, list[Summary]] = {}
    for summary in summaries:
        if "variant" in summary.case.params and summary.status == "ok" and summary.value("seconds"):
            groups.setdefault((_key(summary.case, {"variant"}), summary.timer), []).append(summary)
    return [
        sorted(group, key=lambda s: s.value("seconds") or 0) for group in groups.values() if len(group) > 1
    ]


def winners(summaries: Sequence[Summary]) -> list[Win]:
    found = []
    for best, *rest in variant_groups(summaries):
        leads = [estimate_ratio(best, other, "seconds") for other in rest]
        is_clear = all(lead.interval and lead.interval[0] > 1 for lead in leads)
        first, second = (value_text(summary.case.params["variant"]) for summary in (best, rest[0]))
        found.append(Win(first, second, leads[0].ratio or 1, is_clear))
    return found


def speedups(summaries: Sequence[Summary], axis: str, value: str, metric: str) -> dict[Case, Estimate]:
    """How many times better than its baseline each case is that has one."""
    axes = dict.fromkeys(name for summary in summaries for name in summary.case.params)
    if axis not in axes:
        raise unknown("axis", axis, axes)
    baselines = [summary for summary in summaries if _spells(value, summary.case.params.get(axis))]
    if not baselines:
        raise unknown(axis, value, dict.fromkeys(value_text(s.case.params.get(axis)) for s in summaries))
    found = {}
    # A backend brings its device with it. Partners on the same device come last, and so win.
    linked = {"backend": "device", "device": "backend"}.get(axis, axis)
    for free_axes in ({axis, linked}, {axis}):
        partners: dict[object, list[Summary]] = {}
        for baseline in baselines:
            partners.setdefault(_key(baseline.case, free_axes), []).append(baseline)
        for summary in summaries:
            match partners.get(_key(summary.case, free_axes)):
                case [partner] if summary.status == partner.status == "ok":
                    is_itself = partner is summary
                    sides = (summary, partner)[:: 1 if Metric.named(metric).better == "lower" else -1]
                    found[summary.case] = (
                        Estimate(1.0) if is_itself else estimate_ratio(sides[0], sides[1], metric)
                    )
    return found


def _key(case: Case, free_axes: set[str]) -> object:
    return case.suite, point_key({axis: v for axis, v in case.params.items() if axis not in free_axes})


def _spells(text: str, value: object) -> bool:
    try:
        return text == value_text(value) or (type(value) in (int, float) and float(text) == value)
    except ValueError:
        return False
