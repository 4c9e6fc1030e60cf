"""The kernels for one CPU thread, in float64. Each does share number `part` of `parts` equal shares."""

import math
from typing import Any

import numpy as np

from . import lanes as v
from .lanes import compiled
from .problem import Array

# In values. One core cannot keep enough loads in flight by itself to use its share of memory bandwidth.
_AHEAD = 256
_STREAM_FROM = 1 << 19  # An output this long would only push other data out of the cache.
_TILE_ROWS = 4096
_STACK_VALUES = 64
# A product of this many variances between 1e-18 and 1e18 stays within float64's range.
_PRODUCT_STEPS = 16
_SMALLEST_PRODUCT = 1e-290


@compiled(forceinline=True)
def _pair_sums(r: Array, at: int) -> Any:
    now, before = v.load(r, at, 2), v.load(r, at - 1, 2)
    return now * now + before * before


@compiled(forceinline=True)
def _rolling_blocks(r: Array, out: Array, window: int, start: int, end: int, streams: bool) -> None:
    span, zero = window // 2 * 2, v.splat(-0.0, 2)  # Unlike that of 0.0, its addition is optimised away.
    block = v.on_stack(_STACK_VALUES) if span < _STACK_VALUES else np.empty(span + 2)
    v.store(block, span, zero)
    for i in range(2, span, 2):
        v.store(block, i, _pair_sums(r, start - span + i))
    for first in range(start, end, span):
        suffix = prefix = zero
        for i in range(span - 2, 0, -2):
            suffix += v.load(block, i, 2)
            v.store(block, i, suffix)
        for i in range(0, span, 2):
            at = first + i
            if i % 8 == 0:
                v.prefetch(r, at + _AHEAD)
            newest = _pair_sums(r, at)
            prefix += newest
            sums = prefix + v.load(block, i + 2, 2)
            v.store(block, i, newest)
            if window % 2:
                oldest = v.load(r, at - span, 2)
                sums += oldest * oldest
            if streams:
                v.stream(out, at, sums)
            else:
                v.store(out, at, sums)


