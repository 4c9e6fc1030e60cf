"""Holds what the plots share. A figure is plain data in Plotly's schema, which the page's script draws."""

import html
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchctl.analysis.summary import Summary
from benchctl.common.records import LARGEST, Case, Run
from benchctl.views.rendering import printable
from benchctl.views.table import Table, label

Spec = dict[str, Any]

SHARED_TEXT = {"shared": True}
# page.css defines this many colours for series, which is as many as readers can tell apart.
COLOUR_COUNT = 8
# A longer label would leave too little width for the plot.
_MAX_LABEL_CHARACTERS = 84
# A row of this height holds one line of text.
ROW_PX = 24
# This many rows fit on a screen together with their axis.
_ROWS_PER_FIGURE = 40
MOST_ROWS = 2000
"""Rows are limited, because a browser would take minutes to draw many more."""


@dataclass(frozen=True)
class Result:
    name: str
    run: Run
    summaries: Sequence[Summary]
    hues: Mapping[Case, int]
    """Each case has one colour wherever the page tells cases apart by colour."""


def hue_of(results: Sequence[Result], number: int, case: Case) -> int:
    """Where several results share a plot's rows, the colour tells those apart instead."""
    return number if len(results) > 1 else results[number].hues[case]


@dataclass(frozen=True)
class Figure:
    traces: Sequence[Spec]
    layout: Spec
    caption: str = ""
    is_wide: bool = True


@dataclass(frozen=True)
class Section:
    heading: str
    notes: Sequence[str]
    figures: Sequence[Figure] = ()
    tables: Sequence[Table] = ()
    shared_text: Sequence[str] = ()
    """SHARED_TEXT stands for this text in the section's figures, so that the page holds it only once."""
    leads_with_tables: bool = False


def colour(key: int | str) -> str:
    """Returns the name of a variable in page.css, so that the colour follows the theme."""
    return f"--series-{key % COLOUR_COUNT}" if isinstance(key, int) else f"--{key}"


def plain(text: str) -> str:
    """Escapes text, because Plotly reads tags and entities in every label."""
    return html.escape(printable(text).replace("\n", " "), quote=False)


def shortened(text: str, longest: int = _MAX_LABEL_CHARACTERS) -> str:
    """Cuts the middle from a long name. More of the end is kept, because it tells cases apart more often."""
    return text if len(text) <= longest else f"{text[: longest // 4]}…{text[-3 * longest // 4 :]}"


def short_names(cases: Sequence[Case]) -> list[str]:
    labels = label([(case.suite, case.params) for case in cases])
    return [labels.short_name(row) for row in range(len(cases))]


def fits_log_axis(value: float) -> bool:
    return 1 / LARGEST < value < LARGEST


def log_axis(values: Iterable[float], spell: Callable[[float], str], min_span: float = 0.3) -> Spec:
    """Returns a logarithmic axis that holds `values`.

    It spans at least `min_span` decades, so that a difference that does not matter cannot fill the plot.
    """
    logs = [math.log10(value) for value in values]
    span = max(logs) - min(logs)
    padding = 0.06 * span + max(min_span - span, 0) / 2
    low, high = max(min(logs) - padding, -300), min(max(logs) + padding, 300)
    ticks = _ticks(low, high)
    return {
        "type": "log",
        "range": [low, high],
        "tickvals": ticks,
        "ticktext": [plain(spell(t)) for t in ticks],
    }


def _ticks(low: float, high: float) -> list[float]:
    # A range this narrow holds too few of the ticks 1, 2 and 5, so its ticks are evenly spaced.
    if high - low < 0.9:
        rough = (10**high - 10**low) / 7
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        return [step * n for n in range(math.ceil(10**low / step), math.floor(10**high / step) + 1)]
    factors = (1, 2, 5) if high - low < 2.2 else (1,)
    decades = range(math.floor(low), math.ceil(high) + 1, math.ceil((high - low) / 7))
    return [factor * 10.0**decade for decade in decades for factor in factors]


def change_axis(ratios: Iterable[float], min_span: float) -> Spec:
    """Returns an axis of ratios that has percentages throughout, or factors if a ratio is large."""
    ratios = list(ratios)
    is_small = all(0.5 < ratio < 2 for ratio in ratios)
    return log_axis(ratios, _as_percentage if is_small else "{:.3g}x".format, min_span)


def _as_percentage(ratio: float) -> str:
    percent = round(100 * (ratio - 1), 3)
    return f"{percent:+g}%" if percent else "0%"


def line_at(axis: str, value: float) -> Spec:
    across = "y" if axis == "x" else "x"
    ends = {f"{axis}0": value, f"{axis}1": value, f"{across}0": 0, f"{across}1": 1, f"{across}ref": "paper"}
    return {"type": "line", "layer": "below", "line": {"color": colour("muted"), "width": 1}, **ends}


def row_figures(names: Sequence[str], traces_of: Callable[[range], list[Spec]], layout: Spec) -> list[Figure]:
    """Draws a row for each name, at y = its position. Long lists are split, so an axis is always in sight."""
    names = [shortened(name) for name in names[:MOST_ROWS]]
    margin = {"l": round(20 + 6.5 * max(map(len, names), default=0)), "t": 30, "b": 44}
    figures = []
    for start in range(0, len(names), _ROWS_PER_FIGURE):
        rows = range(start, min(start + _ROWS_PER_FIGURE, len(names)))
        y_axis = {
            "tickvals": list(rows),
            "ticktext": [plain(names[row]) for row in rows],
            "range": [rows.stop - 0.4, start - 0.6],
            "fixedrange": True,
        }
        size = {"height": margin["t"] + margin["b"] + 6 + ROW_PX * len(rows), "margin": margin}
        figures.append(Figure(traces_of(rows), {**layout, **size, "yaxis": y_axis}))
    return figures


def left_out_note(count: int, most: int, noun: str) -> list[str]:
    return [f"Only the first {most:,} of {count:,} {noun} are drawn."] if count > most else []
