"""The kernels that sum over time, on one CPU thread, which does number `part` of `parts` equal shares."""

import math

from . import lanes as v
from .lanes import compiled, helper
from .problem import Array

_TILE_ROWS = 4096
_LEAST_SIDE = 1e-3


@helper(forceinline=True)
def _piece(index: int, splits: int, n: int) -> tuple[int, int, int]:
    """The series, first step and end of a piece, where each series is cut into `splits`."""
    if splits == 1:
        return index, 0, n
    s, split = divmod(index, splits)
    return s, n * split // splits, n * (split + 1) // splits


@compiled()
def realized_fused(r: Array, out: Array, splits: int, part: int, parts: int) -> None:
    """A row of `out` for each piece: variance, bipower variation, quarticity, upside, downside.

    The two sides are half of sum r^2 +- sum r |r|, which takes fewer instructions than telling signs apart.
    Where one side is so small that this cancels, the piece is done again, a return at a time.
    """
    n, zero = r.shape[1], v.splat(0.0, 8)
    for piece in range(len(out) * part // parts, len(out) * (part + 1) // parts):
        s, start, end = _piece(piece, splits, n)
        bipowers = fourths = variances = leanings = zero
        # The first return may have none before it, and so joins those that fill no vector.
        tail = end - (end - start - 1) % 8 if end > start else end
        for at in range(s * n + start + 1, s * n + tail, 8):
            v.prefetch(r, at + v.AHEAD)
            now = v.load(r, at, 8)
            sizes, squares = v.absolute(now), now * now
            bipowers += sizes * v.absolute(v.load(r, at - 1, 8))
            fourths += squares * squares
            variances += squares
            leanings += now * sizes
        bipower, fourth = v.total(bipowers), v.total(fourths)
        up, down = v.total(variances + leanings) / 2, v.total(variances - leanings) / 2
        if min(up, down) < _LEAST_SIDE * (up + down):
            bipower = fourth = up = down = 0.0
            tail = start
        t = start
        while t < end:
            value = r[s, t]
            gain, loss = max(value, 0.0), min(value, 0.0)
            bipower += abs(value * r[s, t - 1]) if t else 0.0
            fourth += (value * value) * (value * value)
            up += gain * gain
            down += loss * loss
            t = max(t + 1, tail)
        out[piece, 0], out[piece, 1], out[piece, 2] = up + down, math.pi / 2 * bipower, n / 3 * fourth
        out[piece, 3], out[piece, 4] = up, down


@helper(forceinline=True)
def _moments_block(y: Array, x: Array, out: Array, piece: int, start: int, end: int, a: int, b: int) -> None:
    """Add the 4 by 4 block of X'X at (a, b) over these rows, and on the diagonal its share of X'y and y'y."""
    k = x.shape[2]
    xx0 = xx1 = xx2 = xx3 = xy = yy = v.splat(0.0, 4)
    for row in range(start, end):
        v.prefetch(x, row * k + 2 * v.AHEAD)
        v.prefetch(y, row + v.AHEAD // 2)
        columns, response = v.load(x, row * k + a, 4), v.gather(y, row, (0, 0, 0, 0))
        xx0 += columns * v.gather(x, row * k + b, (0, 0, 0, 0))
        xx1 += columns * v.gather(x, row * k + b, (1, 1, 1, 1))
        xx2 += columns * v.gather(x, row * k + b, (2, 2, 2, 2))
        xx3 += columns * v.gather(x, row * k + b, (3, 3, 3, 3))
        xy += columns * response
        yy += response * response
    for i in range(min(4, k - a)):
        for j in range(min(4, k - b)):
            out[piece, a + i, b + j] += v.lane((xx0, xx1, xx2, xx3)[j], i)
        if a == b:
            out[piece, k, a + i] += v.lane(xy, i)
    if a == 0:
        out[piece, k, k] += v.lane(yy, 0)


@compiled()
def regression_stats(y: Array, x: Array, out: Array, splits: int, part: int, parts: int) -> None:
    """A matrix of `out` for each piece: Z'Z for Z = [X y].

    Four columns of a row are one vector, so up to k = 4 the sums stay in six registers and the input is
    read once. Beyond, each 4 by 4 block sweeps a tile of rows that is still in the cache. Where k is no
    multiple of 4, a vector runs on into the next row, and those lanes are dropped.
    """
    series, n, k = x.shape
    safe_rows = series * n - (3 if k % 4 else 0)  # From the rest, a vector could run out of the array.
    for piece in range(len(out) * part // parts, len(out) * (part + 1) // parts):
        s, start, end = _piece(piece, splits, n)
        for i in range(k + 1):
            for j in range(k + 1):
                out[piece, i, j] = 0.0
        vector_end = max(start, min(end, safe_rows - s * n))
        for first in range(start, vector_end, _TILE_ROWS):
            last = min(first + _TILE_ROWS, vector_end)
            for a in range(0, k, 4):
                for b in range(0, a + 1, 4):
                    _moments_block(y, x, out, piece, s * n + first, s * n + last, a, b)
        for i in range(k + 1):
            for j in range(i + 1):
                for t in range(vector_end, end):
                    out[piece, i, j] += (x[s, t, i] if i < k else y[s, t]) * (
                        x[s, t, j] if j < k else y[s, t]
                    )
                out[piece, j, i] = out[piece, i, j]
