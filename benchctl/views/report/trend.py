"""Draws a history's page: the steps, and then each case over the commits."""

from dataclasses import replace

from benchctl.storage.history import History, Series
from benchctl.views import units
from benchctl.views.history import ShownHistory
from benchctl.views.report import figure
from benchctl.views.report.figure import Figure, Section, Spec, colour, plain

# More commit ids than this would overlap under a narrow panel.
_MAX_TICKS = 4
# The markers of more commits than this would hide the line and its band.
_MAX_MARKERS = 60


def trend_title(history: History) -> str:
    suites = ", ".join(dict.fromkeys(series.suite for series in history.cases))
    return f"{suites}: {history.commits[0].date} to {history.commits[-1].date}"


def trend_sections(shown: ShownHistory) -> list[Section]:
    history = shown.history
    names = figure.short_names([series.case for series in history.cases])
    stepped_first = sorted(zip(history.cases, names, strict=True), key=lambda named: not named[0].steps)
    figures = [replace(_trend(history, series), caption=name) for series, name in stepped_first]
    note = "Each commit over the first, with its 95% band. A line marks a confirmed step."
    commits = [
        f"{entry.commit[:8]}, {entry.date}<br>{plain(entry.subject[:100])}" for entry in history.commits
    ]
    return [
        Section("Steps", [], tables=[shown.step_table()]),
        Section("Trends", [note], figures, shared_text=commits),
        Section("Cases", [], tables=[shown.overall_table()]),
    ]


def _trend(history: History, series: Series) -> Figure:
    places = {entry.commit: place for place, entry in enumerate(history.commits)}
    points = {point.commit: (point.ratio, *point.interval) for point in series.points}
    ratios, lows, highs = (
        [float(f"{points[commit][part]:.4g}") if commit in points else None for commit in places]
        for part in range(3)
    )
    edge = {"mode": "lines", "line": {"width": 0}, "hoverinfo": "skip", "connectgaps": True}
    traces: list[Spec] = [
        {**edge, "y": lows},
        {**edge, "y": highs, "fill": "tonexty", "fillcolor": colour("band")},
        {
            "y": ratios,
            "mode": "lines+markers" if len(places) <= _MAX_MARKERS else "lines",
            "line": {"color": colour(0), "width": 1.5},
            "marker": {"size": 5},
            "connectgaps": True,
            "text": figure.SHARED_TEXT,
            "hovertemplate": "%{y:.3f}x at %{text}<extra></extra>",
        },
    ]
    ticks = units.thinned(range(len(places)), _MAX_TICKS)
    hues = {"slower": colour("bad"), "faster": colour("good")}
    steps = [
        {
            **figure.line_at("x", places[step.after] - 0.5),
            "line": {"color": hues.get(step.verdict, colour("muted")), "width": 2},
        }
        for step in series.steps
    ]
    layout = {
        "height": 220,
        "margin": {"t": 26},
        "showlegend": False,
        "hovermode": "x",
        "xaxis": {"tickvals": ticks, "ticktext": [plain(history.commits[at].commit[:7]) for at in ticks]},
        "yaxis": figure.change_axis([point.ratio for point in series.points], min_span=0.1),
        "shapes": steps,
    }
    return Figure(traces, layout, is_wide=False)
