"""Shows growth exponents, as tables and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from benchctl.analysis.scaling import MEMORY, Exponent, Series, growth, is_label
from benchctl.analysis.summary import Summary
from benchctl.common.records import value_text
from benchctl.views.table import Column, Labels, Table, label, reasons_with_cases
from benchctl.views.units import UNKNOWN

_HEADINGS = {"seconds": "time", MEMORY: "memory"}
# More series than this are summed up in a line, so that they do not bury the main table.
_MAX_ROWS = 6
# A wider interval cannot tell linear growth from quadratic, so it is not worth showing.
_MAX_INTERVAL_WIDTH = 1


def growth_tables(summaries: Sequence[Summary], metric: str) -> list[Table]:
    """Returns a table for each axis that has an informative fit."""
    by_axis: dict[str, list[Series]] = {}
    for series in growth(summaries, [metric, MEMORY]):
        by_axis.setdefault(series.axis, []).append(series)
    return [
        _table(axis, shown) if len(shown) <= _MAX_ROWS else _summed_up(axis, shown)
        for axis, shown in by_axis.items()
        if any(_is_informative(e) for series in shown for e in series.exponents.values())
        and not is_label(axis, summaries)
    ]


def _is_informative(exponent: Exponent | None) -> bool:
    return bool(
        exponent
        and (exponent.interval[1] - exponent.interval[0] <= _MAX_INTERVAL_WIDTH or exponent.last_step)
    )


def _summed_up(axis: str, shown: Sequence[Series]) -> Table:
    lines = []
    for metric in shown[0].exponents:
        values = [e.value for series in shown if (e := series.exponents[metric]) and _is_informative(e)]
        if values:
            span = f"{min(values):z.2f} to {max(values):z.2f}"
            lines.append(
                f"{_HEADINGS.get(metric, metric)} grows as a power of {axis}, {span}, in {len(values)} series"
            )
    return Table([], [], [*lines[:-1], f"{lines[-1]}; see --format json"])


def _table(axis: str, shown: Sequence[Series]) -> Table:
    labels = label([(series.suite, series.params) for series in shown])
    columns, below = list(labels.columns), list[str]()
    for metric in shown[0].exponents:
        exponents, heading = [series.exponents[metric] for series in shown], _HEADINGS.get(metric, metric)
        if any(exponents):
            columns.append(
                Column(f"{heading} exponent", [f"{e.value:z.2f}" if e else UNKNOWN for e in exponents], True)
            )
            columns.append(Column("95% interval", [_interval(e) if e else UNKNOWN for e in exponents], True))
        below += _notes(labels, shown, metric, heading)
    return Table([f"growth as a power of {axis}: 1 is linear, 2 is quadratic"], columns, below)


def _interval(exponent: Exponent) -> str:
    return "[{:z.2f}, {:z.2f}]".format(*exponent.interval)


def _notes(labels: Labels, shown: Sequence[Series], metric: str, heading: str) -> Iterator[str]:
    gaps: list[tuple[str, str | None]] = []
    for row, series in enumerate(shown):
        exponent, axis = series.exponents[metric], series.axis
        if not exponent:
            gaps.append((f"no {heading} exponent", "the figures are too small, or unknown"))
            continue
        low, *_, before, high = map(value_text, exponent.axis_values)
        is_partial = len(exponent.axis_values) < len(series.axis_values)
        gaps.append((f"{heading} is fitted in part", f"{axis} from {low} to {high}" if is_partial else None))
        if exponent.last_step is not None:
            where = f" ({labels.short_name(row)})" if len(shown) > 1 else ""
            step = f"{exponent.last_step:z.2f} from {axis}={before} to {high}"
            yield f"{heading} follows no single power: {step}{where}"
    yield from reasons_with_cases(labels, gaps)


def growth_json(summaries: Sequence[Summary], metric: str) -> list[dict[str, Any]]:
    return [
        {
            "suite": series.suite,
            "params": dict(series.params),
            "axis": series.axis,
            "metric": name,
            "exponent": exponent and exponent.value,
            "interval": exponent and exponent.interval,
            "axis_values": exponent.axis_values if exponent else [],
            "last_step": exponent and exponent.last_step,
        }
        for series in growth(summaries, [metric, MEMORY])
        for name, exponent in series.exponents.items()
    ]
