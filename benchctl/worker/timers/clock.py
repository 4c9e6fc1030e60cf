"""The timed loop, for any clock that can be read before and after a batch of calls."""

from __future__ import annotations

from itertools import repeat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from benchctl.worker.calls import Calls


class ClockTimer:
    can_batch = True

    def __init__(self, calls: Calls, clock: Callable[[], float], name: str, method: str) -> None:
        self._calls, self._clock, self._name, self._method = calls, clock, name, method

    def start(self) -> None:
        pass

    def time_batch(self, size: int) -> float:
        """Frees the last output inside the timed region, so that each call pays for freeing one.

        Otherwise two sides that ended up with different batch sizes would differ for no reason.
        """
        calls, clock = self._calls, self._clock
        call, earlier_calls = calls.run_and_wait, repeat(None, size - 1)
        last_start = start = clock()
        calls.last_output = None
        if size > 1:
            for _ in earlier_calls:
                call()
            last_start = clock()
        calls.last_output = call()
        end = clock()
        calls.last_call_s = end - last_start
        return (end - start) / size

    def after_sample(self) -> None:
        pass

    def fields(self, sample_count: int) -> dict[str, Any]:
        return {"timer": self._name, "timer_method": self._method}

    def stop(self) -> None:
        pass
