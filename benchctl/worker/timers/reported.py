"""A call that does its work in another process returns the wall time that was measured for that work.

A source chooses this timer in place of the default one, so it is no value of `timer=`.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from benchctl.worker.calls import Calls


class ReportedTimer:
    can_batch = False

    def __init__(self, calls: Calls, method: str) -> None:
        self._calls, self._method = calls, method

    def start(self) -> None:
        pass

    def time_batch(self, size: int) -> float:
        self._calls.last_call_s = float(self._calls.run())
        return self._calls.last_call_s

    def after_sample(self) -> None:
        pass

    def fields(self, sample_count: int) -> dict[str, Any]:
        return {"timer": "wall", "timer_method": self._method}

    def stop(self) -> None:
        pass
