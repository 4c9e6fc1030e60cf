"""Calls the Numba kernels, on one thread or on several."""

import math
from collections.abc import Callable

import numba
import numpy as np
from numba import prange

from .cpu_garch import garch_nll
from .cpu_rolling import rolling_sumsq
from .cpu_sums import realized_fused, regression_stats
from .lanes import compiled, fixed, helper, next_ticket
from .problem import Array, Problem

# A share of fewer values is done sooner than another thread can be woken for it.
_LEAST_SHARE = 16_384
# Threads take parts as they come free, since cores differ: in kind on Apple silicon, in load anywhere.
_PARTS_PER_THREAD = 16
_PAGE_BYTES, _TRAIL_BYTES = 4096, 512


def all_threads() -> int:
    """The cores that this process may use, unless NUMBA_NUM_THREADS says otherwise."""
    return int(numba.config.NUMBA_NUM_THREADS)


def prepare(problem: Problem, threads: int) -> Callable[[], Array]:
    """A call that computes `problem` into one and the same array. Its first use loads or compiles."""
    is_rolling, is_garch = problem.kernel == "rolling_sumsq", problem.kernel.startswith("garch")
    sums = out = _trailing_output(problem.returns) if is_rolling else problem.blank_output()
    parts = 1 if threads == 1 else max(1, min(_most_parts(problem), _PARTS_PER_THREAD * threads))
    settings = [fixed(problem.window)] if is_rolling else []
    if not is_rolling and not is_garch:
        # Series too few to share out evenly are cut into pieces, whose sums are added afterwards.
        splits = math.ceil(parts / len(out))
        settings.append(splits)
        if splits > 1:
            sums = out.repeat(splits, axis=0)
    serial, threaded = _KERNELS["garch" if is_garch else problem.kernel]
    kernel, sharing = serial, [0, 1]
    if parts > 1:
        kernel, sharing = threaded, [parts, min(parts, threads)]
        numba.set_num_threads(min(parts, threads, all_threads()))
    arguments, pieces = (
        (*problem.inputs, sums, *settings, *sharing),
        sums.reshape(len(out), -1, *out.shape[1:]),
    )

    def call() -> Array:
        kernel(*arguments)
        return out if sums is out else pieces.sum(axis=1, out=out)

    return call


def _most_parts(problem: Problem) -> int:
    if problem.kernel.startswith("garch"):
        groups = math.ceil(math.prod(problem.output_shape) / 8)
        return min(groups, 8 * groups * problem.returns.shape[1] // _LEAST_SHARE)
    return sum(array.size for array in problem.inputs) // _LEAST_SHARE


def _trailing_output(returns: Array) -> Array:
    """A blank array like `returns`, placed a little behind it within a memory page.

    Large arrays all begin at the same place in a page. A CPU that tells loads from earlier stores by
    those address bits alone then holds up every load, which makes the rolling sum four times slower.
    """
    room = np.full(returns.size + _PAGE_BYTES // 8, np.inf)
    start = (returns.ctypes.data - _TRAIL_BYTES - room.ctypes.data) % _PAGE_BYTES // 8
    return room[start : start + returns.size].reshape(returns.shape)


@helper()
def _counter() -> Array:
    return np.zeros(1, np.int64)  # Apart, or Numba would start a parallel loop just to clear it.


@compiled(parallel=True)
def _rolling_threaded(r: Array, out: Array, window: Array, parts: int, threads: int) -> None:
    taken = _counter()
    for thread in prange(threads):
        part = np.int64(thread)
        while part < parts:
            rolling_sumsq(r, out, window, part, parts)
            part = threads + next_ticket(taken, part)


@compiled(parallel=True)
def _realized_threaded(r: Array, out: Array, splits: int, parts: int, threads: int) -> None:
    taken = _counter()
    for thread in prange(threads):
        part = np.int64(thread)
        while part < parts:
            realized_fused(r, out, splits, part, parts)
            part = threads + next_ticket(taken, part)


@compiled(parallel=True)
def _regression_threaded(y: Array, x: Array, out: Array, splits: int, parts: int, threads: int) -> None:
    taken = _counter()
    for thread in prange(threads):
        part = np.int64(thread)
        while part < parts:
            regression_stats(y, x, out, splits, part, parts)
            part = threads + next_ticket(taken, part)


@compiled(parallel=True)
def _garch_threaded(r: Array, parameters: Array, out: Array, parts: int, threads: int) -> None:
    taken = _counter()
    for thread in prange(threads):
        part = np.int64(thread)
        while part < parts:
            garch_nll(r, parameters, out, part, parts)
            part = threads + next_ticket(taken, part)


_KERNELS = {
    "rolling_sumsq": (rolling_sumsq, _rolling_threaded),
    "realized_fused": (realized_fused, _realized_threaded),
    "regression_stats": (regression_stats, _regression_threaded),
    "garch": (garch_nll, _garch_threaded),
}
