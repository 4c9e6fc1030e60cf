"""Fits a table into a number of columns of text. A figure is never broken across lines."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from benchctl.views.table import Column

GAP = "  "


@dataclass(frozen=True)
class Layout:
    columns: Sequence[Column]
    lifted: Sequence[Column] = ()
    """Labels that are printed on a line of their own, above the rows that share them."""
    left_out: Sequence[Column] = ()


def fit(columns: Sequence[Column], width: int, may_lift: bool) -> Layout:
    """Lifts as few labels as the essential columns need, then keeps the optional columns that fit."""
    essential = [column for column in columns if not column.is_optional]
    labels = [column for column in essential if column.is_label]
    lifted: list[Column] = []
    while may_lift and labels and len(essential) > 1 and total_width(essential, bool(lifted)) > width:
        # Names before numbers: they are wide, and change seldom.
        lifted.append(max(labels, key=lambda column: (not column.is_numeric, column_width(column))))
        labels, essential = _without(labels, lifted), _without(essential, lifted)
    room, left_out = width - total_width(essential, bool(lifted)), list[Column]()
    for column in columns:
        if column.is_optional:
            room -= len(GAP) + column_width(column)
            if room < 0:
                left_out.append(column)
    return Layout(
        _without(columns, [*lifted, *left_out]), _without(columns, _without(columns, lifted)), left_out
    )


def _without(columns: Sequence[Column], others: Sequence[Column]) -> list[Column]:
    return [column for column in columns if not any(column is other for other in others)]


def column_width(column: Column) -> int:
    return max(map(cell_len, {column.heading, *column.cells}))


def total_width(columns: Sequence[Column], is_indented: bool) -> int:
    return sum(map(column_width, columns)) + len(GAP) * (len(columns) - 1 + is_indented)
