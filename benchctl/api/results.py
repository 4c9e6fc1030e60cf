"""What the library returns: the command's JSON as attributes, and its table as text and HTML."""

import json
from collections.abc import Iterator
from html import escape
from types import SimpleNamespace
from typing import Any

from rich.console import Console

from benchctl.commands.compare import Compared
from benchctl.commands.show import Shown
from benchctl.views.rendering import printable, strict_json, table_text
from benchctl.views.table import Table


class _Answer:
    cases: list[Any]
    warnings: list[str]

    def __init__(self, answer: Shown | Compared) -> None:
        self._json, self._tables = strict_json(answer.document()), answer.tables()
        self._notes = [f"warning: {notice.message}" for notice in answer.notices]
        document = self.to_dict()
        vars(self).update(document, cases=[SimpleNamespace(**case) for case in document["cases"]])

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--format json`."""
        return dict(json.loads(self._json))

    def __repr__(self) -> str:
        console = Console(force_terminal=False, force_jupyter=False)
        tables = "\n\n".join(table_text(table, console, must_fit=False) for table in self._tables)
        return "\n".join([tables, *map(printable, self._notes)])

    def _repr_html_(self) -> str:
        return "".join([*(part for table in self._tables for part in _html(table)), *map(_line, self._notes)])


class Result(_Answer):
    def __init__(self, shown: Shown, name: str) -> None:
        super().__init__(shown)
        self._run, self._name = shown.run, name


class Verdicts(_Answer):
    def __init__(self, compared: Compared) -> None:
        super().__init__(compared)
        self.gate_failures = list(compared.gate_failures)
        if compared.no_answer:
            self.gate_failures.append(compared.no_answer)
        self._notes += [f"gate: {failure}" for failure in self.gate_failures]


def _html(table: Table) -> Iterator[str]:
    aligns = ["right" if column.is_numeric else "left" for column in table.columns]
    yield from map(_line, table.above)
    yield '<table class="tex2jax_ignore mathjax_ignore">'  # A notebook would otherwise typeset $text$.
    for tag, row in [
        ("th", [column.heading for column in table.columns]),
        *(("td", r) for r in table.rows()),
    ]:
        cells = zip(row, aligns, strict=True)
        yield (
            "<tr>" + "".join(f'<{tag} style="text-align:{a}">{_text(c)}</{tag}>' for c, a in cells) + "</tr>"
        )
    yield "</table>"
    yield from map(_line, table.below)


def _line(text: str) -> str:
    return f'<div class="tex2jax_ignore mathjax_ignore">{_text(text)}</div>'


def _text(text: str) -> str:
    return escape(printable(text)).replace("\n", "<br>")
