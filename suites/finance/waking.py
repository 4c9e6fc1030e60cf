"""Keeps a GPU at its full clock.

The driver lowers the clock of a GPU that mostly waits, as this one does during the CPU's cases and its own
transfers. Device times would then depend, nearly threefold, on what came before and on how long a trial
lasts. An H100 needs up to 0.3 s of full load to rise, and starts to sink 1.9 s after that load has ended.
"""

import math
from functools import cache
from time import perf_counter
from typing import Any

from . import data
from .gpu import GpuCall

_BUSY_S = 0.4


class Waker:
    def __init__(self, backend: Any) -> None:
        self._backend, self._problem = backend, data.generate("garch_nll_P64", 1000, 3900)
        self._ended = -math.inf

    def wake(self, unless_within_s: float = 0) -> None:
        """Keep the GPU fully busy for a moment, unless that was done a short while ago."""
        if perf_counter() - self._ended < unless_within_s:
            return
        dispatches, _, _ = GpuCall(self._backend, self._problem).upload()
        until = perf_counter() + _BUSY_S
        while perf_counter() < until:
            self._backend.compute(*dispatches * 8)
            self._backend.synchronize()
        self._ended = perf_counter()


waker_of = cache(Waker)
