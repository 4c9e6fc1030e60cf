"""Every benchmark in some files and folders, whichever tool it was written for."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from benchctl.common.errors import UsageError, unknown
from benchctl.common.kinds import kinds_in, python_files
from benchctl.common.protocol import Begin, CheckedPoints, CheckPoints, Finished, Load
from benchctl.worker.loading import import_file
from benchctl.worker.sources import functions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from benchctl.worker.sources import Measure, Source

_AXIS = "benchmark"


class Benchmark(Protocol):
    needs_own_process: bool

    @property
    def axes(self) -> Sequence[str]:
        """Those of the grid's axes that it takes."""

    def host(self, begin: Begin, measure: "Measure") -> Finished: ...


Benchmarks = dict[str, Benchmark]


class Broken:
    """Stands for a file that cannot be imported, so that it costs only its own benchmarks."""

    axes, needs_own_process = (), False

    def __init__(self, error: BaseException) -> None:
        self._error = error

    def host(self, begin: Begin, measure: "Measure") -> Finished:
        raise self._error


class _Function:
    needs_own_process = False

    def __init__(self, function: Callable[..., object], name: str) -> None:
        self._source = functions.FunctionSource(function, name)
        self.axes: Sequence[str] = [parameter.name for parameter in self._source.signature().parameters]

    def host(self, begin: Begin, measure: "Measure") -> Finished:
        begin.point, begin.convert = self._source.signature().check([begin.point], []).points[0], True
        return self._source.host(begin, measure)


def with_found(load: Load, serve: Callable[["Source"], None]) -> None:
    assert load.target
    paths = load.target["paths"]
    kinds = kinds_in(list(python_files(paths)))
    found: Benchmarks = {}

    def serve_all(tests: Benchmarks) -> None:
        found.update(tests)
        for file in kinds.asv:
            from benchctl.worker.sources import asv

            found.update(_from_file(file, lambda file: asv.benchmarks_in(file, load)))
        for file in kinds.plain:
            found.update(_from_file(file, _functions_in))
        if not found:
            raise UsageError(
                f"there is no benchmark in {', '.join(paths)}: no test with the benchmark fixture or mark, "
                "none of asv's, and no bench_* function; to time any other, name it as FILE.py:NAME"
            )
        serve(_Found(found))

    if not kinds.pytest:
        return serve_all({})
    try:
        from benchctl.worker.sources.pytest_host import with_tests
    except ModuleNotFoundError as error:
        raise UsageError(
            f"the benchmarks in {kinds.pytest[0]} need pytest, which is not installed"
        ) from error
    return with_tests(paths, kinds.pytest, load.shared_folder, serve_all)


def _from_file(file: str, read: Callable[[str], Iterator[tuple[str, Benchmark]]]) -> Benchmarks:
    try:
        return dict(read(file))
    except (Exception, SystemExit) as error:
        return {shown_path(file): Broken(error)}


def shown_path(file: str | os.PathLike[str]) -> str:
    return os.path.relpath(file).replace(os.sep, "/")


def _functions_in(file: str) -> Iterator[tuple[str, Benchmark]]:
    module = import_file(file)
    for name, value in list(vars(module).items()):
        if (
            re.match("bench_", name)
            and callable(value)
            and getattr(value, "__module__", None) == module.__name__
        ):
            yield f"{shown_path(file)}:{name}", _Function(value, name)


class _Found:
    def __init__(self, benchmarks: Benchmarks) -> None:
        self._benchmarks = benchmarks

    def check(self, request: CheckPoints) -> CheckedPoints:
        known = dict.fromkeys([_AXIS, *(axis for found in self._benchmarks.values() for axis in found.axes)])
        for axis in (axis for point in request.points for axis in point if axis not in known):
            raise unknown("argument of these benchmarks", axis, known)
        points = [
            {_AXIS: name, **{axis: value for axis, value in point.items() if axis in found.axes}}
            for name, found in self._benchmarks.items()
            for point in request.points
            if point.get(_AXIS, name) == name
        ]
        alone = [name for name, found in self._benchmarks.items() if found.needs_own_process]
        broken = [name for name, found in self._benchmarks.items() if isinstance(found, Broken)]
        return CheckedPoints(points=points, convert=False, needing_own_process=alone, broken=broken)

    def host(self, begin: Begin, measure: "Measure") -> Finished:
        if (name := begin.point.pop(_AXIS)) not in self._benchmarks:
            broken = [file for file, found in self._benchmarks.items() if isinstance(found, Broken)]
            if broken:  # The likeliest to have held it.
                file = max(broken, key=lambda file: os.path.basename(file).removesuffix(".py") in name)
                return self._benchmarks[file].host(begin, measure)
            raise UsageError(f"this process did not find {name}; its name may differ from run to run")
        return self._benchmarks[name].host(begin, measure)
