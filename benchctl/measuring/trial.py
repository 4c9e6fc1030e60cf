"""The phases of one trial: set-up, first call, memory, warm-up, samples, check, tear-down."""

from __future__ import annotations

import gc
import time

from benchctl.errors import Skip, describe
from benchctl.measuring import outputs
from benchctl.measuring.memory import host_memory, peak_of
from benchctl.measuring.sampler import Sampler
from benchctl.measuring.series import Series

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Record = dict[str, Any]


def run_trial(
    build: Callable[[], Any],
    backend: Any,
    warmup_s: float,
    sampling_s: float,
    skip_on_oom: bool = False,
    clock: Callable[[], float] = time.perf_counter,
    timer: str = "wall",
    cache: str = "warm",
) -> Record:
    with Measurement(backend, skip_on_oom, clock) as measurement:
        measurement.set_up(build, cache)
        measurement.warm_up(warmup_s)
        measurement.begin_samples(timer, sampling_s, with_probe=True).sample_for(sampling_s)
        return measurement.finish()


class Measurement:
    """One trial in progress. Leaving the `with` block tears the workload down."""

    sampler: Sampler

    def __init__(self, backend: Any, skip_on_oom: bool, clock: Callable[[], float]) -> None:
        self._backend, self._skip_on_oom, self._clock = backend, skip_on_oom, clock
        self._workload: Any = None
        self._series: Series | None = None
        self._phase = "setup"
        self._record: Record = {"cache": "warm"}
        self._notes: list[str] = []

    def set_up(self, build: Callable[[], Any], cache: str) -> None:
        self._workload = build()
        self._workload.setup(self._backend)
        self._phase = "run"
        self.sampler = Sampler(self._workload, self._backend, self._clock)
        if cache == "flushed":
            self._start_flushing()
        self._record["first_call_seconds"] = self.sampler.sample()
        outputs.refuse_deferred(self.sampler.output)

    def _start_flushing(self) -> None:
        try:
            if not hasattr(self._backend, "flush_cache"):
                raise Skip(f"backend {self._backend.name} cannot flush it")
            self._backend.flush_cache()
        except Skip as refusal:
            self._notes.append(f"the cache stayed warm: {refusal}")
        else:
            self.sampler.flush_cache, self._record["cache"] = self._backend.flush_cache, "flushed"

    def warm_up(self, warmup_s: float) -> None:
        """The call that measures memory counts as warm-up, which spares slow workloads a call."""
        until = self._measure_memory() + warmup_s
        while self._clock() < until:
            self.sampler.grow_batch(self.sampler.sample())

    def _measure_memory(self) -> float:
        """Take the peaks in one untimed call, and return when it began."""
        sampler = self.sampler
        sampler.output = None
        sampler.prepare()
        starts: list[float] = []

        def call() -> None:
            starts.append(self._clock())
            sampler.output = sampler.call()

        def call_watching_device() -> None:
            if self._backend.device != "cpu":
                measure = getattr(self._backend, "peak_extra_bytes", _no_device_peak)
                self._record["device_memory"] = peak_of(call, measure)
            if not starts:
                call()

        self._record["host_memory"] = peak_of(call_watching_device, host_memory.peak_extra_bytes)
        if not starts:
            call_watching_device()
        return starts[0]

    def begin_samples(self, timer: str, sampling_s: float, with_probe: bool) -> Series:
        self._series = Series(self.sampler, self._backend, self._notes, with_probe)
        if timer == "device":
            self._series.switch_to_device(sampling_s)
        return self._series

    def finish(self) -> Record:
        """Check the last timed call's output, and return the trial's fields."""
        assert self._series
        timed = self._series.fields()
        self._series.stop_device_timer()
        self._phase = "check"
        outputs.check(self._workload, self.sampler.output)
        self._phase = "metrics"
        metrics = outputs.metrics(self._workload, self.sampler.output)
        return {**self._record, **timed, "timer_note": "; ".join(self._notes) or None, "metrics": metrics}

    def __enter__(self) -> Measurement:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        try:
            self._tear_down()
        except Exception as teardown_error:
            if error is None:  # Otherwise the first error is the cause, and this one likely its echo.
                error, self._phase = teardown_error, "teardown"
        if error is None:
            return
        if self._skip_on_oom and _is_out_of_memory(error):
            raise Skip(f"out of memory: {describe(error).splitlines()[0]}") from error
        vars(error)["benchctl_phase"] = self._phase
        raise error

    def _tear_down(self) -> None:
        try:
            if self._series:
                self._series.stop_device_timer()
        finally:
            if hasattr(self._workload, "teardown"):
                self._workload.teardown()
        self._workload = self._series = None
        vars(self).pop("sampler", None)
        gc.collect()
        if hasattr(self._backend, "release"):
            self._backend.release()


def _no_device_peak(_call: object) -> tuple[int, str]:
    raise Skip("this backend does not report its device's memory")


def _is_out_of_memory(error: BaseException) -> bool:
    # torch raises RuntimeErrors, on every device.
    said = any(words in str(error) for words in ("out of memory", "can't allocate memory"))
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and said)
