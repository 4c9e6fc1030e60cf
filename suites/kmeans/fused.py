"""Launches the kernels of fused.cu on CuPy arrays or torch tensors."""

from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device

from benchctl import Skip

from .fit import Fit
from .tasks import MOST_ITERATIONS, SHIFT_TOLERANCE

_THREADS = 128
_WIDEST_IN_REGISTERS = 64
# With a tile's labels, these two stay under the 48 KiB of shared memory that every card gives a block.
_STAGED_BYTES, _SHARED_SUMS_BYTES = 16 * 1024, 24 * 1024
_INERTIA, _SETTLED_SHIFT, _SHIFTS = 0, 1, 2


@dataclass(frozen=True)
class Layout:
    """The macros that fused.cu is compiled with."""

    d: int
    row: int
    threads: int
    points: int
    staged: int
    shared_sums: int

    def compiler_options(self) -> tuple[str, ...]:
        return ("--std=c++17", *(f"-D{name.upper()}={value}" for name, value in vars(self).items()))


def layout_for(d: int, k: int) -> Layout:
    row = (d + 4) // 4 * 4
    points = 4 if d <= 32 else 2 if d <= _WIDEST_IN_REGISTERS else 1
    staged = min(k, _STAGED_BYTES // (4 * row)) if d <= _WIDEST_IN_REGISTERS else 0
    # Sums in shared memory pay only if a tile has several points for each centre.
    shared_sums = 4 * k * (d + 1) <= _SHARED_SUMS_BYTES and 2 * k <= _THREADS * points
    return Layout(d, row, _THREADS, points, staged, int(shared_sums))


def source() -> str:
    return files(__package__).joinpath("fused.cu").read_text()


class FusedFit:
    """Compiled for one number of features and centres, on one device."""

    def __init__(self, d: int, k: int, device_name: str) -> None:
        if not device_name.startswith("cuda"):
            raise Skip("fused is a CUDA kernel, and needs a CUDA device")
        try:
            import cupy
        except ImportError:
            raise Skip("fused is compiled by CuPy, which comes with the extra cuda12 or cuda13") from None
        self._layout = layout_for(d, k)
        self._card = cupy.cuda.Device(int(device_name.partition(":")[2]))
        with self._card:
            module = cupy.RawModule(code=source(), options=self._layout.compiler_options())
            names = ("moments", "begin", "assign", "move", "inertia")
            self._kernels = {name: module.get_function(name) for name in names}
        self._streaming_blocks = max(8 * self._card.attributes["MultiProcessorCount"], -(-d // _THREADS))

    def __call__(self, points: Any, initial: Any) -> Fit:
        # The caller's library allocates, so that its allocator counts the memory.
        xp, place, layout = array_namespace(points), device(points), self._layout
        (n, d), k = points.shape, initial.shape[0]
        labels = xp.empty(n, dtype=xp.int32, device=place)
        before, centres = xp.empty_like(initial), xp.empty_like(initial)
        table = xp.zeros((k, layout.row), dtype=xp.float32, device=place)
        sums, moments, state = (
            xp.zeros(size, dtype=xp.float64, device=place)
            for size in (k * (d + 1), 2 * d, _SHIFTS + MOST_ITERATIONS)
        )
        x, rows, count = _address(points), np.int64(n), np.int32(k)
        labels_at, before_at, centres_at, table_at, sums_at, moments_at, state_at = map(
            _address, (labels, before, centres, table, sums, moments, state)
        )
        tiles, warp_per_centre = -(-n // (_THREADS * layout.points)), -(-32 * k // _THREADS)
        shared_bytes = 4 * k * (d + 1) * layout.shared_sums
        launch, tolerance = self._launch, np.float64(SHIFT_TOLERANCE)
        with self._card:
            launch("moments", self._streaming_blocks, (x, rows, moments_at))
            outputs = (centres_at, table_at, state_at)
            launch(
                "begin", warp_per_centre, (_address(initial), count, rows, tolerance, moments_at, *outputs)
            )
            for step in np.arange(MOST_ITERATIONS, dtype=np.int32):
                launch(
                    "assign",
                    tiles,
                    (x, rows, table_at, count, labels_at, sums_at, state_at, step),
                    shared_bytes,
                )
                launch("move", warp_per_centre, (sums_at, count, before_at, *outputs, step))
            launch("inertia", self._streaming_blocks, (x, rows, labels_at, centres_at, state_at))
        found = state.tolist()
        settled = (i + 1 for i, shift in enumerate(found[_SHIFTS:]) if shift <= found[_SETTLED_SHIFT])
        return Fit(labels, before, centres, found[_INERTIA], next(settled, MOST_ITERATIONS))

    def _launch(self, name: str, blocks: int, arguments: tuple[Any, ...], shared_bytes: int = 0) -> None:
        self._kernels[name]((blocks,), (_THREADS,), arguments, shared_mem=shared_bytes)


def _address(array: Any) -> np.uint64:
    return np.uint64(array.data_ptr() if hasattr(array, "data_ptr") else array.data.ptr)
