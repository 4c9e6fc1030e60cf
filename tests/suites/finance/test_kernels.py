"""Every variant against the float64 reference. The shaders really run, if only on Mesa's software device."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchctl import Skip
from benchctl.backends.wgpu import MetalBackend, VulkanBackend
from benchctl_suites.finance import baseline, data, gpu, reference
from benchctl_suites.finance.cells import KERNELS
from support import lacking

GARCH = KERNELS[3:]


@cache
def device():
    try:
        return (MetalBackend if sys.platform == "darwin" else VulkanBackend)(None)
    except Skip as reason:
        lacking(f"wgpu and a driver: {reason}")


def numba_call(problem, threads):
    try:
        from benchctl_suites.finance import cpu
    except ImportError:
        lacking("numba")
    return cpu.prepare(problem, threads)


def verify(variant, problem):
    if variant == "gpu":
        return reference.check(problem, gpu.GpuCall(device(), problem)().values, "fp32")
    output = baseline.compute(problem) if variant == "numpy" else numba_call(problem, 1)()
    return reference.check(problem, output, "fp64")


@pytest.fixture(params=["numba", "numpy", "gpu"])
def variant(request):
    return request.param


@pytest.mark.parametrize("kernel", KERNELS)
def test_sizes_around_the_window_the_vectors_and_the_chunk(variant, kernel):
    for series, n in [(1, 2), (9, 3), (3, 21), (2, 22), (5, 23), (11, 390), (1, 4096), (3, 4097)]:
        verify(variant, data.generate(kernel, series, n))


@pytest.mark.parametrize("kernel", KERNELS[:3])
def test_a_single_return_and_many_chunks(variant, kernel):
    verify(variant, data.generate(kernel, 3, 1))
    verify(variant, data.generate(kernel, 2, 9 * 4096 + 5))


@pytest.mark.parametrize("window", [1, 3, 253])
def test_other_windows(variant, window):
    for series, n in [(7, 3), (3, 1001)]:
        verify(variant, data.generate("rolling_sumsq", series, n, window=window))


@pytest.mark.parametrize("k", [1, 6])
def test_other_numbers_of_regressors(variant, k):
    for series, n in [(4, 2), (2, 4101)]:
        verify(variant, data.generate("regression_stats", series, n, k=k))


@pytest.mark.parametrize("kernel", GARCH)
def test_garch_from_a_crash_on_the_first_day(variant, kernel):
    problem = data.generate(kernel, 2, 3900)
    problem.returns[:, 0] = [-0.5, 1e4]
    verify(variant, problem)


@pytest.mark.parametrize("kernel", KERNELS[:3])
def test_a_huge_return_leaves_no_trace_in_later_windows_or_other_series(variant, kernel):
    problem = data.generate(kernel, 60, 203)
    for series in range(0, 60, 2):  # At every place in a block, and at a series' very end.
        problem.returns[series, [40 + series // 2, -1]] = 1e4
    verify(variant, problem)


@pytest.mark.parametrize("kernel", GARCH)
@pytest.mark.parametrize("scale", [1e-4, 100])
@pytest.mark.parametrize("rescales_model", [True, False])
def test_garch_on_scaled_returns(variant, kernel, scale, rescales_model):
    r, parameters = data.generate(kernel, 2, 3900).inputs
    parameters = parameters * ([scale, scale**2, 1, 1] if rescales_model else 1)
    verify(variant, replace(data.generate(kernel, 1, 2), returns=r * scale, extra=parameters))


@pytest.mark.parametrize("scale", [1e-30, 6e-9, 1e30])
def test_garch_beyond_the_range_of_a_running_product(scale):
    problem = data.generate("garch_nll_P1", 9, 100)
    problem.returns[4] *= scale
    problem.extra[4] *= [scale, scale**2, 1, 1]
    verify("numba", problem)


@pytest.mark.parametrize("kernel", KERNELS)
def test_threads_share_the_work_without_gaps(kernel):
    shapes = [(1, 1500), (27, 1501)] if kernel in GARCH else [(1, 70_001), (3, 50_001), (1401, 391)]
    for series, n in shapes:
        problem = data.generate(kernel, series, n)
        call = numba_call(problem, threads=3)
        call()
        reference.check(problem, call(), "fp64")  # Nothing may be left over from the call before.


def test_a_new_process_compiles_nothing():
    numba_call(data.generate("rolling_sumsq", 100, 390), threads=2)()
    script = """if True:
        from benchctl_suites.finance import cpu, data
        cpu.prepare(data.generate("rolling_sumsq", 100, 390), 2)()
    """
    log = subprocess.check_output(
        [sys.executable, "-c", script], env={**os.environ, "NUMBA_DEBUG_CACHE": "1"}
    )
    assert b"data loaded" in log and b"data saved" not in log


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    "limit", [{"max-storage-buffer-binding-size": 70_000}, {"max-compute-workgroups-per-dimension": 5}]
)
def test_series_go_in_batches_that_fit_the_device(kernel, limit, monkeypatch):
    monkeypatch.setattr(device(), "limits", device().limits | limit)
    problem = data.generate(kernel, 7, 4099)
    dispatches, results, _ = gpu.GpuCall(device(), problem).upload()
    assert len(results) > 1
    largest_bytes = max(buffer.nbytes for _, buffers, _ in dispatches for buffer in buffers)
    assert largest_bytes <= device().limits["max-storage-buffer-binding-size"]
    verify("gpu", problem)


def test_a_series_too_long_for_the_device_is_skipped(monkeypatch):
    monkeypatch.setattr(device(), "limits", device().limits | {"max-storage-buffer-binding-size": 1024})
    with pytest.raises(Skip, match="one series of 1,560 bytes is too long"):
        gpu.GpuCall(device(), data.generate("rolling_sumsq", 2, 390))


def test_buffers_are_created_by_the_first_call_only():
    device().release()
    call = gpu.GpuCall(device(), data.generate("regression_stats", 3, 5000))
    assert call().buffer_allocations >= 4
    assert [call().buffer_allocations for _ in range(3)] == [0, 0, 0]


def test_stale_buffers_from_the_pool_do_not_leak_into_results():
    for kernel in KERNELS:
        problem = data.generate(kernel, 3, 391)
        dispatches, _, _ = gpu.GpuCall(device(), problem).upload()
        for buffer in dispatches[0][1][1:]:
            device().upload(buffer, np.full(buffer.nbytes // 4, np.nan, np.float32))
        del dispatches, buffer, _
        verify("gpu", problem)
