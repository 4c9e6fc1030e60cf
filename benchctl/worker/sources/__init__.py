"""A source knows one kind of benchmark: how to find those of a target, and which files drive them.

A source is a function `find(load, serve)`. It reads `load.target`, and calls `serve` once with a dict of
`Benchmark` by name, which may be empty. `serve` returns only when the worker is done, so a tool such as
pytest can keep its session open around that call.

To add a kind, write such a function in a module of this package, and list it in `SOURCES`.
"""

from __future__ import annotations

SOURCES: dict[str, list[str]] = {
    "callable": ["benchctl.worker.sources.callables:find"],
    "command": ["benchctl.worker.sources.command:find"],
    "compiled": ["benchctl.worker.sources.self_timed:find"],
    "paths": [
        "benchctl.worker.sources.pytest_tests:find",
        "benchctl.worker.sources.pyperf_scripts:find",
        "benchctl.worker.sources.asv:find",
        "benchctl.worker.sources.bench_functions:find",
    ],
}
"""Each kind of target has its sources, all of which are asked in this order."""

UNNAMED = ""
"""A target that is one benchmark, such as a function or a command, serves it under this name."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, Protocol

    from benchctl.common.protocol import Begin, CheckedPoints, CheckPoints, Finished, Load, Message, Ready
    from benchctl.worker.meters import Meter

    Exchange = Callable[[Message], Message | None]
    """This hands the engine a reply, and returns its next request, or None once it has hung up."""
    Answer = Callable[[Message, Exchange], Message]

    class Measure(Protocol):
        def __call__(
            self,
            build: Callable[[], Any],
            *,
            reported_by: str | None = None,
            allows_lazy_output: bool = False,
            calls_once: bool = False,
            after_first_call: Callable[[], None] | None = None,
            amend: Callable[[Ready], None] | None = None,
            answer: Answer | None = None,
            meter: Meter | None = None,
        ) -> Finished:
            """Runs a trial of the workload that `build` returns. The source may add to the result's fields.

            With `reported_by`, the workload's `run` works in another process and returns its time, which
            was taken by the method of that name. With `allows_lazy_output`, a call that returns an
            unconsumed iterator gets a notice in place of a failure, since other tools would time it.
            With `calls_once`, the first call is the only one. `after_first_call` lets a source end its
            tool's timeout, which was not chosen with benchctl's further calls in mind. `amend` adds what
            only the source knows to the report on the warm-up. `answer` serves the requests that are no
            phase of a trial, and `meter` is read closest to the timed calls.
            """


class Benchmark:
    def __init__(
        self,
        run: Callable[[Begin, Measure], Finished],
        harness: Sequence[str],
        *,
        axes: Sequence[str] = (),
        check: Callable[[CheckPoints], CheckedPoints] | None = None,
        needs_own_process: bool = False,
        load_error: BaseException | None = None,
        origin: tuple[str, ...] = (),
        family: str = "",
        parameters: Sequence[object] = (),
        is_numbered: bool = False,
        scopes: tuple[str, ...] = (),
        timeout_s: float | None = None,
    ) -> None:
        self.run = run
        """`run` makes one trial, by calling `measure` inside whatever the benchmark's tool sets up."""
        self.harness = harness
        """These files drive the benchmark, as opposed to the code under test. Its own file is first."""
        self.axes = axes
        """A named benchmark gets only these of the grid's axes."""
        self.check = check
        """An unnamed benchmark gets the whole grid, which `check` completes or refuses beforehand."""
        self.needs_own_process = needs_own_process
        self.load_error = load_error
        """A benchmark with this error stands for a file that could not be loaded."""
        self.origin, self.family, self.is_numbered = origin, family, is_numbered
        self.scopes, self.timeout_s = scopes, timeout_s
        """`protocol.Listed` explains these five."""
        self.parameters = parameters
        """These values tell the benchmark from the others of its family."""


if TYPE_CHECKING:
    Benchmarks = dict[str, Benchmark]
    Serve = Callable[[Benchmarks], None]
    Source = Callable[[Load, Serve], None]
