"""Lloyd's algorithm in float64, and the check that holds a variant's result against it."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .fit import Fit
from .tasks import MOST_ITERATIONS, SHIFT_TOLERANCE

Array = NDArray[Any]

_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
_CHECKED_POINTS = 4096
_BLOCK_ELEMENTS = 1 << 20
_WIDE = 64  # From so many features, summing by clusters is quicker than by columns.
_THREADS = 8  # On one, checking a wide fit takes a hundred times as long as a GPU needs for it.


def scores(points: Array, centres: Array) -> Array:
    """|c|^2 - 2 x.c, which orders the centres as their distances from x do."""
    points, centres = points.astype(np.float64), centres.astype(np.float64)
    return np.asarray((centres**2).sum(axis=1) - 2 * points @ centres.T)


def moved(points: Array, labels: Array, centres: Array) -> Array:
    """Each centre at its points' mean. An empty cluster stays."""
    counts = np.bincount(labels, minlength=len(centres))[:, None]
    sums = np.zeros(centres.shape)
    if points.shape[1] < _WIDE:
        for rows in _blocks(*points.shape):
            for feature, column in enumerate(points[rows].T):
                sums[:, feature] += np.bincount(labels[rows], column, len(centres))
    else:
        clusters = np.split(np.argsort(labels), np.cumsum(counts)[:-1])
        with ThreadPoolExecutor(_THREADS) as pool:
            sums[:] = list(pool.map(lambda members: points[members].sum(axis=0, dtype=np.float64), clusters))
    return np.where(counts > 0, sums / np.maximum(counts, 1), centres)


def inertia(points: Array, labels: Array, centres: Array) -> float:
    exact = centres.astype(np.float64)

    def of_block(rows: slice) -> float:
        offsets = exact[labels[rows]]
        offsets -= points[rows]
        return float(np.square(offsets, out=offsets).sum())

    with ThreadPoolExecutor(_THREADS) as pool:
        return sum(pool.map(of_block, _blocks(*points.shape)))


def lloyd(points: Array, centres: Array) -> Fit:
    for n_iter in range(1, MOST_ITERATIONS + 1):  # noqa: B007
        blocks = _blocks(len(points), len(centres))
        labels = np.concatenate([scores(points[rows], centres).argmin(axis=1) for rows in blocks])
        before, centres = centres, moved(points, labels, centres)
        if ((centres - before) ** 2).sum() <= _settled_shift(points):
            break
    return Fit(labels, before, centres, inertia(points, labels, centres), n_iter)


def check(points: Array, fit: Fit, known_inertia: tuple[float, float] | None) -> None:
    """Raise unless `fit`, as NumPy arrays, ends with a true step of Lloyd's algorithm.

    Whole fits cannot be compared: one tie that rounding breaks the other way sends them apart.
    """
    check_labels(points, fit)
    check_means(points, fit)
    exact = inertia(points, fit.labels, fit.centres)
    _require(abs(fit.inertia - exact) <= 1e-5 * exact, f"inertia is {fit.inertia}, and in float64 {exact}")
    if fit.n_iter < MOST_ITERATIONS:
        shift = ((fit.centres.astype(np.float64) - fit.centres_before) ** 2).sum()
        _require(
            shift <= 1.01 * _settled_shift(points), f"stopped after {fit.n_iter} iterations, still moving"
        )
    check_progress(fit, known_inertia)


def check_progress(fit: Fit, known_inertia: tuple[float, float] | None) -> None:
    _require(1 <= fit.n_iter <= MOST_ITERATIONS, f"n_iter is {fit.n_iter}")
    if known_inertia:
        known, tolerance = known_inertia
        message = f"inertia is {fit.inertia}, and should be {known} within {tolerance:g}"
        _require(abs(fit.inertia - known) <= tolerance * known, message)


def check_labels(points: Array, fit: Fit, offset: float = 0, rounding: float = 0) -> None:
    """Raise unless each names the nearest centre.

    `offset` is how far a peer moved the origin, and `rounding` how much coarser than float32 it computes.
    """
    _require(
        fit.labels.shape == (len(points),), f"there are {fit.labels.shape} labels for {len(points)} points"
    )
    _require(fit.labels.min() >= 0 and fit.labels.max() < len(fit.centres), "a label names no centre")
    # Evenly spaced, and so including the last point, where a ragged tile would go wrong.
    sample = np.linspace(0, len(points) - 1, min(len(points), _CHECKED_POINTS)).astype(int)
    lengths = np.linalg.norm(fit.centres_before.astype(np.float64), axis=1) + offset
    for block in _blocks(len(sample), len(lengths)):
        rows = sample[block]
        exact, chosen = scores(points[rows], fit.centres_before), fit.labels[rows]
        excess = exact[np.arange(len(rows)), chosen] - exact.min(axis=1)
        longer = np.maximum(lengths[chosen], lengths[exact.argmin(axis=1)])
        # The worst that float32 can do to two sums of d + 1 terms. TF32 is thousands of times coarser.
        terms = longer * (longer + 2 * (np.linalg.norm(points[rows].astype(np.float64), axis=1) + offset))
        is_near = excess <= ((points.shape[1] + 2) * _FLOAT32_EPSILON + rounding) * terms
        _require(is_near.all(), f"point {rows[is_near.argmin()]} is not assigned to its nearest centre")


def check_means(points: Array, fit: Fit) -> None:
    error = np.abs(fit.centres - moved(points, fit.labels, fit.centres_before)).max(axis=1)
    is_close = error <= 1e-5 * max(points.max(), -points.min())
    _require(is_close.all(), f"centre {is_close.argmin()} is not the mean of its points")


def _settled_shift(points: Array) -> float:
    return SHIFT_TOLERANCE * float(points.var(axis=0, dtype=np.float64).mean())


def _blocks(rows: int, columns: int) -> list[slice]:
    step = max(1, _BLOCK_ELEMENTS // columns)
    return [slice(start, start + step) for start in range(0, rows, step)]


def _require(holds: Any, message: str) -> None:
    if not holds:  # Not an assert, which python -O would drop.
        raise AssertionError(message)
