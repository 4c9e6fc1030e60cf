"""The one host path of the shaders, for Metal and Vulkan: convert and upload, compute, download."""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchctl import Skip

from . import data
from .cells import CHUNK, KERNELS, Kernel, chunks, parameter_sets
from .problem import Array, Problem, blocks

_ROLLING_GROUP = 1024  # The returns that a workgroup of rolling.wgsl takes.
_FOLD_COLUMNS = 32


@dataclass(frozen=True)
class Outcome:
    values: Array
    convert_s: float
    buffer_allocations: int
    device_seconds: Callable[[], float | None]
    """Asks the device, so call it outside the timed region."""


@dataclass(frozen=True)
class _Program:
    shader: Any
    groups: Callable[[int], tuple[int, ...]]
    """The workgroups for this many series."""
    fold: Any = None
    """Adds up the shader's output, if that has a part for each chunk."""


def _program(backend: Any, kernel: Kernel, n: int, window: int, k: int) -> _Program:
    def compiled(name: str, **overrides: int) -> Any:
        return backend.kernel(Path(__file__).with_name(f"{name}.wgsl").read_text("utf-8"), **overrides)

    def fold(width: int) -> Any:
        return compiled("fold", CHUNK=CHUNK, WIDTH=width) if n > CHUNK else None

    if kernel == "rolling_sumsq":
        shader = compiled("rolling", WINDOW=min(window, n + 1))  # Any longer window gives the same NaNs.
        return _Program(shader, lambda series: (math.ceil(series * n / _ROLLING_GROUP),))
    if kernel == "realized_fused":
        return _Program(compiled("realized", CHUNK=CHUNK), lambda series: (series * chunks(n),), fold(5))
    if kernel == "regression_stats":
        shader, side = compiled("regression", CHUNK=CHUNK, K=k), math.ceil(k / 4)
        return _Program(shader, lambda series: (series * chunks(n), side, side), fold((k + 1) ** 2))
    count = parameter_sets(kernel)
    sets, segments = (1, 32) if count == 1 else (16, 16)
    shader = compiled("garch", P=count, SETS=sets, SEGMENTS=segments)
    return _Program(shader, lambda series: (series, count // sets))


class GpuCall:
    """Series go in batches, each of which fits the device's limits on a binding and on a dispatch."""

    def __init__(self, backend: Any, problem: Problem) -> None:
        series, n = problem.returns.shape
        self._backend, self._problem, self._output = backend, problem, problem.blank_output()
        self._program = _program(backend, problem.kernel, n, problem.window, problem.inputs[-1].shape[-1])
        self._parts = chunks(n) if self._program.fold else 1
        self._batches = []
        for rows in blocks(series, self._most_series()):
            shape = backend.buffer(16)
            backend.upload(shape, [rows.stop - rows.start, n], np.uint32)
            self._batches.append((rows, shape))

    def _most_series(self) -> int:
        limits = self._backend.limits
        values = max(self._output[0].size * self._parts, *(array[0].size for array in self._problem.inputs))
        most_bytes = min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"]) // 16 * 16
        most_groups = limits["max-compute-workgroups-per-dimension"]
        most = min(most_bytes // (4 * values), most_groups // self._program.groups(1)[0])
        if most == 0:
            raise Skip(
                f"one series of {4 * values:,} bytes is too long for this device, which binds "
                f"{most_bytes:,} bytes and dispatches {most_groups:,} workgroups at most"
            )
        return int(most)

    def __call__(self) -> Outcome:
        backend, allocations = self._backend, self._backend.buffer_allocations
        dispatches, results, convert_s = self.upload()
        timed = backend.compute(*dispatches)
        for result, output in results:
            backend.download(result, output, np.float32)
        return Outcome(self._output, convert_s, backend.buffer_allocations - allocations, timed.seconds)

    def upload(self) -> tuple[list[Any], list[tuple[Any, Array]], float]:
        """The dispatches to run, each result's buffer with its place in the output, and the seconds taken."""
        backend, program, convert_s = self._backend, self._program, 0.0
        dispatches, results = [], []
        for rows, shape in self._batches:
            arrays = [array[rows] for array in self._problem.inputs]
            inputs = [self._buffer(array.size) for array in arrays]
            started = time.perf_counter()
            for buffer, array in zip(inputs, arrays, strict=True):
                backend.upload(buffer, array, np.float32)
            convert_s += time.perf_counter() - started
            output = self._output[rows]
            result = self._buffer(output.size * self._parts)
            dispatches.append((program.shader, [shape, *inputs, result], program.groups(len(output))))
            if program.fold:
                parts, result = result, self._buffer(output.size)
                groups = len(output), math.ceil(output[0].size / _FOLD_COLUMNS)
                dispatches.append((program.fold, [shape, parts, result], groups))
            results.append((result, output))
        return dispatches, results, convert_s

    def _buffer(self, values: int) -> Any:
        return self._backend.buffer(16 * math.ceil(values / 4))  # Shaders load whole vec4s.


@cache
def load_library(backend: Any) -> dict[str, Any]:
    """Compile all shaders and make one small call, once per process. Returns what that took."""
    problem = data.generate("realized_fused", 1, 390)
    started = time.perf_counter()
    for kernel in KERNELS:
        _program(backend, kernel, n=2 * CHUNK, window=22, k=4)
    compiled = time.perf_counter()
    first = GpuCall(backend, problem)()
    return {
        "seconds": compiled - started,
        "wall_first_call": time.perf_counter() - started,
        "convert_s": first.convert_s,
        "t": _process_age_s(),
        "software": backend.is_software,
    }


def _process_age_s() -> float:
    created = psutil.Process().create_time()
    if sys.platform == "linux":  # There it counts from a boot time that is rounded to whole seconds.
        return time.clock_gettime(time.CLOCK_BOOTTIME) - (created - psutil.boot_time())
    return time.time() - created
