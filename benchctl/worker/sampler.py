"""Takes single samples with the timer that is in use, and chooses how many calls make one sample."""

from __future__ import annotations

from benchctl.common.clocks import Clock
from benchctl.worker.core_queue import CoreQueue

TYPE_CHECKING = False
if TYPE_CHECKING:
    from benchctl.worker.calls import Calls
    from benchctl.worker.timers import Timer

# Shorter calls are batched up to this length. Reading the clock, and refilling the caches that the
# meters have cooled, then cost about a thousandth of a sample.
SAMPLE_S = 1e-3
# A batch grows by at most this factor in one step, because a coarse clock may read a short call as zero.
_MAX_BATCH_GROWTH = 10
# The kernel counts waits by another clock, so taking one out of a short call might leave nothing of it.
_MIN_SPAN_S = 1e-6


class Sampler:
    def __init__(self, calls: Calls, timer: Timer, queue: CoreQueue | None = None) -> None:
        self.calls, self.timer, self.queue = calls, timer, queue or CoreQueue(is_read=False)
        self.batch = 1
        self.last_wait_s = 0.0
        """Each call of the last batch waited this long for a core, on average."""
        self.last_span_s = 0.0
        """The last batch took this long by the wall clock, without that wait."""
        self.last_preparing_s = 0.0

    def sample(self) -> float:
        self.prepare()
        return self.time_batch()

    def prepare(self) -> None:
        began, waited_before_s = Clock.wall(), self.queue.waited_s()
        self.calls.prepare()
        waited_s = self.queue.waited_s() - waited_before_s
        self.last_preparing_s = max(Clock.wall() - began - waited_s, 0)

    def time_batch(self) -> float:
        """Returns the seconds per call over one batch. The calls must have been prepared."""
        self.calls.count += self.batch
        began, waited_before_s = Clock.wall(), self.queue.waited_s()
        seconds = self.timer.time_batch(self.batch)
        waited_s = max(self.queue.waited_s() - waited_before_s, 0)
        self.last_span_s = max(Clock.wall() - began - waited_s, _MIN_SPAN_S)
        # A wait may fall just outside the timed calls, so only what they took beyond the span is theirs.
        self.last_wait_s = max(seconds - self.last_span_s / self.batch, 0) if waited_s else 0
        return seconds

    @property
    def can_batch(self) -> bool:
        return self.timer.can_batch and not self.calls.need_preparing

    def grow_batch(self, call_s: float) -> bool:
        """Enlarges the batch if calls of this length leave it too short, and returns whether it did."""
        if not self.can_batch or call_s * self.batch >= SAMPLE_S / 2:
            return False
        largest = _MAX_BATCH_GROWTH * self.batch
        self.batch = min(int(SAMPLE_S / call_s), largest) if call_s > 0 else largest
        return True
