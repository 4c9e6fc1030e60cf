"""One side's trial in `ab`: it takes a sample only when the coordinator says that its turn has come."""

from __future__ import annotations

import os
import time

from benchctl.measuring.trial import Measurement

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any

    from benchctl.channel import Message

_HELPED_SHARE = 0.05  # Of the warm-up's time, spent computing by other threads.
_COMPUTING_SHARE = 0.5  # Of the warm-up's time, spent computing by this thread.


def trial_in_turns(
    build: Callable[[], Any],
    backend: Any,
    warmup_s: float,
    skip_on_oom: bool,
    timer: str,
    cache: str,
    core: int | None,
) -> Generator[Message, Message, Message]:
    """Yields how the workload behaves, and is sent the terms. Then each order is a turn, or the end."""
    _unpin(_pin(core))  # Set-up begins on that core, and is free to use the others.
    with Measurement(backend, skip_on_oom, time.perf_counter) as measurement:
        measurement.set_up(build, cache)
        sampler = measurement.sampler
        habits = _warm_up(measurement, warmup_s)
        series = measurement.begin_samples(timer, warmup_s, with_probe=False)
        terms = yield {**habits, "batch": sampler.batch}
        if sampler.can_batch:
            sampler.batch = terms["batch"]
        allowed_cores = _pin(core if terms["is_pinned"] else None)
        try:
            untimed_s: list[float] = []
            while not (order := (yield {"untimed_s": untimed_s})).get("finish"):
                untimed_s = [sampler.sample() for _ in range(order["untimed"])]
                for _ in range(order["samples"]):
                    series.take_sample()
        finally:
            _unpin(allowed_cores)
        return measurement.finish()


def _warm_up(measurement: Measurement, warmup_s: float) -> Message:
    """Also settles the batch size, and watches how the workload uses the cores."""
    wall_s, process_s, thread_s = time.perf_counter(), time.process_time(), time.thread_time()
    measurement.warm_up(warmup_s)
    sampler = measurement.sampler
    while sampler.grow_batch(call_s := sampler.sample()):
        pass
    thread_s, process_s = time.thread_time() - thread_s, time.process_time() - process_s
    wall_s = time.perf_counter() - wall_s
    has_threads = process_s - thread_s > _HELPED_SHARE * wall_s
    return {
        "call_s": call_s,
        "has_threads": has_threads,
        # A call that mostly waits may be waiting for child processes, which would inherit a pin.
        "computes_alone": not has_threads and thread_s > _COMPUTING_SHARE * wall_s,
    }


def _pin(core: int | None) -> set[int] | None:
    """Returns the cores to go back to."""
    if core is None:
        return None
    allowed = os.sched_getaffinity(0)
    if core not in allowed:  # The workload has chosen its own.
        return None
    os.sched_setaffinity(0, {core})
    return allowed


def _unpin(allowed_cores: set[int] | None) -> None:
    if allowed_cores:
        os.sched_setaffinity(0, allowed_cores)
