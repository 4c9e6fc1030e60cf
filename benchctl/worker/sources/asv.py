"""airspeed velocity's benchmarks. asv_runner resolves their attributes, set-ups and parameters."""

import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir, suppress
from functools import partial
from itertools import product
from typing import Any

from benchctl.common.errors import Skip
from benchctl.common.protocol import Begin, Finished, Load
from benchctl.worker.loading import import_file
from benchctl.worker.meters.host import host_memory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from benchctl.worker.sources import Measure

_METRIC_OF_UNIT = {"seconds": "value_seconds", "bytes": "memory_bytes"}


def benchmarks_in(file: str, load: Load) -> Iterator[tuple[str, "_Benchmark"]]:
    # Last, so that only what this interpreter lacks comes from benchctl's own.
    sys.path.extend(load.spare_paths)
    try:
        from asv_runner.discovery import _get_benchmark
    finally:
        del sys.path[len(sys.path) - len(load.spare_paths) :]
    module = import_file(file)
    for name, value in list(vars(module).items()):
        members: list[tuple[str, Any, Any]] = [(name, None, value)]
        if inspect.isclass(value) and not inspect.isabstract(value):
            members = [(member, value, function) for member, function in inspect.getmembers(value)]
        for member, owner, function in members if not name.startswith("_") else ():
            is_function = inspect.isfunction(function) or inspect.ismethod(function)
            build = partial(_get_benchmark, member, module, owner, function)
            if is_function and (found := build()):
                prefix = (
                    "" if "." in module.__name__ or hasattr(module, "__path__") else f"{module.__name__}."
                )
                for index, values in enumerate(product(*found.params)):
                    arguments = f"({', '.join(values)})" if values else ""
                    yield (
                        prefix + found.name + arguments,
                        _Benchmark(build, index, found.type, load.shared_folder),
                    )


class _Benchmark:
    axes = ()

    def __init__(self, build: Any, index: int, kind: str, shared_folder: str) -> None:
        self._build, self._index, self._shared_folder = build, index, shared_folder
        self.needs_own_process = kind == "peakmemory"  # It is the peak of the whole process.

    def host(self, begin: Begin, measure: "Measure") -> Finished:
        """As under asv, in a scratch folder, where the files that setup_cache wrote lie."""
        benchmark = self._build()
        benchmark.set_param_idx(self._index)
        key = hashlib.sha256(str(benchmark.setup_cache_key).encode()).hexdigest()[:16]
        os.makedirs(folder := os.path.join(self._shared_folder, key), exist_ok=True)
        try:
            with chdir(folder):
                return measure(lambda: _Workload(benchmark))
        except NotImplementedError as error:
            if type(error).__name__ != "SkipNotImplemented":
                raise
            raise Skip(str(error) or "the benchmark skipped itself") from None


class _Workload:
    is_borrowed = True

    def __init__(self, benchmark: Any) -> None:
        self._benchmark, self._is_set_up = benchmark, False

    def setup(self, backend: object) -> None:
        benchmark = self._benchmark
        if benchmark.setup_cache_key:
            benchmark.set_cache(_cached(benchmark))
        if benchmark.do_setup():
            raise Skip("its set-up raised NotImplementedError, or its parameters are to be skipped")
        self._is_set_up, arguments = True, benchmark._build_params()
        self.run: Callable[[], Any] = partial(
            benchmark.func if benchmark.type in ("time", "peakmemory") else benchmark.run, *arguments
        )
        if type(benchmark).__name__ == "TimerawBenchmark":
            timer, number = benchmark._get_timer(*arguments), max(benchmark.number, 1)
            self.run, self.own_timer = lambda: timer.timeit(number) / number, "timeit in a new interpreter"
        elif benchmark._setups:  # It may change its input.
            self.reset = benchmark.redo_setup
        if benchmark.type != "time":
            self.metric = _METRIC_OF_UNIT.get(benchmark.unit, "value")

    def metrics(self, output: object) -> dict[str, object]:
        if self._benchmark.type == "time":
            return {}
        return {self.metric: host_memory.read()[1] if self._benchmark.type == "peakmemory" else output}

    def teardown(self) -> None:
        if self._is_set_up:
            self._benchmark.do_teardown()


def _cached(benchmark: Any) -> object:
    """Once for each side of a command, however many processes it has."""
    with suppress(FileNotFoundError), open("cache.pickle", "rb") as file:
        return pickle.load(file)
    with open("cache.draft", "wb") as draft:
        pickle.dump(benchmark.do_setup_cache(), draft)
    os.replace("cache.draft", "cache.pickle")
    return _cached(benchmark)
