"""Compares the cases within one result: speed-ups over a baseline, and which variant is the fastest."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchctl.analysis.estimate import estimate_ratio
from benchctl.analysis.interval import Estimate
from benchctl.analysis.summary import Summary
from benchctl.common.errors import unknown
from benchctl.common.records import Case, Metric, point_key, value_text
from benchctl.spec.criteria import DEFAULT_THRESHOLD


@dataclass(frozen=True)
class Win:
    """A win names the fastest variant of one piece of work, and its lead over the runner-up."""

    variant: str
    runner_up: str
    lead: float
    is_clear: bool
    """The lead over every other variant is beyond the noise."""

    @property
    def is_tie(self) -> bool:
        return self.lead <= 1 + DEFAULT_THRESHOLD


def variant_groups(summaries: Sequence[Summary]) -> list[list[Summary]]:
    """Groups the cases that differ only in `variant`. Each group has its fastest case first."""
    groups: dict[object, list[Summary]] = {}
    for summary in summaries:
        if "variant" in summary.case.params and summary.status == "ok" and summary.value("seconds"):
            groups.setdefault((_key(summary.case, {"variant"}), summary.timer), []).append(summary)
    return [
        sorted(group, key=lambda s: s.value("seconds") or 0) for group in groups.values() if len(group) > 1
    ]


def winners(summaries: Sequence[Summary]) -> list[Win]:
    wins = []
    for best, *rest in variant_groups(summaries):
        leads = [estimate_ratio(best, other, "seconds") for other in rest]
        is_clear = all(lead.interval and lead.interval[0] > 1 for lead in leads)
        first, second = (value_text(summary.case.params["variant"]) for summary in (best, rest[0]))
        wins.append(Win(first, second, leads[0].ratio or 1, is_clear))
    return wins


def speedups(summaries: Sequence[Summary], axis: str, value: str, metric: str) -> dict[Case, Estimate]:
    """Returns how many times better each case is than its baseline, the case that has `value` on `axis`."""
    axes = dict.fromkeys(name for summary in summaries for name in summary.case.params)
    if axis not in axes:
        raise unknown("axis", axis, axes)
    baselines = [summary for summary in summaries if _is_spelling_of(value, summary.case.params.get(axis))]
    if not baselines:
        raise unknown(axis, value, dict.fromkeys(value_text(s.case.params.get(axis)) for s in summaries))
    estimates = {}
    # A change of backend often changes the device too, so both may differ at first. The second pass then
    # replaces a baseline with one on the same device, where there is one.
    linked = {"backend": "device", "device": "backend"}.get(axis, axis)
    for free_axes in ({axis, linked}, {axis}):
        partners: dict[object, list[Summary]] = {}
        for baseline in baselines:
            partners.setdefault(_key(baseline.case, free_axes), []).append(baseline)
        for summary in summaries:
            match partners.get(_key(summary.case, free_axes)):
                case [partner] if summary.status == partner.status == "ok":
                    estimates[summary.case] = _speedup(summary, partner, metric)
    return estimates


def _speedup(summary: Summary, baseline: Summary, metric: str) -> Estimate:
    if summary is baseline:
        return Estimate(1.0)
    if Metric.named(metric).better == "lower":
        return estimate_ratio(summary, baseline, metric)
    return estimate_ratio(baseline, summary, metric)


def _key(case: Case, free_axes: set[str]) -> object:
    return case.suite, point_key({axis: v for axis, v in case.params.items() if axis not in free_axes})


def _is_spelling_of(text: str, value: object) -> bool:
    try:
        return text == value_text(value) or (type(value) in (int, float) and float(text) == value)
    except ValueError:
        return False
