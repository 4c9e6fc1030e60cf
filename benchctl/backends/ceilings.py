"""Measures the most that a device can move and compute, by a large copy and a float32 matrix product."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

# Both sizes are well beyond the last cache of their kind of device, so the copy reaches memory.
_GPU_COPY_BYTES, _HOST_COPY_BYTES = 512 << 20, 256 << 20
# Matrices of these sizes keep every unit of the device busy.
_GPU_MATRIX_SIDE, _HOST_MATRIX_SIDE = 4096, 1024
_TRIES = 5  # The fastest try counts, because the first ones pay for page faults and start-up.
_HOST_MATRIX_S = 0.7  # The scheduler can take this long to spread new threads over the cores.
_QUEUED = 8  # A GPU gets this many calls per wait, so that launching and waiting hardly count.


def host_ceilings() -> dict[str, float]:
    import numpy as np

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    sources, targets = (np.array_split(np.ones(_HOST_COPY_BYTES, np.uint8), cores) for _ in range(2))
    with ThreadPoolExecutor(cores) as pool:  # One core cannot keep a memory bus busy.
        copy_s = _fastest(lambda: list(pool.map(np.copyto, targets, sources)))
    matrix = np.random.default_rng(0).random((_HOST_MATRIX_SIDE,) * 2, np.float32)
    return _rates(
        _HOST_COPY_BYTES, copy_s, _HOST_MATRIX_SIDE, _fastest(lambda: matrix @ matrix, _HOST_MATRIX_S)
    )


def gpu_ceilings(random: Callable[[int], Any], synchronize: Callable[[], None]) -> dict[str, float]:
    """`random(n)` gives that many float32 values on the device. Zeros would run faster than data does."""
    source, target = (random(_GPU_COPY_BYTES // 4) for _ in range(2))
    matrix = source[: _GPU_MATRIX_SIDE**2].reshape(_GPU_MATRIX_SIDE, -1)

    def seconds_each(call: Callable[[], object]) -> float:
        def queued() -> None:
            for _ in range(_QUEUED):
                call()
            synchronize()

        return _fastest(queued) / _QUEUED

    copy_s = seconds_each(lambda: target.__setitem__(..., source))
    return _rates(_GPU_COPY_BYTES, copy_s, _GPU_MATRIX_SIDE, seconds_each(lambda: matrix @ matrix))


def _rates(copied_bytes: int, copy_s: float, side: int, product_s: float) -> dict[str, float]:
    return {"bytes_per_s": 2 * copied_bytes / copy_s, "flops_per_s": 2 * side**3 / product_s}


def _fastest(call: Callable[[], object], least_s: float = 0) -> float:
    times: list[float] = []
    while len(times) < _TRIES or sum(times) < least_s:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
