"""What the sources of a target of files and folders share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, NoReturn

from benchctl.common import shell
from benchctl.common.errors import UsageError
from benchctl.common.protocol import Load
from benchctl.worker.loading import file_of
from benchctl.worker.seeding import seeded
from benchctl.worker.sources import Benchmark

if TYPE_CHECKING:
    from benchctl.common.notices import Notice
    from benchctl.worker.sources import Benchmarks

_FOREIGN_FOLDERS = ("build", "dist", "node_modules", "site-packages")


class Claims:
    """Each source notes here what it has taken of the target, for the sources that are asked after it."""

    def __init__(self) -> None:
        self.test_files: set[str] = set()
        """pytest has collected tests from these files, or has failed to."""
        self.pytest_benchmarks: set[tuple[str, str]] = set()
        """Each of pytest's benchmarks has its file and its function's name here."""
        self.pyperf_scripts: set[str] = set()
        self.asv_packages: list[str] = []
        self.notices: list[Notice] = []


@cache
def claims_of(load: Load) -> Claims:
    return Claims()


def paths_of(load: Load) -> list[str]:
    assert load.target
    return list(load.target["paths"])


@cache
def files_of(load: Load) -> list[str]:
    """Returns the files that the target names and those in its folders, in any language."""
    return list(dict.fromkeys(file for path in paths_of(load) for file in files_in(path)))


def python_files_of(load: Load) -> list[str]:
    return [file for file in files_of(load) if file.endswith(".py")]


def files_in(path: str) -> Iterator[str]:
    if os.path.isfile(path):
        yield path
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = sorted(name for name in subfolders if _holds_sources(os.path.join(folder, name)))
        yield from (os.path.normpath(os.path.join(folder, name)) for name in sorted(names))


def _holds_sources(folder: str) -> bool:
    name = os.path.basename(folder)
    if name.startswith((".", "__")) or os.path.exists(os.path.join(folder, "pyvenv.cfg")):
        return False
    return name not in _FOREIGN_FOLDERS or is_package(folder)


def is_package(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "__init__.py"))


def is_within(path: str, folder: str) -> bool:
    return os.path.join(os.path.abspath(path), "").startswith(os.path.join(os.path.abspath(folder), ""))


def folders_above(path: str) -> Iterator[str]:
    """Yields the absolute path's folder, or itself if it is one, and then each folder around that."""
    folder = os.path.abspath(path if os.path.isdir(path) else os.path.dirname(path))
    yield folder
    while folder != (folder := os.path.dirname(folder)):
        yield folder


def listed_origins(load: Load, tool: str) -> list[tuple[str, ...]] | None:
    """Returns where the listing has a tool's benchmarks, or None if this worker is to make the listing."""
    if load.listing is None:
        return None
    origins = (entry["origin"] for entry in load.listing.values())
    return list(dict.fromkeys(origin[1:] for origin in origins if origin[:1] == (tool,)))


def shown_path(file: str | os.PathLike[str]) -> str:
    """Spells a path alike on every system and in every snapshot, so that the cases named by it pair."""
    return os.path.relpath(file).replace(os.sep, "/")


def load_each(
    files: Iterable[str],
    benchmarks_in: Callable[[str], Benchmarks],
    origin_of: Callable[[str], tuple[str, ...]] = lambda file: (),
) -> Benchmarks:
    """Gathers the benchmarks of all files, so that one that cannot be loaded costs only its own."""
    benchmarks: Benchmarks = {}
    for file in files:
        try:
            with seeded(os.path.dirname(file)):
                in_file = benchmarks_in(file)
        except (UsageError, KeyboardInterrupt):
            raise
        except BaseException as error:  # pytest's skips and `sys.exit` raise no Exception.
            in_file = {shown_path(file): unloadable(file, error)}
        for benchmark in in_file.values():
            benchmark.origin = origin_of(file)
        benchmarks |= in_file
    return benchmarks


def unloadable(file: str, error: BaseException, origin: tuple[str, ...] = ()) -> Benchmark:
    def fail(*_: object) -> NoReturn:
        raise error

    return Benchmark(fail, [os.path.abspath(file)], load_error=error, origin=origin)


def defining_files(owner: type | None, name: str, function: Any) -> list[str]:
    """Returns the files from which a benchmark is inherited or imported.

    A base class that lacks the benchmark is left out, because it may be the code under test. So is the
    file of a decorator that has replaced the function by one with another name.
    """
    definers: list[Any] = [base for base in owner.__mro__ if hasattr(base, name)] if owner else []
    if getattr(function, "__name__", None) == name:
        definers.append(function)
    return [file for file in map(file_of, definers) if file]


def refuse_unused_paths(load: Load, benchmarks: Benchmarks) -> None:
    """Refuses a file that was named and that no source took, and a target without any benchmark."""
    paths = paths_of(load)
    if named_files := list(filter(os.path.isfile, paths)):
        used = {file for benchmark in benchmarks.values() for file in benchmark.harness}
        if benchmarks:  # Beside other files, one whose tests are all deselected is no mistake.
            used.update(claims_of(load).test_files)
        # A conftest.py that cannot be loaded hides which files pytest would take.
        if any(os.path.basename(name) == "conftest.py" for name in benchmarks):
            used.update(named_files)
        used_real_paths = set(map(os.path.realpath, used))
        for file in named_files:
            if os.path.realpath(file) not in used_real_paths:
                raise UsageError(_advice_for(file))
    if not benchmarks:
        if notices := claims_of(load).notices:  # They tell of what was passed over.
            raise UsageError(f"no benchmark was found in {', '.join(paths)}: {notices[0].message}")
        raise UsageError(
            f"there is no benchmark in {', '.join(paths)}: no test with the benchmark fixture or mark, "
            "none of asv's or pyperf's, and no bench_* function; name the folder that has them, "
            "or any other function as FILE.py:NAME"
        )


def _advice_for(file: str) -> str:
    from benchctl.worker.sources.outline import outline_of

    if not file.endswith(".py"):
        return f"{file} is no Python file; to time a program, write --cmd {shell.quote(file)}"
    choices = ", ".join(f"{file}:{name}" for name in outline_of(file).top_level if not name.startswith("_"))
    return f"name the function or class to time, as in {choices or f'{file}:NAME'}"
