"""The source for scripts that hand their benchmarks to pyperf's Runner.

As in pyperf's own workers, the whole script runs for each trial, and all its benchmarks but one do nothing.
"""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from benchctl.common.errors import UsageError
from benchctl.common.protocol import Begin, Finished, Load
from benchctl.worker.sampler import SAMPLE_S
from benchctl.worker.seeding import seed_generators
from benchctl.worker.sources import Benchmark
from benchctl.worker.sources.bare import BareWorkload
from benchctl.worker.sources.bench_functions import defined_in
from benchctl.worker.sources.paths import claims_of, listed_origins, load_each, python_files_of, shown_path

if TYPE_CHECKING:
    from benchctl.worker.sources import Benchmarks, Measure, Serve

    Trial = Callable[[Measure], Finished]

_TOOL = "pyperf"
_IMPORT = re.compile(rb"^[ \t]*(import|from) pyperf\b", re.MULTILINE)
_TIMES = ("first_call_seconds", "first_call_wait_s", "wall_seconds", "call_seconds")


def find(load: Load, serve: Serve) -> None:
    origins = listed_origins(load, _TOOL)
    files = filter(_is_script, python_files_of(load)) if origins is None else [file for (file,) in origins]
    benchmarks = load_each(files, _benchmarks_in, lambda file: (_TOOL, file))
    claims_of(load).pyperf_scripts.update(benchmark.harness[0] for benchmark in benchmarks.values())
    # A benchmark has pyperf's name for it, and also its file's only if another script has the same.
    own_names = {key: key.partition("::")[2] or key for key in benchmarks}
    uses = Counter(own_names.values())
    serve({name if uses[name] == 1 else key: benchmarks[key] for key, name in own_names.items()})


def _is_script(file: str) -> bool:
    """A file with `bench_*` functions can do without pyperf, where that is not installed."""
    with suppress(OSError), open(file, "rb") as stream:
        if _IMPORT.search(text := stream.read()) and b"Runner(" in text:
            return bool(find_spec("pyperf")) or not defined_in(file)
    return False


def _benchmarks_in(file: str) -> Benchmarks:
    names: list[str] = []
    _run_script(file, lambda name, trial: names.append(name))
    keys = {f"{shown_path(file)}::{name}": name for name in names}
    path = os.path.abspath(file)
    return {key: Benchmark(partial(_run, path, name), [path], family=key) for key, name in keys.items()}


def _run(file: str, wanted: str, begin: Begin, measure: Measure) -> Finished:
    results: list[Finished] = []

    def take(name: str, trial: Trial) -> None:
        if name == wanted and not results:
            results.append(trial(measure))

    seed_generators()
    _run_script(file, take)
    if not results:
        raise UsageError(f"this time the script did not hand {wanted} to its Runner")
    return results[0]


def _run_script(file: str, take: Callable[[str, Trial], None]) -> None:
    import runpy
    from unittest.mock import patch

    import pyperf

    def replacement(kind: Callable[..., Finished]) -> Callable[..., None]:
        def hand_over(runner: Any, name: str, *arguments: Any, **options: Any) -> None:
            runner.parse_args()
            options.pop("metadata", None)
            count = (options.pop("inner_loops", None) or 1) * (options.get("duplicate") or 1)
            take(name, lambda measure: _per_loop(kind(measure, name, *arguments, **options), count))

        return hand_over

    pyperf.Runner._created.clear()  # pyperf allows one Runner in a process.
    with ExitStack() as stack:
        for method, kind in _KINDS.items():
            stack.enter_context(patch.object(pyperf.Runner, method, replacement(kind), create=True))
        stack.enter_context(patch.object(sys, "argv", [file]))
        stack.enter_context(patch.object(sys, "path", [os.path.dirname(os.path.abspath(file)), *sys.path]))
        try:
            runpy.run_path(file, run_name="__main__")
        except SystemExit as end:
            if end.code:
                raise


def _per_loop(finished: Finished, count: int) -> Finished:
    """pyperf gives the time of one of a call's inner loops."""
    fields = finished.fields
    fields |= {name: fields[name] / count for name in _TIMES if name in fields}
    fields |= {
        name: [time / count for time in fields[name]] for name in ("samples", "core_waits") if name in fields
    }
    fields["batch"] *= count
    return finished


def _function(measure: Measure, name: str, func: Callable[..., object], *arguments: Any) -> Finished:
    return measure(
        lambda: BareWorkload(partial(func, *arguments) if arguments else func), allows_lazy_output=True
    )


def _async_function(
    measure: Measure, name: str, func: Any, *arguments: Any, loop_factory: Any = None
) -> Finished:
    import asyncio

    with asyncio.Runner(loop_factory=loop_factory) as runner:
        return measure(lambda: BareWorkload(lambda: runner.get_loop().run_until_complete(func(*arguments))))


def _timing_function(
    measure: Measure, name: str, time_func: Callable[..., float], *arguments: Any
) -> Finished:
    """The function makes as many loops as it is told, and returns their time."""
    loops = 1

    def run() -> float:
        nonlocal loops
        while (seconds := time_func(loops, *arguments)) < SAMPLE_S and loops < 2**32:
            loops *= 2
        return seconds / loops

    finished = measure(lambda: BareWorkload(run), reported_by="the benchmark's own clock")
    finished.fields["batch"] = loops
    return finished


def _statement(
    measure: Measure, name: str, stmt: Any = None, setup: Any = "pass", **options: Any
) -> Finished:
    from pyperf._timeit import Timer, strip_statements

    def lines(text: Any) -> list[str]:
        return list(strip_statements([text] if isinstance(text, str) else text))

    statements = lines(stmt or name) * (options.get("duplicate") or 1)
    parts = (statements, lines(setup), lines(options.get("teardown", "pass")))
    timer = Timer(*("\n".join(part) for part in parts), globals=options.get("globals"))
    return _timing_function(measure, name, timer.time_func)


def _command(measure: Measure, name: str, command: list[str]) -> Finished:
    from benchctl.worker.sources.program import ProgramWorkload

    workload = ProgramWorkload(list(command), may_time_itself=True)
    return measure(lambda: workload, reported_by="the program's start to its exit")


_KINDS: dict[str, Callable[..., Finished]] = {
    "bench_func": _function,
    "bench_async_func": _async_function,
    "bench_time_func": _timing_function,
    "timeit": _statement,
    "bench_command": _command,
}
