"""Takes the device time of compute passes from GPU timestamps.

Stamps are taken at a pass's two ends, since those on the encoder hang on Metal. They are resolved only
when asked for, in a submit of their own after the work has finished, so they cost a timed call no wait.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchctl.backends.wgpu_pool import Pool
from benchctl.backends.wgpu_queue import Queue
from benchctl.common.errors import Skip

_KEPT_PASSES = 2048  # A query set holds 4096 stamps at most.


@dataclass(frozen=True)
class Pass:
    _clock: "Clock"
    _number: int

    def seconds(self) -> float | None:
        """Wait for the pass, and return its device time, or None if that is unknown."""
        try:
            return self._clock.span_s(self._number, self._number)
        except Skip:
            return None


class Clock:
    method = "wgpu timestamps around compute passes"

    def __init__(self, gpu: Any, queue: Queue, pool: Pool) -> None:
        self._queue, self._passes = queue, 0
        self._tick_s = _tick_s(gpu) if "timestamp-query" in gpu.features else None
        if self._tick_s:
            self._stamps = gpu.create_query_set(type="timestamp", count=2 * _KEPT_PASSES)
            self._resolved = pool.take(512, "QUERY_RESOLVE|COPY_SRC")

    def next_pass(self) -> tuple[Pass, dict[str, Any] | None]:
        """Returns the pass, and the `timestamp_writes` to begin it with."""
        timed, slot = Pass(self, self._passes), 2 * (self._passes % _KEPT_PASSES)
        self._passes += 1
        if not self._tick_s:
            return timed, None
        slots = {"beginning_of_pass_write_index": slot, "end_of_pass_write_index": slot + 1}
        return timed, {"query_set": self._stamps, **slots}

    def time(self, call: Callable[[], object]) -> float:
        first = self._passes
        call()
        if self._passes == first:
            raise Skip("the call ran no compute pass")
        return self.span_s(first, self._passes - 1)

    def span_s(self, first: int, last: int) -> float:
        """Returns the time from the start of one pass to the end of another."""
        self._queue.finish()
        if not self._tick_s:
            raise Skip("this device has no timestamps")
        if self._passes - first > _KEPT_PASSES:
            raise Skip(f"only the last {_KEPT_PASSES} compute passes keep their timestamps")
        start, end = self._ticks(first, last)
        if not 0 < start < end:  # macOS 26, for one, leaves the timestamps zero.
            raise Skip("the driver's timestamps are zero or out of order")
        return (end - start) * self._tick_s

    def _ticks(self, first: int, last: int) -> tuple[int, int]:
        for number, offset in ((first, 0), (last, 256)):  # Results must start at multiples of 256 bytes.
            slot = 2 * (number % _KEPT_PASSES)
            self._queue.encoder.resolve_query_set(self._stamps, slot, 2, self._resolved, offset)
        ticks = self._queue.read(self._resolved, np.empty((2, 32), np.uint64), np.dtype(np.uint64))
        return int(ticks[0, 0]), int(ticks[1, 1])


def _tick_s(gpu: Any) -> float | None:
    """A tick is not a nanosecond on every GPU, and only wgpu's C interface tells its length."""
    try:
        from wgpu.backends.wgpu_native._ffi import lib

        return float(lib.wgpuQueueGetTimestampPeriod(gpu.queue._internal)) * 1e-9
    except (ImportError, AttributeError):
        return None
