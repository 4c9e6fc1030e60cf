"""Defines a table of plain text, which can be drawn in the terminal or as Markdown."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from benchctl.analysis.names import shared_ends
from benchctl.common.records import NAME_AXIS, Trial, value_key, value_text
from benchctl.views.units import counted

VERDICT_STYLES = {
    "failed": "bold red",
    "slower": "red",
    "faster": "green",
    "unclear": "yellow",
    "same": "",
    "unaffected": "",
}
# More mostly empty columns than this are gathered into one, as for unrelated benchmarks with different axes.
_MAX_SPARSE_COLUMNS = 5
# A shorter shared part saves too little width to be worth the line that states it.
_MIN_SHARED_CHARACTERS = 12


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[str]
    is_numeric: bool = False
    is_optional: bool = False
    """An optional column is left out where the terminal is too narrow."""
    styles: Mapping[str, str] = field(default_factory=dict)
    """This maps a cell's text to the rich style in which it is drawn."""
    is_label: bool = False
    """A label names the case. Where the terminal is too narrow, it moves to a line above its rows."""


@dataclass(frozen=True)
class Table:
    above: Sequence[str]
    columns: Sequence[Column]
    below: Sequence[str] = ()

    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    def with_rows(self, rows: Sequence[int]) -> Self:
        return replace(self, columns=[replace(c, cells=[c.cells[row] for row in rows]) for c in self.columns])

    def with_short_labels(self) -> Self:
        """A line above the table then states what the labels share."""
        parts = [
            factored(column) if column.is_label and column.cells else (column, None)
            for column in self.columns
        ]
        notes = [note for _, note in parts if note]
        return replace(self, above=[*self.above, *notes], columns=[column for column, _ in parts])


@dataclass(frozen=True)
class Labels:
    """Labels name a table's cases. Parameters that vary are columns, and the title states the rest once."""

    title: str
    columns: Sequence[Column]

    def short_name(self, row: int) -> str:
        """Leaves out a long start or end that all cases share, such as the file in pytest's ids."""
        return row_name(self._short_columns, row) or self.title

    @cached_property
    def _short_columns(self) -> list[Column]:
        return [factored(column)[0] for column in self.columns]


def row_name(labels: Sequence[Column], row: int) -> str:
    cells = [(column.heading, column.cells[row]) for column in labels]
    unprefixed = ("suite", NAME_AXIS, "parameters")
    return " ".join(cell if name in unprefixed else f"{name}={cell}" for name, cell in cells if cell)


def label(cases: Sequence[tuple[str, Mapping[str, Any]]]) -> Labels:
    """Returns the labels for a table. `cases` holds each row's suite and parameters."""
    suites = [suite for suite, _ in cases]
    stated = suites[:1] if len(set(suites)) == 1 else []
    columns = [] if stated else [Column("suite", suites, is_label=True)]
    uses = Counter(axis for _, params in cases for axis in params)
    sparse = {axis for axis, count in uses.items() if 2 * count < len(cases)}
    gathered = sparse if len(sparse) > _MAX_SPARSE_COLUMNS else set()
    for axis in (axis for axis in uses if axis not in gathered):
        values = [params.get(axis) for _, params in cases]
        if len(set(map(value_key, values))) > 1:
            cells = [value_text(params[axis]) if axis in params else "" for _, params in cases]
            is_numeric = all(isinstance(v, int | float | None) or str(v).isdecimal() for v in values)
            columns.append(Column(axis, cells, is_numeric, is_label=True))
        elif values[0] is not None:
            stated.append(value_text(values[0]) if axis == NAME_AXIS else f"{axis}={value_text(values[0])}")
    if gathered:
        cells = [" ".join(f"{a}={value_text(v)}" for a, v in p.items() if a in gathered) for _, p in cases]
        columns.append(Column("parameters", cells, is_label=True))
    return Labels("  ".join(filter(None, stated)), columns)


def factored(column: Column) -> tuple[Column, str | None]:
    """Returns a label without the long start or end that its cells share, and a line that states those."""
    start, end = (part if len(part) >= _MIN_SHARED_CHARACTERS else "" for part in shared_ends(column.cells))
    if not (start or end):
        return column, None
    cells = [cell[len(start) : len(cell) - len(end)] for cell in column.cells]
    return replace(column, cells=cells), f"in full: {start}<{column.heading}>{end}"


def basis(good_trials: Sequence[Trial]) -> str:
    """Describes what a case's time is, such as "median of 5 trials"."""
    first, count = good_trials[0], len(good_trials)
    if first.case.title is None:
        return f"median of {counted(count, 'trial')}"
    processes = len({trial.process for trial in good_trials})
    where = "in one process" if processes == 1 else f"in {processes} processes"
    if count == 1:
        return f"{first.statistic or 'single value'} {where}"
    return f"median of {count} values {where}"


def reasons_with_cases(labels: Labels, reasons: Sequence[tuple[str, str | None]]) -> list[str]:
    """Returns a line for each distinct heading and reason.

    A line names its rows only if its heading has several reasons, since the table shows them otherwise.
    """
    rows: dict[tuple[str, str], list[int]] = {}
    for row, (heading, reason) in enumerate(reasons):
        if reason:
            rows.setdefault((heading, reason), []).append(row)
    reasons_under, lines = Counter(heading for heading, _ in rows), []
    for (heading, reason), affected in rows.items():
        names = "; ".join(map(labels.short_name, affected[:3]))
        more = f" and {len(affected) - 3} more" if len(affected) > 3 else ""
        lines.append(f"{heading}: {reason}" + (f" ({names}{more})" if reasons_under[heading] > 1 else ""))
    return lines
