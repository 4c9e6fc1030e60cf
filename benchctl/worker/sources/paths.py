"""What the sources of a target of files and folders share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, NoReturn

from benchctl.common import shell
from benchctl.common.errors import UsageError
from benchctl.common.kinds import Kinds, all_files, kinds_in
from benchctl.common.protocol import Load
from benchctl.worker.loading import file_of
from benchctl.worker.sources import Benchmark

if TYPE_CHECKING:
    from benchctl.worker.sources import Benchmarks


def paths_of(load: Load) -> list[str]:
    assert load.target
    return list(load.target["paths"])


@cache
def files_of(load: Load) -> list[str]:
    """Returns the files that the target names and those in its folders, in any language."""
    return list(all_files(paths_of(load)))


@cache
def python_kinds(load: Load) -> Kinds:
    """Sorts the target's Python files by their tool. The cache spares each source reading them again."""
    return kinds_in([file for file in files_of(load) if file.endswith(".py")])


def shown_path(file: str | os.PathLike[str]) -> str:
    """Spells a path alike on every system and in every snapshot, so that the cases named by it pair."""
    return os.path.relpath(file).replace(os.sep, "/")


def load_each(files: Iterable[str], benchmarks_in: Callable[[str], Benchmarks]) -> Benchmarks:
    """Gathers the benchmarks of all files, so that one that cannot be loaded costs only its own."""
    benchmarks: Benchmarks = {}
    for file in files:
        try:
            benchmarks |= benchmarks_in(file)
        except (Exception, SystemExit) as error:
            benchmarks[shown_path(file)] = unloadable(file, error)
    return benchmarks


def unloadable(file: str, error: BaseException) -> Benchmark:
    def fail(*_: object) -> NoReturn:
        raise error

    return Benchmark(fail, [os.path.abspath(file)], load_error=error)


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
    named_files = list(filter(os.path.isfile, paths))
    if named_files:
        used = {file for benchmark in benchmarks.values() for file in benchmark.harness}
        if benchmarks:  # Beside other files, one whose tests are all deselected is no mistake.
            used.update(*python_kinds(load))
        used_real_paths = set(map(os.path.realpath, used))
        for file in named_files:
            if os.path.realpath(file) not in used_real_paths:
                raise UsageError(_advice_for(file))
    if not benchmarks:
        raise UsageError(
            f"there is no benchmark in {', '.join(paths)}: no test with the benchmark fixture or mark, "
            "none of asv's, and no bench_* function; to time any other, name it as FILE.py:NAME"
        )


def _advice_for(file: str) -> str:
    if not file.endswith(".py"):
        return f"{file} is no Python file; to time a program, write --cmd {shell.quote(file)}"
    choices = ", ".join(f"{file}:{name}" for name in _public_definitions(file))
    return f"name the function or class to time, as in {choices or f'{file}:NAME'}"


def _public_definitions(file: str) -> list[str]:
    """Parses the file and does not import it, because it may be a script that would then run."""
    import ast
    import warnings

    def names_in(node: ast.AST) -> Iterator[str]:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                yield child.name
            elif not isinstance(child, ast.expr):  # A definition may stand under an `if` or a `try`.
                yield from names_in(child)

    try:
        with open(file, "rb") as stream, warnings.catch_warnings(action="ignore"):
            module = ast.parse(stream.read())
    except (OSError, SyntaxError, ValueError):
        return []
    return [name for name in dict.fromkeys(names_in(module)) if not name.startswith("_")]
