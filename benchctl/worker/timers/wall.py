"""Wall time runs from the start of a call until every device has finished its work."""

from benchctl.worker.calls import Calls
from benchctl.worker.timers.clock import ClockTimer


def wall_timer(calls: Calls, backend: object) -> ClockTimer:
    return ClockTimer(calls, calls.wall_clock, name="wall", method="perf_counter")
