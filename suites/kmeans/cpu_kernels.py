"""One pass over the points, with no distance matrix:

    label[i] = argmin over j of |c[j]|^2 - 2 x[i].c[j], the lowest j on a tie
    sums[j]  = the sum and the count of the points with label j, in float64

The pass is bound by float32 multiply-adds. Threads take blocks of points as they come free, and transpose
each into tiles with a point per lane. A tile is scored against several centres at once, so that each value
loaded serves several multiply-adds and the scores never leave the registers. A block meets the centres a
slab at a time, which keeps both in the cache for any k, and is added to the sums while it is still there.

`table[g, f, j]` is feature f of -2 c for centre j of group g, and `table[g, d, j]` is its |c|^2.
"""

import hashlib
from collections.abc import Callable
from functools import partial
from inspect import getfile
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import prange
from numpy.typing import NDArray

from ..finance import lanes
from ..finance.lanes import next_ticket, prefetch
from . import cpu_lanes as v
from .cpu_lanes import BAND, QUAD, WIDTH

Array = NDArray[Any]

_SLAB_VALUES = 4096  # Half of a small first-level cache.
_LINE_VALUES = 16
_SOURCES = (__file__, getfile(v), getfile(lanes))
_DIGEST = hashlib.sha256(b"".join(Path(source).read_bytes() for source in _SOURCES)).hexdigest()[:8]


def _inner(**options: object) -> Callable[[Any], Any]:
    """Called from kernels only, so it needs no wrapper for Python, which is slow to compile."""
    return partial(numba.njit, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)


def _threaded(function: Callable[..., Any]) -> Any:
    function.__qualname__ += f"_{_DIGEST}"  # Numba's cache would miss an edit to the other two files.
    return numba.njit(cache=True, parallel=True, error_model="numpy", no_cfunc_wrapper=True)(function)


