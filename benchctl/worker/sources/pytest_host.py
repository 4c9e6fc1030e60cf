"""Runs real pytest, which collects the tests once and then runs whichever the engine asks for."""

from __future__ import annotations

import io
import os
import random
import re
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import redirect_stdout
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest
from _pytest.assertion import rewrite

from benchctl.common.errors import UsageError
from benchctl.common.protocol import Begin, Finished
from benchctl.worker.loading import may_hold_caches
from benchctl.worker.sources import Benchmark
from benchctl.worker.sources.paths import defining_files, shown_path, unloadable
from benchctl.worker.sources.pytest_failures import TRACEBACK_OPTIONS, error_of
from benchctl.worker.sources.pytest_fixture import BenchmarkFixture

if TYPE_CHECKING:
    from benchctl.worker.sources import Benchmarks, Measure, Serve

_FIXTURE_AND_MARK_NAMES = ("benchmark", "codspeed_benchmark")
_PLUGIN_PACKAGES = ("pytest_benchmark", "pytest_codspeed")
# These files also say how the code under test is built, so they are no part of the harness.
_PROJECT_FILES = ("pyproject.toml", "setup.cfg")


def serve_tests(paths: Sequence[str], files: Sequence[str], cache_folder: str, serve: Serve) -> None:
    """Has pytest collect `paths`, in which only `files` mention the fixture or the mark."""
    plugin = _Plugin(files, serve)
    # pytest writes the bytecode of the tests that it rewrites wherever it can make this folder.
    make_folder = rewrite.try_makedirs
    rewrite.try_makedirs = lambda cache_dir: may_hold_caches(str(cache_dir)) and make_folder(cache_dir)
    options = ["-o", f"cache_dir={os.path.join(cache_folder, 'pytest')}"]
    options += ["-W", "ignore::pytest.PytestWarning"]  # Every worker would repeat the same warnings.
    with redirect_stdout(io.StringIO()):
        code = pytest.main([*paths, *options], [plugin])
    if plugin.serve_error:
        raise plugin.serve_error
    if not plugin.has_served:
        raise UsageError(
            f"pytest stopped with exit code {int(code)} before it ran a test; its output is above"
        )


def _stand_in_for_missing_plugins() -> None:
    """Suites import the plugins for their annotations, and some skip their tests without them."""
    for package in _PLUGIN_PACKAGES:
        if not find_spec(package):
            for name in (package, f"{package}.fixture", f"{package}.plugin"):
                sys.modules[name] = module_from_spec(ModuleSpec(name, None))
                vars(sys.modules[name]).update(BenchmarkFixture=BenchmarkFixture)


