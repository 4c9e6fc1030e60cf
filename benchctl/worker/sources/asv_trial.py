"""Runs one of asv's benchmarks. benchctl replaces only the timing loop of `time_` and `timeraw_`."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from benchctl.common.clocks import Clock
from benchctl.common.errors import ReportedFailure, Skip, UsageError, describe
from benchctl.common.protocol import Begin, Finished
from benchctl.worker.forking import is_fork_safe
from benchctl.worker.median import median
from benchctl.worker.meters.host import host_memory
from benchctl.worker.seeding import seed_generators

if TYPE_CHECKING:
    from benchctl.worker.sources import Measure

_METRIC_OF_UNIT = {"seconds": "value_seconds", "bytes": "memory_bytes"}


class CacheOwner(NamedTuple):
    """This benchmark's setup_cache serves all that share it."""

    name: str
    file: str
    build: Callable[[], Any]
    timeout_s: float | None = None


class _TimedOut(BaseException):
    """This is no Exception, so that the benchmark's own handlers let it pass."""

    def __str__(self) -> str:
        return f"timed out after the benchmark's own {self.args[0]:g} s; timeout= takes the place of that"


def is_called_once(definition: Any) -> bool:
    if not _is_timed(definition):
        return True
    return bool(definition.number == 1 and definition.repeat == 1 and definition.warmup_time == 0)


def _is_timed(definition: Any) -> bool:
    """Goes by the class, because a `track_` benchmark may give its `type` as time."""
    from asv_runner.benchmarks.time import TimeBenchmark

    return isinstance(definition, TimeBenchmark)


def _is_timeraw(definition: Any) -> bool:
    from asv_runner.benchmarks.timeraw import TimerawBenchmark

    return isinstance(definition, TimerawBenchmark)


def run_benchmark(
    definition: Any,
    cache_owner: CacheOwner | None,
    shared_folder: str,
    timeout_s: float | None,
    may_fork: bool,
    begin: Begin,
    measure: Measure,
) -> Finished:
    """Runs in a scratch folder, as asv does: a new one, or the one with the files that setup_cache wrote."""
    import hashlib
    import tempfile

    from asv_runner.benchmarks.mark import SkipNotImplemented

    cache_timeout_s = cache_owner.timeout_s if cache_owner else None
    if not begin.keeps_own_timeout:
        timeout_s = cache_timeout_s = None
    os.makedirs(shared_folder, exist_ok=True)
    try:
        with ExitStack() as stack:
            if cache_owner:
                folder = os.path.join(
                    shared_folder, hashlib.sha256(cache_owner.name.encode()).hexdigest()[:16]
                )
                os.makedirs(folder, exist_ok=True)
                stack.enter_context(chdir(folder))
                must_leave_no_trace = is_called_once(definition) and hasattr(os, "fork")
                in_child = may_fork and (must_leave_no_trace or is_fork_safe())
                definition.set_cache(_cache(cache_owner, cache_timeout_s, in_child))
            else:
                scratch = tempfile.TemporaryDirectory(dir=shared_folder, ignore_cleanup_errors=True)
                stack.enter_context(chdir(stack.enter_context(scratch)))
            seed_generators()
            limit = stack.enter_context(ExitStack())
            limit.enter_context(_time_limit(timeout_s))
            finished = measure(
                lambda: _Workload(definition),
                reported_by="timeit in a new interpreter" if _is_timeraw(definition) else None,
                allows_lazy_output=True,
                calls_once=is_called_once(definition),
                after_first_call=limit.close,
            )
    except SkipNotImplemented as error:
        raise Skip(str(error) or "the benchmark skipped itself") from None
    except _TimedOut as error:
        raise ReportedFailure(str(error), None, error.args[0]) from None
    finished.fields["metric"] = _metric_of(definition)
    return finished


