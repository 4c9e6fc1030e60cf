"""Prints a command's result in the format that was asked for."""

from typing import TYPE_CHECKING

from benchctl.views import rendering
from benchctl.views.progress import warn

if TYPE_CHECKING:
    from benchctl.commands.compare import Compared
    from benchctl.commands.show import Shown


def emit(found: "Shown | Compared", style: str) -> None:
    if style == "json":
        print(rendering.strict_json(found.document()), flush=True)
    elif style == "csv":
        print(
            rendering.csv_text([rendering.flattened(case) for case in found.document()["cases"]]), flush=True
        )
    elif style == "markdown":
        # It will be read far from the terminal, so the warnings travel with it.
        quoted = [f"> **Warning:** {rendering.markdown_text(warning)}" for warning in found.warnings]
        print("\n\n".join([*map(rendering.markdown, found.tables()), *quoted]), flush=True)
    else:
        for position, table in enumerate(found.tables()):
            print(end="\n" if position else "")
            rendering.print_table(table)
    for warning in found.warnings:
        warn(warning)
