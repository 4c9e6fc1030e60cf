"""Launches the kernels of cuda/ on CuPy arrays or torch tensors."""

from functools import cache, partial
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device

from benchctl import Skip

from .fit import Fit
from .layout import Card, layout_for
from .tasks import MOST_ITERATIONS, SHIFT_TOLERANCE

_STREAMING_BLOCKS_EACH = 4
# As in cuda/fit.cu.
_PLAIN_THREADS = 256
_INERTIA, _SETTLED_SHIFT, _SHIFTS = 0, 1, 2


class FusedFit:
    """The first fit of each shape compiles its kernels."""

    def __init__(self, device_name: str) -> None:
        if not device_name.startswith("cuda"):
            raise Skip(f"fused runs on a CPU or a CUDA GPU, not on {device_name}")
        try:
            import cupy
        except ImportError:
            raise Skip("fused is compiled by CuPy, which comes with the extra cuda12 or cuda13") from None
        self._device = cupy.cuda.Device(int(device_name.partition(":")[2]))
        self._kernels_for = cache(partial(_Kernels, _card_of(self._device)))

    def __call__(self, points: Any, initial: Any) -> Fit:
        with self._device:
            return _fit(self._kernels_for(*points.shape, len(initial)), points, initial)


class _Kernels:
    """Each with its grid, so that a launch needs only the arguments."""

    def __init__(self, card: Card, n: int, d: int, k: int) -> None:
        import cupy

        self.layout = layout = layout_for(n, d, k, card)
        module = cupy.RawModule(code=layout.source(), options=("--std=c++17",))

        def plain(name: str, blocks: int) -> Any:
            return partial(module.get_function(name), (blocks,), (_PLAIN_THREADS,))

        streaming = max(_STREAMING_BLOCKS_EACH * card.multiprocessors, -(-d // _PLAIN_THREADS))
        warp_per_centre = -(-32 * k // _PLAIN_THREADS)
        self.moments, self.inertia = plain("moments", streaming), plain("inertia", streaming)
        self.begin, self.move = plain("begin", warp_per_centre), plain("move", warp_per_centre)
        assign = module.get_function("assign")
        assign.max_dynamic_shared_size_bytes = layout.shared_bytes
        blocks_each = cupy.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor(
            assign.kernel.ptr, layout.threads, layout.shared_bytes
        )
        blocks = min(-(-n // layout.tile), blocks_each * card.multiprocessors)
        self.assign = partial(assign, (blocks,), (layout.threads,), shared_mem=layout.shared_bytes)


def _fit(kernels: _Kernels, points: Any, initial: Any) -> Fit:
    # The caller's library allocates, so that its allocator counts the memory.
    xp, place = array_namespace(points), device(points)
    (n, d), k, state_size = points.shape, len(initial), _SHIFTS + MOST_ITERATIONS
    totals = xp.zeros(state_size + 2 * d + k * (d + 1), dtype=xp.float64, device=place)
    x, rows, state = _address(points), np.int64(n), _address(totals)
    moments, sums = (state + np.uint64(8 * start) for start in (state_size, state_size + 2 * d))
    kernels.moments((x, rows, moments))  # First, so that the card works while the host allocates.
    labels = xp.empty(n, dtype=xp.int32, device=place)
    before, centres = xp.empty_like(initial), xp.empty_like(initial)
    table = xp.empty((k, kernels.layout.row), dtype=xp.float32, device=place)
    labels_at, before_at, centres_at, table_at = map(_address, (labels, before, centres, table))
    outputs = (centres_at, table_at, state)
    kernels.begin((_address(initial), rows, np.float64(SHIFT_TOLERANCE), moments, *outputs))
    for step in np.arange(MOST_ITERATIONS, dtype=np.int32):
        kernels.assign((x, rows, table_at, labels_at, sums, state, step))
        kernels.move((sums, before_at, *outputs, step))
    kernels.inertia((x, rows, labels_at, centres_at, state))
    found = totals[:state_size].tolist()
    settled = (i + 1 for i, shift in enumerate(found[_SHIFTS:]) if shift <= found[_SETTLED_SHIFT])
    return Fit(labels, before, centres, found[_INERTIA], next(settled, MOST_ITERATIONS))


def _card_of(cuda_device: Any) -> Card:
    known = cuda_device.attributes
    shared_bytes = max(known["MaxSharedMemoryPerBlock"], known["MaxSharedMemoryPerBlockOptin"])
    return Card(int(cuda_device.compute_capability), known["MultiProcessorCount"], shared_bytes)


def _address(array: Any) -> np.uint64:
    return np.uint64(array.data_ptr() if hasattr(array, "data_ptr") else array.data.ptr)
