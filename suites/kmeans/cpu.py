"""`fused` on the CPU: drives the Numba kernels, and moves the centres between their passes."""

import math
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike

from . import cpu_kernels
from .cpu_kernels import Array
from .cpu_lanes import BAND, QUAD, WIDTH
from .data import Points
from .fit import Fit
from .tasks import MOST_ITERATIONS, SHIFT_TOLERANCE

_BLOCK_VALUES, _MOST_BLOCK_POINTS = 16_384, 512
_WIDE = 48
_WIDE_BLOCK_VALUES = 32_768  # It stays in the second-level cache while all the centres pass.
_LINE_BYTES = 64


@dataclass(frozen=True)
class CpuFit:
    threads: int = numba.config.NUMBA_NUM_THREADS
    """By default the cores that this process may use, unless NUMBA_NUM_THREADS says otherwise."""

    def __call__(self, points: ArrayLike, initial: ArrayLike) -> Fit:
        """Row-major float32, as a NumPy array or a torch tensor, is read where it lies."""
        return _fit(np.ascontiguousarray(points, np.float32), np.asarray(initial, np.float32), self.threads)


def _fit(points: Points, centres: Points, threads: int) -> Fit:
    (n, d), k = points.shape, len(centres)
    block_values = _WIDE_BLOCK_VALUES if group_size(d, k) == BAND else _BLOCK_VALUES
    tiles_per_block = max(1, min(block_values // d, _MOST_BLOCK_POINTS, n // threads) // WIDTH)
    threads = min(threads, math.ceil(n / (tiles_per_block * WIDTH)))
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    tiles = _aligned_zeros((threads, tiles_per_block, d, WIDTH), np.float32)
    least = _aligned_zeros((threads, tiles_per_block, WIDTH), np.float32)
    labels = _aligned_zeros((_rounded_up(n, WIDTH),), np.int32)
    # A whole number of cache lines for each thread, so that no two write to the same one.
    sums = _aligned_zeros((threads, _rounded_up(k, _LINE_BYTES // 8), d + 1), np.float64)
    for n_iter in range(1, MOST_ITERATIONS + 1):
        sums.fill(0)
        cpu_kernels.assign(points, _table(centres), labels, sums, tiles, least, np.zeros(1, np.int64))
        totals, counts = np.hsplit(sums[:, :k].sum(axis=0), [d])
        if n_iter == 1:
            mean = totals.sum(axis=0, keepdims=True) / n
            variance = _inertia(points, np.zeros(n, np.int32), mean, threads) / points.size
        before, centres = centres, centres.copy()
        np.divide(totals, counts, out=centres, where=counts > 0)
        if np.square(centres - before, dtype=np.float64).sum() <= SHIFT_TOLERANCE * variance:
            break
    return Fit(labels[:n], before, centres, _inertia(points, labels, centres, threads), n_iter)


def group_size(d: int, k: int) -> int:
    if d >= _WIDE and k >= 4 * BAND:  # With fewer centres, the padding of a band costs more than it gains.
        return BAND
    # Finding the best group first saves two instructions a score, and costs scoring that group again.
    return WIDTH if k >= WIDTH * (6 + 2 * d) else QUAD


def _table(centres: Points) -> Array:
    """Padded to whole groups with centres that are infinitely far away."""
    k, d = centres.shape
    size = group_size(d, k)
    rows = np.zeros((_rounded_up(k, size), d + 1), np.float32)
    rows[:k, :d] = -2 * centres
    rows[:k, d] = np.einsum("jf,jf->j", centres, centres, dtype=np.float64)
    rows[k:, d] = np.inf
    return np.ascontiguousarray(rows.reshape(-1, size, d + 1).transpose(0, 2, 1))


def _inertia(points: Points, labels: Array, centres: Array, threads: int) -> float:
    totals = np.empty(threads)
    cpu_kernels.squared_distances(points, labels, np.ascontiguousarray(centres, np.float64), totals)
    return float(totals.sum())


def _aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + _LINE_BYTES, np.uint8)
    start = -room.ctypes.data % _LINE_BYTES
    return np.ndarray(shape, dtype, room, start)


def _rounded_up(number: int, step: int) -> int:
    return -(-number // step) * step
