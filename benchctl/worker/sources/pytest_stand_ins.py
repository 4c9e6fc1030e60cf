"""Stands in for the plugins that a suite expects and that are not installed."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from types import SimpleNamespace
from typing import Any

import pytest

from benchctl.worker.sources.pytest_fixture import BenchmarkFixture, FixtureAlreadyUsed
from benchctl.worker.sources.pytest_items import FIXTURE_AND_MARK_NAMES, ItemRunner

# A suite runs the same without these, because benchctl times it, and turns coverage and workers off.
_DISPENSABLE = re.compile(r"pytest[-_](benchmark|codspeed|cov|xdist)\b")

# Each plugin has its switches, its options with a value, and those whose value may be left out.
_OPTIONS = {
    "benchmark": (
        "only skip enable disable disable-gc autosave save-data verbose quiet",
        "min-time max-time min-rounds precision confidence timer calibration-precision warmup-iterations "
        "save json cprofile cprofile-loops cprofile-top storage sort group-by columns name time-unit",
        "warmup compare compare-fail cprofile-dump netrc histogram",
    ),
    "codspeed": ("", "mode warmup-time max-time max-rounds", ""),
    "cov": ("append branch reset", "report config fail-under context precision", ""),
}
_TERMS: list[dict[str, Any]] = [{"action": "store_true"}, {}, {"nargs": "?", "const": True}]
_OTHER_OPTIONS: list[tuple[tuple[str, ...], dict[str, Any]]] = [
    *(((flag,), {"action": "store_true"}) for flag in ("--codspeed", "--no-cov", "--no-cov-on-fail")),
    (("--cov",), {"nargs": "?"}),
    (("--numprocesses", "-n"), {}),
    *(((flag,), {}) for flag in ("--dist", "--maxprocesses", "--max-worker-restart")),
]


def excuse_absent_plugins(manager: Any) -> None:
    """Lets a project require those plugins, and implement pytest-benchmark's hooks."""
    config = manager.get_plugin("pytestconfig")
    validate, check_hooks = config._validate_plugins, manager.check_pending

    def validate_others() -> None:
        required = config.getini("required_plugins")
        required[:] = [name for name in required if not _DISPENSABLE.match(name)]
        validate()

    def check_other_hooks() -> None:
        for name, hook in vars(manager.hook).items():
            if name.startswith(("pytest_benchmark_", "pytest_xdist_")):
                for implementation in hook.get_hookimpls():
                    implementation.optionalhook = True
        check_hooks()

    config._validate_plugins, manager.check_pending = validate_others, check_other_hooks


def add_modules() -> None:
    """Suites import the plugins for their annotations, and some skip their tests without them."""
    for package in ("pytest_benchmark", "pytest_codspeed"):
        if not find_spec(package):
            sys.modules[package] = parent = module_from_spec(ModuleSpec(package, None, is_package=True))
            for name in ("fixture", "plugin"):
                sys.modules[f"{package}.{name}"] = module_from_spec(ModuleSpec(f"{package}.{name}", None))
                setattr(parent, name, sys.modules[f"{package}.{name}"])
            for module in (parent, parent.fixture, parent.plugin):
                vars(module).update(BenchmarkFixture=BenchmarkFixture, FixtureAlreadyUsed=FixtureAlreadyUsed)


def add_options(parser: Any) -> None:
    """Adds the options that nothing has defined. Call this after the project has added its own."""
    options = list(_OTHER_OPTIONS)
    for plugin, kinds in _OPTIONS.items():
        for names, terms in zip(kinds, _TERMS, strict=True):
            options += [((f"--{plugin}-{name}",), terms) for name in names.split()]
    groups = [*parser._groups, parser._anonymous]
    taken = {flag for group in groups for option in group.options for flag in option.names()}
    for flags, terms in options:
        if taken.isdisjoint(flags):
            parser.getgroup("benchctl")._addoption(*flags, **terms)  # The public method refuses -n.


class StandIns:
    """This plugin adds the marks and the fixtures that the installed plugins leave undefined."""

    def __init__(self, runner: ItemRunner, has_benchmark: bool, has_codspeed: bool) -> None:
        self._runner, self._has_benchmark, self._has_codspeed = runner, has_benchmark, has_codspeed

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        for name in FIXTURE_AND_MARK_NAMES:
            config.addinivalue_line("markers", f"{name}: a benchmark")
        manager = config.pluginmanager
        if not self._has_codspeed:
            _register(manager, _CodspeedFixture(self._runner), "codspeed")
        if not self._has_benchmark:
            config._benchmarksession = SimpleNamespace(benchmarks=[], skip=False, disabled=False, only=True)
            _register(manager, _BenchmarkFixtures(), "benchmark")


def _register(manager: Any, plugin: object, name: str) -> None:
    """A suite may ask by that name whether the plugin is there."""
    is_free = not (manager.is_blocked(name) or manager.has_plugin(name))
    manager.register(plugin, name if is_free else None)


class _CodspeedFixture:
    def __init__(self, runner: ItemRunner) -> None:
        self._runner = runner

    @pytest.fixture
    def codspeed_benchmark(self, request: pytest.FixtureRequest) -> Iterator[BenchmarkFixture]:
        fixture = BenchmarkFixture(request.node, self._runner.timing, passes_arguments_to_setup=True)
        yield fixture
        fixture.clean_up()


class _BenchmarkFixtures:
    @pytest.fixture
    def benchmark(self, codspeed_benchmark: Any) -> Any:
        """Where pytest-codspeed is installed, the fixture is its own."""
        if type(codspeed_benchmark) is BenchmarkFixture:
            codspeed_benchmark.passes_arguments_to_setup = False
        return codspeed_benchmark

    @pytest.fixture
    def benchmark_weave(self, benchmark: BenchmarkFixture) -> Callable[..., None]:
        return benchmark.weave
