"""Takes single samples with the timer that is in use, and chooses how many calls make one sample."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from benchctl.worker.calls import Calls
    from benchctl.worker.timers import Timer

# Shorter calls are batched up to this length. Reading the clock, and refilling the caches that the
# meters have cooled, then cost about a thousandth of a sample.
SAMPLE_S = 1e-3
# A batch grows by at most this factor in one step, because a coarse clock may read a short call as zero.
_MAX_BATCH_GROWTH = 10


class Sampler:
    def __init__(self, calls: Calls, timer: Timer) -> None:
        self.calls, self.timer = calls, timer
        self.batch = 1

    def sample(self) -> float:
        self.calls.prepare()
        return self.time_batch()

    def time_batch(self) -> float:
        """Returns the seconds per call over one batch. The calls must have been prepared."""
        self.calls.count += self.batch
        return self.timer.time_batch(self.batch)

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
