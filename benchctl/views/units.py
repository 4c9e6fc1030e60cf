"""Formats numbers as people read them."""

import math
from collections.abc import Sequence
from typing import Any

from benchctl.common.records import Metric

UNKNOWN = "-"
_TIME_UNITS = (("s", 1.0), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9))
_BYTE_UNITS = (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3), ("B", 1.0))
_PREFIXES = (("P", 1e15), ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3), ("", 1.0))


def three_digits(value: float) -> str:
    rounded = float(f"{value:.3g}")
    if rounded == 0:
        return "0"
    if not 1e-4 <= abs(rounded) < 1e9:
        return f"{rounded:.3g}"
    return f"{rounded:.{max(0, 2 - math.floor(math.log10(abs(rounded))))}f}"


def _scaled(value: float, units: tuple[tuple[str, float], ...]) -> str:
    # A value that rounds to 1000 at three digits takes the next unit.
    unit, size = next(((unit, size) for unit, size in units if abs(value) >= 0.9995 * size), units[-1])
    return f"{three_digits(value / size)} {unit}"


def duration(seconds: float) -> str:
    if seconds == 0:
        return "0 s"
    return _scaled(seconds, _TIME_UNITS)


def figure(value: float | None, metric: str) -> str:
    if value is None:
        return UNKNOWN
    kind = Metric.named(metric)
    if kind.unit.endswith("/s"):
        return _scaled(value, tuple((prefix + kind.unit, size) for prefix, size in _PREFIXES))
    if kind.unit == "s":
        return duration(value * kind.scale)
    if kind.unit == "B":
        return _scaled(value, _BYTE_UNITS) if abs(value) >= 1000 else f"{value:.0f} B"
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e12 else f"{value:.6g}"


def peak(size: float | None, resolution_bytes: int) -> str:
    is_under = size is not None and size < resolution_bytes
    return f"<{figure(resolution_bytes, 'bytes')}" if is_under else figure(size, "bytes")


def ratio(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if 0.1 <= value < 2:
        return f"{value:.3f}"
    return f"{value:.3g}" if value >= 1e4 else three_digits(value)


def interval(bounds: tuple[float, float] | None) -> str:
    return f"[{ratio(bounds[0])}, {ratio(bounds[1])}]" if bounds else UNKNOWN


def percent(share: float | None) -> str:
    if share is None:
        return UNKNOWN
    return f"{share:.1%}" if abs(share) < 0.0995 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def thinned(values: Sequence[Any], most: int) -> list[Any]:
    """Returns at most `most` of the values, evenly spaced, including the first and the last."""
    if len(values) <= most:
        return list(values)
    return [values[round(step * (len(values) - 1) / (most - 1))] for step in range(most)]
