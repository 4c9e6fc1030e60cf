"""A kernel family on the card: its buffers, and its launches as a graph or on a stream."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from time import perf_counter_ns
from typing import Any

import cupy
import numpy as np

from .driver import Graph
from .reference import Rows
from .schedules import build
from .tiling import Family, Tiling


class Kernels:
    """Works on a stream of its own, which stays CuPy's current one until `cleanup` closes."""

    def __init__(self, family: Family, tiling: Tiling, x: Rows, as_graph: bool, cleanup: ExitStack) -> None:
        self._stream = cleanup.enter_context(cupy.cuda.Stream(non_blocking=True))
        self._x, self._y = cupy.empty(x.shape, x.dtype), cupy.empty(x.shape, x.dtype)
        self._schedule = build(family, tiling, self._x, self._y)
        self.facts: dict[str, Any] = {}
        self.enqueue: Callable[[], None] = self._schedule.enqueue
        self.launch = self.enqueue
        self.load(x)
        self.enqueue()
        if as_graph:
            self._capture(cleanup)
        self.facts |= {"W": tiling.width, "T": tiling.threads, "slab_rows": self._schedule.slab_rows}
        self._spoil_output()

    def load(self, x: Rows) -> None:
        self._x.set(x)
        self._spoil_output()

    def output(self) -> Rows:
        return np.asarray(self._y.get())

    def _spoil_output(self) -> None:
        """All ones is a NaN, so what an earlier launch wrote cannot pass for a later one's work."""
        self._y.data.memset_async(0xFF, self._y.nbytes, self._stream)
        self._stream.synchronize()

    def _capture(self, cleanup: ExitStack) -> None:
        # A process's first graph pays for the driver's own start, and would count against one case.
        with closing(Graph(self.enqueue, self._stream.ptr)) as throwaway:
            throwaway.replay()
            self._stream.synchronize()
        graph = cleanup.enter_context(closing(Graph(self.enqueue, self._stream.ptr)))
        start_ns = perf_counter_ns()
        graph.replay()
        self._stream.synchronize()
        self.facts = {
            "first_replay_sync_us": (perf_counter_ns() - start_ns) / 1e3,
            "capture_us": graph.capture_us,
            "instantiate_us": graph.instantiate_us,
            **graph.describe({launch.kernel.name: launch.label for launch in self._schedule.launches}),
        }
        self.launch = graph.replay
