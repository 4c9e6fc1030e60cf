"""The two ways in which `fused` finds an iteration's labels and sums on a GPU, and their launches."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from array_api_compat import array_namespace, device

from .layout import Card, Layout, ScreenLayout, rounded_up
from .tasks import MOST_ITERATIONS

Launch = Callable[[tuple[Any, ...]], None]
Step = Callable[[np.int32], None]
"""Queues the assignment of the given iteration."""

_PLAIN_THREADS = 256  # As in cuda/fit.cu.
_STREAMING_BLOCKS_EACH = 4


class Addresses(NamedTuple):
    """Of a fit's arrays on the device."""

    x: np.uint64
    moments: np.uint64
    centres: np.uint64
    table: np.uint64
    labels: np.uint64
    sums: np.uint64
    state: np.uint64


def address(array: Any) -> np.uint64:
    return np.uint64(array.data_ptr() if hasattr(array, "data_ptr") else array.data.ptr)


class Module:
    """A layout's compiled kernels."""

    def __init__(self, layout: Layout | ScreenLayout, card: Card) -> None:
        import cupy

        self._layout, self._card = layout, card
        self._module = cupy.RawModule(code=layout.source(), options=("--std=c++17",))

    def plain(self, name: str, threads: int) -> Launch:
        return partial(self._module.get_function(name), (-(-threads // _PLAIN_THREADS),), (_PLAIN_THREADS,))

    def streaming(self, name: str) -> Launch:
        """For a kernel that strides over the points."""
        filling = _STREAMING_BLOCKS_EACH * self._card.multiprocessors * _PLAIN_THREADS
        return self.plain(name, max(filling, self._layout.d))

    def scoring(self, name: str, blocks: int, is_persistent: bool) -> Launch:
        """A persistent kernel gets no more blocks than run at once."""
        import cupy

        kernel = self._module.get_function(name)
        threads, shared_bytes = self._layout.threads, self._layout.shared_bytes
        kernel.max_dynamic_shared_size_bytes = shared_bytes
        if is_persistent:
            occupancy = cupy.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor
            blocks_each = occupancy(kernel.kernel.ptr, threads, shared_bytes)
            blocks = min(blocks, blocks_each * self._card.multiprocessors)
        return partial(kernel, (blocks,), (threads,), shared_mem=shared_bytes)


class OnePass:
    """cuda/assign.cu."""

    def __init__(self, module: Module, layout: Layout, n: int) -> None:
        self._assign = module.scoring("assign", -(-n // layout.tile), is_persistent=True)

    def start(self, points: Any, at: Addresses) -> Step:
        arguments = (at.x, np.int64(len(points)), at.table, at.labels, at.sums, at.state)
        return lambda step: self._assign((*arguments, step))


class Screening:
    """cuda/screen.cu."""

    def __init__(self, module: Module, layout: ScreenLayout, n: int) -> None:
        rows, columns = rounded_up(n, layout.block_points), rounded_up(layout.k, layout.block_centres)
        point_tiles, centre_tiles = rows // layout.block_points, columns // layout.block_centres
        self._frame = module.streaming("find_frame")
        self._halve_points = module.plain("halve_points", 8 * rows)
        self._halve_centres = module.plain("halve_centres", 8 * columns)
        self._screen = module.scoring("screen", point_tiles * layout.splits, is_persistent=False)
        self._triage, self._amend = module.plain("triage", n), module.plain("amend_sums", n)
        self._settle = module.scoring("settle", point_tiles * centre_tiles, is_persistent=True)
        self._scratch_bytes = {
            "point_halves": 2 * rows * layout.padded_d,
            "point_errors": 4 * rows,
            "centre_halves": 2 * columns * layout.padded_d,
            "centre_terms": 8 * columns,
            "leads": 12 * n * layout.splits * layout.warps_across,
            "doubts": 8 * n,
            "winners": 8 * n,
        }
        self._zeroed_words = MOST_ITERATIONS + 1 + layout.d

    def start(self, points: Any, at: Addresses) -> Step:
        xp, place, n = array_namespace(points), device(points), np.int64(len(points))
        scratch = [xp.empty(size, dtype=xp.uint8, device=place) for size in self._scratch_bytes.values()]
        scratch.append(xp.zeros(self._zeroed_words, dtype=xp.int32, device=place))
        halves, errors, centre_halves, terms, leads, doubts, winners, doubt_counts = map(address, scratch)
        frame = doubt_counts + np.uint64(4 * MOST_ITERATIONS)
        self._frame((at.x, n, at.moments, at.centres, frame))
        self._halve_points((at.x, n, frame, halves, errors))

        def assign(step: np.int32, _held: object = scratch) -> None:
            operands, when = (halves, errors, centre_halves, terms), (at.state, step)
            self._halve_centres((at.centres, frame, centre_halves, terms, *when))
            self._screen((*operands, n, leads, *when))
            self._triage((leads, n, errors, terms, winners, doubts, doubt_counts, *when))
            self._settle((*operands, at.x, at.table, doubts, doubt_counts, winners, *when))
            self._amend((at.x, n, winners, at.labels, at.sums, *when))

        return assign
