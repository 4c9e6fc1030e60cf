"""Which parts of cuda/ make up the fused fit for a shape and a card, and the macros to compile them with."""

import math
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Literal

LINE_DOUBLES = 16
_WIDEST_IN_REGISTERS = 64
_NARROWEST_ON_TENSOR_CORES = 16
_NARROWEST_SCREENED = 64
_WARP_TILE = _CHUNK = 64  # As in cuda/screen_products.cuh.
_WIDEST_RESIDENT = 128
# Points that are read again for each tile of centres must stay in L2, of which a card may have little.
_MOST_STREAMED_BYTES = 25 << 20
_FEWEST_TILES_IN_A_SPLIT = 4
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
    """cuda/tile.cuh explains the numbers."""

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
    def sums_row(self) -> int:
        return self.d + 1

    @property
    def centre_bytes(self) -> int:
        return 4 * (2 * rounded_up(self.d, 16) + 1 if self.nearest == "tensor_cores" else table_row(self.d))

    @property
    def shared_bytes(self) -> int:
        padding = 32
        return self.staged * self.centre_bytes + self.chains * 8 * (self.d + 1) + 4 * self.tile + padding

    def source(self) -> str:
        macros = {name: getattr(self, name) for name in ("threads", "points", "group", "staged", "chains")}
        sums = "chained" if self.chains else "direct"
        parts = ("tile.cuh", f"nearest_{self.nearest}.cuh", f"sums_{sums}.cuh", "assign.cu")
        return _source(self, parts, amends_sums=False, **macros)


@dataclass(frozen=True)
class ScreenLayout:
    """For wide points. cuda/screen_products.cuh explains the numbers."""

    d: int
    k: int
    warps_down: int
    warps_across: int
    stages: int
    resident: bool
    splits: int = 1

    @property
    def threads(self) -> int:
        return 32 * self.warps_down * self.warps_across

    @property
    def block_points(self) -> int:
        return _WARP_TILE * self.warps_down

    @property
    def block_centres(self) -> int:
        return _WARP_TILE * self.warps_across

    @property
    def sums_row(self) -> int:
        """Whole cache lines, so that a warp's additions touch as few as they can."""
        return rounded_up(self.d + 1, LINE_DOUBLES)

    @property
    def padded_d(self) -> int:
        return rounded_up(self.d, _CHUNK)

    @property
    def shared_bytes(self) -> int:
        features = self.padded_d if self.resident else self.stages * _CHUNK
        return 2 * features * self.block_points + self.stages * self.block_centres * (2 * _CHUNK + 8)

    def source(self) -> str:
        names = ("warps_down", "warps_across", "stages", "resident", "splits")
        parts = ("screen_instructions.cuh", "screen_halves.cu", "screen_products.cuh", "screen.cu")
        return _source(self, parts, amends_sums=True, **{name: getattr(self, name) for name in names})


def _source(layout: Layout | ScreenLayout, parts: tuple[str, ...], **macros: int) -> str:
    macros |= {name: getattr(layout, name) for name in ("d", "k", "sums_row", "shared_bytes")}
    lines = [f"#define {name.upper()} {int(value)}" for name, value in macros.items()]
    texts = ((files(__package__) / "cuda" / part).read_text() for part in ("shape.cuh", "fit.cu", *parts))
    return "\n".join([*lines, *texts])


def table_row(d: int) -> int:
    """The floats that a centre takes in the table."""
    return rounded_up(d + 1, 4)


def layout_for(n: int, d: int, k: int, card: Card) -> Layout | ScreenLayout:
    if d >= _NARROWEST_SCREENED and card.compute_capability >= _FIRST_WITH_TF32:
        return _screen_layout(n, d, k, card)
    layout = _balanced(_largest(d, k, card), n, card)
    room = min(card.shared_bytes, _MOST_SHARED_BYTES)
    pieces = d // math.gcd(d, 4)
    chained = replace(layout, chains=k * max(1, layout.threads // (k * pieces)))
    if k <= layout.tile and chained.shared_bytes <= 0.8 * room:
        layout = chained
    if layout.nearest == "streamed":
        return layout
    groups = (room - layout.shared_bytes) // (layout.centre_bytes * layout.group)
    return replace(layout, staged=min(groups * layout.group, rounded_up(k, layout.group)))


def _screen_layout(n: int, d: int, k: int, card: Card) -> ScreenLayout:
    """Small blocks were fastest on an H100, since one multiplies while another compares."""
    if d <= _WIDEST_RESIDENT:
        layout = ScreenLayout(d, k, warps_down=2, warps_across=1, stages=2, resident=True)
    else:
        layout = ScreenLayout(d, k, warps_down=2, warps_across=2, stages=3, resident=False)
    if layout.shared_bytes > card.shared_bytes:
        layout = replace(layout, stages=2)
    # Blocks that split the centres share their points, and give a card work where points are few.
    points_at_once = layout.block_points * card.multiprocessors * 256 // layout.threads
    streamed_bytes = 0 if layout.resident else 2 * layout.padded_d * points_at_once
    wanted = max(4 * points_at_once // n, 4 * (streamed_bytes // _MOST_STREAMED_BYTES))
    most = k // (layout.block_centres * _FEWEST_TILES_IN_A_SPLIT)
    return replace(layout, splits=max(1, min(wanted, most)))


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
    padded = {layout: rounded_up(n, layout.tile * card.multiprocessors) for layout in layouts}
    allowed = (1 + _IDLE_SHARE_ALLOWED) * min(padded.values())
    return next(layout for layout in layouts if padded[layout] <= allowed)


def rounded_up(number: int, step: int) -> int:
    return -(-number // step) * step
