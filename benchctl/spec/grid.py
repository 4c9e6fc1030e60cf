"""Expands a suite's grid, sizes and exclusions into points."""

import math
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from benchctl.common.limits import check_case_count
from benchctl.common.records import point_key, value_key
from benchctl.spec.keys import as_list
from benchctl.spec.suite import Point, Suite

# In one of a size's grids, a star means "whatever the user sets". That grid runs only when the axis is set.
_ON_REQUEST = "*"


def points(suite: Suite, size: str) -> list[Point]:
    """Returns the suite's points at `size`, with axes in the grid's order. Axes left null are left out."""
    given = {axis: values for axis, values in suite.grid.items() if values is not None}
    filling = _filling(suite.sizes.get(size) or [{}], given)
    merged: list[Point] = []
    for point in _expand(given):
        merged += ({**fill, **point} for fill in _narrow(filling, point))
        check_case_count(len(merged), "even a part of the grid")
    ordered = unique({axis: point[axis] for axis in suite.grid if axis in point} for point in merged)
    return _grouped_by_axis(ordered, list(suite.grid))


def is_excluded(suite: Suite, params: Mapping[str, Any]) -> bool:
    def matches(axis: str, values: Any) -> bool:
        if axis == "device" and str(params[axis]).partition(":")[0] in as_list(values):
            return True
        return value_key(params.get(axis)) in map(value_key, as_list(values))

    return any(all(matches(*condition) for condition in entry.items()) for entry in suite.exclude if entry)


def unique(candidates: Iterable[Point]) -> list[Point]:
    return list({point_key(point): point for point in candidates}.values())


def _expand(grid: Point) -> list[Point]:
    axes = {axis: as_list(values) for axis, values in grid.items() if values is not None}
    check_case_count(math.prod(map(len, axes.values())), "the grid")
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _filling(grids: Iterable[Point], given: Point) -> list[Point]:
    ordinary, requested = [], []
    for grid in grids:
        open_axes = {axis for axis, values in grid.items() if values == _ON_REQUEST}
        if not open_axes:
            ordinary += _expand(grid)
        elif open_axes <= given.keys():
            requested += _expand(grid)
    return requested or ordinary


def _narrow(filling: list[Point], point: Point) -> list[Point]:
    """Keeps, axis by axis, the points that have `point`'s value. If none has it, it will replace theirs."""
    for axis, value in point.items():
        having = [fill for fill in filling if axis in fill and value_key(fill[axis]) == value_key(value)]
        filling = [fill for fill in filling if axis not in fill] + having if having else filling
    return filling


def _grouped_by_axis(unsorted: list[Point], axes: list[str]) -> list[Point]:
    """Sorts so that the first axis changes slowest, with values in their order of appearance."""
    ranks: dict[tuple[str, ...], int] = {}

    def rank(point: Point) -> list[int]:
        values = tuple(value_key(point.get(axis)) for axis in axes)
        return [ranks.setdefault(values[: depth + 1], len(ranks)) for depth in range(len(axes))]

    return sorted(unsorted, key=rank)
