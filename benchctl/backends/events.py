"""Device time from a pair of CUDA events: the fallback where CUPTI is not to be had."""

import time
from collections.abc import Callable
from typing import Any, Protocol

from benchctl.errors import Skip

# The stall ends by itself. One that waited for the host would deadlock a workload that synchronises.
_SHORTEST_STALL_S, _LONGEST_STALL_S = 100e-6, 5e-3
_CYCLES_PER_S = 3e9  # Above any GPU's clock, so that a stall is never too short.
_STRAY_WORK_S, _STRAY_WORK_TRIES = 15e-6, 3


class Stream(Protocol):
    """The array library's current stream."""

    def stall(self, cycles: int) -> None: ...

    def record(self) -> Any:
        """An event, which has a `synchronize` method."""

    def elapsed_s(self, start: Any, end: Any) -> float: ...


class EventTimer:
    method = "CUDA events"

    def __init__(self, stream: Stream, synchronize: Callable[[], None], why_not_cupti: str) -> None:
        self._stream, self._synchronize, self._why_not_cupti = stream, synchronize, why_not_cupti
        self._host_s: float | None = None
        self.note = f"CUDA events see one stream, and add a few us to each call ({why_not_cupti})"
        self._stray_work_s: list[float] = []

    @property
    def ready(self) -> bool:
        """The first few calls find out whether events can time this workload. Their times are dropped."""
        return len(self._stray_work_s) >= _STRAY_WORK_TRIES

    def time(self, call: Callable[[], None]) -> float:
        if not self.ready:
            return self._look_for_other_streams(call)
        # Behind a stall, the host has queued the call's work before the first event is reached.
        stall_s = min(_SHORTEST_STALL_S + 2 * (self._host_s or 0), _LONGEST_STALL_S)
        self._stream.stall(int(stall_s * _CYCLES_PER_S))
        start = self._stream.record()
        call()
        end = self._stream.record()
        self._synchronize()
        return self._stream.elapsed_s(start, end)

    def _look_for_other_streams(self, call: Callable[[], None]) -> float:
        """Work on another stream shows as a device that is still busy once this stream is done."""
        host_s = _timed(call)
        self._host_s = min(host_s, self._host_s or host_s)
        self._stream.record().synchronize()
        self._stray_work_s.append(_timed(self._synchronize) - _timed(self._synchronize))
        if self.ready and min(self._stray_work_s) > _STRAY_WORK_S:
            raise Skip(f"CUDA events would miss the call's work on other streams ({self._why_not_cupti})")
        return host_s


def _timed(call: Callable[[], None]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
