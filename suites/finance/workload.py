"""The finance workload: one kernel, from float64 input in host memory to its output there."""

import gc
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from time import perf_counter
from typing import Any, Literal

from benchctl import Skip

from . import baseline, data, gpu, reference
from .cells import GPU_BACKENDS, Kernel, values_in
from .waking import waker_of

# A GPU is woken again before its clock sinks, and sooner at set-up, so that short trials are not interrupted.
_AWAKE_S, _FRESH_S = 1.2, 0.6

# A round's trials of one cell share a process, and the reference takes longer than any of them.
_references: defaultdict[tuple[Kernel, int, int, int], reference.Known] = defaultdict(dict)


@dataclass
class Finance:
    kernel: Kernel
    S: int
    n: int
    threads: Literal[0, 1, "all"] = 1
    window: int = 22
    k: int = 4

    def __post_init__(self) -> None:
        for axis in ("S", "n", "window", "k"):
            if getattr(self, axis) < 1:
                raise ValueError(f"{axis} must be at least 1, not {getattr(self, axis)}")
        if self.kernel.startswith("garch") and self.n < 2:
            raise ValueError("GARCH starts from a series' variance, so n must be at least 2")

    def setup(self, backend: Any) -> None:
        self._facts: dict[str, Any] = {}
        self._on_gpu = backend.name in GPU_BACKENDS
        if backend.name == "cpu" and not find_spec("numba"):
            raise Skip("backend cpu needs the extra 'cpu' for this suite: pip install numba")
        self._problem = data.generate(self.kernel, self.S, self.n, self.window, self.k)
        self._call: Callable[[], Any]
        if self._on_gpu:
            self._facts["library"] = gpu.load_library(backend)
            self._call = gpu.GpuCall(backend, self._problem)
            if not backend.is_software:
                waker = waker_of(backend)
                waker.wake(unless_within_s=_FRESH_S)
                # Only on a GPU, since calls with a reset between them are not batched.
                self.reset = partial(waker.wake, unless_within_s=_AWAKE_S)
        elif backend.name == "cpu":
            from . import cpu

            gc.freeze()  # Numba has so many objects that collections between trials would outlast the trials.
            threads = cpu.all_threads() if self.threads == "all" else 1
            self._facts["cpu"] = {"threads": threads}
            self._call = cpu.prepare(self._problem, threads)
        else:
            self._call = partial(baseline.compute, self._problem)

    def run(self) -> tuple[Any, float]:
        started = perf_counter()
        return self._call(), perf_counter() - started

    def check(self, output: tuple[Any, float]) -> None:
        values, precision = (output[0].values, "fp32") if self._on_gpu else (output[0], "fp64")
        is_small = self.kernel != "rolling_sumsq"
        known = _references[self.kernel, self.S, self.n, self.k] if is_small else None
        reference.check(self._problem, values, precision, known)

    def metrics(self, output: tuple[Any, float]) -> dict[str, Any]:
        result, seconds = output
        values = values_in(self.kernel, self.S, self.n, self.k) + math.prod(self._problem.output_shape)
        figures: dict[str, Any] = {
            "bytes": values * (4 if self._on_gpu else 8),
            "kernel_wall_seconds": seconds,
        }
        if self._on_gpu:
            device_s = result.device_seconds()
            # A pass cannot outlast the call that waited for it. If it seems to, the stamps are wrong.
            figures["device_seconds"] = device_s if device_s and device_s <= seconds else None
            figures |= {"convert_seconds": result.convert_s, "buffer_allocations": result.buffer_allocations}
        return figures | self._facts
