"""The phases of one trial, whether it runs alone or takes turns."""

from __future__ import annotations

import gc
import time

from benchctl.errors import Skip, describe
from benchctl.protocol import Finished, Ready, Sample, Sampled
from benchctl.worker import outputs
from benchctl.worker.meters.conditions import Conditions
from benchctl.worker.meters.memory import ResidentMemory, peaks_of
from benchctl.worker.pinning import Pin
from benchctl.worker.sampler import Sampler
from benchctl.worker.series import Series

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from benchctl.protocol import Begin, Message

    Exchange = Callable[[Message], Message | None]

_HELPED_SHARE = 0.05  # Of the warm-up's time, spent computing by other threads.
_COMPUTING_SHARE = 0.5  # Of the warm-up's time, spent computing by this thread.


def run_trial(
    build: Callable[[], Any],
    backend: Any,
    begin: Begin,
    exchange: Exchange,
    clock: Callable[[], float] = time.perf_counter,
) -> Finished:
    """`exchange` hands the engine a reply, and returns its next request."""
    with _Trial(backend, begin, clock) as trial:
        trial.set_up(build)
        trial.make_first_call()
        ready = trial.warm_up()
        trial.start_series()
        request = exchange(ready)
        while isinstance(request, Sample):
            request = exchange(trial.sample(request))
        if request is None:  # The engine has hung up.
            raise SystemExit
        return trial.check()


class _Trial:
    """Leaving the `with` block tears the workload down."""

    _sampler: Sampler

    def __init__(self, backend: Any, begin: Begin, clock: Callable[[], float]) -> None:
        self._backend, self._begin, self._clock = backend, begin, clock
        self._pin = Pin(begin.core)
        self._workload: Any = None
        self._series: Series | None = None
        self._phase = "setup"
        self._fields: dict[str, Any] = {"cache": "warm"}
        self._notes: list[str] = []

    def set_up(self, build: Callable[[], Any]) -> None:
        self._pin.hold(True)  # Set-up begins on that core, and is free to use the others.
        self._pin.hold(False)
        self._workload = build()
        self._workload.setup(self._backend)

    def make_first_call(self) -> None:
        self._phase = "run"
        self._sampler = Sampler(self._workload, self._backend, self._clock)
        if self._begin.cache == "flushed":
            self._start_flushing()
        self._fields["first_call_seconds"] = self._sampler.sample()
        outputs.refuse_deferred(self._sampler.output)

    def _start_flushing(self) -> None:
        try:
            if not hasattr(self._backend, "flush_cache"):
                raise Skip(f"backend {self._backend.name} cannot flush it")
            self._backend.flush_cache()
        except Skip as refusal:
            self._notes.append(f"the cache stayed warm: {refusal}")
        else:
            self._sampler.flush_cache, self._fields["cache"] = self._backend.flush_cache, "flushed"

    def warm_up(self) -> Ready:
        """The call that measures memory counts as warm-up, which spares slow workloads a call."""
        sampler, call_s = self._sampler, self._fields["first_call_seconds"]
        wall_s, process_s, thread_s = time.perf_counter(), time.process_time(), time.thread_time()
        until = self._measure_memory() + self._begin.warmup_s
        is_growing = self._begin.in_turns  # Sides agree on their batches, and so must know them by then.
        while is_growing or self._clock() < until:
            is_growing = sampler.grow_batch(call_s := sampler.sample()) and self._begin.in_turns
        thread_s, process_s = time.thread_time() - thread_s, time.process_time() - process_s
        wall_s = time.perf_counter() - wall_s
        has_threads = process_s - thread_s > _HELPED_SHARE * wall_s
        # A call that mostly waits may be waiting for child processes, which would inherit a pin.
        alone = not has_threads and thread_s > _COMPUTING_SHARE * wall_s
        return Ready(call_s=call_s, batch=sampler.batch, has_threads=has_threads, computes_alone=alone)

    def _measure_memory(self) -> float:
        """Take the peaks in one untimed call, and return when it began."""
        sampler, starts = self._sampler, []
        sampler.output = None
        sampler.prepare()

        def call() -> None:
            starts.append(self._clock())
            sampler.output = sampler.call()

        self._fields |= peaks_of(call, self._backend)
        return starts[0]

    def start_series(self) -> None:
        conditions = Conditions(self._backend, with_probe=not self._begin.in_turns)
        self._series = Series(self._sampler, self._backend, [conditions, ResidentMemory()], self._notes)
        if self._begin.timer == "device":
            self._series.switch_to_device(self._begin.sampling_s)

    def sample(self, order: Sample) -> Sampled:
        assert self._series
        self._pin.hold(order.is_pinned)
        if order.batch and self._sampler.can_batch:
            self._sampler.batch = order.batch
        untimed_s = [self._sampler.sample() for _ in range(order.untimed)]
        if order.count is None:
            self._series.sample_for(self._begin.sampling_s)
        for _ in range(order.count or 0):
            self._series.take_sample()
        return Sampled(untimed_s=untimed_s)

    def check(self) -> Finished:
        """Of the last timed call's output."""
        assert self._series
        self._pin.hold(False)
        self._fields |= self._series.fields()
        self._series.stop_device_timer()
        self._phase = "check"
        outputs.check(self._workload, self._sampler.output)
        self._phase = "metrics"
        self._fields["metrics"] = outputs.metrics(self._workload, self._sampler.output)
        return Finished(fields={**self._fields, "timer_note": "; ".join(self._notes) or None})

    def __enter__(self) -> _Trial:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        try:
            self._tear_down()
        except Exception as teardown_error:
            if error is None:  # Otherwise the first error is the cause, and this one likely its echo.
                error, self._phase = teardown_error, "teardown"
        if error is None:
            return
        if self._begin.skip_on_oom and _is_out_of_memory(error):
            raise Skip(f"out of memory: {describe(error).splitlines()[0]}") from error
        vars(error)["benchctl_phase"] = self._phase
        raise error

    def _tear_down(self) -> None:
        self._pin.hold(False)
        try:
            if self._series:
                self._series.stop_device_timer()
        finally:
            if hasattr(self._workload, "teardown"):
                self._workload.teardown()
        self._workload = self._series = None
        vars(self).pop("_sampler", None)
        gc.collect()
        if hasattr(self._backend, "release"):
            self._backend.release()


def _is_out_of_memory(error: BaseException) -> bool:
    # torch raises RuntimeErrors, on every device.
    said = any(words in str(error) for words in ("out of memory", "can't allocate memory"))
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and said)
