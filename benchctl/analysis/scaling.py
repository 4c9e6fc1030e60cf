"""Fits how a figure grows along a numeric axis: the exponent k in figure = c * axis**k, with its interval."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from benchctl.analysis.interval import ALPHA, mean_of
from benchctl.analysis.memory import HOST_NOISE_BYTES
from benchctl.analysis.summary import Summary
from benchctl.common.records import LARGEST, value_key, value_text
from benchctl.spec.keys import KEYS

MEMORY = "peak_extra_bytes"

# Through two points a line fits perfectly, whatever the machine did between them.
_MIN_VALUES = 3
# These axes hold numbers that are no amount of work. Most are run keys, which a sweep turns into parameters.
_NOT_AMOUNTS = {"random_state", *KEYS} - {"size"}
# Caches and logarithmic factors bend an exponent by less than this, and need no remark.
_NOTABLE_BEND = 0.25


@dataclass(frozen=True)
class Exponent:
    value: float
    interval: tuple[float, float]
    axis_values: Sequence[float]
    """These are the values that the fit used, in rising order."""
    last_step: float | None
    """This is the exponent between the two largest values, if it clearly differs from the fitted one."""


@dataclass(frozen=True)
class Series:
    """A series is a set of cases that differ only along `axis`."""

    suite: str
    params: Mapping[str, Any]
    axis: str
    axis_values: Sequence[float]
    exponents: Mapping[str, Exponent | None]
    """Each metric has an exponent, or None if too few cases have a figure that can be fitted."""


_Point = tuple[float, Summary]


def growth(summaries: Sequence[Summary], metrics: Sequence[str]) -> list[Series]:
    series = []
    for axis, points in _lines([summary for summary in summaries if summary.status == "ok"]):
        exponents = {metric: _fit(points, metric) for metric in metrics}
        if any(exponents.values()):
            case = points[0][1].case
            params = {name: value for name, value in case.params.items() if name != axis}
            series.append(Series(case.suite, params, axis, [amount for amount, _ in points], exponents))
    return series


def is_label(axis: str, summaries: Sequence[Summary]) -> bool:
    """Tells whether an axis's numbers are names, not amounts: they stand beside text, or count up from 0."""
    values = {value_text(s.case.params[axis]) for s in summaries if s.case.params.get(axis) is not None}
    return {"0", "1", "2", "3"} <= values or any(value[:1].isalpha() for value in values)


def _lines(summaries: Sequence[Summary]) -> Iterator[tuple[str, list[_Point]]]:
    amounts: dict[str, set[float]] = {}
    for summary in summaries:
        for axis, value in summary.case.params.items():
            if (amount := _amount(value)) and axis.rpartition(".")[2] not in _NOT_AMOUNTS:
                amounts.setdefault(axis, set()).add(amount)
    axes = [axis for axis, values in amounts.items() if len(values) >= _MIN_VALUES]
    keys = [{name: value_key(v) for name, v in s.case.params.items()} for s in summaries] if axes else []
    for axis in axes:
        lines: dict[object, list[_Point]] = {}
        for summary, key in zip(summaries, keys, strict=True):
            if amount := _amount(summary.case.params.get(axis)):
                others = frozenset(item for item in key.items() if item[0] != axis)
                lines.setdefault((summary.case.suite, summary.timer, others), []).append((amount, summary))
        for points in lines.values():
            if len({math.log(amount) for amount, _ in points}) == len(points) >= _MIN_VALUES:
                yield axis, sorted(points, key=lambda point: point[0])


def _amount(value: object) -> float | None:
    """Returns a parameter as a positive number. Text counts too, since other tools store numbers as text."""
    if isinstance(value, str) and value.isascii() and value.isdecimal() and len(value) < 20:
        value = int(value)
    return value if isinstance(value, int | float) and value is not True and 0 < value < LARGEST else None


def _fit(points: Sequence[_Point], metric: str) -> Exponent | None:
    """Fits a line to the logarithms by least squares, with a point for each case.

    The interval is the wider of two: one from the cases' trials, and one from the scatter of the cases around
    the line. The scatter shows what trials cannot, such as a drift from job to job, but among few cases it
    may be small by chance.
    """
    usable = [(amount, s, value) for amount, s in points if (value := _figure(s, metric))]
    if len(usable) < _MIN_VALUES:
        return None
    xs, ys = [math.log(amount) for amount, _, _ in usable], [math.log(value) for _, _, value in usable]
    mean_x, mean_y = fmean(xs), fmean(ys)
    extent = math.fsum((x - mean_x) ** 2 for x in xs)
    weights = [(x - mean_x) / extent for x in xs]
    slope = math.fsum(weight * (y - mean_y) for weight, y in zip(weights, ys, strict=True))
    residual_squares = math.fsum(
        (y - mean_y - slope * (x - mean_x)) ** 2 for x, y in zip(xs, ys, strict=True)
    )
    errors = [_error(summary, metric) for _, summary, _ in usable]
    margin = max(
        _t_quantile(len(xs) - 2) * math.sqrt(residual_squares / (len(xs) - 2) / extent),
        _margin(weights, errors),
    )
    step = xs[-1] - xs[-2]
    last = (ys[-1] - ys[-2]) / step
    bends = abs(last - slope) > _NOTABLE_BEND + _margin([1 / step] * 2, errors[-2:])
    amounts = [amount for amount, _, _ in usable]
    return Exponent(slope, (slope - margin, slope + margin), amounts, last if bends else None)


def _figure(summary: Summary, metric: str) -> float | None:
    value = summary.value(metric) or 0
    is_host_peak = metric == MEMORY and not all(trial.device_memory for trial in summary.good_trials)
    return value if value > 0 and not (is_host_peak and value < HOST_NOISE_BYTES) else None


def _error(summary: Summary, metric: str) -> tuple[float, float]:
    """Returns the standard error of a case's logarithm between processes, and its degrees of freedom."""
    logs = [math.log(figure) for figure in summary.process_figures(metric) if figure > 0]
    if len(logs) < 2:
        return 0, 0
    mean = mean_of(logs)
    # The figure is a median, whose standard error is larger than a mean's by this factor.
    return mean.standard_error * math.sqrt(math.pi / 2), mean.freedom


def _margin(weights: Sequence[float], errors: Sequence[tuple[float, float]]) -> float:
    """Returns half the interval of a weighted sum, with the degrees of freedom by Welch's rule."""
    parts = [
        ((w * error) ** 2, freedom) for w, (error, freedom) in zip(weights, errors, strict=True) if error
    ]
    if not (variance := math.fsum(part for part, _ in parts)):
        return 0
    total_freedom = 1 / math.fsum((part / variance) ** 2 / freedom for part, freedom in parts)
    return _t_quantile(total_freedom) * math.sqrt(variance)


def _t_quantile(freedom: float) -> float:
    # The import is late, because it takes a quarter of a second that most results need not wait.
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - ALPHA / 2))
