"""Shortens a large comparison's table to the rows that need a look."""

from dataclasses import replace

from benchctl.analysis.comparison import Comparison
from benchctl.analysis.outcome import Outcome
from benchctl.views.comparison import by_importance
from benchctl.views.table import Table

# A table with more rows than this no longer fits on a screen together with its notes.
_MOST_UNFOLDED = 30
# The unclear cases come in the order of their estimated change, so the first few are those that matter.
_MOST_UNCLEAR = 10


def folded(table: Table, comparison: Comparison) -> Table:
    outcomes = by_importance(comparison)
    if len(outcomes) <= _MOST_UNFOLDED or comparison.ranking:
        return table
    same, unclear = (
        [row for row, o in enumerate(outcomes) if o.verdict == verdict and not _has_other_news(o)]
        for verdict in ("same", "unclear")
    )
    hidden = {"same": same, "more unclear": unclear[_MOST_UNCLEAR:]}
    if not (counts := " and ".join(f"{len(rows)} {kind}" for kind, rows in hidden.items() if rows)):
        return table
    shown = sorted(set(range(len(outcomes))).difference(*hidden.values()))
    note = f"not listed: {counts}; --format csv lists every case"
    return replace(table, columns=table.with_rows(shown).columns if shown else [], below=[note, *table.below])


def _has_other_news(outcome: Outcome) -> bool:
    return bool(outcome.memory and outcome.memory.verdict != "same") or outcome.outputs[0] == "different"
