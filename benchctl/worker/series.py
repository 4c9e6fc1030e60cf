"""The samples of one trial, all by one timer, with the meters read around each."""

from __future__ import annotations

from benchctl.common.errors import Skip
from benchctl.worker.meters.conditions import middle
from benchctl.worker.sampler import SAMPLE_S, Sampler

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from benchctl.worker.meters import Meter

_FEWEST_SAMPLES = 3
# Calls so slow that the fewest samples would overrun the sampling time this many times get fewer.
# Rounds, not samples, are what an interval rests on.
_OVERRUN = 4
_WALL_SHARE = 0.25  # Of the sampling time, spent besides on wall times when the device's are wanted.


class Series:
    def __init__(self, sampler: Sampler, backend: Any, meters: list[Meter], notes: list[str]) -> None:
        """The first meter is read closest to the calls. A fallback of the timer is explained in `notes`."""
        self._sampler, self._backend, self._notes = sampler, backend, notes
        self._meters = meters
        self._samples: list[float] = []
        self._idle_shares: list[float] = []
        self._wall_s: float | None = None
        self._wall_batch = 1
        self._timing: Any = None

    def switch_to_device(self, sampling_s: float, without_gaps: bool = False) -> None:
        """Wall times come first, because tracing slows the host."""
        if not hasattr(self._backend, "device_timer"):
            return self._fall_back(f"backend {self._backend.name} has no device timer")
        self.sample_for(_WALL_SHARE * sampling_s)
        self._wall_s, self._wall_batch = middle(self._samples), self._sampler.batch
        try:
            timing = self._backend.device_timer()
            self._sampler.device_timer, self._timing, self._sampler.batch = timing.__enter__(), timing, 1
            if without_gaps and hasattr(self._sampler.device_timer, "counts_gaps"):
                self._sampler.device_timer.counts_gaps = False
            elif without_gaps:
                self._notes.append("device time stands in for the kernels' time, which only CUPTI tells")
            self._sampler.sample()  # The first traced call pays for the tracer's buffers.
            while not getattr(self._sampler.device_timer, "ready", True):
                self._sampler.sample()
        except Skip as refusal:
            self._fall_back(str(refusal))
        return self._forget()

    def _fall_back(self, reason: str) -> None:
        if self._timing:
            self._sampler.batch = self._wall_batch
        self.stop_device_timer()
        self._notes.append(f"wall time stands in for device time: {reason}")
        self._forget()

    def stop_device_timer(self) -> None:
        timing, self._timing, self._sampler.device_timer = self._timing, None, None
        if timing:
            timing.__exit__(None, None, None)

    def _forget(self) -> None:
        del self._samples[:], self._idle_shares[:]

    def sample_for(self, sampling_s: float) -> None:
        clock = self._sampler.clock
        start = clock()
        # Calls that cannot be batched would otherwise fill the journal.
        most = max(_FEWEST_SAMPLES, sampling_s / SAMPLE_S)
        while len(self._samples) < most:
            seconds = self.take_sample()
            if len(self._samples) == 1 and self._sampler.grow_batch(seconds):
                self._forget()
                continue
            enough = len(self._samples) >= _FEWEST_SAMPLES
            if clock() - start >= sampling_s * (1 if enough else _OVERRUN):
                return

    def adopt(self, seconds: float) -> None:
        """A call that was made earlier. The meters get a reading, though not around it."""
        for meter in self._meters:
            meter.before_sample()
            meter.after_sample()
        self._samples.append(seconds)

    def take_sample(self) -> float:
        self._sampler.prepare()
        for meter in reversed(self._meters):
            meter.before_sample()
        try:
            seconds: float | None = self._sampler.time_batch()
        except Skip as refusal:
            if not self._timing:
                raise
            seconds = None  # If it was the workload that skipped, it will do so again on the wall clock.
            self._fall_back(str(refusal))
        for meter in self._meters:
            meter.after_sample()
        if seconds is None:
            return self.take_sample()
        self._samples.append(seconds)
        if (idle_share := getattr(self._sampler.device_timer, "idle_share", None)) is not None:
            self._idle_shares.append(float(idle_share))
        return seconds

    def fields(self) -> dict[str, Any]:
        timer = self._sampler.device_timer
        read = {k: v for meter in self._meters for k, v in meter.fields(len(self._samples)).items()}
        if note := getattr(timer, "note", None):
            self._notes.append(str(note))
        counts_gaps = getattr(timer, "counts_gaps", True)
        if self._idle_shares and counts_gaps:
            read["conditions"]["device_idle_share"] = round(middle(self._idle_shares), 4)
        return {
            "timer": "wall" if not timer else "device" if counts_gaps else "kernels",
            "timer_method": str(timer.method) if timer else self._sampler.own_timer or "perf_counter",
            "batch": self._sampler.batch,
            "samples": self._samples,
            "wall_seconds": self._wall_s if timer else middle(self._samples),
            "call_seconds": self._sampler.call_seconds,
            **read,
        }
