"""The samples of one trial, all by one timer, with the meters read around each."""

from __future__ import annotations

from benchctl.common.errors import Skip
from benchctl.worker.lifetime import Lifetime
from benchctl.worker.loading import resolve
from benchctl.worker.median import median
from benchctl.worker.sampler import SAMPLE_S, Sampler
from benchctl.worker.timers import TIMERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from benchctl.worker.meters import Meter
    from benchctl.worker.timers import Timer

# Three samples are the fewest whose median ignores an outlier.
_MIN_SAMPLES = 3
# Very slow calls get fewer samples, once they have taken this many times the sampling time. That costs
# little, because an interval rests on the number of rounds and not of samples.
_MAX_OVERRUN_FACTOR = 4
# Under another timer, this share of the sampling time is spent besides on wall times. They are only
# shown beside the result, so they need fewer samples.
_WALL_SHARE = 0.25


class Series:
    def __init__(self, sampler: Sampler, meters: list[Meter], notes: list[str]) -> None:
        self._sampler = sampler
        self.meters = meters
        """The first meter is read closest to the calls."""
        self._notes = notes
        """Each note says why the timer or the cache policy that was asked for was not used."""
        self._samples: list[float] = []
        self.waits_s: list[float] = []
        """Each sample has its wait for a core here."""
        self.lifetime = Lifetime()
        self._wall_timer, self._wall_batch = sampler.timer, sampler.batch
        self._wall_s: float | None = None
        self._requested_timer = ""

    def switch_timer(self, name: str, backend: Any, sampling_s: float) -> None:
        """Hands over to the timer of that name. Wall times come first, because tracing slows the host."""
        sampler, self._requested_timer = self._sampler, name
        try:
            timer: Timer = resolve(TIMERS[name])(sampler.calls, backend)
        except Skip as reason:
            self.fall_back(name, str(reason))
            return
        self.sample_for(_WALL_SHARE * sampling_s)
        self._wall_s, self._wall_batch = median(self._samples), sampler.batch
        self._samples.clear()
        sampler.timer = timer
        if not timer.can_batch:
            sampler.batch = 1
        try:
            timer.start()
        except Skip as reason:
            self.fall_back(name, str(reason))

    @property
    def _has_switched(self) -> bool:
        return self._sampler.timer is not self._wall_timer

    def restore_wall_timer(self) -> None:
        if self._has_switched:
            timer = self._sampler.timer
            self._sampler.timer, self._sampler.batch = self._wall_timer, self._wall_batch
            timer.stop()

    def fall_back(self, timer_name: str, reason: str) -> None:
        """Starts over with wall times, so that the samples are never a mix of two timers."""
        self.restore_wall_timer()
        self._notes.append(f"wall time stands in for {timer_name} time: {reason}")
        self._samples.clear()

    def sample_for(self, sampling_s: float) -> None:
        clock = self._sampler.calls.wall_clock
        start = clock()
        # Without this limit, short calls that cannot be batched would fill the journal.
        max_samples = max(_MIN_SAMPLES, sampling_s / SAMPLE_S)
        while len(self._samples) < max_samples:
            seconds = self.take_sample()
            if len(self._samples) == 1 and self._sampler.grow_batch(seconds):
                self._samples.clear()
                continue
            has_enough = len(self._samples) >= _MIN_SAMPLES
            if clock() - start >= (sampling_s if has_enough else _MAX_OVERRUN_FACTOR * sampling_s):
                return

    def adopt(self, seconds: float) -> None:
        """Stores an earlier call as a sample. The meters are read now, so that each has one reading."""
        for meter in self.meters:
            meter.before_sample()
            meter.after_sample()
        self._samples.append(seconds)

    def sample_until_long_lived(self) -> None:
        while not self.lifetime.is_enough:
            self.take_sample()

    def take_sample(self) -> float:
        if not self._samples:  # The series may have started over.
            self.waits_s, self.lifetime = [], Lifetime()
        self._sampler.prepare()
        for meter in reversed(self.meters):
            meter.before_sample()
        try:
            seconds: float | None = self._sampler.time_batch()
        except Skip as reason:
            if not self._has_switched:
                raise
            seconds = None  # If it was the workload that skipped, it will do so again on the wall clock.
            self.fall_back(self._requested_timer, str(reason))
        for meter in self.meters:
            meter.after_sample()
        if seconds is None:
            return self.take_sample()
        self._samples.append(seconds)
        self.waits_s.append(self._sampler.last_wait_s)
        self.lifetime.add(self._sampler.batch, self._sampler.last_preparing_s + self._sampler.last_span_s)
        self._sampler.timer.after_sample()
        return seconds

    def fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "batch": self._sampler.batch,
            "samples": self._samples,
            "wall_seconds": self._wall_s if self._has_switched else median(self._samples),
            "call_seconds": self._sampler.calls.last_call_s,
        }
        conditions: dict[str, Any] = {}
        notes = list(self._notes)
        instruments: list[Meter | Timer] = [*self.meters, self._sampler.timer]
        for instrument in instruments:
            fields |= instrument.fields(len(self._samples))
            conditions |= fields.pop("conditions", {})
            if note := fields.pop("timer_note", None):
                notes.append(note)
        return fields | {"conditions": conditions, "timer_note": "; ".join(notes) or None}
