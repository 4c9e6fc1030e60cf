"""The calls of a workload that has been set up, in the forms in which timers and meters need them."""

from __future__ import annotations

from benchctl.common.clocks import Clock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Calls:
    def __init__(self, workload: Any, wall_clock: Callable[[], float]) -> None:
        self.wall_clock = wall_clock
        self.run: Callable[[], Any] = workload.run
        """`run` is the workload's method itself, which may return before its device is done."""
        self.run_and_wait = self.run
        self.synchronize: Callable[[], None] = _do_nothing
        self.wait_for_other_libraries: Callable[[], None] = _do_nothing
        """A device timer needs this, because it waits only for the library that it belongs to."""
        self.flush_cache: Callable[[], None] | None = None
        self.count = 0
        """The number of timed calls so far lets memory growth be given per call."""
        self.last_output: object = None
        self.last_call_s = 0.0
        """This is the time of the one call that gave `last_output`, and not the mean of its batch."""
        self._reset = getattr(workload, "reset", None)
        self.last_reset_s = self.resets_s = 0.0

    def wait_with(self, synchronize: Callable[[], None] | None) -> None:
        """Sets how to wait for the devices. With None, no wrapper of ours is part of the timed call."""
        self.synchronize = synchronize or _do_nothing
        self.run_and_wait = _waiting(self.run, synchronize) if synchronize else self.run

    @property
    def need_preparing(self) -> bool:
        """Calls that each need untimed work before them cannot be timed in batches."""
        return bool(self._reset or self.flush_cache)

    def prepare(self) -> None:
        """Does the untimed work that comes before a call, and leaves the devices idle."""
        if self._reset:
            began = Clock.wall()
            self._reset()
            self.last_reset_s = Clock.wall() - began
            self.resets_s += self.last_reset_s
        if self.flush_cache:
            self.synchronize()  # A reset that is still running on another stream could refill the cache.
            self.flush_cache()
        self.synchronize()


def _do_nothing() -> None:
    pass


def _waiting(run: Callable[[], object], synchronize: Callable[[], None]) -> Callable[[], object]:
    """Waits after every call. With one wait per batch, short calls would overlap and long ones would not."""

    def run_and_wait() -> object:
        output = run()
        synchronize()
        return output

    return run_and_wait
