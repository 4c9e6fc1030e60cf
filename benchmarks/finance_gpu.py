"""The device time of the finance suite's shaders at their largest sizes, beside a device copy of their input.

    python benchmarks/finance_gpu.py [metal|vulkan]

The GPU is woken as the suite does it. Then the two take turns, and each is a median of GPU timestamps.
Exits with 1 if a target is missed.
"""

import statistics
import sys
from importlib.resources import files

import numpy as np

from benchctl.backends.wgpu import MetalBackend, VulkanBackend
from benchctl_suites.finance import data, gpu, reference
from benchctl_suites.finance.waking import waker_of

TURNS, AT_MOST = 3, 1.5
LARGEST = ((100, 390_000), (1000, 39_000), (10_000, 3900))
COPY = files("benchctl.backends").joinpath("wgpu_copy.wgsl").read_text("utf-8")


def copier(backend, problem):
    """Times the copy that gives the backend's ceiling, on the same float32 input."""
    most = backend.limits["max-storage-buffer-binding-size"] // 16 * 4
    dispatches = []
    for array in problem.inputs:
        for piece in np.split(array.reshape(-1), range(most, array.size, most)):
            source, target = backend.buffer(4 * piece.size), backend.buffer(4 * piece.size)
            backend.upload(source, piece, np.float32)
            dispatches.append((backend.kernel(COPY), [source, target], (256, -(-source.nbytes // 2**20))))
    return lambda: backend.compute(*dispatches).seconds()


def measure(backend, kernel, series, n):
    problem = data.generate(kernel, series, n)
    call, copy = gpu.GpuCall(backend, problem), copier(backend, problem)
    reference.check(problem, call().values, "fp32")
    copy()
    waker_of(backend).wake()
    turns = [(call().device_seconds(), copy()) for _ in range(TURNS)]
    if not all(map(all, turns)):
        sys.exit("this device gives no timestamps")
    ours_s, copy_s = map(statistics.median, zip(*turns, strict=True))
    rate = 8 * sum(array.size for array in problem.inputs) / copy_s
    met = ours_s <= AT_MOST * copy_s
    print(
        f"{kernel:<17}{series:>6}{n:>8}{ours_s * 1e6:>9.0f}{copy_s * 1e6:>9.0f}{rate / 1e9:>11.0f}"
        f"{ours_s / copy_s:>7.2f}x {'ok' if met else 'MISSED'}",
        flush=True,
    )
    return met


def main(name="metal" if sys.platform == "darwin" else "vulkan"):
    backend = {"metal": MetalBackend, "vulkan": VulkanBackend}[name](None)
    print(backend.describe().get("caveat") or backend.describe()["model"])
    print(f"{'kernel':<17}{'S':>6}{'n':>8}{'ours us':>9}{'copy us':>9}{'copy GB/s':>11}{'ratio':>8}")
    met = []
    for kernel in ("rolling_sumsq", "realized_fused", "regression_stats"):
        met += [measure(backend, kernel, series, n) for series, n in LARGEST]
        backend.release()
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
