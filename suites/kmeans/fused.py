"""Launches the kernels of cuda/ on CuPy arrays or torch tensors."""

from functools import cache, partial
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device

from benchctl import Skip

from .assigners import Addresses, Module, OnePass, Screening, address
from .fit import Fit
from .layout import LINE_DOUBLES, Card, ScreenLayout, layout_for, rounded_up, table_row
from .tasks import MOST_ITERATIONS, SHIFT_TOLERANCE

_INERTIA, _SETTLED_SHIFT, _SHIFTS = 0, 1, 2  # As in cuda/fit.cu.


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
        layout = layout_for(n, d, k, card)
        module, self.sums_row = Module(layout, card), layout.sums_row
        self.moments, self.inertia = module.streaming("moments"), module.streaming("inertia")
        self.begin, self.move = module.plain("begin", 32 * k), module.plain("move", 32 * k)
        self.assigner = (
            Screening(module, layout, n) if isinstance(layout, ScreenLayout) else OnePass(module, layout, n)
        )


def _fit(kernels: _Kernels, points: Any, initial: Any) -> Fit:
    # The caller's library allocates, so that its allocator counts the memory.
    xp, place = array_namespace(points), device(points)
    (n, d), k, state_size = points.shape, len(initial), _SHIFTS + MOST_ITERATIONS
    sums_start = rounded_up(state_size + 2 * d, LINE_DOUBLES)
    totals = xp.zeros(sums_start + k * kernels.sums_row, dtype=xp.float64, device=place)
    x, rows, state = address(points), np.int64(n), address(totals)
    moments, sums = (state + np.uint64(8 * start) for start in (state_size, sums_start))
    kernels.moments((x, rows, moments))  # First, so that the card works while the host allocates.
    labels = xp.empty(n, dtype=xp.int32, device=place)
    before, centres = xp.empty_like(initial), xp.empty_like(initial)
    table = xp.empty((k, table_row(d)), dtype=xp.float32, device=place)
    labels_at, before_at, centres_at, table_at = map(address, (labels, before, centres, table))
    outputs = (centres_at, table_at, state)
    kernels.begin((address(initial), rows, np.float64(SHIFT_TOLERANCE), moments, *outputs))
    assign = kernels.assigner.start(
        points, Addresses(x, moments, centres_at, table_at, labels_at, sums, state)
    )
    for step in np.arange(MOST_ITERATIONS, dtype=np.int32):
        assign(step)
        kernels.move((sums, before_at, *outputs, step))
    kernels.inertia((x, rows, labels_at, centres_at, state))
    found = totals[:state_size].tolist()
    settled = (i + 1 for i, shift in enumerate(found[_SHIFTS:]) if shift <= found[_SETTLED_SHIFT])
    return Fit(labels, before, centres, found[_INERTIA], next(settled, MOST_ITERATIONS))


def _card_of(cuda_device: Any) -> Card:
    known = cuda_device.attributes
    shared_bytes = max(known["MaxSharedMemoryPerBlock"], known["MaxSharedMemoryPerBlockOptin"])
    return Card(int(cuda_device.compute_capability), known["MultiProcessorCount"], shared_bytes)
