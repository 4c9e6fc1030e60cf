"""Draws time and memory against size, on logarithmic axes."""

from collections.abc import Iterator, Sequence
from functools import partial

from benchctl.analysis.summary import Summary
from benchctl.common.records import NAME_AXIS, value_text
from benchctl.views import units
from benchctl.views.report import figure, sizes
from benchctl.views.report.figure import Figure, Result, Section, Spec, colour, plain
from benchctl.views.table import Column, factored

# Each panel is a separate plot, and many more would make the page slow to open.
_MAX_PANELS = 60
_DASHES = ("solid", "dash", "dot", "dashdot")
_SYMBOLS = ("circle", "diamond-open", "square-open", "x-thin-open", "triangle-up-open", "cross-thin-open")
# More names than this would overlap under a panel.
_MAX_NAMED_TICKS = 4
_Point = tuple[int, Summary]
"""A point holds the number of a result, and one of that result's cases."""


def against_size(
    results: Sequence[Result], what: str, metrics: Sequence[str], x: str | None, series: str | None
) -> Section:
    """Returns the section on the quantity `what`, from the first of `metrics` that the results hold."""
    everything = [(number, summary) for number, result in enumerate(results) for summary in result.summaries]
    metric = next((m for m in metrics if any(s.value(m) is not None for _, s in everything)), None)
    if metric is None:
        return Section(what, [f"No {what.lower()} was recorded."])
    known = [(number, s) for number, s in everything if s.value(metric) is not None]
    resolved = [(n, s) for n, s in known if not _is_below_resolution(s, metric)]
    points = [(number, s) for number, s in resolved if figure.fits_log_axis(s.value(metric) or 0)]
    notes = [] if metric in ("seconds", "peak_extra_bytes") else [f"By {metric}."]
    if points:
        notes.append("A point is a median, and its bar spans the lowest and the highest process.")
    if unresolved := len(known) - len(resolved):
        notes.append(f"Not drawn: {units.counted(unresolved, 'case')} with a peak too small to be measured.")
    if zeros := len(resolved) - len(points):
        notes.append(f"Not drawn: {units.counted(zeros, 'case')} at zero, which a logarithmic axis lacks.")
    panels: list[Figure] = []
    sizeless: list[_Point] = []
    # The plan rests on all good cases, so that time and memory have the same lines.
    for family in sizes.families([summary for _, summary in everything if summary.good_trials]):
        plan, cases = sizes.plan(family, x, series), {summary.case for summary in family}
        own = [point for point in points if point[1].case in cases]
        sizeless += [point for point in own if not (plan and sizes.size_of(point[1], plan.x))]
        if plan and (sized := [point for point in own if sizes.size_of(point[1], plan.x)]):
            panels += _panels(sized, plan, metric, results)
    notes += figure.left_out_note(len(panels), _MAX_PANELS, "panels (see --x and --series)")
    if sizeless:
        notes.append(f"{'Some' if panels else 'The'} cases have no size, and are drawn by name.")
        notes += figure.left_out_note(len(sizeless), figure.MOST_ROWS, "cases")
    figures = [*panels[:_MAX_PANELS], *_by_name(sizeless, metric, results)]
    return Section(f"{what} against size" if panels else what, notes, figures)


def _is_below_resolution(summary: Summary, metric: str) -> bool:
    return metric == "peak_extra_bytes" and (summary.value(metric) or 0) < summary.resolution_bytes


def _spelled(summary: Summary, axes: Sequence[str]) -> str:
    params = sizes.params_of(summary)
    bare = ("suite", NAME_AXIS, "backend", "variant")
    return " ".join(f"{'' if a in bare else f'{a}='}{value_text(params[a])}" for a in axes if a in params)


def _panels(
    points: Sequence[_Point], plan: sizes.Plan, metric: str, results: Sequence[Result]
) -> Iterator[Figure]:
    panels: dict[str, dict[tuple[str, int], list[Summary]]] = {}
    colours: dict[str, int] = {}
    for number, summary in points:
        line = _spelled(summary, plan.series)
        colours.setdefault(line, results[number].hues[summary.case])
        named = []
        if summary.case.title is None:
            named = ["suite"]
        elif NAME_AXIS not in plan.series:
            named = [NAME_AXIS]
        caption = _spelled(summary, list(dict.fromkeys([*named, *plan.panels])))
        panels.setdefault(caption, {}).setdefault((line, number), []).append(summary)
    short = dict(zip(colours, factored(Column("", list(colours)))[0].cells, strict=True))
    for caption, lines in panels.items():
        traces = []
        for (line, number), summaries in lines.items():
            name = f"{short[line]} ({results[number].name})" if len(results) > 1 and line else short[line]
            name = name or (results[number].name if len(results) > 1 else "")
            # Lines of one colour, as of a variant on two backends, differ in their dashes and symbols.
            alike = [other for other, hue in colours.items() if hue == colours[line]]
            style = alike.index(line) * len(results) + number
            traces.append(_line(summaries, plan, metric, name, colours[line] if line else number, style))
        x_axis = figure.log_axis((x for trace in traces for x in trace["x"]), _size_text)
        y_axis = figure.log_axis(
            (y for trace in traces for y in trace["y"]), partial(units.figure, metric=metric)
        )
        if plan.tied:
            x_axis |= _named_ticks([summary for summaries in lines.values() for summary in summaries], plan)
        has_legend = any(trace["name"] for trace in traces)
        layout = {
            "xaxis": {**x_axis, "title": {"text": plain(plan.x)}},
            "yaxis": y_axis,
            "height": 340 + 10 * len(traces),
            "showlegend": has_legend,
        }
        yield Figure(traces, layout, caption, is_wide=False)


