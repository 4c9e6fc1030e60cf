"""Decides what counts as size in a result, and which cases form a line and share a panel."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from benchctl.analysis.summary import Summary, figure_names
from benchctl.common.errors import UsageError, unknown
from benchctl.common.records import LARGEST, NAME_AXIS, value_key
from benchctl.views.report.figure import COLOUR_COUNT

_SIZE_NAME = re.compile(r"n|.*(size|elements|length|rows|count).*", re.IGNORECASE)
_SIZE_METRICS = ("elements", "bytes")
_PLACES = ("device", "backend")


@dataclass(frozen=True)
class Plan:
    """Says how to plot cases that have the same axes: which is the size, and which make lines and panels."""

    x: str
    series: Sequence[str]
    panels: Sequence[str]
    tied: Sequence[str]
    """Tied axes change along with the size. A line would claim that only the size does, so none is drawn."""


def params_of(summary: Summary) -> dict[str, Any]:
    return {"suite": summary.case.suite, **{k: v for k, v in summary.case.params.items() if v is not None}}


def size_of(summary: Summary, x: str) -> float | None:
    """Returns a case's size on the axis or metric `x`. Text counts if it spells a number, as in hyperfine."""
    value = summary.case.params[x] if x in summary.case.params else summary.value(x)
    try:
        size = float(value) if type(value) in (int, float, str) and value is not None else math.nan
    except (ValueError, OverflowError):
        return None
    return size if 1 / LARGEST < size < LARGEST else None


def check_choices(summaries: Sequence[Summary], x: str | None, series: str | None) -> None:
    axes = list(dict.fromkeys(axis for summary in summaries for axis in params_of(summary)))
    if series is not None and series not in axes:
        raise unknown("axis", series, axes)
    if x is not None and x == series:
        raise UsageError(f"--x and --series both name {x!r}")
    if x is not None and not any(size_of(summary, x) for summary in summaries):
        sizes = [n for n in (*axes, *figure_names(summaries)) if any(size_of(s, n) for s in summaries)]
        if x in axes:
            raise UsageError(
                f"--x needs numbers above zero, and {x!r} has none; choose from: {', '.join(sizes)}"
            )
        raise unknown("axis", x, sizes)


def families(summaries: Sequence[Summary]) -> list[list[Summary]]:
    """Groups the cases that can share a plot: those of one suite, or another tool's with the same axes."""
    by_family: dict[object, list[Summary]] = {}
    for summary in summaries:
        axes = None if summary.case.title is None else frozenset(summary.case.params)
        by_family.setdefault((summary.case.suite, axes), []).append(summary)
    return list(by_family.values())


def plan(summaries: Sequence[Summary], x: str | None, series: str | None) -> Plan | None:
    """Returns the plan for these cases, or None if nothing in them is a size."""
    points = [params_of(summary) for summary in summaries]
    axes = dict.fromkeys(axis for point in points for axis in point)

    def count(*chosen: str) -> int:
        return len({tuple(value_key(point.get(axis)) for axis in chosen) for point in points})

    varying = [axis for axis in axes if count(axis) > 1]
    x = x or _likely_size(summaries, [axis for axis in varying if axis != series])
    if x is None or not any(size_of(summary, x) for summary in summaries):
        return None
    others = [axis for axis in varying if axis not in (x, series)]
    if x in axes:
        # An axis that changes whenever the size does, as a task's name may, would give one point to a panel.
        tied = [a for a in others if count(a, x) == count(x) == count(a) and a not in ("suite", NAME_AXIS)]
    else:
        tied = [a for a in others if _is_a_dimension(summaries, a, x)]
    others = [axis for axis in others if axis not in tied]
    lines = [series] if series else []
    if not series:
        # Lines go first to places and to the last axes, such as variants, because people compare those.
        for axis in sorted(others, key=lambda axis: (axis in _PLACES, others.index(axis)), reverse=True):
            if count(*lines, axis) <= COLOUR_COUNT:
                lines.append(axis)
    lines = [axis for axis in axes if axis in lines]
    if "backend" in lines and count("backend") == count("backend", "device"):
        # Each backend has one device, so naming the device would add nothing.
        others = [axis for axis in others if axis != "device"]
        lines = [axis for axis in lines if axis != "device"]
    return Plan(x, lines, [axis for axis in others if axis not in lines], tied)


def _is_a_dimension(summaries: Sequence[Summary], axis: str, x: str) -> bool:
    """Tells whether `axis` holds numbers, and never changes without the metric `x` changing too."""
    rest = {(value_key({**params_of(summary), axis: None}), size_of(summary, x)) for summary in summaries}
    return len(rest) == len({summary.case for summary in summaries}) and all(
        size_of(s, axis) for s in summaries
    )


def _likely_size(summaries: Sequence[Summary], axes: Sequence[str]) -> str | None:
    def spans(names: Sequence[str]) -> dict[str, float]:
        by_name = {name: {size_of(summary, name) or 0 for summary in summaries} for name in names}
        return {
            name: max(sizes) / min(sizes) for name, sizes in by_name.items() if len(sizes) > 1 and all(sizes)
        }

    numeric = spans(axes)
    named = {axis: span for axis, span in numeric.items() if _SIZE_NAME.fullmatch(axis)}
    # Among several numeric axes, no single one is the size, so the work that the workload reports is used.
    choices = named or (spans(_SIZE_METRICS) if len(numeric) != 1 else {}) or numeric
    return max(choices, key=choices.__getitem__, default=None)
