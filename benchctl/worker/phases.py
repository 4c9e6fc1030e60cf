"""The phases of one trial, whether it runs alone or interleaved with other sides."""

from __future__ import annotations

import _thread
import gc
import os
import sys

from benchctl.common.clocks import Clock
from benchctl.common.errors import Skip, describe, is_out_of_memory
from benchctl.common.protocol import (
    Finished,
    Ready,
    Sample,
    Sampled,
)
from benchctl.worker import outputs
from benchctl.worker.calls import Calls
from benchctl.worker.core_queue import CoreQueue
from benchctl.worker.failures import mark_phase
from benchctl.worker.libraries import Libraries, first_use_s, has_compiler
from benchctl.worker.meters import children
from benchctl.worker.meters.conditions import Conditions
from benchctl.worker.meters.helpers import Helpers, other_threads_s
from benchctl.worker.meters.host import host_memory
from benchctl.worker.meters.memory import Memory
from benchctl.worker.pinning import Pin
from benchctl.worker.sampler import Sampler
from benchctl.worker.series import Series
from benchctl.worker.timers import DEFAULT_TIMER
from benchctl.worker.timers.reported import ReportedTimer
from benchctl.worker.timers.wall import wall_timer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from benchctl.common.protocol import Begin
    from benchctl.worker.meters import Meter

# A workload has threads if they compute for this share of the warm-up. Idle pools stay well below it.
_MIN_OTHER_THREADS_SHARE = 0.05
# A coarse CPU clock, as on Windows, needs this many ticks of warm-up to show other threads at work.
_MIN_CPU_TICKS = 8
# A call that computes for less than this share of its time may be waiting for child processes. They
# would inherit a pin to one core, so such a call is not pinned.
_MIN_COMPUTING_SHARE = 0.5
# A reset that takes this share of a slow call's time fills the sampling time with one or two samples. The
# calls that surround those would each cost a reset too, so the time is better spent on more processes.
_COSTLY_RESET_SHARE = 0.125
# A coarse clock may read a single call as zero, from which no ratio follows.
_SHORTEST_CALL_S = 1e-9


