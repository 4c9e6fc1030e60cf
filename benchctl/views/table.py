"""A table of plain text, ready for the terminal or for Markdown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from benchctl.records import value_key, value_text


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[str]
    is_numeric: bool = False
    is_optional: bool = False
    """Left out where the terminal is too narrow."""
    styles: Mapping[str, str] = field(default_factory=dict)
    """A rich style for the cells that hold a given text."""


@dataclass(frozen=True)
class Table:
    above: Sequence[str]
    columns: Sequence[Column]
    below: Sequence[str] = ()

    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


@dataclass(frozen=True)
class Labels:
    """Cases' parameters, with those that are the same everywhere stated once."""

    title: str
    columns: Sequence[Column]

    def short_name(self, row: int) -> str:
        cells = [(column.heading, column.cells[row]) for column in self.columns]
        return " ".join(f"{heading}={cell}" for heading, cell in cells if cell) or self.title


def label(cases: Sequence[tuple[str, Mapping[str, Any]]]) -> Labels:
    """`cases` holds each row's suite and parameters."""
    suites = [suite for suite, _ in cases]
    stated, columns = ([suites[0]], []) if len(set(suites)) == 1 else ([], [Column("suite", suites)])
    for axis in dict.fromkeys(axis for _, params in cases for axis in params):
        values = [params.get(axis) for _, params in cases]
        if len(set(map(value_key, values))) > 1:
            cells = [value_text(params[axis]) if axis in params else "" for _, params in cases]
            columns.append(Column(axis, cells, all(isinstance(v, int | float | None) for v in values)))
        elif values[0] is not None:
            stated.append(f"{axis}={value_text(values[0])}")
    return Labels("  ".join(stated), columns)


def reasons_with_cases(labels: Labels, reasons: Sequence[str | None]) -> list[str]:
    """Each distinct reason once, with the rows that it applies to unless a table shows them as well."""
    rows: dict[str, list[int]] = {}
    for row, reason in enumerate(reasons):
        if reason:
            rows.setdefault(reason, []).append(row)
    kinds = [reason.partition(":")[0] for reason in rows]
    lines = []
    for (reason, found), kind in zip(rows.items(), kinds, strict=True):
        names = "; ".join(map(labels.short_name, found[:3]))
        more = f" and {len(found) - 3} more" if len(found) > 3 else ""
        lines.append(reason if kinds.count(kind) == 1 else f"{reason} ({names}{more})")
    return lines
