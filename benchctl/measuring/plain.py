"""Turns what a workload or a backend reports into values that strict JSON can hold."""

from __future__ import annotations

from benchctl.errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_ITEMS = 10_000


def plain(value: Any) -> Any:
    """Arrays and their scalars become lists and numbers. NaN and the infinities become None."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value) if value - value == 0 else None
    _refuse_bulk(value)
    if hasattr(value, "items"):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if hasattr(value, "tolist") and type(listed := value.tolist()) is not type(value):
        return plain(listed)
    if hasattr(value, "__float__"):
        return plain(float(value))
    raise UsageError(f"a metric must be a JSON value, and a {type(value).__name__} is not")


def _refuse_bulk(value: Any) -> None:
    count = len(value) if isinstance(value, (list, tuple, dict)) else 1
    for extent in getattr(value, "shape", ()):
        count *= extent
    if count > _MOST_ITEMS:
        raise UsageError(f"a metric holds {count:,} values, and the most is {_MOST_ITEMS:,}; summarise it")
