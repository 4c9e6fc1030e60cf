"""Takes device time from a pair of CUDA events, as the fallback where CUPTI is unavailable."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any, Protocol

from benchctl.common.errors import Skip

# A stall keeps the stream busy while the host launches the call's work. It ends by itself within
# these bounds, because one that waited for the host would deadlock a workload that synchronises.
_SHORTEST_STALL_S, _LONGEST_STALL_S = 100e-6, 5e-3
CYCLES_PER_S = 3e9  # This is above any GPU's clock, so that a stall is never too short.
_TRIES = 5  # Each calibration goes by the median of this many calls, which one hiccup cannot move.
_STRAY_WORK_S = 5e-6  # A wait for the device that is longer by this much means work on another stream.
_LEAST_WORK_S = 0.7e-6  # Even an empty kernel parts two events by more.


class Stream(Protocol):
    """A backend gives access to its library's current stream through this."""

    def stall(self, cycles: int) -> None: ...

    def waiter(self) -> Callable[[], None]:
        """Returns the stream's wait ahead of its use, since looking it up outlasts a short kernel."""

    def record(self) -> Any: ...

    def elapsed_s(self, start: Any, end: Any) -> float: ...


class EventTimer:
    method = "CUDA events"

    def __init__(self, stream: Stream, synchronize: Callable[[], None], why_not_cupti: str) -> None:
        self._stream, self._synchronize, self._why_not_cupti = stream, synchronize, why_not_cupti
        self.note = f"CUDA events see one stream, and add a few us to each call ({why_not_cupti})"
        self._host_s: list[float] = []
        self._stray_work_s: list[float] = []
        self._seen_s: list[float] = []

    @property
    def ready(self) -> bool:
        """The first few calls find out whether events can time this workload. Their times are dropped."""
        return len(self._seen_s) >= _TRIES

    def time(self, call: Callable[[], None]) -> float:
        if self.ready:
            return self._between_events(call)
        if len(self._stray_work_s) < _TRIES:
            self._watch_other_streams(call)
            return 0.0
        self._seen_s.append(self._between_events(call) - self._between_events(lambda: None))
        if self.ready and (
            median(self._stray_work_s) > _STRAY_WORK_S or median(self._seen_s) < _LEAST_WORK_S
        ):
            raise Skip(
                f"CUDA events see only the current stream, and not all work is there ({self._why_not_cupti})"
            )
        return 0.0

    def _between_events(self, call: Callable[[], None]) -> float:
        # Behind a stall, the host has queued the call's work before the first event is reached.
        stall_s = min(_SHORTEST_STALL_S + 2 * min(self._host_s), _LONGEST_STALL_S)
        self._stream.stall(int(stall_s * CYCLES_PER_S))
        start = self._stream.record()
        call()
        end = self._stream.record()
        self._synchronize()
        return self._stream.elapsed_s(start, end)

    def _watch_other_streams(self, call: Callable[[], None]) -> None:
        """Work on another stream shows as a device that is still busy once this stream is done."""
        wait_for_stream = self._stream.waiter()
        self._host_s.append(_timed(call))
        wait_for_stream()
        self._stray_work_s.append(_timed(self._synchronize) - _timed(self._synchronize))


def _timed(call: Callable[[], None]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
