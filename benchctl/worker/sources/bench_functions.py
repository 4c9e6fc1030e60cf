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
from benchctl.worker.sources.paths import (
    Claims,
    claims_of,
    is_within,
    listed_origins,
    load_each,
    paths_of,
    python_files_of,
    shown_path,
)

if TYPE_CHECKING:
    from benchctl.worker.sources import Benchmarks, Measure, Serve

_TOOL = "functions"


def find(load: Load, serve: Serve) -> None:
    origins, claims = listed_origins(load, _TOOL), claims_of(load)
    files = _candidates(load) if origins is None else [file for (file,) in origins]
    serve(load_each(files, lambda file: _benchmarks_in(file, claims), lambda file: (_TOOL, file)))


def defined_in(file: str) -> list[str]:
    from benchctl.worker.sources.outline import outline_of

    return [name for name in outline_of(file).top_level if name.startswith("bench_")]


def _candidates(load: Load) -> list[str]:
    """In an asv suite such a function is a helper, unless its file is named."""
    files, claims, named = [], claims_of(load), paths_of(load)
    for file in (f for f in python_files_of(load) if os.path.abspath(f) not in claims.pyperf_scripts):
        names = [n for n in defined_in(file) if (os.path.abspath(file), n) not in claims.pytest_benchmarks]
        if names and file not in named and any(is_within(file, suite) for suite in claims.asv_packages):
            from benchctl.common.notices import Kind

            claims.notices.append(Kind.HELPER_IN_ASV_SUITE(name=names[0], file=shown_path(file)))
        elif names:
            files.append(file)
    return files


def _benchmarks_in(file: str, claims: Claims) -> Benchmarks:
    module = import_file(file)
    benchmarks = {
        f"{shown_path(file)}:{name}": _benchmark(value, name, os.path.abspath(file))
        for name, value in list(vars(module).items())
        if name.startswith("bench_")
        and callable(value)
        and getattr(value, "__module__", None) == module.__name__
        and (os.path.abspath(file), name) not in claims.pytest_benchmarks
    }
    # A function that asks for the fixture is pytest's, even where pytest does not collect it.
    return {name: benchmark for name, benchmark in benchmarks.items() if "benchmark" not in benchmark.axes}


def _benchmark(function: Callable[..., object], name: str, file: str) -> Benchmark:
    signature = of_function(function, name)

    def run(begin: Begin, measure: Measure) -> Finished:
        """Checks the point only now, so that an argument without a value fails this benchmark alone."""
        [point] = signature.check([begin.point], []).points
        return measure_function(function, name, signature.arguments(point), measure)

    return Benchmark(run, [file], axes=[parameter.name for parameter in signature.parameters])