class Phases:
    """Leaving the `with` block tears the workload down."""

    _calls: Calls
    _sampler: Sampler
    _memory: Memory
    _is_called_once = False

    def __init__(
        self, backend: Any, begin: Begin, clock: Callable[[], float], reported_by: str | None
    ) -> None:
        self._backend, self._begin, self._clock, self._reported_by = backend, begin, clock, reported_by
        self._pin, self._libraries = Pin(begin.core), Libraries(backend)
        self._workload: Any = None
        self._profile: Any = None
        self._only_sample_s: float | None = None
        self._series: Series | None = None
        self._phase = "setup"
        self._fields: dict[str, Any] = {"cache": "warm"}
        self._notes: list[str] = []
        self._queue = CoreQueue(is_read=begin.reports_waits)
        self._waits_are_foreign = False
        """Once the warm-up shows no helpers at work, a wait for a core is other programs' doing."""

    def set_up(self, build: Callable[[], Any]) -> None:
        # A brief pin moves the worker to its core, and leaves the set-up free to use the others.
        self._pin.hold(True)
        self._pin.hold(False)
        began = Clock.wall()
        self._workload = build()
        self._workload.setup(self._backend)
        self._set_up_s = Clock.wall() - began

    def await_devices(self) -> None:
        """What a set-up has queued must not still be running when another worker's calls are timed."""
        self._libraries.discover()
        self._libraries.wait()
        # Opening NVML is slow, and need not wait until this worker is the only one at work.
        Conditions(self._libraries.lead, with_probe=False)

    def make_first_call(self, allows_lazy_output: bool) -> None:
        self._phase, libraries = "run", self._libraries
        self._calls = calls = Calls(self._workload, self._clock)
        if self._reported_by:
            self._sampler = Sampler(calls, ReportedTimer(calls, self._reported_by))
        else:
            self._sampler = Sampler(calls, wall_timer(calls, self._backend), self._queue)
        self._memory = Memory(libraries, calls)
        libraries.discover()
        calls.wait_with(libraries.waiter())
        calls.prepare()
        self._memory.watch_first_call(self._time_first_call)
        if libraries.discover():  # The call itself may have been the first to use a library.
            calls.wait_with(libraries.waiter())
        if libraries.others:
            calls.wait_for_other_libraries = calls.synchronize
        self._conditions: dict[str, float] = {
            "first_call_imports": self._first_call_imports,
            "has_compiler": has_compiler(),
        }
        if excused_s := first_use_s():
            self._conditions["first_use_s"] = excused_s
        if not allows_lazy_output:
            outputs.refuse_lazy(calls.last_output)
        elif notices := outputs.lazy_notices(calls.last_output):
            self._fields["notices"] = notices
        self._save_asked_output("first")
        if self._begin.cache == "flushed":
            self._start_flushing(libraries.lead)

    def _time_first_call(self) -> None:
        gc.collect(1)  # `has_compiler` looks among the young objects, which are then those of the call.
        module_count, threads_before_s = len(sys.modules), other_threads_s()
        self._fields["first_call_seconds"] = self._sampler.time_batch()
        threads_s = max(other_threads_s() - threads_before_s, 0)
        self._first_call_wait_s = max(self._sampler.last_wait_s - threads_s, 0)
        self._first_call_imports = len(sys.modules) - module_count

    def _save_asked_output(self, name: str) -> None:
        if self._begin.output_folder:
            self.save_output(os.path.join(self._begin.output_folder, name))

    def forget_output(self) -> None:
        if hasattr(self, "_calls"):
            self._calls.last_output = None

    def save_output(self, folder: str) -> None:
        from benchctl.worker.snapshot import save

        save(self._calls.last_output, folder, self._begin.max_saved_values)

    def _start_flushing(self, backend: Any) -> None:
        try:
            if not hasattr(backend, "flush_cache"):
                raise Skip(f"backend {backend.name} cannot flush it")
            backend.flush_cache()
        except Skip as reason:
            self._notes.append(f"the cache stayed warm: {reason}")
        else:
            self._calls.flush_cache, self._fields["cache"] = backend.flush_cache, "flushed"

    def keep_first_call(self) -> Ready:
        """Makes the first call the only sample, for a benchmark that its own tool calls just once."""
        self._is_called_once = True
        return self._keep_only(max(self._fields["first_call_seconds"], _SHORTEST_CALL_S))

    def _keep_only(self, sample_s: float) -> Ready:
        self._only_sample_s = sample_s
        return Ready(
            call_s=sample_s,
            batch=1,
            has_threads=False,
            computes_alone=False,
            is_slow=True,
            other_devices=self._libraries.describe_others(),
        )

    def warm_up(self) -> Ready:
        """Counts the call that measures memory as warm-up, which spares slow workloads a call."""
        until = self._measure_memory() + self._begin.warmup_s
        if self._is_one_call_enough():
            return self._keep_only(max(self._calls.last_call_s, _SHORTEST_CALL_S))
        wall_before, process_before, thread_before = Clock.wall(), Clock.process(), Clock.thread()
        waited_before_s = self._queue.waited_s()
        if self._begin.in_turns and Clock.cpu_tick_s:
            until = max(until, self._clock() + _MIN_CPU_TICKS * Clock.cpu_tick_s)
        self._memory.watch_warm_up(lambda: self._call_until(until))
        thread_s = Clock.thread() - thread_before
        process_s = Clock.process() - process_before
        wall_s = Clock.wall() - wall_before - (self._queue.waited_s() - waited_before_s)
        has_threads = process_s - thread_s > _MIN_OTHER_THREADS_SHARE * wall_s
        is_computing = thread_s > _MIN_COMPUTING_SHARE * wall_s
        self._waits_are_foreign = self._is_timed_on_this_core and not (
            has_threads or self._memory.has_children
        )
        return Ready(
            call_s=self._warm_call_s,
            preparing_s=0 if self._sampler.can_batch else self._sampler.last_preparing_s,
            batch=self._sampler.batch,
            on_gpu=self._libraries.on_gpu,
            has_threads=has_threads,
            computes_alone=is_computing and not has_threads and not self._memory.has_children,
            has_python_threads=_thread._count() > 0,
            has_children=self._memory.has_children or children.has_children(),
            peak_bytes=max(size or 0 for size in host_memory.read()),
            device_share=self._libraries.device_share(),
            other_devices=self._libraries.describe_others(),
        )

    def _call_until(self, until: float) -> None:
        sampler, is_interleaved = self._sampler, self._begin.in_turns
        self._warm_call_s: float = (
            sampler.last_span_s if self._reported_by else self._fields["first_call_seconds"]
        )
        # Turns are planned by each side's batch, so that must have its full size after the warm-up.
        is_growing = is_interleaved and not self._reported_by
        while is_growing or self._clock() < until:
            seconds = sampler.sample() - sampler.last_wait_s
            # The engine plans its turns by this time, so it includes the preparation of a single call. A
            # harness reports one of its many calls, but a turn lasts for them all.
            call_s = sampler.last_span_s if self._reported_by else seconds
            is_prepared_singly = self._reported_by or not sampler.can_batch
            self._warm_call_s = call_s + (sampler.last_preparing_s if is_prepared_singly else 0)
            is_growing = sampler.grow_batch(seconds) and is_interleaved

    def _measure_memory(self) -> float:
        """Takes the memory peaks in a call of their own, and returns when that call began."""
        if self._reported_by:  # The work is done in another process, so the worker's peak says nothing.
            self._memory.has_children = True
            return self._clock()
        calls, starts = self._calls, []

        def prepare() -> None:
            calls.last_output = None
            calls.prepare()

        def call() -> None:
            starts.append(self._clock())
            calls.last_output = calls.run_and_wait()
            calls.last_call_s = self._clock() - starts[-1]

        self._memory.watch_typical_call(call, prepare)
        return starts[0]

    def _is_one_call_enough(self) -> bool:
        """Watching memory costs a slow call next to nothing, so that call's wall time can be the sample."""
        needs_more_calls = self._other_timer() or self._begin.profiles or self._memory.has_children
        is_set_up_costly = self._calls.last_reset_s >= _COSTLY_RESET_SHARE * self._begin.slow_s
        return not needs_more_calls and (self._calls.last_call_s >= self._begin.slow_s or is_set_up_costly)

    @property
    def _is_timed_on_this_core(self) -> bool:
        """A GPU or another process goes on working while this one waits, so its wait cannot be taken out."""
        return not (self._reported_by or self._libraries.on_gpu or self._other_timer())

    def _other_timer(self) -> str | None:
        """Returns the name of the timer that takes over after the warm-up, if there is one."""
        if self._begin.timer != DEFAULT_TIMER:
            return self._begin.timer
        # Only a device timer can name the kernels for a GPU's profile.
        return "device" if self._begin.profiles and self._libraries.on_gpu else None

    def start_series(self, closest_meter: Meter | None) -> None:
        lead = self._libraries.lead
        conditions = Conditions(lead, with_probe=not self._begin.in_turns)
        meters: list[Meter] = [*filter(None, [closest_meter]), conditions, self._memory]
        self._series = series = Series(self._sampler, meters, self._notes)
        self._helpers = Helpers() if self._queue.is_known else None
        if self._only_sample_s:
            series.adopt(self._only_sample_s)
        if self._is_called_once:
            if self._begin.timer != DEFAULT_TIMER:
                self._notes.append(
                    f"wall time stands in for {self._begin.timer} time: there is only one call"
                )
            return
        if name := self._other_timer():
            if self._reported_by:
                series.fall_back(name, "the work is done in another process")
            else:
                series.switch_timer(name, lead, self._begin.sampling_s)
        if self._begin.profiles:
            from benchctl.worker.meters.profile import start_profile

            self._profile = start_profile(self._sampler, series)

    def sample(self, request: Sample) -> Sampled:
        assert self._series
        if self._only_sample_s:
            return Sampled(seconds=[self._only_sample_s])
        waited_before_s = self._queue.waited_s()
        self._pin.hold(request.is_pinned)
        until = self._clock() + request.lead_s
        while request.lead_s and self._clock() < until:
            self._sampler.sample()
        if request.count is None:
            self._series.sample_for(self._begin.sampling_s)
            if request.until_long_lived:
                self._series.sample_until_long_lived()
            return Sampled(seconds=[])
        take_sample = self._series.take_sample if request.is_kept else self._sampler.sample
        seconds = [
            take_sample() - self._sampler.last_wait_s * self._waits_are_foreign for _ in range(request.count)
        ]
        return Sampled(
            seconds=seconds,
            has_lived_enough=self._series.lifetime.is_enough,
            waited_s=self._queue.waited_s() - waited_before_s,
        )

    def _wait_fields(self, series: Series) -> dict[str, Any]:
        """The engine takes the waits out of the samples, if all sides of the pair report theirs."""
        fields: dict[str, Any] = {"queued_total_s": self._queue.waited_s()}
        is_alone = self._helpers and self._helpers.were_idle(series.lifetime.seconds)
        if is_alone and self._queue.is_known and self._is_timed_on_this_core:
            fields |= {"core_waits": series.waits_s, "first_call_wait_s": self._first_call_wait_s}
        return fields

    def finish(self) -> Finished:
        """Checks the output of the last timed call, and gathers the trial's fields."""
        assert self._series
        self._pin.hold(False)
        self._fields |= self._series.fields() | self._wait_fields(self._series)
        # A trial that is limited to one sample has made all the calls that it can.
        self._fields["long_lived"] = bool(self._only_sample_s) or self._series.lifetime.is_long
        self._series.restore_wall_timer()
        self._fields["conditions"] |= self._conditions | {"set_up_s": self._set_up_s + self._calls.resets_s}
        if others := self._libraries.others:
            self._fields["measured_by"] = [f"{backend.name} on {backend.device}" for backend in others]
        if self._reported_by:
            self._fields["host_memory"] = None
        elif self._is_called_once:
            for peak in filter(None, map(self._fields.get, ("host_memory", "device_memory"))):
                peak["peak_extra_bytes"] = peak["first_call_bytes"]
        self._save_asked_output("last")
        self._phase = "check"
        outputs.check(self._workload, self._calls.last_output)
        self._phase = "metrics"
        self._fields["metrics"] = outputs.metrics(self._workload, self._calls.last_output)
        if "flops" in self._fields["metrics"]:
            self._fields["number_type"] = outputs.number_type(self._calls.last_output)
        if self._profile:
            self._fields |= self._profile.native_fields(self._begin.native_profiler)
        return Finished(fields=self._fields)

    def __enter__(self) -> Phases:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        try:
            self._tear_down()
        except Exception as teardown_error:
            if error is None:  # An earlier error is reported instead, since it probably caused this one.
                error, self._phase = teardown_error, "teardown"
        if error is None:
            return
        if self._begin.skip_on_oom and is_out_of_memory(describe(error)):
            raise Skip(f"out of memory: {describe(error).splitlines()[0]}") from error
        mark_phase(error, self._phase)
        raise error

    def _tear_down(self) -> None:
        self._queue.close()
        self._pin.hold(False)
        try:
            if self._profile:
                self._profile.close()
            if self._series:
                self._series.restore_wall_timer()
        finally:
            if hasattr(self._workload, "teardown"):
                self._workload.teardown()
        # A backend can release only the memory that nothing refers to any more.
        self._workload = self._series = self._profile = None
        for name in ("_calls", "_sampler", "_memory"):
            vars(self).pop(name, None)
        gc.collect()
        self._libraries.release()
