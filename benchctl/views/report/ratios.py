"""Draws each case's ratio between two results, with its interval."""

import math

from benchctl.analysis.comparison import Comparison
from benchctl.analysis.verdicts import Outcome
from benchctl.views import units
from benchctl.views.report import figure
from benchctl.views.report.figure import Section, Spec, colour, plain

_HUES = {"slower": "bad", "faster": "good", "same": "muted", "unclear": "doubt"}


def ratios(comparison: Comparison, name_a: str, name_b: str) -> Section:
    heading = f"{name_b} over {name_a}"
    outcomes = [
        outcome for outcome in comparison.outcomes if figure.fits_log_axis(outcome.estimate.ratio or 0)
    ]
    outcomes.sort(key=lambda outcome: -abs(math.log(_ratio(outcome))))
    if not outcomes:
        return Section(heading, ["No case has a ratio."])
    names = figure.short_names([outcome.b.case for outcome in outcomes])
    band = (1 / (1 + comparison.threshold), 1 + comparison.threshold)
    # A very wide interval runs off the edge, so that it does not squeeze all the others.
    extent = [min(max(bound, _ratio(o) / 4), _ratio(o) * 4) for o in outcomes for bound in _bounds(o)]
    shade = {
        "type": "rect",
        "x0": band[0],
        "x1": band[1],
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "layer": "below",
    }
    layout = {
        "xaxis": figure.log_axis([*band, *extent], lambda ratio: f"{ratio:.4g}x", min_span=0.08),
        "shapes": [{**shade, "fillcolor": colour("grid"), "line": {"width": 0}}, figure.line_at("x", 1)],
        "showlegend": True,
    }

    def traces(rows: range) -> list[Spec]:
        by_verdict: dict[str, dict[int, Outcome]] = {}
        for row in rows:
            by_verdict.setdefault(outcomes[row].verdict, {})[row] = outcomes[row]
        return [_trace(verdict, by_row) for verdict, by_row in by_verdict.items()]

    what = "time" if comparison.metric.name == "seconds" else comparison.metric.name
    notes = [
        f"Each dot is B's {what} over A's, with its 95% interval. The grey band is the threshold. "
        "A hollow dot has no interval.",
        *figure.left_out_note(len(outcomes), figure.MOST_ROWS, "cases"),
    ]
    figures = figure.row_figures(names, traces, layout)
    # Among more cases than one plot holds, the table's filter is the quicker way to a case.
    return Section(heading, notes, figures, leads_with_tables=len(figures) > 1)


def _ratio(outcome: Outcome) -> float:
    return outcome.estimate.ratio or 1


def _bounds(outcome: Outcome) -> tuple[float, float]:
    return outcome.estimate.interval or (_ratio(outcome), _ratio(outcome))


def _trace(verdict: str, by_row: dict[int, Outcome]) -> Spec:
    hue, outcomes = colour(_HUES.get(verdict, "muted")), by_row.values()
    return {
        "name": verdict,
        "mode": "markers",
        "x": [_ratio(outcome) for outcome in outcomes],
        "y": list(by_row),
        "error_x": {
            "array": [_bounds(outcome)[1] - _ratio(outcome) for outcome in outcomes],
            "arrayminus": [_ratio(outcome) - _bounds(outcome)[0] for outcome in outcomes],
            "color": hue,
            "width": 0,
        },
        "marker": {
            "color": hue,
            "size": 8,
            "symbol": ["circle" if outcome.estimate.interval else "circle-open" for outcome in outcomes],
        },
        "hovertext": [
            f"{plain(o.b.case.name)}<br>{units.ratio(o.estimate.ratio)} {units.interval(o.estimate.interval)}"
            for o in outcomes
        ],
        "hoverinfo": "text",
    }
