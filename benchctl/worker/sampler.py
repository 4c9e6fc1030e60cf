"""Times calls of a workload that has been set up."""

from __future__ import annotations

from itertools import repeat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Shorter calls are batched. Reading the clock, and the caches that reading RSS has cooled, then
# cost a sample about a thousandth.
SAMPLE_S = 1e-3


class Sampler:
    def __init__(self, workload: Any, clock: Callable[[], float]) -> None:
        self.clock = clock
        self.batch, self.calls = 1, 0
        self.output: object = None
        self.call_seconds = 0.0
        """The own time of the call that gave `output`."""
        self.flush_cache: Callable[[], None] | None = None
        self.device_timer: Any = None
        """While this is set, it gives the times in place of the clock."""
        self.wait_for_others: Callable[[], None] = lambda: None
        """A device timer waits only for its own library."""
        self.own_timer: str | None = getattr(workload, "own_timer", None)
        """Set if the call returns its own time, as one in another process does."""
        self._run = workload.run
        self._reset = getattr(workload, "reset", None)

    def wait_with(self, synchronize: Callable[[], None] | None) -> None:
        self.synchronize = synchronize or (lambda: None)
        self.call = _waiting(self._run, synchronize) if synchronize else self._run

    def prepare(self) -> None:
        if self._reset:
            self._reset()
        if self.flush_cache:
            self.synchronize()  # A reset on another stream could refill the cache.
            self.flush_cache()
        self.synchronize()

    def sample(self) -> float:
        self.prepare()
        return self.time_batch()

    def time_batch(self) -> float:
        """Seconds per call over one batch, after `prepare`.

        The batch begins by freeing the last output, so that each call pays for one whatever the batch
        size. Otherwise two sides that landed on different batch sizes would differ for no reason.
        """
        self.calls += self.batch
        if self.own_timer:
            self.call_seconds = float(self._run())
            return self.call_seconds
        if self.device_timer:
            return self._time_on_device()
        call, clock, earlier_calls = self.call, self.clock, repeat(None, self.batch - 1)
        last_start = start = clock()
        self.output = None
        if self.batch > 1:
            for _ in earlier_calls:
                call()
            last_start = clock()
        self.output = call()
        end = clock()
        self.call_seconds = end - last_start
        return (end - start) / self.batch

    def _time_on_device(self) -> float:
        def call() -> None:
            self.output = self._run()
            self.wait_for_others()

        self.output = None
        self.call_seconds = float(self.device_timer.time(call))
        return self.call_seconds

    @property
    def can_batch(self) -> bool:
        return not (self._reset or self.flush_cache or self.device_timer or self.own_timer)

    def grow_batch(self, call_s: float) -> bool:
        """Enlarge the batch if calls of this length leave it too short. Says whether it did."""
        if not self.can_batch or call_s * self.batch >= SAMPLE_S / 2:
            return False
        wanted = int(SAMPLE_S / call_s) if call_s > 0 else 10 * self.batch
        self.batch = min(wanted, 10 * self.batch)
        return True


def _waiting(run: Callable[[], object], synchronize: Callable[[], None]) -> Callable[[], object]:
    """Waits after every call. Waiting once per batch would time throughput for short calls only."""

    def call() -> object:
        output = run()
        synchronize()
        return output

    return call
