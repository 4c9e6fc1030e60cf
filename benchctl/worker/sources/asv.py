"""The source for airspeed velocity's benchmarks. asv_runner resolves their set-ups and parameters."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from itertools import product
from types import ModuleType
from typing import TYPE_CHECKING, Any

from benchctl.common.errors import Skip
from benchctl.common.protocol import Begin, Finished, Load
from benchctl.worker.loading import import_file
from benchctl.worker.meters.host import host_memory
from benchctl.worker.sources import Benchmark
from benchctl.worker.sources.paths import defining_files, load_each, python_kinds

if TYPE_CHECKING:
    from benchctl.worker.sources import Benchmarks, Measure, Serve

_METRIC_OF_UNIT = {"seconds": "value_seconds", "bytes": "memory_bytes"}


def find(load: Load, serve: Serve) -> None:
    serve(load_each(python_kinds(load).asv, lambda file: _benchmarks_in(file, load)))


def _benchmarks_in(file: str, load: Load) -> Benchmarks:
    from asv_runner.discovery import _get_benchmark as get_benchmark

    absolute_path, module = os.path.abspath(file), import_file(file)
    # asv_runner takes the first part of a module's name for the suite's package, and drops it.
    is_in_package = "." in module.__name__ or hasattr(module, "__path__")
    prefix = "" if is_in_package else f"{module.__name__}."
    benchmarks = {}
    for owner, name, function in _public_functions(module):
        build = partial(get_benchmark, name, module, owner, function)
        if not (definition := build()):
            continue
        harness = [absolute_path, *defining_files(owner, name, function)]
        for index, values in enumerate(product(*definition.params)):
            arguments = f"({', '.join(values)})" if values else ""
            benchmarks[prefix + definition.name + arguments] = Benchmark(
                partial(_run, build, index, load.shared_folder),
                harness,
                needs_own_process=definition.type == "peakmemory",  # It reports the whole process's peak.
            )
    return benchmarks


def _public_functions(module: ModuleType) -> Iterator[tuple[type | None, str, Any]]:
    """Yields each function of the module and each method of its classes, with its class and its name."""
    for name, value in list(vars(module).items()):
        if name.startswith("_"):
            continue
        if inspect.isclass(value) and not inspect.isabstract(value):
            for method_name, method in inspect.getmembers(value, _is_function):
                yield value, method_name, method
        elif _is_function(value):
            yield None, name, value


def _is_function(value: object) -> bool:
    return inspect.isfunction(value) or inspect.ismethod(value)


def _run(build: Callable[[], Any], index: int, shared_folder: str, _: Begin, measure: Measure) -> Finished:
    """Runs in a scratch folder, as asv does, because the files that setup_cache wrote lie there."""
    import hashlib  # It loads OpenSSL, which a target without asv benchmarks should not wait for.

    definition = build()
    definition.set_param_idx(index)
    key = hashlib.sha256(str(definition.setup_cache_key).encode()).hexdigest()[:16]
    folder = os.path.join(shared_folder, key)
    os.makedirs(folder, exist_ok=True)
    try:
        with chdir(folder):
            finished = measure(
                lambda: _Workload(definition),
                reported_by="timeit in a new interpreter" if _is_timeraw(definition) else None,
                allows_lazy_output=True,
            )
    except NotImplementedError as error:
        if type(error).__name__ != "SkipNotImplemented":
            raise
        raise Skip(str(error) or "the benchmark skipped itself") from None
    finished.fields["metric"] = _metric_of(definition)
    return finished


def _is_timeraw(definition: Any) -> bool:
    return type(definition).__name__ == "TimerawBenchmark"


def _metric_of(definition: Any) -> str | None:
    """Returns the name of the metric that is compared in place of the time, as for track_ and mem_."""
    return None if definition.type == "time" else _METRIC_OF_UNIT.get(definition.unit, "value")


class _Workload:
    run: Callable[[], Any]

    def __init__(self, definition: Any) -> None:
        self._definition, self._is_set_up = definition, False

    def setup(self, backend: object) -> None:
        definition = self._definition
        if definition.setup_cache_key:
            definition.set_cache(_cached_set_up(definition))
        if definition.do_setup():
            raise Skip("its set-up raised NotImplementedError, or its parameters are to be skipped")
        self._is_set_up, arguments = True, definition._build_params()
        if _is_timeraw(definition):
            timer, number = definition._get_timer(*arguments), max(definition.number, 1)
            self.run = lambda: timer.timeit(number) / number
            return
        function = definition.func if definition.type in ("time", "peakmemory") else definition.run
        self.run = partial(function, *arguments)
        if definition._setups:  # The benchmark may change its input, so each call gets a new set-up.
            self.reset = definition.redo_setup

    def metrics(self, output: object) -> dict[str, object]:
        if not (metric := _metric_of(self._definition)):
            return {}
        return {metric: host_memory.read()[1] if self._definition.type == "peakmemory" else output}

    def teardown(self) -> None:
        if self._is_set_up:
            self._definition.do_teardown()


def _cached_set_up(definition: Any) -> object:
    """Keeps setup_cache's result in a file, so that it runs once for all the processes of a side."""
    import pickle

    if not os.path.exists("cache.pickle"):
        with open("cache.draft", "wb") as draft:
            pickle.dump(definition.do_setup_cache(), draft)
        os.replace("cache.draft", "cache.pickle")
    with open("cache.pickle", "rb") as file:
        return pickle.load(file)
