"""Compiles a family's kernels with CuPy, and lays out the launches that turn x into y."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cupy

from benchctl import Skip

from . import driver
from .sources import compiler_options, source
from .tiling import LARGEST_CLUSTER, SCRATCH_BYTES, Family, Tiling, slab_rows, slabs

_ARRIVALS_BYTES = 128  # sizeof(Arrivals) in retained.cu
# Of a multiprocessor's 65,536 registers, the rest go to addresses and partial results.
_WIDEST_CLUSTER_TILE = 49152
_MOST_VALUES_PER_THREAD = 224  # Of 255 registers, likewise.


@dataclass(frozen=True)
class Launch:
    label: str
    """The kernel's key in the document's `resources`."""
    kernel: Any
    blocks: int
    shared_bytes: int
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Schedule:
    tiling: Tiling
    launches: Sequence[Launch]
    slab_rows: int = 0

    def enqueue(self) -> None:
        """On CuPy's current stream."""
        block = (self.tiling.threads,)
        for launch in self.launches:
            launch.kernel((launch.blocks,), block, launch.arguments, shared_mem=launch.shared_bytes)


def build(family: Family, tiling: Tiling, x: Any, y: Any) -> Schedule:
    """Raises Skip if the current card cannot run it."""
    if family == "cluster":
        return _cluster(tiling, x, y)
    return _local_recompute(tiling, x, y) if family == "local_recompute" else _retained(family, tiling, x, y)


def _compile(family: Family, tiling: Tiling, cooperative: bool = False) -> Any:
    options = compiler_options(family, tiling)
    return cupy.RawModule(code=source(family), options=options, enable_cooperative_groups=cooperative)


def _statistics(rows: int, tiling: Tiling) -> tuple[Any, Any]:
    """Room for each tile's result of phase A, and of phase B."""
    blocks = rows * tiling.tiles_per_row
    return cupy.empty((blocks, 2), cupy.float32), cupy.empty(blocks, cupy.float32)


def _local_recompute(tiling: Tiling, x: Any, y: Any) -> Schedule:
    kernel = _compile("local_recompute", tiling).get_function
    moments, totals = _statistics(len(x), tiling)
    launches = [
        Launch("A", kernel("phase_a"), len(totals), SCRATCH_BYTES, (x, moments)),
        Launch("B", kernel("phase_b"), len(totals), SCRATCH_BYTES, (x, moments, totals)),
        Launch("C", kernel("phase_c"), len(totals), 0, (x, moments, totals, y)),
    ]
    return Schedule(tiling, launches)


def _retained(family: Family, tiling: Tiling, x: Any, y: Any) -> Schedule:
    card = cupy.cuda.Device()
    if not card.attributes["CooperativeLaunch"] or int(card.compute_capability) < 70:
        raise Skip(f"{family} needs cooperative launches, and compute capability 7.0 or later")
    shared_bytes, most_bytes = (
        4 * tiling.width + SCRATCH_BYTES,
        card.attributes["MaxSharedMemoryPerBlockOptin"],
    )
    if shared_bytes > most_bytes:
        raise Skip(
            f"W={tiling.width} takes {shared_bytes} bytes of shared memory; this card has {most_bytes}"
        )
    kernel = _compile(family, tiling, cooperative=True).get_function("retained")
    kernel.max_dynamic_shared_size_bytes = shared_bytes
    occupancy = driver.active_blocks_per_sm(kernel.kernel.ptr, tiling.threads, shared_bytes)
    per_slab = slab_rows(len(x), tiling, occupancy, card.attributes["MultiProcessorCount"])
    # Slabs run one after another, so they share these.
    exchange = (*_statistics(per_slab, tiling), cupy.zeros((per_slab, _ARRIVALS_BYTES), cupy.uint8))
    launches = [
        Launch(
            "cooperative",
            kernel,
            len(slab) * tiling.tiles_per_row,
            shared_bytes,
            (x[slab.start :], *exchange, y[slab.start :]),
        )
        for slab in slabs(len(x), per_slab)
    ]
    return Schedule(tiling, launches, per_slab)


def _cluster(tiling: Tiling, x: Any, y: Any) -> Schedule:
    blocks = tiling.tiles_per_row
    if not driver.has_clusters(cupy.cuda.Device().id):
        raise Skip("this card has no thread-block clusters, which came with compute capability 9.0")
    if blocks > LARGEST_CLUSTER:
        raise Skip(
            f"W={tiling.width} cuts a row into {blocks} tiles; a cluster has at most {LARGEST_CLUSTER}"
        )
    if tiling.width > _WIDEST_CLUSTER_TILE:
        raise Skip(
            f"a tile of W={tiling.width} does not fit in registers; the most is {_WIDEST_CLUSTER_TILE}"
        )
    if tiling.width > _MOST_VALUES_PER_THREAD * tiling.threads:
        raise Skip(f"a thread cannot keep more than {_MOST_VALUES_PER_THREAD} values in registers; raise T")
    kernel = _compile("cluster", tiling).get_function("cluster")
    if not driver.admit_cluster(kernel.kernel.ptr, blocks, tiling.threads):
        raise Skip(
            f"this card cannot hold a cluster of {blocks} blocks of W={tiling.width}, T={tiling.threads}"
        )
    return Schedule(tiling, [Launch("cluster", kernel, len(x) * blocks, 0, (x, y))])
