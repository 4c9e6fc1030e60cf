"""A timer says how long a workload's calls take.

Every trial makes its first call and warms up under the default timer. The one that `timer=` names then
takes over for the samples. The engine reads `TIMERS` for its choices, so this module imports nothing.
"""

TIMERS: dict[str, str] = {
    "wall": "benchctl.worker.timers.wall:wall_timer",
    "device": "benchctl.worker.timers.device:DeviceTimer",
    "kernels": "benchctl.worker.timers.kernels:KernelTimer",
}
"""Each value of `timer=` has a factory, which is called with the trial's `Calls` and its backend."""
DEFAULT_TIMER = next(iter(TIMERS))

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    class Timer(Protocol):
        """If the factory, `start` or `time_batch` raises Skip, the trial goes on with wall times.

        A timer that only reads another clock need not implement this: its factory returns a `ClockTimer`.
        """

        can_batch: bool
        """A timer that cannot batch is always asked for a batch of one call."""

        def start(self) -> None:
            """Begins whatever would have disturbed the wall times, which have been taken by now."""

        def time_batch(self, size: int) -> float:
            """Makes `size` calls, sets `last_output` and `last_call_s`, and returns the seconds per call."""

        def after_sample(self) -> None:
            """Learns that the last batch is stored as a sample, which a warm-up batch is not."""

        def fields(self, sample_count: int) -> dict[str, Any]:
            """Returns the trial's `timer` and `timer_method`, and any `timer_note` or `conditions`."""

        def stop(self) -> None:
            """Undoes `start`, also if that failed."""
