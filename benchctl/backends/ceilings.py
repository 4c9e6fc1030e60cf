"""Measures the most that a device can move and compute, by a large copy and a matrix product."""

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
    return {"bytes_per_s": 2 * _HOST_COPY_BYTES / copy_s, "flops_per_s": _host_matmul_rate("float32")}


def host_matmul_ceiling(number_type: str) -> float | None:
    """NumPy has no fast product for narrower types, so its rate would be no ceiling for them."""
    return _host_matmul_rate(number_type) if number_type == "float64" else None


def _host_matmul_rate(number_type: str) -> float:
    import numpy as np

    matrix = np.random.default_rng(0).random((_HOST_MATRIX_SIDE,) * 2).astype(number_type)
    return 2 * _HOST_MATRIX_SIDE**3 / _fastest(lambda: matrix @ matrix, _HOST_MATRIX_S)


def gpu_ceilings(random: Callable[[int], Any], synchronize: Callable[[], None]) -> dict[str, float]:
    """`random(n)` gives that many float32 values on the device. Zeros would run faster than data does."""
    source, target = (random(_GPU_COPY_BYTES // 4) for _ in range(2))
    copy_s = _queued_call_s(lambda: target.__setitem__(..., source), synchronize)
    return {
        "bytes_per_s": 2 * _GPU_COPY_BYTES / copy_s,
        "flops_per_s": gpu_matmul_ceiling(random, synchronize),
    }


def gpu_matmul_ceiling(random: Callable[[int], Any], synchronize: Callable[[], None]) -> float:
    """The product has the type of the values that `random` gives."""
    matrix = random(_GPU_MATRIX_SIDE**2).reshape(_GPU_MATRIX_SIDE, -1)
    return 2 * _GPU_MATRIX_SIDE**3 / _queued_call_s(lambda: matrix @ matrix, synchronize)


def _queued_call_s(call: Callable[[], object], synchronize: Callable[[], None]) -> float:
    def queued() -> None:
        for _ in range(_QUEUED):
            call()
        synchronize()

    return _fastest(queued) / _QUEUED


def _fastest(call: Callable[[], object], least_s: float = 0) -> float:
    times: list[float] = []
    while len(times) < _TRIES or sum(times) < least_s:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
