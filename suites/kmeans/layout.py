"""Which parts of cuda/ make up the fused fit for a shape and a card, and the macros to compile them with."""

import math
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Literal

_WIDEST_IN_REGISTERS = 64
_NARROWEST_ON_TENSOR_CORES = 16
_FIRST_WITH_TF32 = 80
_MOST_SHARED_BYTES = 100 * 1024  # The rest is cache, from which the sums read the points a second time.
# Up to so many features: the threads, points and group that were fastest, or that just fit in registers.
_IN_REGISTERS = {
    2: (512, 4, 32),
    4: (512, 4, 16),
    7: (512, 8, 8),
    15: (512, 4, 4),
    32: (256, 4, 1),
    64: (256, 2, 1),
}
_FEWEST_THREADS, _FEWEST_SHARING_POINTS = 128, 4
_IDLE_SHARE_ALLOWED = 0.1


@dataclass(frozen=True)
class Card:
    compute_capability: int
    multiprocessors: int
    shared_bytes: int
    """The most that a block can have."""


@dataclass(frozen=True)
class Layout:
    """cuda/shape.cuh explains the numbers."""

    nearest: Literal["registers", "tensor_cores", "streamed"]
    d: int
    k: int
    threads: int
    points: int
    group: int
    staged: int = 0
    chains: int = 0

    @property
    def tile(self) -> int:
        return self.threads * self.points

    @property
    def row(self) -> int:
        return (self.d + 4) // 4 * 4

    @property
    def centre_bytes(self) -> int:
        return 4 * (2 * _rounded_up(self.d, 16) + 1 if self.nearest == "tensor_cores" else self.row)

    @property
    def shared_bytes(self) -> int:
        padding = 32
        return self.staged * self.centre_bytes + self.chains * 8 * (self.d + 1) + 4 * self.tile + padding

    def source(self) -> str:
        macros = ("d", "k", "threads", "points", "group", "staged", "chains", "shared_bytes")
        sums = "chained" if self.chains else "direct"
        parts = ("shape.cuh", f"nearest_{self.nearest}.cuh", f"sums_{sums}.cuh", "fit.cu")
        lines = [f"#define {name.upper()} {getattr(self, name)}" for name in macros]
        return "\n".join([*lines, *((files(__package__) / "cuda" / part).read_text() for part in parts)])


def layout_for(n: int, d: int, k: int, card: Card) -> Layout:
    layout = _balanced(_largest(d, k, card), n, card)
    room = min(card.shared_bytes, _MOST_SHARED_BYTES)
    pieces = d // math.gcd(d, 4)
    chained = replace(layout, chains=k * max(1, layout.threads // (k * pieces)))
    if k <= layout.tile and chained.shared_bytes <= 0.8 * room:
        layout = chained
    if layout.nearest == "streamed":
        return layout
    groups = (room - layout.shared_bytes) // (layout.centre_bytes * layout.group)
    return replace(layout, staged=min(groups * layout.group, _rounded_up(k, layout.group)))


def _largest(d: int, k: int, card: Card) -> Layout:
    if d > _WIDEST_IN_REGISTERS:
        return Layout("streamed", d, k, threads=256, points=1, group=8)
    if d >= _NARROWEST_ON_TENSOR_CORES and card.compute_capability >= _FIRST_WITH_TF32:
        return Layout("tensor_cores", d, k, threads=512 if d <= 32 else 256, points=1, group=8)
    return Layout("registers", d, k, *next(sizes for widest, sizes in _IN_REGISTERS.items() if d <= widest))


def _balanced(largest: Layout, n: int, card: Card) -> Layout:
    """Large tiles are the most efficient, unless they leave multiprocessors idle."""
    layouts = [largest, replace(largest, points=min(largest.points, _FEWEST_SHARING_POINTS))]
    while layouts[-1].threads > _FEWEST_THREADS:
        layouts.append(replace(layouts[-1], threads=layouts[-1].threads // 2))
    padded = {layout: _rounded_up(n, layout.tile * card.multiprocessors) for layout in layouts}
    allowed = (1 + _IDLE_SHARE_ALLOWED) * min(padded.values())
    return next(layout for layout in layouts if padded[layout] <= allowed)


def _rounded_up(number: int, step: int) -> int:
    return -(-number // step) * step