def _named_ticks(summaries: Sequence[Summary], plan: sizes.Plan) -> Spec:
    names = {sizes.size_of(summary, plan.x) or 0: _spelled(summary, plan.tied) for summary in summaries}
    texts = [f"{_size_text(size)}<br>{plain(figure.shortened(name, 24))}" for size, name in names.items()]
    return (
        {"tickvals": list(names), "ticktext": texts, "ticklabeloverflow": "allow"}
        if len(names) <= _MAX_NAMED_TICKS
        else {}
    )


def _size_text(size: float) -> str:
    for suffix, scale in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if size >= max(scale, 1e4):
            return f"{size / scale:.4g}{suffix}"
    return f"{size:g}"


def _line(
    summaries: Sequence[Summary], plan: sizes.Plan, metric: str, name: str, hue: int, style: int
) -> Spec:
    ordered = sorted(summaries, key=lambda summary: sizes.size_of(summary, plan.x) or 0)
    return {
        "name": plain(figure.shortened(name, 48)),
        "mode": "markers" if plan.tied else "lines+markers",
        "x": [sizes.size_of(summary, plan.x) for summary in ordered],
        "y": [summary.value(metric) for summary in ordered],
        "error_y": _bars(ordered, metric, hue),
        "line": {"color": colour(hue), "width": 1.5, "dash": _DASHES[style % len(_DASHES)]},
        **_dots(ordered, metric, hue, style),
    }


def _bars(summaries: Sequence[Summary], metric: str, hue: int) -> Spec:
    medians = [summary.value(metric) or 0 for summary in summaries]
    figures = [summary.process_figures(metric) for summary in summaries]
    return {
        "array": [max(max(own) - median, 0) for own, median in zip(figures, medians, strict=True)],
        "arrayminus": [max(median - min(own), 0) for own, median in zip(figures, medians, strict=True)],
        "color": colour(hue),
        "thickness": 1.5,
        "width": 0,
    }


def _dots(summaries: Sequence[Summary], metric: str, hue: int, style: int) -> Spec:
    return {
        "marker": {
            "color": colour(hue),
            "size": 8,
            "line": {"width": 1.5, "color": colour(hue)},
            "symbol": _SYMBOLS[style % len(_SYMBOLS)],
        },
        "hovertext": [f"{plain(s.case.name)}<br>{units.figure(s.value(metric), metric)}" for s in summaries],
        "hoverinfo": "text",
    }


def _by_colour(points: Sequence[_Point], results: Sequence[Result]) -> dict[tuple[int, int], list[Summary]]:
    groups: dict[tuple[int, int], list[Summary]] = {}
    for number, summary in points:
        groups.setdefault((number, figure.hue_of(results, number, summary.case)), []).append(summary)
    return groups


def _by_name(points: Sequence[_Point], metric: str, results: Sequence[Result]) -> list[Figure]:
    if not points:
        return []
    row_of = {case: row for row, case in enumerate(dict.fromkeys(summary.case for _, summary in points))}

    def traces(rows: range) -> list[Spec]:
        specs = []
        for (number, hue), summaries in _by_colour(points, results).items():
            if shown := [summary for summary in summaries if row_of[summary.case] in rows]:
                where = {"x": [s.value(metric) for s in shown], "y": [row_of[s.case] for s in shown]}
                marks = {"error_x": _bars(shown, metric, hue), **_dots(shown, metric, hue, number)}
                specs.append({"name": plain(results[number].name), "mode": "markers", **where, **marks})
        return specs

    axis = figure.log_axis((s.value(metric) or 1 for _, s in points), partial(units.figure, metric=metric))
    layout = {"xaxis": axis, "showlegend": len(results) > 1}
    return figure.row_figures(figure.short_names(list(row_of)), traces, layout)
