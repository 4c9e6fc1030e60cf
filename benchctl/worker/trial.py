"""The phases of one trial, whether it runs alone or takes turns."""

from __future__ import annotations

import _thread
import gc
import os
import sys

from benchctl.common.clocks import Clock
from benchctl.common.errors import Skip, describe
from benchctl.common.protocol import Finished, Ready, Sample, Sampled
from benchctl.worker import outputs
from benchctl.worker.libraries import Libraries, has_compiler
from benchctl.worker.meters.conditions import Conditions
from benchctl.worker.meters.memory import Memory
from benchctl.worker.pinning import Pin
from benchctl.worker.sampler import Sampler
from benchctl.worker.series import Series

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from benchctl.common.protocol import Begin, Message
    from benchctl.worker.meters import Meter

    Exchange = Callable[[Message], Message | None]

_HELPED_SHARE = 0.05  # Of the warm-up's time, spent computing by other threads.
_FEWEST_TICKS = 8  # Of a coarse CPU clock, for it to show other threads at work.
_COMPUTING_SHARE = 0.5  # Of the warm-up's time, spent computing by this thread.


def run_trial(
    build: Callable[[], Any],
    backend: Any,
    begin: Begin,
    exchange: Exchange,
    after_set_up: Callable[[], None] = lambda: None,
    clock: Callable[[], float] = Clock.wall,
) -> Finished:
    """`exchange` hands the engine a reply, and returns its next request."""
    with _Trial(backend, begin, clock) as trial:
        trial.set_up(build)
        after_set_up()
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
    _memory: Memory

    def __init__(self, backend: Any, begin: Begin, clock: Callable[[], float]) -> None:
        self._backend, self._begin, self._clock = backend, begin, clock
        self._pin, self._libraries = Pin(begin.core), Libraries(backend)
        self._workload: Any = None
        self._profile: Any = None
        self._only_sample_s: float | None = None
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
        self._phase, libraries = "run", self._libraries
        self._sampler = sampler = Sampler(self._workload, self._clock)
        self._memory = Memory(libraries, sampler)
        libraries.discover()
        sampler.wait_with(libraries.waiter())
        sampler.prepare()
        seconds, modules = [], []

        def call() -> None:
            gc.collect(1)  # What is young afterwards is the call's own.
            count = len(sys.modules)
            seconds.append(sampler.time_batch())
            modules.append(len(sys.modules) - count)

        self._memory.watch_first_call(call)
        if libraries.discover():
            sampler.wait_with(libraries.waiter())
        if libraries.others:
            sampler.wait_for_others = libraries.waiter() or sampler.wait_for_others
        self._fields["first_call_seconds"] = seconds[0]
        self._conditions = {"first_call_imports": modules[0], "has_compiler": has_compiler()}
        self._caveat = outputs.judge_first(self._workload, sampler.output)
        self._save_output("first")
        if self._begin.cache == "flushed":
            self._start_flushing(libraries.lead)

    def _save_output(self, name: str) -> None:
        if self._begin.saves_in:
            from benchctl.worker.snapshot import save

            save(self._sampler.output, os.path.join(self._begin.saves_in, name))

    def _start_flushing(self, backend: Any) -> None:
        try:
            if not hasattr(backend, "flush_cache"):
                raise Skip(f"backend {backend.name} cannot flush it")
            backend.flush_cache()
        except Skip as refusal:
            self._notes.append(f"the cache stayed warm: {refusal}")
        else:
            self._sampler.flush_cache, self._fields["cache"] = backend.flush_cache, "flushed"

    def warm_up(self) -> Ready:
        """The call that measures memory counts as warm-up, which spares slow workloads a call."""
        sampler, in_turns, calls_s = self._sampler, self._begin.in_turns, [self._fields["first_call_seconds"]]
        until = self._measure_memory() + self._begin.warmup_s
        if self._only_sample_s:
            return Ready(
                call_s=self._only_sample_s,
                batch=1,
                has_threads=False,
                computes_alone=False,
                is_slow=True,
                other_devices=self._libraries.describe_others(),
            )
        wall_s, process_s, thread_s = Clock.wall(), Clock.process(), Clock.thread()
        if in_turns and Clock.cpu_tick_s:
            until = max(until, self._clock() + _FEWEST_TICKS * Clock.cpu_tick_s)

        def calls() -> None:
            is_growing = in_turns  # Sides agree on their batches, and so must know them by then.
            while is_growing or self._clock() < until:
                started, seconds = self._clock(), sampler.sample()
                # With what comes between the calls, since this is what turns are planned by.
                calls_s[0] = seconds if sampler.can_batch else self._clock() - started
                is_growing = sampler.grow_batch(seconds) and in_turns

        self._memory.watch_warm_up(calls)
        thread_s, process_s, wall_s = (
            Clock.thread() - thread_s,
            Clock.process() - process_s,
            Clock.wall() - wall_s,
        )
        has_threads = process_s - thread_s > _HELPED_SHARE * wall_s
        return Ready(
            call_s=calls_s[0],
            batch=sampler.batch,
            on_gpu=self._libraries.on_gpu,
            has_threads=has_threads,
            # A call that mostly waits may be waiting for child processes, which would inherit a pin.
            computes_alone=not (has_threads or self._memory.has_children)
            and thread_s > _COMPUTING_SHARE * wall_s,
            has_python_threads=_thread._count() > 0,
            other_devices=self._libraries.describe_others(),
        )

    def _measure_memory(self) -> float:
        """Take the peaks in an untimed call, and return when it began."""
        sampler, starts = self._sampler, []

        def prepare() -> None:
            sampler.output = None
            sampler.prepare()

        def call() -> None:
            starts.append(self._clock())
            sampler.output = sampler.call()
            sampler.call_seconds = self._clock() - starts[-1]

        if sampler.own_timer:
            self._memory.has_children = True
            return self._clock()
        self._memory.watch_typical_call(call, prepare)
        is_plain = self._begin.timer == "wall" and not (self._begin.profiles or self._memory.has_children)
        if (
            is_plain and sampler.call_seconds >= self._begin.slow_s
        ):  # Watching its memory cost next to nothing.
            self._only_sample_s = sampler.call_seconds
        return starts[0]

    def start_series(self) -> None:
        lead = self._libraries.lead
        meters: list[Meter] = [Conditions(lead, with_probe=not self._begin.in_turns), self._memory]
        self._series = Series(self._sampler, lead, meters, self._notes)
        if self._only_sample_s:
            self._series.adopt(self._only_sample_s)
        if self._begin.timer != "wall" or (self._begin.profiles and self._libraries.on_gpu):
            self._series.switch_to_device(self._begin.sampling_s, self._begin.timer == "kernels")
        if self._begin.profiles:
            from benchctl.worker.meters.profile import KernelProfile, StackProfile

            names_kernels = hasattr(self._sampler.device_timer, "kernels")
            if not names_kernels:
                self._series.stop_device_timer()
            self._profile = (KernelProfile if names_kernels else StackProfile)(self._sampler)
            meters.insert(0, self._profile)

    def sample(self, order: Sample) -> Sampled:
        assert self._series
        if self._only_sample_s:
            return Sampled(seconds=[self._only_sample_s])
        self._pin.hold(order.is_pinned)
        if order.batch and self._sampler.can_batch:
            self._sampler.batch = order.batch
        until = self._clock() + order.lead_s
        while order.lead_s and self._clock() < until:
            self._sampler.sample()
        if order.count is None:
            self._series.sample_for(self._begin.sampling_s)
        take = self._series.take_sample if order.is_kept else self._sampler.sample
        return Sampled(seconds=[take() for _ in range(order.count or 0)])

    def check(self) -> Finished:
        """Of the last timed call's output."""
        assert self._series
        self._pin.hold(False)
        self._fields |= self._series.fields()
        self._series.stop_device_timer()
        self._fields["conditions"] |= self._conditions
        if self._libraries.others:
            self._fields["measured_by"] = [f"{b.name} on {b.device}" for b in self._libraries.others]
        self._save_output("last")
        self._phase = "check"
        outputs.check(self._workload, self._sampler.output)
        self._phase = "metrics"
        self._fields["metrics"] = self._caveat | outputs.metrics(self._workload, self._sampler.output)
        self._fields["metric"] = (
            getattr(self._workload, "metric", None) if outputs.is_borrowed(self._workload) else None
        )
        if self._sampler.own_timer:  # The work was done elsewhere.
            self._fields["host_memory"] = getattr(self._workload, "own_memory", lambda: None)()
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
            if self._profile:
                self._profile.close()
            if self._series:
                self._series.stop_device_timer()
        finally:
            if hasattr(self._workload, "teardown"):
                self._workload.teardown()
        self._workload = self._series = None
        for name in ("_sampler", "_memory"):
            vars(self).pop(name, None)
        gc.collect()
        for backend in (self._backend, *self._libraries.others):
            if hasattr(backend, "release"):
                backend.release()


def _is_out_of_memory(error: BaseException) -> bool:
    # torch raises RuntimeErrors, on every device.
    said = any(words in str(error) for words in ("out of memory", "can't allocate memory"))
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and said)
