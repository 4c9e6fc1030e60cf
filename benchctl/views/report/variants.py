"""Draws the variants of each piece of work, fastest first, with their times."""

from collections.abc import Sequence

from benchctl.analysis.baseline import variant_groups
from benchctl.analysis.summary import Summary
from benchctl.common.records import Case, value_text
from benchctl.views import units
from benchctl.views.report.figure import ROW_PX, Figure, Result, Section, colour, plain, short_names

# With more tasks than this, the plots against size give a better overview, and this section is left out.
_MAX_PANELS = 12
# The axis is this much longer than the longest bar, so that the bar's text fits beside it.
_ROOM_FOR_TEXT = 1.5


def variants(results: Sequence[Result]) -> list[Section]:
    groups = variant_groups(results[0].summaries) if len(results) == 1 else []
    if not 0 < len(groups) <= _MAX_PANELS:
        return []
    tasks = [
        Case(g[0].case.suite, {k: v for k, v in g[0].case.params.items() if k != "variant"}) for g in groups
    ]
    figures = [_bars(group, name, results[0]) for group, name in zip(groups, short_names(tasks), strict=True)]
    return [
        Section(
            "Variants",
            ["Each variant's median time. The factor in brackets is that time over the fastest variant's."],
            figures,
        )
    ]


def _bars(group: Sequence[Summary], caption: str, result: Result) -> Figure:
    times, rows = [summary.value("seconds") or 0 for summary in group], list(range(len(group)))
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": times,
        "y": rows,
        "marker": {"color": [colour(result.hues[summary.case]) for summary in group]},
        "text": [
            units.duration(time) + (f" ({units.three_digits(time / times[0])}x)" if row else "")
            for row, time in enumerate(times)
        ],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
    }
    names = [plain(value_text(summary.case.params["variant"])) for summary in group]
    layout = {
        "height": 36 + ROW_PX * len(group),
        "margin": {"b": 12},
        "xaxis": {"visible": False, "range": [0, _ROOM_FOR_TEXT * times[-1]], "fixedrange": True},
        "yaxis": {
            "tickvals": rows,
            "ticktext": names,
            "autorange": "reversed",
            "fixedrange": True,
            "showgrid": False,
        },
    }
    return Figure([trace], layout, caption, is_wide=False)
