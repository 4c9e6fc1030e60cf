"""Decides which parts of a target asv_runner is asked about.

asv never searches: it is told its folder, and imports all of it. Here an asv.conf.json tells, or else the
user does, by naming the folder. A project's root and a folder of tests also hold libraries and helpers, so
within those only a folder that is called `benchmarks` or the like counts.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from benchctl.common.errors import UsageError, describe
from benchctl.common.protocol import Load
from benchctl.worker.sources import bench_functions
from benchctl.worker.sources.outline import outline_of
from benchctl.worker.sources.paths import (
    claims_of,
    files_in,
    folders_above,
    is_package,
    is_within,
    paths_of,
    shown_path,
)

_CONFIG_NAMES = ("asv.conf.json", "asv.conf.jsonc")
_USUAL_FOLDER = re.compile(r"(?:^|[_-])bench(?:mark)?s?(?:$|[_-])", re.IGNORECASE)


class Module(NamedTuple):
    file: str
    package: str
    """This is the folder of the package that the file is imported in, or empty for a file by itself."""
    config: str
    """This is the asv.conf.json whose suite the file belongs to, or empty."""


def modules_of(load: Load) -> list[Module]:
    return list(dict.fromkeys(module for path in paths_of(load) for module in _modules_in(path, load)))


@cache
def settings_in(config: str) -> dict[str, Any]:
    import json

    try:
        with open(config, encoding="utf-8") as file:
            text = file.read()
        try:
            return dict(json.loads(text))
        except ValueError:  # asv allows comments and trailing commas, and json5 is slow to import.
            import json5

            return dict(json5.loads(text))
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(f"cannot read {shown_path(config)}: {describe(error)}") from None


def declared_suites(path: str) -> dict[str, str]:
    """Returns the folder that each asv.conf.json in or around the path names, with that file."""
    above = (os.path.join(folder, name) for folder in folders_above(path) for name in _CONFIG_NAMES)
    within = (os.path.abspath(file) for file in files_in(path) if os.path.basename(file) in _CONFIG_NAMES)
    suites = {}
    for config in (*filter(os.path.isfile, above), *within):
        folder = settings_in(config).get("benchmark_dir") or "benchmarks"
        suites[os.path.normpath(os.path.join(os.path.dirname(config), folder))] = config
    return suites


def _modules_in(path: str, load: Load) -> list[Module]:
    claims, configs = claims_of(load), declared_suites(path)
    files = [file for file in files_in(path) if file.endswith(".py")]
    modules: list[Module] = []
    for suite, config in configs.items():
        if is_package(suite) and (is_within(suite, path) or is_within(path, suite)):
            modules += _package_modules(shown_path(suite), path, shown_path(config))
            claims.asv_packages.append(suite)
            files = [file for file in files if not is_within(file, suite)]
    pytests = {file for file, _ in claims.pytest_benchmarks}
    has_tests = any(is_within(file, path) for file in claims.test_files)
    files = [file for file in files if os.path.abspath(file) not in pytests]
    has_others = bool(modules) or any(is_within(file, path) for file in pytests)
    has_others = has_others or any(map(bench_functions.defined_in, files))
    if os.path.isfile(path):
        return modules + [Module(f, _outermost_package(f), "") for f in files if _may_hold_benchmarks(f)]
    is_mixed = has_tests or is_within(".", path) or is_package(path)
    chosen = [f for f in files if not is_mixed or _lies_in_usual_folder(f) or _is_declared(f, configs)]
    if not (has_others or any(map(_benchmark_names, chosen))):
        chosen = files  # The user has named the folder, and nothing else in it can have been meant.
    for file in files:
        if (
            names := file not in chosen
            and os.path.abspath(file) not in claims.test_files
            and _benchmark_names(file)
        ):
            from benchctl.common.notices import Kind

            claims.notices.append(Kind.OUTSIDE_ASV_SUITE(name=names[0], file=shown_path(file)))
    return modules + list(_undeclared_modules(chosen, path, load, has_others))


def _undeclared_modules(files: list[str], path: str, load: Load, has_others: bool) -> Iterator[Module]:
    """A package is a suite once any file in it looks like one, and all its modules are then imported."""
    telling = [file for file in files if _benchmark_names(file)]
    packages = {_outermost_package(file) for file in telling}
    if not (telling or has_others) and _lies_in_usual_folder(os.path.join(path, "__init__.py")):
        packages = {_outermost_package(os.path.join(path, "__init__.py"))}  # Code may generate them all.
    chosen, folders = set(map(os.path.abspath, files)), set(map(os.path.dirname, telling))
    for package in sorted(packages - {""}):
        modules = [m for m in _package_modules(package, path, "") if os.path.abspath(m.file) in chosen]
        claims_of(load).asv_packages += {os.path.dirname(module.file) for module in modules}
        yield from modules
    for file in files:
        inherits = os.path.dirname(file) in folders and outline_of(file).has_subclass
        if (file in telling or inherits) and not _outermost_package(file):
            yield Module(file, "", "")


def _package_modules(package: str, path: str, config: str) -> Iterator[Module]:
    """Yields the modules within `path` that asv_runner would import, in its order."""
    import pkgutil

    def files_of(folder: str) -> Iterator[str]:
        yield os.path.join(folder, "__init__.py")
        for _, name, is_folder in pkgutil.iter_modules([folder]):
            place = os.path.join(folder, name)
            if is_folder and (is_within(place, path) or is_within(path, place)):
                yield from files_of(place)
            elif os.path.isfile(f"{place}.py"):
                yield f"{place}.py"

    return (Module(shown_path(file), package, config) for file in files_of(package) if is_within(file, path))


def _is_declared(file: str, configs: dict[str, str]) -> bool:
    return any(is_within(file, suite) for suite in configs)


def _lies_in_usual_folder(file: str) -> bool:
    return any(map(_USUAL_FOLDER.search, shown_path(file).split("/")[:-1]))


def _outermost_package(file: str) -> str:
    package = ""
    for folder in folders_above(file):
        if not (is_package(folder) and os.path.basename(folder).isidentifier()):
            break
        package = shown_path(folder)
    return package


def _may_hold_benchmarks(file: str) -> bool:
    """A class may inherit all its benchmarks, which a file of `bench_*` functions is not searched for."""
    inherits = outline_of(file).has_subclass and not bench_functions.defined_in(file)
    siblings = (
        entry.path for entry in os.scandir(os.path.dirname(file) or ".") if entry.name.endswith(".py")
    )
    return bool(_benchmark_names(file)) or (inherits and any(map(_benchmark_names, siblings)))


@cache
def _benchmark_names(file: str) -> list[str]:
    """Returns the names in a file that asv_runner, with its plugins, would take for a benchmark's."""
    outline = outline_of(file)
    if not (names := [name for name in outline.functions if not name.startswith("bench_")]):
        return []
    from asv_runner.benchmarks import benchmark_types

    matching = sorted(n for n in names if any(kind.name_regex.match(n) for kind in benchmark_types))
    return matching or (["benchmark_name"] if "benchmark_name" in outline.mentioned else [])
