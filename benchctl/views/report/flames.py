"""Draws a differential flame graph for each case that was profiled."""

from collections import defaultdict

from benchctl.analysis.comparison import Comparison
from benchctl.analysis.profiles import Profile
from benchctl.common.records import Frame
from benchctl.views import units
from benchctl.views.profile import frame_name
from benchctl.views.report.figure import ROW_PX, Figure, Section, colour, plain, short_names

# A box with a smaller share of the call would be too narrow to see.
_MIN_SHARE = 0.002


def flames(comparison: Comparison, heading: str) -> list[Section]:
    names = short_names([outcome.b.case for outcome in comparison.outcomes])
    figures = [
        _flame(o.profile, name) for o, name in zip(comparison.outcomes, names, strict=True) if o.profile
    ]
    note = (
        "Each box is a function or kernel, above its caller, and as wide as its time on the slower side. "
        "Red took more of its own time in B, and green less. Click one to zoom."
    )
    return [Section(heading, [note], figures)] if figures else []


def _flame(profile: Profile, caption: str) -> Figure:
    widths: dict[tuple[Frame, ...], float] = defaultdict(float)
    for stack, times in profile.stacks.items():
        for depth in range(len(stack) + 1):
            widths[stack[:depth]] += max(times)
    shown = [stack for stack, width in widths.items() if width >= _MIN_SHARE * widths[()]]
    ids = {stack: str(number) for number, stack in enumerate(shown)}
    self_times = [profile.stacks.get(stack, (0, 0)) for stack in shown]
    full_s = max(abs(b - a) for a, b in self_times) or 1
    standing_out = {shift.frame for shift in profile.shifts}
    names = [frame_name(stack[-1]) if stack else "the call" for stack in shown]
    trace = {
        "type": "icicle",
        "ids": list(ids.values()),
        "parents": [ids[stack[:-1]] if stack else "" for stack in shown],
        "labels": [plain(stack[-1][0][:80]) if stack else "the call" for stack in shown],
        # Plotly refuses children that outweigh their parent by a rounding error.
        "values": [widths[stack] * (1 - 1e-9 * len(stack)) for stack in shown],
        "branchvalues": "total",
        "tiling": {"orientation": "v", "flip": "y"},
        "marker": {
            "colors": [
                _shade((b - a) / full_s if standing_out.intersection(stack[-1:]) else 0)
                for stack, (a, b) in zip(shown, self_times, strict=True)
            ],
            "line": {"color": colour("page"), "width": 1},
        },
        "textfont": {"color": colour("text")},
        "leaf": {"opacity": 1},
        "hovertext": [
            f"{plain(name)}<br>own time {units.duration(a)} in A, {units.duration(b)} in B"
            for name, (a, b) in zip(names, self_times, strict=True)
        ],
        "hoverinfo": "text",
    }
    height = 40 + ROW_PX * (1 + max(map(len, shown)))
    return Figure([trace], {"height": height, "margin": {"l": 0, "t": 28, "b": 4}}, caption)


def _shade(change: float) -> str:
    """Returns a box's colour. It is translucent, so that it suits either theme."""
    red, green, grey = "225,60,45", "15,160,105", "128,136,148"
    hue = grey
    if change:
        hue = red if change > 0 else green
    return f"rgba({hue},{0.2 + 0.55 * abs(change):.2f})"
