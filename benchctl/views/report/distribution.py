"""Draws how the samples of each case lie around its median."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from benchctl.analysis.summary import Summary
from benchctl.views import units
from benchctl.views.report import figure
from benchctl.views.report.figure import Result, Section, Spec, colour, plain

# A shape is drawn from percentiles, so that the page's size does not grow with the samples.
_MAX_QUANTILES = 101
# More dots than this would hide the shape.
_MAX_DOTS = 30
# Fewer samples than this give no meaningful density, so they are drawn as dots.
_MIN_SAMPLES_FOR_SHAPE = 8


@dataclass(frozen=True)
class _Row:
    name: str
    result: int
    hue: int
    median_s: float
    quantiles_s: Sequence[float]
    dots_s: Sequence[float]

    def logs(self, seconds: Sequence[float]) -> list[float]:
        return [round(math.log10(value) - math.log10(self.median_s), 5) for value in seconds]


def distributions(results: Sequence[Result]) -> Section:
    heading = "Distribution"
    rows = _rows(results)
    bare = sum(len(_samples(s)) == 1 for result in results for s in result.summaries)
    notes = (
        [f"Not drawn: {units.counted(bare, 'case')} with a single value or a bare summary."] if bare else []
    )
    if not rows:
        return Section(heading, notes or ["There are no samples to draw."])
    notes.insert(
        0,
        "Each case's samples, relative to its own median. Dots are trials, or the samples if those are few. "
        "The axis leaves out the farthest few samples; double-click to see them.",
    )
    central = [row.logs([*row.dots_s, *_central(row.quantiles_s)]) for row in rows]
    axis = figure.change_axis((10 ** max(-99, min(x, 99)) for x in chain([0], *central)), 0.02)
    # Plotly estimates a density from the values as given, so it gets logarithms on a linear axis.
    axis |= {"type": "linear", "tickvals": [math.log10(tick) for tick in axis["tickvals"]]}

    def traces(chosen: range) -> list[Spec]:
        return [
            trace
            for number, result in enumerate(results)
            for trace in _traces({n: rows[n] for n in chosen if rows[n].result == number}, result.name)
        ]

    layout = {"xaxis": axis, "shapes": [figure.line_at("x", 0)], "showlegend": len(results) > 1}
    names = [f"{row.name}  ·  {units.duration(row.median_s)}" for row in rows]
    notes += figure.left_out_note(len(rows), figure.MOST_ROWS, "cases")
    return Section(heading, notes, figure.row_figures(names, traces, layout))


def _central(quantiles_s: Sequence[float]) -> Sequence[float]:
    tail = len(quantiles_s) // 20
    return quantiles_s[tail : len(quantiles_s) - tail]


def _samples(summary: Summary) -> list[float]:
    return [s for trial in summary.good_trials for s in trial.samples or [trial.seconds or 0] if s > 0]


def _rows(results: Sequence[Result]) -> list[_Row]:
    """Returns the rows in an order that puts the same case of several results side by side."""
    cases = list(dict.fromkeys(summary.case for result in results for summary in result.summaries))
    by_case = [{summary.case: summary for summary in result.summaries} for result in results]
    rows = []
    for case, name in zip(cases, figure.short_names(cases), strict=True):
        for number, summaries in enumerate(by_case):
            summary = summaries.get(case)
            if summary and (median_s := summary.value("seconds")) and len(samples := _samples(summary)) > 1:
                quantiles = units.thinned(sorted(samples), _MAX_QUANTILES)
                trials = sorted(trial.seconds for trial in summary.good_trials if trial.seconds)
                dots = quantiles if len(samples) < _MIN_SAMPLES_FOR_SHAPE else trials
                hue = figure.hue_of(results, number, case)
                rows.append(_Row(name, number, hue, median_s, quantiles, units.thinned(dots, _MAX_DOTS)))
    return rows


def _shape(row: _Row, y: int) -> Spec:
    return {
        "type": "violin",
        "orientation": "h",
        "x": row.logs(row.quantiles_s),
        "y0": y,
        "width": 0.85,
        "points": False,
        "spanmode": "hard",
        "line": {"color": colour(row.hue), "width": 1},
        "opacity": 0.6,
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _traces(rows: dict[int, _Row], name: str) -> list[Spec]:
    dots = {
        "name": plain(name),
        "mode": "markers",
        "x": [x for row in rows.values() for x in row.logs(row.dots_s)],
        "y": [y for y, row in rows.items() for _ in row.dots_s],
        "hovertext": [
            f"{plain(row.name)}<br>{units.duration(s)}" for row in rows.values() for s in row.dots_s
        ],
        "hoverinfo": "text",
        "marker": {"color": [colour(row.hue) for row in rows.values() for _ in row.dots_s], "size": 5},
    }
    return [
        *(_shape(row, y) for y, row in rows.items() if len(row.quantiles_s) >= _MIN_SAMPLES_FOR_SHAPE),
        dots,
    ]
