"""How each family divides the rows among blocks and launches. Arithmetic only: it needs no GPU."""

from dataclasses import dataclass
from typing import Literal

from benchctl import Skip

Family = Literal["local_recompute", "retained", "row_retained", "cluster"]

SCRATCH_BYTES = 256
"""Shared memory for one partial result from each of a block's warps."""
LARGEST_CLUSTER = 16
PORTABLE_CLUSTER = 8
"""Blocks in a cluster that every card with clusters can run."""


@dataclass(frozen=True)
class Tiling:
    """Rows of `columns`, cut into tiles of `width` (W) for blocks of `threads` (T)."""

    columns: int
    width: int
    threads: int

    @property
    def tiles_per_row(self) -> int:
        return -(-self.columns // self.width)


def default_tiling(family: str, rows: int, columns: int, cluster_blocks: int = LARGEST_CLUSTER) -> Tiling:
    if family == "cluster":
        width = 1024 * -(-columns // (1024 * cluster_blocks))
        # Few rows are bound by one block's delay, and many by how many tiles a multiprocessor holds.
        threads = 512 if width > 16384 else 128 if width <= 8192 and rows > 32 else 256
        return Tiling(columns, width, threads)
    width = 8192 if family == "retained" and rows > 16 else 4096
    return Tiling(columns, width, 128 if family == "local_recompute" and rows > 32 else 256)


def slab_rows(rows: int, tiling: Tiling, active_blocks_per_sm: int, multiprocessors: int) -> int:
    """The most rows whose blocks are all resident at once, as those of a cooperative launch must be."""
    resident_blocks = active_blocks_per_sm * multiprocessors
    if resident_blocks < tiling.tiles_per_row:
        raise Skip(
            f"a row takes {tiling.tiles_per_row} blocks of W={tiling.width} and T={tiling.threads} at once, "
            f"and this card holds {resident_blocks}"
        )
    return min(rows, resident_blocks // tiling.tiles_per_row)


def slabs(rows: int, rows_per_slab: int) -> list[range]:
    return [range(first, min(first + rows_per_slab, rows)) for first in range(0, rows, rows_per_slab)]
