"""Turns what a workload or a backend reports into values that strict JSON can hold."""

from __future__ import annotations

from benchctl.common.errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Every trial stores its metrics, so their size is limited. docs/guides/suite.md states the limit.
_MAX_ITEMS = 10_000
# Text counts as one item for as many characters as a number takes in JSON.
_CHARACTERS_PER_ITEM = 20
# An integer with more bits may overflow a float.
_FLOAT_BITS = 1023


def plain(value: Any) -> Any:
    """Arrays and their scalars become lists and numbers. What no finite float can hold becomes None."""
    return _Converter().convert(value)


class _Converter:
    """Counts as it goes, so that a whole output returned as a metric never reaches the journal."""

    def __init__(self) -> None:
        self._items = 0

    def convert(self, value: Any) -> Any:
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, str):
            self._spend(len(value) // _CHARACTERS_PER_ITEM)
            return str.__str__(value)
        if isinstance(value, int):
            return int(value) if value.bit_length() <= _FLOAT_BITS else None
        if isinstance(value, float):
            return float(value) if abs(value) < float("inf") else None
        if hasattr(value, "items"):
            items = list(value.items())
            self._spend(len(items))
            return {self.convert(str(key)): self.convert(item) for key, item in items}
        if isinstance(value, (list, tuple)):
            self._spend(len(value))
            return [self.convert(item) for item in value]
        if hasattr(value, "tolist"):
            self._require_room(_element_count(value))  # This comes first, as the list may not fit in memory.
            if type(listed := value.tolist()) is not type(value):
                return self.convert(listed)
        if hasattr(value, "__float__"):
            return self.convert(float(value))
        raise UsageError(f"a metric must be a JSON value, and a {type(value).__name__} is not")

    def _spend(self, items: int) -> None:
        self._require_room(items)
        self._items += items

    def _require_room(self, items: int) -> None:
        if self._items + items > _MAX_ITEMS:
            raise UsageError(
                f"the metrics hold more than {_MAX_ITEMS:,} values or as much text; summarise them"
            )


def _element_count(array: Any) -> int:
    count = 1
    for extent in getattr(array, "shape", ()):
        count *= extent
    return count
