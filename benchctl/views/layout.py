"""Fits a table into a number of columns of text. A figure is never broken across lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from rich.cells import cell_len

from benchctl.views.table import Column, factored

GAP = "  "


@dataclass(frozen=True)
class Layout:
    columns: Sequence[Column]
    lifted: Sequence[Column] = ()
    """Labels that are printed on a line of their own, above the rows that share them."""
    left_out: Sequence[Column] = ()
    notes: Sequence[str] = ()


def fit(columns: Sequence[Column], width: int, must_fit: bool) -> Layout:
    """Shortens and lifts as few labels as the essential columns need, then adds optional ones that fit."""
    columns, notes, lifted = list(columns), list[str](), list[Column]()

    def essential() -> list[Column]:
        return [column for column in _without(columns, lifted) if not column.is_optional]

    def room() -> int:
        return width - total_width(essential(), is_indented=bool(lifted))

    for position, column in enumerate(columns):
        if must_fit and column.is_label and room() < 0:
            columns[position], note = factored(column)
            notes += filter(None, [note])
    while (
        must_fit
        and room() < 0
        and len(essential()) > 1
        and (labels := [c for c in essential() if c.is_label])
    ):
        lifted.append(max(labels, key=lambda label: column_width(label) / _stretches(label)))
    left, left_out = room(), list[Column]()
    for column in columns:
        if column.is_optional and (left := left - len(GAP) - column_width(column)) < 0:
            left_out.append(column)
    in_order = _without(columns, _without(columns, lifted))
    return Layout(_without(columns, [*lifted, *left_out]), in_order, left_out, notes)


def _stretches(label: Column) -> int:
    """How many lines it would take if lifted."""
    return sum(1 for _ in groupby(label.cells))


def _without(columns: Sequence[Column], others: Sequence[Column]) -> list[Column]:
    return [column for column in columns if not any(column is other for other in others)]


def column_width(column: Column) -> int:
    return max(map(cell_len, {column.heading, *column.cells}))


def total_width(columns: Sequence[Column], is_indented: bool) -> int:
    return sum(map(column_width, columns)) + len(GAP) * (len(columns) - 1 + is_indented)