@contextmanager
def _time_limit(timeout_s: float | None) -> Iterator[None]:
    """Where no signal can interrupt the block, it fails once it has ended."""
    if not timeout_s:
        yield
        return

    def expire(*_: object) -> None:
        raise _TimedOut(timeout_s)

    began, has_alarm = Clock.wall(), hasattr(signal, "setitimer")
    if has_alarm:
        previous = signal.signal(signal.SIGALRM, expire)
        signal.setitimer(signal.ITIMER_REAL, timeout_s)
    try:
        yield
    finally:
        if has_alarm and signal.getsignal(signal.SIGALRM) is expire:  # The benchmark may have taken it over.
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)
    if Clock.wall() - began > timeout_s:
        expire()


def _metric_of(definition: Any) -> str | None:
    """Returns the name of the metric that is compared in place of the time, as for track_ and mem_."""
    return None if _is_timed(definition) else _METRIC_OF_UNIT.get(definition.unit, "value")


class _Workload:
    run: Callable[[], Any]

    def __init__(self, definition: Any) -> None:
        self._definition, self._is_set_up, self._exits = definition, False, ExitStack()
        self._value: Any = None

    def setup(self, backend: object) -> None:
        import inspect

        definition = self._definition
        is_skipped, self._is_set_up = definition.do_setup(), True
        if is_skipped:
            raise Skip("its set-up raised NotImplementedError, or its parameters are to be skipped")
        arguments = definition._build_params()
        if not _is_timed(definition):
            self.run = self._take_value
        elif _is_timeraw(definition):
            timer, number = definition._get_timer(*arguments), max(definition.number, 1)
            self.run = lambda: timer.timeit(number) / number
        else:
            self.run = partial(definition.func, *arguments)
            if inspect.iscoroutinefunction(definition.func):
                from benchctl.worker.sources.event_loops import completing

                self.run = partial(self._exits.enter_context(completing(definition.func)), *arguments)
            if definition._setups:  # The benchmark may change its input, so each call gets a new set-up.
                self.reset = definition.redo_setup

    def _take_value(self) -> None:
        """Returns nothing, since a value that differs between the sides is a result and no wrong output."""
        from asv_runner.benchmarks import peakmem

        # The system's own figure would include the peak of the process that started this worker.
        get_maxrss = peakmem.get_maxrss
        peakmem.get_maxrss = lambda: host_memory.read()[1] or get_maxrss()
        self._value = self._definition.do_run()

    def metrics(self, output: object) -> dict[str, object]:
        if not (metric := _metric_of(self._definition)):
            return {}
        value = self._value
        if isinstance(value, dict) and {"samples", "number"} <= value.keys():
            value = median(list(value["samples"])) if value["samples"] else None
        if not hasattr(value, "__float__"):
            raise UsageError(f"the benchmark returned {type(value).__name__}, where asv needs a number")
        if value != value:
            raise Skip("it returned NaN, which asv takes for a skip")
        return {metric: value}

    def teardown(self) -> None:
        with self._exits:
            if self._is_set_up:
                self._definition.do_teardown()


def _cache(owner: CacheOwner, timeout_s: float | None, in_child: bool) -> object:
    """Keeps setup_cache's result in a file, so that it runs once for all the processes of a side."""
    import pickle

    def write() -> None:
        seed_generators()
        with _time_limit(timeout_s):
            cache = owner.build().do_setup_cache()
        with open(draft := os.path.join(folder, f"cache.{os.getpid()}"), "wb") as file:
            pickle.dump(cache, file)
        os.replace(draft, path)

    path = os.path.join(folder := os.getcwd(), "cache.pickle")
    if not os.path.exists(path):
        if in_child:
            _call_in_child(write)
        else:
            write()
    with open(path, "rb") as file:
        return pickle.load(file)


def _call_in_child(function: Callable[[], None]) -> None:
    """What setup_cache allocates, imports or warms up would otherwise show in the first process's value."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            function()
            os._exit(0)
        except BaseException as error:
            os.write(writing, describe(error).encode(errors="backslashreplace")[:2000])
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading, "rb") as stream:
        if os.waitpid(child, 0)[1]:
            reason = stream.read().decode(errors="replace") or "its process died"
            raise ReportedFailure(f"{reason} (in setup_cache)", None)
