"""Draws the times in order of execution, because a move that all cases share is the machine's drift."""

from collections.abc import Sequence
from statistics import median

from benchctl.common.records import Case
from benchctl.views import units
from benchctl.views.report import figure
from benchctl.views.report.figure import Figure, Result, Section, colour, plain

# More dots than this would enlarge the page and show nothing new.
_MAX_DOTS = 2000
# The trend line joins the medians of at most this many stretches, so that it shows drift and not noise.
_MAX_STRETCHES = 30
# A median needs three values to ignore an outlier.
_MIN_STRETCH_LENGTH = 3


def in_order(results: Sequence[Result]) -> Section:
    notes, figures = [], []
    for number, result in enumerate(results):
        if not (ratios := _relative_times(result)):
            notes.append(f"{result.name} has a single value for each case, which shows no drift.")
            continue
        figures.append(_figure(ratios, results, number))
        if all(trial.started_s is None for trial in result.run.trials):
            notes.append(f"{result.name} does not say when its trials ran, so they are in the file's order.")
    if figures:
        notes.insert(
            0,
            "Each time is relative to its case's median. If the line wanders, so did the machine's speed.",
        )
    return Section("Time in order of execution", notes, figures)


def _relative_times(result: Result) -> list[tuple[Case, float]]:
    """Returns each trial's time over its case's median, or each sample's if the case has a single trial."""
    known = {
        summary.case: (summary.value("seconds"), len(summary.good_trials)) for summary in result.summaries
    }
    ratios: list[tuple[Case, float]] = []
    for trial in result.run.trials:
        median_s, trial_count = known[trial.case]
        if trial.status == "ok" and median_s and (trial_count > 1 or len(trial.samples) > 1):
            times = [trial.seconds or 0] if trial_count > 1 else units.thinned(trial.samples, _MAX_DOTS)
            ratios += [
                (trial.case, time / median_s) for time in times if figure.fits_log_axis(time / median_s)
            ]
    return ratios


def _figure(ratios: Sequence[tuple[Case, float]], results: Sequence[Result], number: int) -> Figure:
    shown = units.thinned(range(len(ratios)), _MAX_DOTS)
    hues = [colour(figure.hue_of(results, number, ratios[position][0])) for position in shown]
    dots = {
        "mode": "markers",
        "x": [position + 1 for position in shown],
        "y": [float(f"{ratios[position][1]:.5g}") for position in shown],
        "hovertext": [plain(ratios[position][0].name) for position in shown],
        "hoverinfo": "text",
        "marker": {"color": hues, "size": 5, "opacity": 0.55},
    }
    count = max(1, min(_MAX_STRETCHES, len(ratios) // _MIN_STRETCH_LENGTH))
    stretches = [range(n * len(ratios) // count, (n + 1) * len(ratios) // count) for n in range(count)]
    trend = {
        "mode": "lines",
        "x": [(stretch.start + stretch.stop + 1) / 2 for stretch in stretches],
        "y": [median(ratios[position][1] for position in stretch) for stretch in stretches],
        "hoverinfo": "skip",
        "line": {"color": colour("text"), "width": 2},
    }
    layout = {
        "xaxis": {"title": {"text": "position"}},
        "yaxis": figure.change_axis([1, *(ratios[position][1] for position in shown)], 0.04),
        "shapes": [figure.line_at("y", 1)],
        "height": 280,
        "showlegend": False,
    }
    return Figure([dots, trend], layout, results[number].name)
