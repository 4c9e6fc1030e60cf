"""The rolling sum on one CPU thread, which does number `part` of `parts` equal shares."""

from typing import Any

import numpy as np

from . import lanes as v
from .lanes import compiled, helper
from .problem import Array

_STREAM_FROM = 1 << 19  # An output of this many values would only push other data out of the cache.
_STACK_VALUES = 64


@helper(forceinline=True)
def _pair_sums(r: Array, at: int) -> Any:
    now, before = v.load(r, at, 2), v.load(r, at - 1, 2)
    return now * now + before * before


@helper(forceinline=True)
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
                v.prefetch(r, at + v.AHEAD)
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
