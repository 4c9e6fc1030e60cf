"""Makes a workload of a plain function, whose arguments are the axes."""

from __future__ import annotations

from benchctl.common.errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from functools import partial
    from typing import Any

    from benchctl.common.protocol import Finished, Point
    from benchctl.worker.sources import Measure
else:
    from _functools import partial  # functools itself would load collections, which is slow.

# These are the CO_ flags of inspect, which is slow to import.
_GENERATOR, _COROUTINE, _ASYNC_GENERATOR = 0x20, 0x80, 0x200
_FUNCTION = type(lambda: None)


def measure_function(function: Callable[..., Any], name: str, point: Point, measure: Measure) -> Finished:
    notices: list[dict[str, str]] = []
    finished = measure(lambda: FunctionWorkload(function, name, point, notices))
    if notices:
        finished.fields.setdefault("notices", []).extend(notices)
    return finished


class FunctionWorkload:
    """`run` is the function itself, so that no frame of ours is timed.

    A generator function is a recipe instead: it sets up, yields the call to time, and is sent that
    call's output to check.
    """

    run: Callable[[], object]

    def __init__(
        self, function: Callable[..., Any], name: str, point: Point, notices: list[dict[str, str]]
    ) -> None:
        """The workload adds its warnings to `notices`, which outlives it."""
        self._function, self._name, self._point, self._notices = function, name, point, notices
        self._recipe: Any = None
        self._loop: Any = None

    def setup(self, backend: Any) -> None:
        self.run = _bound(self._function, self._point, {"backend": backend, "device": backend.device})
        is_async = _has_flag(self._function, _ASYNC_GENERATOR)
        if is_async or _has_flag(self._function, _GENERATOR):
            self._follow_recipe()
        if is_async or _has_flag(self.run, _COROUTINE):
            start = self.run if _has_flag(self.run, _COROUTINE) else partial(_awaiting, self.run)
            self.run = lambda: self._complete(start())

    def _complete(self, awaitable: Any) -> Any:
        if not self._loop:
            import asyncio

            self._loop = asyncio.new_event_loop()
        return self._loop.run_until_complete(awaitable)

    def _follow_recipe(self) -> None:
        generator: Any = self.run()
        generator = getattr(generator, "gen", generator)  # contextlib.contextmanager keeps it in `gen`.
        if not (hasattr(generator, "send") or hasattr(generator, "asend")):  # A decorator consumed it.
            return
        self._recipe = generator
        has_ended, self.run = self._resume(None)
        if has_ended or not callable(self.run):
            raise UsageError(
                f"{self._name} is a generator, so it must yield the call to time, as in `yield lambda: "
                "work(data)`; to time a generator itself, wrap it in a function that consumes it"
            )

    def _resume(self, sent: object) -> tuple[bool, Any]:
        """Returns whether the recipe has ended, and what it returned or yielded."""
        recipe = self._recipe
        try:
            if hasattr(recipe, "send"):
                return False, recipe.send(sent)
            return False, self._complete(recipe.asend(sent))
        except (StopIteration, StopAsyncIteration) as end:
            return True, getattr(end, "value", None)

    def check(self, output: object) -> object:
        if hasattr(_unbound(self.run), "cache_info"):
            from benchctl.common.notices import Kind  # It imports dataclasses, which is slow.

            self._notices.append({"kind": Kind.CACHED.key, "message": Kind.CACHED(name=self._name).message})
        if self._recipe:
            has_ended, returned = self._resume(output)
            if not has_ended:
                raise UsageError(
                    f"{self._name} yields twice, and only one call can be timed; use an argument"
                )
            return returned
        if isinstance(output, (_FUNCTION, partial)) or hasattr(type(output), "__self__"):
            raise UsageError(
                f"{self._name} returned a function, which was never called; "
                "to time that function and not the set-up, write `yield` in place of `return`"
            )
        return None

    def teardown(self) -> None:
        try:
            if hasattr(self._recipe, "close"):
                self._recipe.close()
            elif self._recipe:
                self._complete(self._recipe.aclose())
        finally:
            if self._loop:
                self._loop.close()


async def _awaiting(call: Callable[[], Any]) -> Any:
    """Awaits the result if it can, because in `lambda: work()` nothing else shows that `work` is async."""
    output = call()
    return await output if hasattr(type(output), "__await__") else output


def _bound(function: Any, point: dict[str, Any], supplied: dict[str, Any]) -> Any:
    """Binds arguments by position where it can, because a partial passes those on without a new dict."""
    positional, keyword_only = _parameter_names(function)
    keywords = point | {name: supplied[name] for name in supplied if name in (*positional, *keyword_only)}
    leading = []
    for name in positional:
        if name not in keywords:
            break
        leading.append(keywords.pop(name))
    return partial(function, *leading, **keywords) if leading or keywords else function


def _parameter_names(function: Any) -> tuple[list[str], list[str]]:
    # The code object of an undecorated function has the names, which spares importing inspect.
    if type(function) is _FUNCTION and not vars(function):
        code = function.__code__
        names = list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
        return names[: code.co_argcount], names[code.co_argcount :]
    from benchctl.worker.sources.arguments import parameters_of

    parameters = parameters_of(function)
    return (
        [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)],
        [p.name for p in parameters if p.kind is p.KEYWORD_ONLY],
    )


def _unbound(function: Any) -> Any:
    return _unbound(function.func) if isinstance(function, partial) else function


def _has_flag(function: Any, flag: int) -> bool:
    """Looks through decorators too, except for a coroutine, which its decorator may run itself."""
    function = _unbound(function)
    if getattr(getattr(function, "__code__", None), "co_flags", 0) & flag:
        return True
    return flag != _COROUTINE and hasattr(function, "__wrapped__") and _has_flag(function.__wrapped__, flag)
