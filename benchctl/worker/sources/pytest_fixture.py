"""Provides the `benchmark` fixture, as pytest-benchmark and pytest-codspeed offer it."""

import asyncio
import inspect
import pkgutil
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from unittest import mock

from benchctl.common.errors import Skip, UsageError
from benchctl.common.protocol import Finished
from benchctl.worker.plain import plain

if TYPE_CHECKING:
    from benchctl.worker.sources import Measure


class BenchmarkFixture:
    enabled, disabled, skipped, has_error = True, False, False, False

    def __init__(self, item: Any, measure: "Measure") -> None:
        self.name, self.fullname = item.name, item.nodeid
        mark, called_with = item.get_closest_marker("benchmark"), getattr(item, "callspec", None)
        self.group = mark.kwargs.get("group") if mark else None
        self.params, self.param = getattr(called_with, "params", None), getattr(called_with, "id", None)
        self.extra_info: dict[str, Any] = {}
        self.stats: _Stats | None = None
        self._measure, self._patches = measure, ExitStack()
        self._finished: Finished | None = None

    def __call__(self, target: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return self.pedantic(target, args, kwargs)

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[..., Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """Ignores the counts of rounds and iterations, because benchctl chooses those itself."""
        if self._finished:
            raise UsageError("the benchmark fixture can be used only once in a test")
        workload = _Workload(target, args, kwargs or {}, setup, teardown)
        is_nested = asyncio._get_running_loop() and inspect.iscoroutinefunction(target)
        with _outside_the_loop() if is_nested else nullcontext():
            self._finished = self._measure(lambda: workload, allows_lazy_output=True)
        self.stats = _Stats(self._finished.fields["samples"])
        if is_nested:  # The test awaits the result, so it must get an awaitable.
            return asyncio.sleep(0, workload.output)
        return workload.output

    def weave(self, target: Any, **_options: object) -> None:
        """Patches `target`, so that the test's next call of it is the one that is timed."""
        name = target if isinstance(target, str) else f"{target.__module__}.{target.__qualname__}"
        owner, _, attribute = name.rpartition(".")
        original = pkgutil.resolve_name(name)

        def timed(*args: Any, **kwargs: Any) -> Any:
            self.unweave()
            return self(original, *args, **kwargs)

        self._patches.enter_context(mock.patch.object(pkgutil.resolve_name(owner), attribute, timed))

    patch = weave

    def unweave(self) -> None:
        self._patches.close()

    def finished(self) -> Finished:
        if not self._finished:
            raise Skip("the test passed without timing a call")
        for name, value in self.extra_info.items():
            with suppress(UsageError):
                self._finished.fields["metrics"][str(name)] = plain(value)
        return self._finished


class _Workload:
    def __init__(
        self, target: Any, args: Sequence[Any], kwargs: Mapping[str, Any], setup: Any, teardown: Any
    ) -> None:
        self._setup, self._teardown, self._given = setup, teardown, (args, kwargs)
        self._arguments: Any = None
        self._loop = asyncio.new_event_loop() if inspect.iscoroutinefunction(target) else None
        self._target = partial(_complete, self._loop, target) if self._loop else target
        self.run = partial(self._target, *args, **kwargs) if args or kwargs else self._target
        if setup or teardown:
            self.run, self.reset = self._run_with_new_arguments, self._renew

    def _run_with_new_arguments(self) -> object:
        return self._target(*self._arguments[0], **self._arguments[1])

    def setup(self, backend: object) -> None:
        pass

    def _renew(self) -> None:
        self._end_round()
        args, kwargs = self._given
        # pytest-codspeed passes the arguments to the set-up, and pytest-benchmark does not.
        if not self._setup:
            new_arguments = None
        elif (args or kwargs) and inspect.signature(self._setup).parameters:
            new_arguments = self._setup(*args, **kwargs)
        else:
            new_arguments = self._setup()
        self._arguments = new_arguments or self._given

    def _end_round(self) -> None:
        arguments, self._arguments = self._arguments, None
        if arguments and self._teardown:
            self._teardown(*arguments[0], **arguments[1])

    def check(self, output: object) -> None:
        self.output = output

    def teardown(self) -> None:
        self._end_round()
        if self._loop:
            self._loop.close()


@contextmanager
def _outside_the_loop() -> Iterator[None]:
    """Sets the test's event loop aside, because a thread can run only one and the target needs its own."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    with ExitStack() as stack:
        if task:
            asyncio._leave_task(loop, task)
            stack.callback(asyncio._enter_task, loop, task)
        asyncio._set_running_loop(None)
        stack.callback(asyncio._set_running_loop, loop)
        yield


def _complete(loop: asyncio.AbstractEventLoop, target: Any, /, *args: Any, **kwargs: Any) -> Any:
    return loop.run_until_complete(target(*args, **kwargs))


class _Stats(dict[str, Any]):
    """Tests read the statistics by key, by attribute, and through a further `stats`, so all three work."""

    def __init__(self, samples: list[float]) -> None:
        low, _, high = statistics.quantiles(samples) if len(samples) > 1 else samples * 3
        mean, median = statistics.fmean(samples), statistics.median(samples)
        self.update(min=min(samples), max=max(samples), mean=mean, median=median, total=sum(samples))
        self.update(
            q1=low, q3=high, iqr=high - low, stddev=statistics.pstdev(samples), ops=1 / mean if mean else 0.0
        )
        self.update(rounds=len(samples), iterations=1, data=samples)
        vars(self).update(self, stats=self)
