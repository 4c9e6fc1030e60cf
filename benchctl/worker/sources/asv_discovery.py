"""Imports the modules of an asv suite as asv would, and has asv_runner find their benchmarks."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import product
from types import ModuleType
from typing import TYPE_CHECKING, Any

from benchctl.common.limits import check_case_count
from benchctl.common.protocol import Load
from benchctl.worker.identity import steady_names
from benchctl.worker.loading import add_last_resort, import_file
from benchctl.worker.sources import Benchmark
from benchctl.worker.sources.asv_suites import Module, settings_in
from benchctl.worker.sources.asv_trial import CacheOwner, is_called_once, run_benchmark
from benchctl.worker.sources.paths import claims_of, defining_files, load_each

if TYPE_CHECKING:
    from benchctl.worker.sources import Benchmarks


def discover(load: Load, modules: list[Module], tool: str) -> Benchmarks:
    _imitate_environment(load, next((module.config for module in modules if module.config), ""))
    return _Suite(load, {module.file: module for module in modules}, tool).benchmarks()


def _imitate_environment(load: Load, config: str) -> None:
    """Under asv the working directory is not importable, so an unbuilt package there hides nothing."""
    folder = os.getcwd()
    if not claims_of(load).pytest_benchmarks:
        for path in load.import_paths:
            if os.path.realpath(path) == folder and path in sys.path:
                sys.path.remove(path)
                add_last_resort(path)
    sys.path[:0] = filter(None, os.environ.get("ASV_PYTHONPATH", "").split(os.pathsep))
    variables = {
        "ASV": "true",
        "ASV_PROJECT": str(settings_in(config).get("project", "")) if config else os.path.basename(folder),
        "ASV_CONF_DIR": os.path.dirname(os.path.abspath(config)) if config else folder,
        "ASV_BUILD_DIR": folder,
        "ASV_ENV_DIR": sys.prefix,
        "ASV_ENV_NAME": f"existing-py{sys.version_info.major}.{sys.version_info.minor}",
        "ASV_ENV_TYPE": "existing",
    }
    for name, value in variables.items():
        os.environ.setdefault(name, value)


class _Suite:
    def __init__(self, load: Load, modules: dict[str, Module], tool: str) -> None:
        self._tool = tool
        self._load, self._modules, self._case_count = load, modules, 0
        self._cache_owners: dict[str, CacheOwner] = {}
        self._cache_timeouts_s: dict[str, list[float | None]] = {}
        self._cache_keys: dict[Benchmark, str] = {}

    def benchmarks(self) -> Benchmarks:
        benchmarks = load_each(self._modules, self._benchmarks_in, self._origin_of)
        for key, timeouts_s in self._cache_timeouts_s.items():  # asv gives a cache its users' longest time.
            longest_s = None if None in timeouts_s else max(filter(None, timeouts_s))
            self._cache_owners[key] = self._cache_owners[key]._replace(timeout_s=longest_s)
        for benchmark, key in self._cache_keys.items():
            owner = self._cache_owners[key]
            benchmark.origin += (owner.file,)
            benchmark.timeout_s = benchmark.timeout_s and benchmark.timeout_s + (owner.timeout_s or 0)
        return benchmarks

    def _origin_of(self, file: str) -> tuple[str, ...]:
        return self._tool, self._modules[file].package, self._modules[file].config, file

    def _benchmarks_in(self, file: str) -> Benchmarks:
        place = self._modules[file]
        module = _import_in_package(file, place.package) if place.package else import_file(file)
        # asv_runner takes the first part of a module's name for the suite's package, and drops it.
        prefix = "" if place.package else f"{module.__name__}."
        benchmarks: Benchmarks = {}
        for definition, build in _definitions_in(module):
            name, (attribute, _, owner, function) = prefix + definition.name, build.args
            self._case_count += math.prod(map(len, definition.params))
            check_case_count(self._case_count, f"with {name}, the suite")
            key = (
                f"{place.package or file} {definition.setup_cache_key}" if definition.setup_cache_key else ""
            )
            # A setup_cache that classes inherit runs once, on the benchmark that is first by name.
            if key and (key not in self._cache_owners or name < self._cache_owners[key].name):
                self._cache_owners[key] = CacheOwner(name, file, build)
            default_s = settings_in(place.config).get("default_benchmark_timeout") if place.config else None
            timeout_s = float(definition.timeout or default_s or 0) or None
            if key:
                self._cache_timeouts_s.setdefault(key, []).append(definition.setup_cache_timeout or timeout_s)
            harness = [os.path.abspath(file), *defining_files(owner, attribute, function)]
            harness += [os.path.abspath(place.config)] if place.config else []  # The names depend on it.
            named = []
            points = zip(product(*definition.params), product(*definition._params), strict=True)
            for index, (texts, values) in enumerate(points):
                benchmark = Benchmark(
                    partial(self._run, build, index, key, timeout_s),
                    harness,
                    needs_own_process=is_called_once(definition),
                    family=name,
                    parameters=values,
                    is_numbered=any(text.endswith(")") and " (" in text for text in texts),
                    timeout_s=timeout_s,
                )
                named.append((f"{name}({', '.join(texts)})" if texts else name, benchmark))
                if key:
                    self._cache_keys[benchmark] = key
            benchmarks |= steady_names(named)
        return benchmarks

    def _run(
        self, build: Callable[[], Any], index: int, key: str, timeout_s: float | None, *trial: Any
    ) -> Any:
        definition = build()
        definition.set_param_idx(index)
        folder = os.path.join(self._load.shared_folder, self._tool)
        may_fork = not self._load.is_traced  # A trace must show what setup_cache runs.
        return run_benchmark(definition, self._cache_owners.get(key), folder, timeout_s, may_fork, *trial)


def _import_in_package(file: str, package: str) -> ModuleType:
    """Imports the package by its folder's name, as asv_runner does, whatever else has that name."""
    from asv_runner._aux import update_sys_path

    folder = os.path.abspath(package)
    parent, package_name = os.path.split(folder)
    if package_name not in sys.modules:
        update_sys_path(folder)
        add_last_resort(parent)
    if not any(
        os.path.samefile(path, folder) for path in getattr(import_module(package_name), "__path__", ())
    ):
        raise ImportError(f"another package is called {package_name} too; name one suite at a time")
    name = os.path.relpath(file, parent).removesuffix(".py").replace(os.sep, ".")
    return import_module(name.removesuffix(".__init__"))


def _definitions_in(module: ModuleType) -> list[tuple[Any, partial[Any]]]:
    """Returns what asv_runner discovers in one module, and for each a way to get a new instance of it."""
    from asv_runner import discovery

    get_benchmark, find_modules, definitions = discovery._get_benchmark, discovery.disc_modules, []

    def note(*arguments: Any) -> None:
        if definition := get_benchmark(*arguments):
            definitions.append((definition, partial(get_benchmark, *arguments)))

    discovery._get_benchmark, discovery.disc_modules = note, lambda *_, **__: [module]
    try:
        list(discovery.disc_benchmarks(module.__name__))
    finally:
        discovery._get_benchmark, discovery.disc_modules = get_benchmark, find_modules
    return definitions