class _Plugin:
    def __init__(self, files: Sequence[str], serve: Serve) -> None:
        self._files, self._serve = {Path(file).resolve() for file in files}, serve
        self._benchmarks: Benchmarks = {}
        self._reports: list[pytest.TestReport] = []
        self._fixtures = _Fixtures()
        self.has_served = False
        self.serve_error: BaseException | None = None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Iterator[None]:
        """Keeps the project's addopts, except for coverage and for the options of an absent plugin."""
        _stand_in_for_missing_plugins()  # Any earlier, one real plugin would find the other's stand-in.
        vars(early_config.known_args_namespace)["cov_source"] = []
        has_plugin = early_config.pluginmanager.has_plugin
        unknown_options = tuple(f"--{name}" for name in ("benchmark", "codspeed") if not has_plugin(name))
        args[:] = [argument for argument in args if not argument.startswith(unknown_options)]
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        """Removes the real plugins only now, so that pytest has learnt their options and hooks."""
        vars(config.option).update(numprocesses=0, dist="no", tx=[], continue_on_collection_errors=True)
        vars(config.option).update(TRACEBACK_OPTIONS)
        if "bench" in config.option.markexpr:  # An option like -m "not benchmark" is for the ordinary tests.
            config.option.markexpr = ""
        for plugin in config.pluginmanager.get_plugins():
            if isinstance(plugin, ModuleType) and plugin.__name__.startswith(_PLUGIN_PACKAGES):
                config.pluginmanager.unregister(plugin)
        for name in _FIXTURE_AND_MARK_NAMES:
            config.addinivalue_line("markers", f"{name}: a benchmark")
        yield

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        """Registers the fixtures last, since the later of two wins, even over a plugin that was removed."""
        config.pluginmanager.register(self._fixtures)

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Spares pytest the files that neither mention a benchmark nor import a file that does.

        A conftest.py that mentions the fixture may hand it on under another name, so then all are collected.
        """
        stems = {file.stem for file in self._files}
        if collection_path.suffix != ".py" or collection_path.resolve() in self._files or "conftest" in stems:
            return None
        imported = re.findall(r"^\s*(?:from|import) (.*)", collection_path.read_text("latin-1"), re.MULTILINE)
        is_unrelated = stems.isdisjoint(re.findall(r"\w+", " ".join(imported)))
        return True if is_unrelated else None  # False would overrule the project's own rules for ignoring.

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed or report.skipped:
            conftest = collector.path / "conftest.py"  # When a folder fails, this file is the cause.
            file = conftest if conftest.is_file() else collector.path
            self._benchmarks[report.nodeid or shown_path(file)] = unloadable(str(file), error_of(report))

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for item in session.items:
            has_fixture = any(name in getattr(item, "fixturenames", ()) for name in _FIXTURE_AND_MARK_NAMES)
            if has_fixture or any(map(item.get_closest_marker, _FIXTURE_AND_MARK_NAMES)):
                name = f"{shown_path(item.path)}::{item.nodeid.partition('::')[2]}"
                self._benchmarks[name] = self._benchmark(item, has_fixture)
        self.has_served = True
        try:
            self._serve(self._benchmarks)
        except BaseException as error:  # pytest would report this as an internal error of its own.
            self.serve_error = error
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    def _benchmark(self, item: Any, has_fixture: bool) -> Benchmark:
        run_test = item.runtest

        def run(begin: Begin, measure: Measure) -> Finished:
            self._fixtures.current = BenchmarkFixture(item, measure)
            self._reports.clear()
            if not has_fixture:  # A test that has only the mark is timed as a whole.
                item.runtest = lambda: self._fixtures.current(run_test)
            random.seed(0)  # With a fixed seed, all sides draw the same input.
            # When the session is named as the next item, pytest keeps the session's fixtures.
            item.ihook.pytest_runtest_protocol(item=item, nextitem=item.session)
            for report in self._reports:
                if report.failed or report.skipped:
                    raise error_of(report)
            return self._fixtures.current.finished()

        return Benchmark(run, _harness_of(item))


def _harness_of(item: Any) -> list[str]:
    inherited = []
    if isinstance(item, pytest.Function):
        inherited = defining_files(item.cls, item.originalname, item.function)
    return [str(item.path), *inherited, *_configuring_files(item.config, item.path.parent)]


@cache
def _configuring_files(config: pytest.Config, folder: Path) -> list[str]:
    """Returns each conftest.py that pytest has loaded for a folder, outermost first, and its config file."""
    modules = (plugin for plugin in config.pluginmanager.get_plugins() if isinstance(plugin, ModuleType))
    plugin_files = (Path(getattr(module, "__file__", None) or "") for module in modules)
    files = [f for f in plugin_files if f.name == "conftest.py" and folder.is_relative_to(f.parent)]
    files.sort(key=lambda file: len(file.parts))
    if config.inipath and config.inipath.name not in _PROJECT_FILES:
        files.append(config.inipath)
    return list(map(str, files))


class _Fixtures:
    current: BenchmarkFixture
    """The plugin sets this before it runs a test."""

    @pytest.fixture
    def codspeed_benchmark(self) -> Generator[BenchmarkFixture, None, None]:
        yield self.current
        self.current.unweave()

    @pytest.fixture
    def benchmark(self, codspeed_benchmark: BenchmarkFixture) -> BenchmarkFixture:
        return codspeed_benchmark

    @pytest.fixture
    def benchmark_weave(self, codspeed_benchmark: BenchmarkFixture) -> Callable[..., None]:
        return codspeed_benchmark.weave
