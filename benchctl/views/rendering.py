"""Writes tables and records as text. Names from users are escaped, so that none can act as markup."""

import csv
import io
import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from benchctl.views.layout import GAP, Layout, column_width, fit
from benchctl.views.table import Column, Table, row_name

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spells out control characters, so that they cannot drive the terminal. Line breaks stay."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def _one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def print_table(table: Table) -> None:
    """Prints a table. In a pipe each row is one whole line, for grep, unless COLUMNS asks for a width."""
    console = Console(file=sys.stdout, highlight=False, soft_wrap=True)
    print(table_text(table, console, console.is_terminal or "COLUMNS" in os.environ), flush=True)


def table_text(table: Table, console: Console, must_fit: bool) -> str:
    columns = [_spelled_out(column) for column in table.columns]
    layout = fit(columns, console.width) if must_fit else Layout(columns)
    below = list(table.below)
    if layout.left_out:
        below.append(f"too wide to show: {', '.join(c.heading for c in layout.left_out)}; see --format csv")

    def prose(lines: Iterable[str]) -> list[str]:
        split = [part for line in lines for part in printable(line).split("\n")]
        return [part for line in split for part in _wrapped(line, console)] if must_fit else split

    def styled(text: str, style: str) -> str:
        if not (style and console.is_terminal):
            return text
        with console.capture() as drawn:
            console.print(Text(text, style), end="")
        return drawn.get()

    blocks = (prose([*table.above, *layout.notes]), list(_grid(layout, prose, cache(styled))), prose(below))
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _spelled_out(column: Column) -> Column:
    return replace(column, heading=_one_line(column.heading), cells=[_one_line(c) for c in column.cells])


def _wrapped(line: str, console: Console) -> list[str]:
    if cell_len(line) <= console.width:
        return [line]
    first, *rest = (
        part.plain.rstrip() for part in Text(line).wrap(console, max(console.width - len(GAP), 1))
    )
    return [first, *(GAP + part for part in rest)]


def _grid(
    layout: Layout, prose: Callable[[Iterable[str]], list[str]], styled: Callable[[str, str], str]
) -> Iterator[str]:
    indent = GAP if layout.lifted else ""
    widths = [column_width(column) for column in layout.columns]

    def line(cells: Iterable[tuple[str, str]]) -> str:
        parts = []
        for (text, style), column, width in zip(cells, layout.columns, widths, strict=True):
            padding, drawn = " " * (width - cell_len(text)), styled(text, style)
            parts.append(padding + drawn if column.is_numeric else drawn + padding)
        return (indent + GAP.join(parts)).rstrip()

    if not layout.columns:
        return
    yield line((column.heading, "bold") for column in layout.columns)
    last_group = ""
    for row in range(len(layout.columns[0].cells)):
        if (group := row_name(layout.lifted, row)) != last_group:
            yield from prose([group])
            last_group = group
        yield line((c.cells[row], c.styles.get(c.cells[row], "")) for c in layout.columns)


def markdown_text(text: str) -> str:
    """Escapes text for Markdown, table cells included.

    A word joiner keeps @name and #123 from notifying someone or making a link.
    """
    escaped = re.sub(r"[\\`*_\[\]<>|&~$]|^[-+#]|:(?=//)", r"\\\g<0>", printable(text))
    return re.sub(r"[@#](?=\w)", "\\g<0>&#8288;", escaped).replace("\n", "<br>")


def markdown(table: Table) -> str:
    rows = [
        [markdown_text(column.heading) for column in table.columns],
        ["--:" if column.is_numeric else ":--" for column in table.columns],
        *([markdown_text(cell) for cell in row] for row in table.rows()),
    ]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows if row)
    return "\n\n".join([*map(markdown_text, table.above), grid, *map(markdown_text, table.below)])


def strict_json(document: object) -> str:
    """Returns JSON with null for a number that is not finite, such as 1e999 from a file."""
    return json.dumps(_finite(document), indent=1, allow_nan=False)


def _finite(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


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
    """Returns a case's JSON as one CSV row, with headings such as `params.n` and `interval.low`."""
    row: dict[str, object] = {}
    for key, value in record.items():
        if key.endswith("interval") and isinstance(value, list | tuple | None):
            row[f"{key}.low"], row[f"{key}.high"] = value or (None, None)
        elif isinstance(value, Mapping):
            members = value if key in ("params", "metrics") else flattened(value)
            row |= {f"{key}.{inner}": item for inner, item in members.items()}
        else:
            row[key] = value
    return row