@compiled()
def rolling_sumsq(r: Array, out: Array, fixed_window: Array, part: int, parts: int) -> None:
    """out[t] = r[t]^2 + ... + r[t - window + 1]^2.

    All series are taken as one long row: a window that reaches into the series before gives NaN anyway.
    With q[t] = r[t]^2 + r[t-1]^2, out[t] = q[t] + q[t-2] + ... and perhaps one more square, which is a
    rolling sum over whole vectors of two. Those go in blocks of one window, so that each sum is a suffix of
    one block plus a prefix of the next. That is constant work for any window, and nothing is ever
    subtracted, so a huge return leaves no trace. The kernel is compiled for its window, so that a short
    block lives in registers.
    """
    n, window, returns, sums = r.shape[1], v.value_of(fixed_window), r.flat, out.flat
    start, end, span = r.size * part // parts, r.size * (part + 1) // parts, window // 2 * 2
    first = max(start, window)
    first = last = min(first + (np.intp(out.ctypes.data) // 8 + first) % 2, end)  # Aligns the stores.
    if span > 0 and first + span <= end:
        last = end - (end - first) % span
        if r.size >= _STREAM_FROM:
            _rolling_blocks(r, out, window, first, last, True)
            v.end_streams()
        else:
            _rolling_blocks(r, out, window, first, last, False)
    for begin, stop in ((max(start, window - 1), first), (max(last, window - 1), end)):
        for at in range(begin, stop):
            total = 0.0
            for lag in range(window):
                total += returns[at - lag] * returns[at - lag]
            sums[at] = total
    for row in range(start - start % n, end, n):
        for at in range(max(row, start), min(row + min(window - 1, n), end)):
            sums[at] = np.nan


@compiled(forceinline=True)
def _piece(index: int, splits: int, n: int) -> tuple[int, int, int]:
    """The series, first step and end of a piece, where each series is cut into `splits`."""
    if splits == 1:
        return index, 0, n
    s, split = divmod(index, splits)
    return s, n * split // splits, n * (split + 1) // splits


@compiled()
def realized_fused(r: Array, out: Array, splits: int, part: int, parts: int) -> None:
    """A row of `out` for each piece: variance, bipower variation, quarticity, upside, downside."""
    n, zero = r.shape[1], v.splat(0.0, 8)
    for piece in range(len(out) * part // parts, len(out) * (part + 1) // parts):
        s, start, end = _piece(piece, splits, n)
        bipowers = fourths = ups = downs = zero
        # The first return may have none before it, and so joins those that fill no vector.
        tail = end - (end - start - 1) % 8 if end > start else end
        for at in range(s * n + start + 1, s * n + tail, 8):
            v.prefetch(r, at + _AHEAD)
            now = v.load(r, at, 8)
            sizes = v.absolute(now)
            signed_squares = now * sizes
            gains = v.where_less(signed_squares, zero, zero, signed_squares)
            bipowers += sizes * v.absolute(v.load(r, at - 1, 8))
            fourths += signed_squares * signed_squares
            ups += gains
            downs += gains - signed_squares
        bipower, fourth, up, down = v.total(bipowers), v.total(fourths), v.total(ups), v.total(downs)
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


@compiled(forceinline=True)
def _moments_block(y: Array, x: Array, out: Array, piece: int, start: int, end: int, a: int, b: int) -> None:
    """Add the 4 by 4 block of X'X at (a, b) over these rows, and on the diagonal its share of X'y and y'y."""
    k = x.shape[2]
    xx0 = xx1 = xx2 = xx3 = xy = yy = v.splat(0.0, 4)
    for row in range(start, end):
        v.prefetch(x, row * k + 2 * _AHEAD)
        v.prefetch(y, row + _AHEAD // 2)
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


@compiled(fastmath={"reassoc", "contract"})
def _variance(r: Array, s: int) -> float:
    n = r.shape[1]
    mean = spread = 0.0
    for t in range(n):
        mean += r[s, t]
    mean /= n
    for t in range(n):
        spread += (r[s, t] - mean) * (r[s, t] - mean)
    return float(spread / n)


@compiled()
def _garch_plainly(r: Array, parameters: Array, s: int, p: int) -> float:
    """The sum of ln h + e^2 / h."""
    h, total = _variance(r, s), 0.0
    for t in range(r.shape[1]):
        e = r[s, t] - parameters[s, p, 0]
        total += math.log(h) + e * e / h
        h = parameters[s, p, 1] + parameters[s, p, 2] * e * e + parameters[s, p, 3] * h
    return total


@compiled(forceinline=True)
def _garch_lanes(r: Array, rows: Any, parameters: Array, models: Any, h: Any) -> tuple[Any, Any]:
    """For 8 jobs: a product, and what remains of the sum of ln h + e^2 / h once its logarithm is taken out."""
    mu, omega = v.gather(parameters, 0, models), v.gather(parameters, 1, models)
    alpha, beta = v.gather(parameters, 2, models), v.gather(parameters, 3, models)
    n, zero = r.shape[1], v.splat(0.0, 8)
    product, exponents, ratios = zero + 1.0, zero, zero
    for start in range(0, n, _PRODUCT_STEPS):
        numerator = zero
        for t in range(start, min(start + _PRODUCT_STEPS, n)):
            e = v.gather(r, t, rows) - mu
            e2 = e * e
            numerator = numerator * h + e2 * product
            product *= h
            h = beta * h + (alpha * e2 + omega)
        product = v.where_less(product, zero + _SMALLEST_PRODUCT, zero + np.nan, product)
        ratios += numerator / product + (product - product)  # NaN if the product has left the range.
        exponents += v.shifted_exponent(product) - v.EXPONENT_SHIFT
        product = v.mantissa(product)
    return product, ratios + exponents * math.log(2)


@compiled()
def garch_nll(r: Array, parameters: Array, out: Array, part: int, parts: int) -> None:
    """1/2 sum (ln 2pi + ln h + e^2 / h) for each job, which is a series and one of its parameter sets.

    Steps depend on each other, so 8 jobs run side by side. The sum of ln h is the logarithm of a product,
    and that product is also the common denominator of the e^2 / h. So 16 steps need one division, and
    a job needs one logarithm. A job whose product leaves float64's range is done again, plainly.
    """
    n, sets, last = r.shape[1], parameters.shape[1], out.size - 1
    groups, variances = (out.size + 7) // 8, np.empty(8)
    known_series, variance = -1, 0.0
    for first in range(8 * (groups * part // parts), 8 * (groups * (part + 1) // parts), 8):
        jobs = _eight(first, last)
        for i in range(8):
            if jobs[i] // sets != known_series:
                known_series = jobs[i] // sets
                variance = _variance(r, known_series)
            variances[i] = variance
        h, models, rows = v.load(variances, 0, 8), _starts(jobs, 1, 4), _starts(jobs, sets, n)
        if rows[0] == rows[7]:  # One load serves all lanes.
            row = rows[0]
            products, rests = _garch_lanes(r, (row, row, row, row, row, row, row, row), parameters, models, h)
        else:
            products, rests = _garch_lanes(r, rows, parameters, models, h)
        for i in range(min(8, out.size - first)):
            s, p = divmod(first + i, sets)
            total = math.log(v.lane(products, i)) + v.lane(rests, i)
            if not math.isfinite(total):
                total = _garch_plainly(r, parameters, s, p)
            out[s, p] = (n * math.log(2 * math.pi) + total) / 2


@compiled()
def _eight(first: int, last: int) -> tuple[int, ...]:
    """Spare lanes repeat the last job."""
    return (
        *(first, min(first + 1, last), min(first + 2, last), min(first + 3, last)),
        *(min(first + 4, last), min(first + 5, last), min(first + 6, last), min(first + 7, last)),
    )


@compiled()
def _starts(jobs: tuple[int, ...], sharing: int, length: int) -> tuple[int, ...]:
    """Where each job's record begins, if `sharing` jobs share one of this length."""
    a, b, c, d, e, f, g, h = jobs
    return (
        *(a // sharing * length, b // sharing * length, c // sharing * length, d // sharing * length),
        *(e // sharing * length, f // sharing * length, g // sharing * length, h // sharing * length),
    )
