"""Prints a command's result in the format that was asked for."""

from collections.abc import Sequence
from typing import Any, Protocol

from benchctl.common.notices import Notice
from benchctl.views import rendering
from benchctl.views.progress import say, warn
from benchctl.views.table import Table


class Answer(Protocol):
    @property
    def notices(self) -> Sequence[Notice]: ...

    def document(self) -> dict[str, Any]: ...

    def tables(self) -> list[Table]: ...


def preface(notices: Sequence[Notice], hint: str | None) -> None:
    """Warnings and hints come first, so that the answer is the last thing on the screen."""
    for notice in notices:
        warn(notice)
    if hint:
        say(hint)


def emit(answer: Answer, style: str, hint: str | None = None) -> None:
    preface(answer.notices, hint)
    if style == "json":
        print(rendering.strict_json(answer.document()), flush=True)
    elif style == "csv":
        print(rendering.csv_text(list(map(rendering.flattened, _rows(answer.document())))), flush=True)
    elif style == "markdown":
        # It will be read far from the terminal, so the notices travel with it.
        quoted = [f"> **Warning:** {rendering.markdown_text(notice.message)}" for notice in answer.notices]
        print("\n\n".join([*map(rendering.markdown, answer.tables()), *quoted]), flush=True)
    else:
        for position, table in enumerate(answer.tables()):
            print(end="\n" if position else "")
            rendering.print_table(table)


def _rows(document: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns a row for each case, or in a history for each of its points."""
    cases = document.get("cases", [document])
    if "commits" not in document:
        return list(cases)
    return [
        {"name": case["name"], "params": case["params"], **point}
        for case in cases
        for point in case["points"]
    ]
