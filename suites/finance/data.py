"""Seeded inputs: returns of about 1% whose volatility comes in clusters."""

import numpy as np

from .cells import Kernel, parameter_sets
from .problem import Array, Problem, blocks, on_all_cores

_SEED = 390
_BLOCK_VALUES = 1 << 19
# Volatility moves every few returns. Its logarithm is a fading sum of shocks, with a deviation of 0.4.
_RETURNS_PER_MOVE, _LOG_DEVIATION = 5, 0.4
_FADING = 0.9 ** np.arange(40)


def generate(kernel: Kernel, series: int, n: int, window: int = 22, k: int = 4) -> Problem:
    returns = np.empty((series, n))
    factors = np.empty((series, n, k)) if kernel == "regression_stats" else None

    def fill(rows: slice) -> None:
        random = np.random.Generator(np.random.SFC64([_SEED, rows.start]))
        block = returns[rows]
        volatility = _volatility(random, block.size).reshape(block.shape)
        random.standard_normal(out=block)
        if factors is not None:
            random.standard_normal(out=factors[rows])
            loadings = random.uniform(-1, 1, (len(block), k)) / np.sqrt(k)
            block += np.einsum("snk,sk->sn", factors[rows], loadings)
            factors[rows] *= volatility[..., None]
        block *= volatility

    on_all_cores(fill, blocks(series, _BLOCK_VALUES // n))
    if kernel.startswith("garch"):
        return Problem(kernel, returns, _garch_parameters(series, parameter_sets(kernel)), window)
    return Problem(kernel, returns, factors, window)


def _volatility(random: np.random.Generator, count: int) -> Array:
    shocks = random.standard_normal(count // _RETURNS_PER_MOVE + len(_FADING))
    logs = np.convolve(shocks, _FADING * _LOG_DEVIATION / np.sqrt(np.sum(_FADING**2)), "valid")
    return np.repeat(0.01 * np.exp(logs - _LOG_DEVIATION**2), _RETURNS_PER_MOVE)[:count]


def _garch_parameters(series: int, sets: int) -> Array:
    """Stationary sets near the truth, as an optimiser would try them."""
    random, shape = np.random.default_rng(_SEED), (series, sets)
    alpha, persistence = random.uniform(0.03, 0.15, shape), random.uniform(0.90, 0.995, shape)
    omega = random.uniform(0.5e-4, 2e-4, shape) * (1 - persistence)
    return np.stack([random.normal(0, 3e-4, shape), omega, alpha, persistence - alpha], axis=-1)
