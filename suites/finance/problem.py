"""One kernel's input, as every variant receives it."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cells import Kernel

Array = NDArray[Any]


@dataclass(frozen=True)
class Problem:
    kernel: Kernel
    returns: Array
    """(S, n), row-major float64 like the others. In a regression this is y."""
    extra: Array | None = None
    """A regression's X as (S, n, k), or GARCH's mu, omega, alpha and beta as (S, P, 4)."""
    window: int = 22

    @property
    def inputs(self) -> tuple[Array, ...]:
        return (self.returns,) if self.extra is None else (self.returns, self.extra)

    @property
    def output_shape(self) -> tuple[int, ...]:
        series, n = self.returns.shape
        if self.extra is None:
            return series, n if self.kernel == "rolling_sumsq" else 5
        if self.kernel == "regression_stats":
            return series, self.extra.shape[2] + 1, self.extra.shape[2] + 1
        return series, self.extra.shape[1]

    def part(self, rows: slice) -> "Problem":
        return replace(
            self, returns=self.returns[rows], extra=None if self.extra is None else self.extra[rows]
        )

    def blank_output(self) -> Array:
        """Filled with a value that no check accepts, so that an element left unwritten is noticed."""
        return np.full(self.output_shape, np.inf)


def blocks(count: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


def on_all_cores(work: Callable[[slice], None], parts: list[slice]) -> None:
    """For the untimed NumPy work of making and checking large cases, which takes longer than timing them."""
    if len(parts) == 1:
        return work(parts[0])
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        list(pool.map(work, parts))
    return None
