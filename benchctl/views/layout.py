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
    """A lifted label is printed on a separate line, above the rows that share its value."""
    left_out: Sequence[Column] = ()
    notes: Sequence[str] = ()


def fit(columns: Sequence[Column], width: int) -> Layout:
    """Shortens and lifts as few labels as the essential columns need, then adds optional ones that fit."""
    columns, notes, lifted = list(columns), list[str](), list[Column]()

    def essential() -> list[Column]:
        return [column for column in _without(columns, lifted) if not column.is_optional]

    def room() -> int:
        return width - total_width(essential(), is_indented=bool(lifted))

    for position, column in enumerate(columns):
        if column.is_label and room() < 0:
            columns[position], note = factored(column)
            notes += filter(None, [note])
    while room() < 0 and len(essential()) > 1:
        labels = [column for column in essential() if column.is_label]
        if not labels:
            break
        # The best label to lift frees the most width for each line that it adds.
        lifted.append(max(labels, key=lambda label: column_width(label) / _lines_if_lifted(label)))
    spare_width, left_out = room(), list[Column]()
    for column in columns:
        if column.is_optional:
            spare_width -= len(GAP) + column_width(column)
            if spare_width < 0:
                left_out.append(column)
    in_order = [column for column in columns if any(column is label for label in lifted)]
    return Layout(_without(columns, [*lifted, *left_out]), in_order, left_out, notes)


def _lines_if_lifted(label: Column) -> int:
    """Counts the runs of equal cells, since a lifted label takes a line for each."""
    return sum(1 for _ in groupby(label.cells))


def _without(columns: Sequence[Column], others: Sequence[Column]) -> list[Column]:
    return [column for column in columns if not any(column is other for other in others)]


def column_width(column: Column) -> int:
    return max(map(cell_len, {column.heading, *column.cells}))


def total_width(columns: Sequence[Column], is_indented: bool) -> int:
    gaps = len(columns) if is_indented else len(columns) - 1
    return sum(map(column_width, columns)) + len(GAP) * gaps
