"""Writes tables and records as text. Whatever users named stays text in every one of them."""

import csv
import io
import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from benchctl.views.table import Column, Table

_GAP = 2
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Control characters spelled out, so that they cannot drive the terminal. Line breaks stay."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def print_table(table: Table) -> None:
    console = Console(file=sys.stdout, highlight=False, soft_wrap=True)
    columns = list(table.columns)
    while _width(columns) > console.width and any(column.is_optional for column in columns):
        columns.remove(next(column for column in reversed(columns) if column.is_optional))
    if not console.is_terminal:  # One line per row, for grep.
        console.width = max(console.width, _width(columns))
    grid = RichTable(box=None, pad_edge=False, header_style="bold")
    for column in columns:
        justify: Any = "right" if column.is_numeric else "left"
        grid.add_column(Text(_one_line(column.heading)), justify=justify, overflow="fold")
    for row in range(len(columns[0].cells)):
        grid.add_row(*(Text(_one_line(c.cells[row]), c.styles.get(c.cells[row], "")) for c in columns))
    with console.capture() as drawn:
        console.print(grid, soft_wrap=False)
    rows = [line.rstrip() for line in drawn.get().splitlines()]
    blocks = ([printable(line) for line in table.above], rows, [printable(line) for line in table.below])
    print("\n\n".join("\n".join(block) for block in blocks if block), flush=True)


def _width(columns: Sequence[Column]) -> int:
    widths = (max(cell_len(_one_line(cell)) for cell in (c.heading, *c.cells)) for c in columns)
    return sum(widths) + _GAP * (len(columns) - 1)


def markdown_text(text: str) -> str:
    """Safe in a table cell too. The word joiner keeps @name and #123 from notifying and linking."""
    escaped = re.sub(r"[\\`*_\[\]<>|&~$]|^[-+#]|:(?=//)", r"\\\g<0>", printable(text))
    return re.sub(r"[@#](?=\w)", "\\g<0>&#8288;", escaped).replace("\n", "<br>")


def markdown(table: Table) -> str:
    rows = [
        [markdown_text(column.heading) for column in table.columns],
        ["--:" if column.is_numeric else ":--" for column in table.columns],
        *([markdown_text(cell) for cell in row] for row in table.rows()),
    ]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([*map(markdown_text, table.above), grid, *map(markdown_text, table.below)])


def strict_json(document: object) -> str:
    return json.dumps(document, indent=1, allow_nan=False)


def csv_text(rows: Sequence[Mapping[str, object]]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    text = io.StringIO()
    cells: list[Sequence[object]] = [headings, *([row.get(heading) for heading in headings] for row in rows)]
    csv.writer(text, lineterminator="\n").writerows([map(_csv_cell, row) for row in cells])
    return text.getvalue().removesuffix("\n")


def _csv_cell(value: object) -> object:
    if isinstance(value, dict | list):
        return json.dumps(value)
    if isinstance(value, str):
        # A spreadsheet would run a cell that begins like a formula.
        return f"'{printable(value)}" if value.lstrip().startswith(tuple("=+-@")) else printable(value)
    return value


def flattened(record: Mapping[str, Any]) -> dict[str, object]:
    """A case's JSON as one CSV row: `params.n`, `interval.low`, and so on."""
    row: dict[str, object] = {}
    for key, value in record.items():
        if key.endswith("interval"):
            row[f"{key}.low"], row[f"{key}.high"] = value or (None, None)
        elif isinstance(value, Mapping):
            row |= {f"{key}.{inner}": item for inner, item in value.items()}
        else:
            row[key] = value
    return row
