"""Prints a command's result in the format that was asked for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from benchctl.views import rendering
from benchctl.views.progress import warn
from benchctl.views.table import Table


def emit(
    style: str, document: Mapping[str, Any], tables: Callable[[], Sequence[Table]], warnings: Sequence[str]
) -> None:
    if style == "json":
        print(rendering.strict_json(document), flush=True)
    elif style == "csv":
        print(rendering.csv_text([rendering.flattened(case) for case in document["cases"]]), flush=True)
    elif style == "markdown":
        # It will be read far from the terminal, so the warnings travel with it.
        quoted = [f"> **Warning:** {rendering.markdown_text(warning)}" for warning in warnings]
        print("\n\n".join([*map(rendering.markdown, tables()), *quoted]), flush=True)
    else:
        for position, table in enumerate(tables()):
            print(end="\n" if position else "")
            rendering.print_table(table)
    for warning in warnings:
        warn(warning)
