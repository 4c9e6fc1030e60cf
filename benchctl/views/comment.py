"""Writes a comparison as a pull-request comment."""

from collections.abc import Sequence

from benchctl.analysis.comparison import Comparison
from benchctl.views import units
from benchctl.views.comparison import by_importance, headline
from benchctl.views.rendering import markdown, markdown_text, printable
from benchctl.views.table import Table

# GitHub refuses a comment of over 65,536 characters.
_MAX_COMMENT_CHARACTERS = 60_000


def pull_request_comment(
    comparison: Comparison, table: Table, settling: str | None, gate_failures: Sequence[str]
) -> str:
    """Returns the answer first, and then the cases that need a look.

    Cases that are the same are folded away.
    """
    outcomes = by_importance(comparison)
    notable = [
        row
        for row, o in enumerate(outcomes)
        if o.verdict != "same" or (o.memory and o.memory.verdict != "same")
    ]
    rest = sorted(set(range(len(outcomes))).difference(notable))
    notes = [
        *(line for line in table.below if line != headline(comparison)),
        *(f"gate: {failure}" for failure in gate_failures),
    ]
    head = [f"### benchctl: {markdown_text(headline(comparison))}", *map(markdown_text, table.above)]
    tail = [
        *map(markdown_text, notes),
        *(f"> **Warning:** {markdown_text(notice.message)}" for notice in comparison.notices),
        *(["To settle what is unclear:", _code_block(settling)] if settling else []),
    ]
    shown = [_markdown_rows(table, notable or rest)] if outcomes else []
    if notable and rest:
        summary = f"<summary>{units.counted(len(rest), 'case')} the same</summary>"
        folded = f"<details>{summary}\n\n{_markdown_rows(table, rest)}\n\n</details>"
        tail.append(folded)
    comment = "\n\n".join([*head, *shown, *tail])
    if len(comment) <= _MAX_COMMENT_CHARACTERS:
        return comment
    cut = comment[:_MAX_COMMENT_CHARACTERS].rpartition("\n")[0]
    return f"{cut}\n\nThe rest is too long for a comment; --format csv has every case."


def _markdown_rows(table: Table, rows: Sequence[int]) -> str:
    return markdown(Table([], table.with_rows(rows).columns))


def _code_block(text: str) -> str:
    """Returns an indented code block, because unlike a fenced one, no text inside it can close it."""
    return "\n".join(f"    {line}" for line in printable(text).splitlines())
