"""benchctl's timing loop, in the form in which it replaces those of pytest's plugins."""

from __future__ import annotations

import faulthandler
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from benchctl.common.clocks import Clock
from benchctl.common.errors import Skip, UsageError
from benchctl.common.notices import Notice
from benchctl.common.protocol import Finished
from benchctl.worker.plain import plain

if TYPE_CHECKING:
    from benchctl.worker.sources import Measure

Arguments = tuple[Sequence[Any], Mapping[str, Any]]


class Rounds(NamedTuple):
    """These are the terms of a call of `pedantic`."""

    make_arguments: Callable[[], Arguments]
    """This calls the set-up, by the rule of the plugin."""
    has_setup: bool
    teardown: Callable[..., Any] | None
    call_count: int
    """The plugin would time or warm up with this many calls. Zero leaves the number open."""


class Timing:
    """Times the call that one test hands to the `benchmark` fixture, and keeps the trial's result."""

    def __init__(self, item: Any, measure: Measure) -> None:
        self._item, self._measure, self._began = item, measure, Clock.wall()
        self._finished: Finished | None = None
        self._error: BaseException | None = None
        self._is_measuring = False

    @property
    def samples(self) -> list[float]:
        return self._finished.fields["samples"] if self._finished else []

    @property
    def batch(self) -> int:
        return self._finished.fields["batch"] if self._finished else 1

    def time_calls(self, target: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return self.time_rounds(target, Rounds(lambda: (args, kwargs), False, None, 0))

    def time_rounds(self, target: Callable[..., Any], rounds: Rounds) -> Any:
        if self._is_measuring:  # A test that is timed as a whole has asked for the fixture on its way.
            args, kwargs = rounds.make_arguments()
            return target(*args, **kwargs)
        if self._error:  # A plugin runs the failed test again, but the trial is over.
            raise self._error
        if self._finished:
            raise UsageError("the benchmark fixture can be used only once in a test")
        with ExitStack() as stack:
            is_awaited = False
            if inspect.iscoroutinefunction(target):
                import asyncio

                from benchctl.worker.sources.event_loops import completing

                is_awaited = bool(asyncio._get_running_loop())
                target = stack.enter_context(completing(target))
            output = self._measure_workload(_Workload(target, rounds), rounds)
        return asyncio.sleep(0, output) if is_awaited else output

    def _measure_workload(self, workload: _Workload, rounds: Rounds) -> Any:
        fixtures_s, self._is_measuring = Clock.wall() - self._began, True
        try:
            self._finished = self._measure(
                lambda: workload,
                allows_lazy_output=True,
                calls_once=rounds.call_count == 1 and not rounds.has_setup,
                after_first_call=self._end_timeouts,
            )
        except BaseException as error:
            self._error = error
            raise
        finally:
            self._is_measuring = False
        self._finished.fields["conditions"]["set_up_s"] += fixtures_s
        return workload.output

    def _end_timeouts(self) -> None:
        faulthandler.cancel_dump_traceback_later()
        if cancel := getattr(self._item.config.hook, "pytest_timeout_cancel_timer", None):
            cancel(item=self._item)

    def finished(self, extra_infos: Iterable[Mapping[Any, Any]], notices: Sequence[Notice]) -> Finished:
        if not self._finished:
            raise Skip("the test passed without timing a call")
        fields = self._finished.fields
        for name, value in (item for extra_info in extra_infos for item in extra_info.items()):
            with suppress(UsageError):
                fields["metrics"][str(name)] = plain(value)
        for notice in notices:
            fields.setdefault("notices", []).append({"kind": notice.kind, "message": notice.message})
        return self._finished


class _Workload:
    run: Callable[[], Any]

    def __init__(self, target: Callable[..., Any], rounds: Rounds) -> None:
        self._target, self._rounds = target, rounds
        self._arguments: Any = None

    def setup(self, backend: object) -> None:
        if self._rounds.has_setup or self._rounds.teardown:
            self.run, self.reset = self._run_with_new_arguments, self._renew
        else:
            args, kwargs = self._rounds.make_arguments()
            self.run = partial(self._target, *args, **kwargs) if args or kwargs else self._target

    def _run_with_new_arguments(self) -> object:
        return self._target(*self._arguments[0], **self._arguments[1])

    def _renew(self) -> None:
        self.teardown()
        self._arguments = self._rounds.make_arguments()

    def check(self, output: object) -> None:
        self.output = output

    def teardown(self) -> None:
        arguments, self._arguments = self._arguments, None
        if arguments and self._rounds.teardown:
            self._rounds.teardown(*arguments[0], **arguments[1])
