"""Keeps GPU buffers for reuse, so that a timed call need not create any."""

import operator
from collections import defaultdict
from typing import Any

from benchctl.common.errors import Skip

_STORAGE = "STORAGE|UNIFORM|COPY_SRC|COPY_DST"


class Buffer:
    """This is the first `nbytes` of a pooled buffer, which may be longer.

    Work that is still queued may use it after it has gone back. That is safe, because the next
    holder's work is queued behind it.
    """

    def __init__(self, pool: "Pool", raw: Any, nbytes: int) -> None:
        self._pool, self.raw, self.nbytes = pool, raw, nbytes

    def __del__(self) -> None:
        self._pool.lent_bytes -= self.nbytes
        self._pool.give_back(self.raw, _STORAGE)


class Pool:
    def __init__(self, gpu: Any) -> None:
        self._gpu = gpu
        self._idle: defaultdict[tuple[int, str], list[Any]] = defaultdict(list)
        self.allocations = self.lent_bytes = self.peak_bytes = 0

    def lend(self, nbytes: int) -> Buffer:
        nbytes, most = operator.index(nbytes), self._gpu.limits["max-buffer-size"]
        if nbytes <= 0 or nbytes % 4:
            raise ValueError(f"a buffer's size must be a positive multiple of 4 bytes, not {nbytes}")
        if nbytes > most:
            raise Skip(f"a buffer of {nbytes:,} bytes is more than this device allows ({most:,})")
        buffer = Buffer(self, self.take(nbytes, _STORAGE), nbytes)
        self.lent_bytes += nbytes
        self.peak_bytes = max(self.peak_bytes, self.lent_bytes)
        return buffer

    def take(self, nbytes: int, usage: str) -> Any:
        # With eight sizes to each doubling, similar requests share buffers, and waste an eighth at most.
        step = 1 << max(nbytes.bit_length() - 4, 8)
        size = min(-(-nbytes // step) * step, self._gpu.limits["max-buffer-size"] // 4 * 4)
        if idle := self._idle[size, usage]:
            return idle.pop()
        self.allocations += 1
        return self._gpu.create_buffer(size=size, usage=usage)

    def give_back(self, raw: Any, usage: str) -> None:
        self._idle[raw.size, usage].append(raw)

    def destroy_idle(self) -> None:
        while self._idle:
            for raw in self._idle.popitem()[1]:
                raw.destroy()
