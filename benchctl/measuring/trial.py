"""The phases of one trial: set-up, first call, memory, warm-up, samples, check, tear-down."""

from __future__ import annotations

import gc
import time
from itertools import groupby

from benchctl.errors import Skip, UsageError, describe
from benchctl.measuring.memory import host_memory, peak_of
from benchctl.measuring.plain import plain
from benchctl.measuring.sampler import SAMPLE_S, Sampler

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Record = dict[str, Any]

_FEWEST_SAMPLES = 3
# Calls so slow that the fewest samples would overrun the sampling time this many times get fewer.
# Rounds, not samples, are what an interval rests on.
_OVERRUN = 4


def run_trial(
    build: Callable[[], Any],
    backend: Any,
    warmup_s: float,
    sampling_s: float,
    skip_on_oom: bool = False,
    clock: Callable[[], float] = time.perf_counter,
) -> Record:
    with Measurement(backend, skip_on_oom, clock) as measurement:
        measurement.set_up(build)
        measurement.warm_up(warmup_s)
        measurement.sample_for(sampling_s)
        return measurement.finish()


class Measurement:
    """One trial in progress. Leaving the `with` block tears the workload down."""

    _sampler: Sampler

    def __init__(self, backend: Any, skip_on_oom: bool, clock: Callable[[], float]) -> None:
        self._backend, self._skip_on_oom, self._clock = backend, skip_on_oom, clock
        self._workload: Any = None
        self._phase = "setup"
        self._record: Record = {"timer": "wall", "timer_method": "perf_counter", "cache": "warm"}
        self._samples: list[float] = []
        self._rss: list[tuple[int | None, ...]] = []

    def set_up(self, build: Callable[[], Any]) -> None:
        self._workload = build()
        self._workload.setup(self._backend)
        self._phase = "run"
        self._sampler = Sampler(self._workload, self._backend, self._clock)
        self._record["first_call_seconds"] = self._sampler.sample()
        _refuse_deferred(self._sampler.output)

    def warm_up(self, warmup_s: float) -> None:
        """The call that measures memory counts as warm-up, which spares slow workloads a call."""
        until = self._measure_memory() + warmup_s
        while self._clock() < until:
            self._sampler.grow_batch(self._sampler.sample())

    def _measure_memory(self) -> float:
        """Take the peaks in one untimed call, and return when it began."""
        sampler = self._sampler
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

    def sample_for(self, sampling_s: float) -> None:
        start = self._clock()
        # Calls with a reset cannot be batched, and would otherwise fill the journal.
        most = max(_FEWEST_SAMPLES, sampling_s / SAMPLE_S)
        while len(self._samples) < most:
            seconds = self.take_sample()
            if len(self._samples) == 1 and self._sampler.grow_batch(seconds):
                del self._samples[:], self._rss[:]
                continue
            enough = len(self._samples) >= _FEWEST_SAMPLES
            if self._clock() - start >= sampling_s * (1 if enough else _OVERRUN):
                return

    def take_sample(self) -> float:
        self._sampler.prepare()
        before, peak_before = host_memory.read()
        seconds = self._sampler.time_batch()
        after, peak_after = host_memory.read()
        self._samples.append(seconds)
        self._rss.append((before, after, peak_before, peak_after))
        return seconds

    def finish(self) -> Record:
        """Check the last timed call's output, and return the trial's fields."""
        output = self._sampler.output
        self._phase = "check"
        # `return output == expected` is an easy slip, and would otherwise be a check that cannot fail.
        if hasattr(self._workload, "check") and _is_false(self._workload.check(output)):
            raise UsageError("check returned False")
        self._phase = "metrics"
        metrics = plain(self._workload.metrics(output)) if hasattr(self._workload, "metrics") else {}
        if not isinstance(metrics, dict):
            raise UsageError(f"metrics must return a dict, not {type(metrics).__name__}")
        fields = ("before", "after", "peak_before", "peak_after")
        return {
            **self._record,
            "batch": self._sampler.batch,
            "samples": self._samples,
            "call_seconds": self._sampler.call_seconds,
            "metrics": metrics,
            "rss": [
                {"samples": len(list(same)), **dict(zip(fields, reading, strict=True))}
                for reading, same in groupby(self._rss)
            ],
        }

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
        if hasattr(self._workload, "teardown"):
            self._workload.teardown()
        self._workload = None
        vars(self).pop("_sampler", None)
        gc.collect()
        if hasattr(self._backend, "release"):
            self._backend.release()


def _no_device_peak(_call: object) -> tuple[int, str]:
    raise Skip("this backend does not report its device's memory")


def _is_false(result: object) -> bool:
    is_scalar_array = getattr(result, "shape", None) == () and hasattr(result, "item")
    return (result.item() if is_scalar_array else result) is False  # type: ignore[attr-defined]


def _is_out_of_memory(error: BaseException) -> bool:
    # torch raises RuntimeErrors, on every device.
    said = any(words in str(error) for words in ("out of memory", "can't allocate memory"))
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and said)


def _refuse_deferred(output: Any) -> None:
    kind = type(output).__name__
    if kind in ("coroutine", "generator", "async_generator"):
        getattr(output, "close", lambda: None)()
        raise UsageError(f"run returned a {kind}, whose work would never be timed; consume it inside run")
