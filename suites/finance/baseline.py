"""The kernels as one would write them in NumPy: the plain baseline."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .problem import Array, Problem, blocks

_GARCH_TEMPORARY_VALUES = 1 << 16


def compute(problem: Problem) -> Array:
    if problem.kernel == "rolling_sumsq":
        return _rolling_sumsq(problem.returns, problem.window)
    if problem.kernel == "realized_fused":
        return _realized_fused(problem.returns)
    return (_regression_stats if problem.kernel == "regression_stats" else _garch_nll)(*problem.inputs)


def _rolling_sumsq(r: Array, window: int) -> Array:
    # A difference of cumulative sums would be quicker, and wrong ever after one huge return.
    sums = np.full(r.shape, np.nan)
    if r.shape[1] >= window:
        windows = sliding_window_view(r, window, axis=1)
        np.einsum("stw,stw->st", windows, windows, out=sums[:, window - 1 :])
    return sums


def _realized_fused(r: Array) -> Array:
    def dot(a: Array, b: Array) -> Array:
        return np.asarray(np.einsum("st,st->s", a, b))

    sizes, squares, up, down = np.abs(r), r * r, np.maximum(r, 0), np.minimum(r, 0)
    bipower, quarticity = np.pi / 2 * dot(sizes[:, 1:], sizes[:, :-1]), r.shape[1] / 3 * dot(squares, squares)
    return np.stack([dot(r, r), bipower, quarticity, dot(up, up), dot(down, down)], axis=1)


def _regression_stats(y: Array, x: Array) -> Array:
    column = y[..., None]
    xy = x.mT @ column
    return np.block([[x.mT @ x, xy], [xy.mT, column.mT @ column]])


def _garch_nll(r: Array, parameters: Array) -> Array:
    mu, omega, alpha, beta = np.moveaxis(parameters, 2, 0).copy()
    next_h, total = r.var(axis=1, keepdims=True), np.zeros(mu.shape)
    # Only the recursion needs a loop. The rest is done for as many steps at once as fit in the cache.
    for steps in blocks(r.shape[1], _GARCH_TEMPORARY_VALUES // mu.size):
        e2 = (r.T[steps, :, None].copy() - mu) ** 2
        h = np.empty_like(e2)
        for t, drive in enumerate(omega + alpha * e2):
            h[t] = next_h
            next_h = drive + beta * next_h
        total += (np.log(h) + e2 / h).sum(axis=0)
    return np.asarray((total + r.shape[1] * np.log(2 * np.pi)) / 2)
