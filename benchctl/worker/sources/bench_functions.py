"""The source for the functions called `bench_*` in files and folders."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from benchctl.common.protocol import Begin, Finished, Load
from benchctl.worker.loading import import_file
from benchctl.worker.sources import Benchmark
from benchctl.worker.sources.arguments import of_function
from benchctl.worker.sources.functions import measure_function
from benchctl.worker.sources.paths import load_each, python_kinds, shown_path

if TYPE_CHECKING:
    from benchctl.worker.sources import Benchmarks, Measure, Serve


def find(load: Load, serve: Serve) -> None:
    serve(load_each(python_kinds(load).plain, _benchmarks_in))


def _benchmarks_in(file: str) -> Benchmarks:
    module = import_file(file)
    return {
        f"{shown_path(file)}:{name}": _benchmark(value, name, os.path.abspath(file))
        for name, value in list(vars(module).items())
        if name.startswith("bench_")
        and callable(value)
        and getattr(value, "__module__", None) == module.__name__
    }


def _benchmark(function: Callable[..., object], name: str, file: str) -> Benchmark:
    signature = of_function(function, name)

    def run(begin: Begin, measure: Measure) -> Finished:
        """Checks the point only now, so that an argument without a value fails this benchmark alone."""
        [point] = signature.check([begin.point], []).points
        return measure_function(function, name, signature.arguments(point), measure)

    return Benchmark(run, [file], axes=[parameter.name for parameter in signature.parameters])