@_inner()
def _transpose(points: Array, first: int, count: int, tiles: Array) -> None:
    """Lanes past `count` keep what they held, and their labels are never read."""
    d = points.shape[1]
    quad_rows, quad_features = count - count % QUAD, d - d % QUAD
    for i in range(0, quad_rows, QUAD):
        to = i // WIDTH * WIDTH * d + i % WIDTH
        for f in range(0, quad_features, QUAD):
            v.transpose_quads(points, (first + i) * d + f, d, tiles, to + f * WIDTH)
    for i in range(quad_rows if quad_features == d else 0, count):
        for f in range(quad_features if i < quad_rows else 0, d):
            tiles[i // WIDTH, f, i % WIDTH] = v.at(points, (first + i) * d + f)


@_inner(forceinline=True)
def _four_scores(tiles: Array, tile: int, table: Array, start: int, stride: int, d: int) -> Any:
    end = start + d * stride
    s0, s1 = v.splat(v.at(table, end)), v.splat(v.at(table, end + 1))
    s2, s3 = v.splat(v.at(table, end + 2)), v.splat(v.at(table, end + 3))
    for f in range(d):
        x, at = v.load(tiles, (tile * d + f) * WIDTH), start + f * stride
        s0 = v.multiply_add(x, v.at(table, at), s0)
        s1 = v.multiply_add(x, v.at(table, at + 1), s1)
        s2 = v.multiply_add(x, v.at(table, at + 2), s2)
        s3 = v.multiply_add(x, v.at(table, at + 3), s3)
    return s0, s1, s2, s3


@_inner(forceinline=True)
def _keep_better(score: Any, number: int, least: Any, best: Any) -> Any:
    return v.lesser(score, least), v.where_less(score, least, v.splat(np.int32(number)), best)


@_inner()
def _search_centres(
    tiles: Array, tile: int, table: Array, start: int, end: int, least: Any, best: Any
) -> Any:
    """For groups of four: the best centre so far."""
    d = tiles.shape[1]
    for group in range(start, end):
        s0, s1, s2, s3 = _four_scores(tiles, tile, table, group * (d + 1) * QUAD, QUAD, d)
        least, best = _keep_better(s0, QUAD * group, least, best)
        least, best = _keep_better(s1, QUAD * group + 1, least, best)
        least, best = _keep_better(s2, QUAD * group + 2, least, best)
        least, best = _keep_better(s3, QUAD * group + 3, least, best)
    return least, best


@_inner(forceinline=True)
def _three(table: Array, at: int) -> Any:
    return v.splat(v.at(table, at)), v.splat(v.at(table, at + 1)), v.splat(v.at(table, at + 2))


@_inner(forceinline=True)
def _add_to_three(x: Any, table: Array, at: int, scores: Any) -> Any:
    return (
        v.multiply_add(x, v.at(table, at), scores[0]),
        v.multiply_add(x, v.at(table, at + 1), scores[1]),
        v.multiply_add(x, v.at(table, at + 2), scores[2]),
    )


@_inner(forceinline=True)
def _keep_best_of_three(scores: Any, number: int, least: Any, best: Any) -> Any:
    least, best = _keep_better(scores[0], number, least, best)
    least, best = _keep_better(scores[1], number + 1, least, best)
    return _keep_better(scores[2], number + 2, least, best)


@_inner()
def _search_bands(tiles: Array, tile: int, table: Array, start: int, end: int, least: Any, best: Any) -> Any:
    """For groups of BAND. Wide points outgrow the first-level cache, so each load must serve many centres."""
    d = tiles.shape[1]
    for group in range(start, end):
        first = group * (d + 1) * BAND
        squares = first + d * BAND
        s0 = s2 = _three(table, squares)
        s1 = s3 = _three(table, squares + 3)
        if BAND == 12:
            s2, s3 = _three(table, squares + 6), _three(table, squares + 9)
        for f in range(d):
            x, at = v.load(tiles, (tile * d + f) * WIDTH), first + f * BAND
            s0, s1 = _add_to_three(x, table, at, s0), _add_to_three(x, table, at + 3, s1)
            if BAND == 12:
                s2, s3 = _add_to_three(x, table, at + 6, s2), _add_to_three(x, table, at + 9, s3)
        least, best = _keep_best_of_three(s0, BAND * group, least, best)
        least, best = _keep_best_of_three(s1, BAND * group + 3, least, best)
        if BAND == 12:
            least, best = _keep_best_of_three(s2, BAND * group + 6, least, best)
            least, best = _keep_best_of_three(s3, BAND * group + 9, least, best)
    return least, best


@_inner(forceinline=True)
def _search_groups_for(
    d: int, tiles: Array, tile: int, table: Array, start: int, end: int, least: Any, best: Any
) -> Any:
    for group in range(start, end):
        score = least
        for j in range(0, WIDTH, QUAD):
            s0, s1, s2, s3 = _four_scores(tiles, tile, table, group * (d + 1) * WIDTH + j, WIDTH, d)
            score = v.lesser(score, v.lesser(v.lesser(s0, s1), v.lesser(s2, s3)))
        least, best = score, v.where_less(score, least, v.splat(np.int32(group)), best)
    return least, best


@_inner()
def _search_groups(tiles: Array, tile: int, table: Array, start: int, end: int, least: Any, best: Any) -> Any:
    """For groups of WIDTH: only the best group so far, at one instruction a score in place of three."""
    d = tiles.shape[1]
    if d == 2:  # Points in a plane: the loop over features costs a tenth of the time, unless it is unrolled.
        return _search_groups_for(2, tiles, tile, table, start, end, least, best)
    return _search_groups_for(d, tiles, tile, table, start, end, least, best)


@_inner(forceinline=True)
def _nearest_in_group(points: Array, row: int, table: Array, group: int) -> Any:
    """The same sums in the same order as the search's, now with a centre per lane."""
    d = points.shape[1]
    start = group * (d + 1) * WIDTH
    scores = v.load(table, start + d * WIDTH)
    for f in range(d):
        scores = v.multiply_add(v.load(table, start + f * WIDTH), v.at(points, row * d + f), scores)
    return group * WIDTH + v.first_least(scores)


@_inner()
def _add_to_sums(points: Array, first: int, count: int, labels: Array, sums: Array) -> None:
    d = points.shape[1]
    for row in range(first, first + count):
        label = np.uintp(v.at(labels, row))
        for f in range(0, d - d % QUAD, QUAD):
            v.add_quad(points, row * d + f, sums, np.intp(label) * (d + 1) + f)
        for f in range(d - d % QUAD, d):
            sums[label, np.uintp(f)] += v.at(points, row * d + f)
        sums[label, d] += 1


@_inner()
def _assign_block(
    points: Array,
    block: int,
    following: int,
    table: Array,
    labels: Array,
    sums: Array,
    tiles: Array,
    least: Array,
) -> None:
    (n, d), size, (groups, _, group_size) = points.shape, len(tiles) * WIDTH, table.shape
    first, slab = block * size, max(1, _SLAB_VALUES // ((d + 1) * group_size))
    count = min(size, n - first)
    _transpose(points, first, count, tiles)
    for start in range(0, groups, slab):
        end = min(start + slab, groups)
        for tile in range((count + WIDTH - 1) // WIDTH):
            lane = tile * WIDTH
            if start == 0:
                ahead = (following * size + lane) * d
                for at in range(ahead, ahead + WIDTH * d, _LINE_VALUES):
                    prefetch(points, at)
                score, best = v.splat(np.float32(np.inf)), v.splat(np.int32(0))
            else:
                score, best = v.load(least, lane), v.load(labels, first + lane)
            if group_size == QUAD:
                score, best = _search_centres(tiles, tile, table, start, end, score, best)
            elif group_size == BAND:
                score, best = _search_bands(tiles, tile, table, start, end, score, best)
            else:
                score, best = _search_groups(tiles, tile, table, start, end, score, best)
            v.store(least, lane, score)
            v.store(labels, first + lane, best)
    if group_size == WIDTH:
        for row in range(first, first + count):
            labels[row] = _nearest_in_group(points, row, table, v.at(labels, row))
    _add_to_sums(points, first, count, labels, sums)


@_threaded
def assign(
    points: Array, table: Array, labels: Array, sums: Array, tiles: Array, least: Array, taken: Array
) -> None:
    """`sums`, `tiles` and `least` have a part for each thread. `labels` is padded to whole tiles."""
    size = tiles.shape[1] * WIDTH
    for thread in prange(len(sums)):
        block = np.int64(thread)
        while block * size < len(points):
            following = len(sums) + next_ticket(taken, block)
            _assign_block(points, block, following, table, labels, sums[thread], tiles[thread], least[thread])
            block = following


@_inner(fastmath={"reassoc", "contract"})
def _squared_distances(points: Array, labels: Array, centres: Array, start: int, end: int) -> float:
    d, total = points.shape[1], 0.0
    for row in range(start, end):
        centre, square = v.at(labels, row) * d, 0.0
        for f in range(d):
            difference = v.at(points, row * d + f) - v.at(centres, centre + f)
            square += difference * difference
        total += square
    return total


@_threaded
def squared_distances(points: Array, labels: Array, centres: Array, totals: Array) -> None:
    """From each point to `centres[label]`, summed in float64 into a total for each thread."""
    n, parts = len(points), len(totals)
    for thread in prange(parts):
        part = np.int64(thread)
        totals[part] = _squared_distances(points, labels, centres, n * part // parts, n * (part + 1) // parts)
