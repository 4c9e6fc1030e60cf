"""Makes a workload of a plain function, whose arguments are the axes."""

from __future__ import annotations

import sys

from benchctl.errors import UsageError
from benchctl.worker.sources.classes import ClassSource

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from functools import partial
    from typing import Any

    from benchctl.worker.sources.arguments import Signature
else:
    from _functools import partial  # functools itself would load collections.

_GENERATOR, _COROUTINE = 0x20, 0x80  # inspect's CO_GENERATOR and CO_COROUTINE.
_FUNCTION = type(lambda: None)


class FunctionSource(ClassSource):
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        super().__init__(lambda **point: FunctionWorkload(function, name, point))
        self._function, self._name = function, name

    def signature(self) -> Signature:
        from benchctl.worker.sources.arguments import of_function

        return of_function(self._function, self._name)


class FunctionWorkload:
    """`run` is the function itself, so that no frame of ours is timed.

    A generator function is a recipe instead: it sets up, yields the call to time, and is sent that
    call's output to check.
    """

    run: Callable[[], object]

    def __init__(self, function: Callable[..., Any], name: str, point: dict[str, Any]) -> None:
        self._function, self._name, self._point = function, name, point
        self._recipe: Any = None
        self._loop: Any = None

    def setup(self, backend: Any) -> None:
        self._backend = backend
        self.run = _bound(self._function, self._point, {"backend": backend, "device": backend.device})
        if _has_flag(self._function, _GENERATOR):
            self._follow_recipe()
        if _has_flag(self.run, _COROUTINE):
            import asyncio

            self._loop, start = asyncio.new_event_loop(), self.run
            self.run = lambda: self._loop.run_until_complete(start())

    def _follow_recipe(self) -> None:
        made: Any = self.run()
        made = getattr(made, "gen", made)  # Under contextlib.contextmanager.
        if not hasattr(made, "send"):  # A decorator has consumed it.
            return
        self._recipe, self.run = made, next(made, None)  # type: ignore[assignment]
        if not callable(self.run):
            raise UsageError(
                f"{self._name} is a generator, so it must yield the call to time, as in `yield lambda: "
                "work(data)`; to time a generator itself, wrap it in a function that consumes it"
            )

    def check(self, output: object) -> object:
        if self._recipe:
            try:
                self._recipe.send(output)
            except StopIteration as end:
                return end.value
            raise UsageError(f"{self._name} yields twice, and only one call can be timed; use an argument")
        if isinstance(output, (_FUNCTION, partial)) or hasattr(type(output), "__self__"):
            raise UsageError(
                f"{self._name} returned a function, which was never called; "
                "to time that function and not the set-up, write `yield` in place of `return`"
            )
        return None

    def metrics(self, output: object) -> dict[str, str]:
        used_gpu = self._backend.device == "cpu" and _used_gpu(output)
        if not (used_gpu or hasattr(_unbound(self.run), "cache_info")):
            return {}
        from benchctl.notices import Kind

        return {"caveat": (Kind.GPU_NOT_AWAITED if used_gpu else Kind.CACHED)(name=self._name)}

    def teardown(self) -> None:
        try:
            if self._recipe:
                self._recipe.close()
        finally:
            if self._loop:
                self._loop.close()


def _bound(function: Any, point: dict[str, Any], supplied: dict[str, Any]) -> Any:
    """Arguments go by position where they can, which a partial passes on without building a dict."""
    positional, keyword_only = _parameter_names(function)
    keywords = point | {name: supplied[name] for name in supplied if name in (*positional, *keyword_only)}
    leading = []
    for name in positional:
        if name not in keywords:
            break
        leading.append(keywords.pop(name))
    return partial(function, *leading, **keywords) if leading or keywords else function


def _parameter_names(function: Any) -> tuple[list[str], list[str]]:
    if type(function) is _FUNCTION and not vars(function):  # Undecorated, which spares importing inspect.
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
    """Of the function, or of one that it decorates. A decorator may also be what runs a coroutine."""
    function = _unbound(function)
    if getattr(getattr(function, "__code__", None), "co_flags", 0) & flag:
        return True
    return flag == _GENERATOR and hasattr(function, "__wrapped__") and _has_flag(function.__wrapped__, flag)


def _used_gpu(output: object) -> bool:
    """Asks only libraries that the function has loaded."""
    cuda = sys.modules.get("torch.cuda")
    place = str(getattr(output, "device", "")).lower() if hasattr(type(output), "__dlpack__") else ""
    return bool(cuda and cuda.is_initialized()) or any(word in place for word in ("cuda", "mps", "gpu"))
