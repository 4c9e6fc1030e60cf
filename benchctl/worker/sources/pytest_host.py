"""Real pytest, which collects the tests once and then runs whichever the engine asks for."""

import io
import os
import random
import re
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import redirect_stdout
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
from _pytest.assertion import rewrite

from benchctl.common.errors import ReportedFailure, Skip, UsageError
from benchctl.common.protocol import Begin, Finished
from benchctl.worker.loading import may_hold_caches
from benchctl.worker.sources.found import Benchmarks, Broken, shown_path
from benchctl.worker.sources.pytest_fixture import BenchmarkFixture

TYPE_CHECKING = False
if TYPE_CHECKING:
    from benchctl.worker.sources import Measure

_NAMES = ("benchmark", "codspeed_benchmark")
_PLUGINS = ("pytest_benchmark", "pytest_codspeed")


def with_tests(
    paths: Sequence[str], files: Sequence[str], folder: str, serve: Callable[[Benchmarks], None]
) -> None:
    """`files` are those that mention the fixture or the mark."""
    host = _Host(files, serve)
    make_folder = (
        rewrite.try_makedirs
    )  # pytest caches the tests that it rewrites by itself, where this succeeds.
    rewrite.try_makedirs = lambda cache_dir: may_hold_caches(str(cache_dir)) and make_folder(cache_dir)
    # Every process would repeat pytest's warnings.
    options = ["-o", f"cache_dir={os.path.join(folder, 'pytest')}", "-W", "ignore::pytest.PytestWarning"]
    with redirect_stdout(io.StringIO()):
        code = pytest.main([*paths, *options], [host])
    if host.error:
        raise host.error
    if not host.has_served:
        raise UsageError(
            f"pytest stopped with exit code {int(code)} before it ran a test; its output is above"
        )


def _stand_in_for_missing_plugins() -> None:
    """Suites import these for their annotations, and some skip without them."""
    for package in (package for package in _PLUGINS if not find_spec(package)):
        for name in (package, f"{package}.fixture", f"{package}.plugin"):
            sys.modules[name] = module_from_spec(ModuleSpec(name, None))
            vars(sys.modules[name]).update(BenchmarkFixture=BenchmarkFixture)


class _Host:
    """The plugin."""

    def __init__(self, files: Sequence[str], serve: Callable[[Benchmarks], None]) -> None:
        self._files, self._serve = {Path(file).resolve() for file in files}, serve
        self._found: Benchmarks = {}
        self.has_served = False
        self.error: BaseException | None = None
        self.current: BenchmarkFixture | None = None
        self.reports: list[pytest.TestReport] = []

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Iterator[None]:
        """The project's addopts hold, but for coverage, and for the options of a plugin that is not here."""
        _stand_in_for_missing_plugins()  # Not earlier, since one plugin looks for the other.
        vars(early_config.known_args_namespace)["cov_source"] = []
        absent = [
            name for name in ("benchmark", "codspeed") if not early_config.pluginmanager.has_plugin(name)
        ]
        args[:] = [word for word in args if not word.startswith(tuple(f"--{name}" for name in absent))]
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        """The other plugins leave only now, so that their options and hooks are known."""
        vars(config.option).update(numprocesses=0, dist="no", tx=[], continue_on_collection_errors=True)
        if "bench" in config.option.markexpr:  # As in -m "not benchmark", which is for the ordinary tests.
            config.option.markexpr = ""
        for plugin in config.pluginmanager.get_plugins():
            if isinstance(plugin, ModuleType) and plugin.__name__.startswith(_PLUGINS):
                config.pluginmanager.unregister(plugin)
        for name in _NAMES:
            config.addinivalue_line("markers", f"{name}: a benchmark")
        yield

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        """Of two plugins' fixtures the later wins, even if the earlier plugin has left."""
        config.pluginmanager.register(_Fixtures(self))

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """A conftest.py may hand the fixture on under another name, and a class may inherit benchmarks."""
        names = {file.stem for file in self._files}
        if collection_path.suffix != ".py" or collection_path.resolve() in self._files or "conftest" in names:
            return None
        imported = re.findall(r"^\s*(?:from|import) (.*)", collection_path.read_text("latin-1"), re.MULTILINE)
        return names.isdisjoint(re.findall(r"\w+", " ".join(imported))) or None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed or report.skipped:
            self._found[report.nodeid] = Broken(_cause(report))

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for item in session.items:
            has_fixture = any(name in getattr(item, "fixturenames", ()) for name in _NAMES)
            if has_fixture or any(map(item.get_closest_marker, _NAMES)):
                name = f"{shown_path(item.path)}::{item.nodeid.partition('::')[2]}"
                self._found[name] = _Test(self, item, has_fixture)
        self.has_served = True
        try:
            self._serve(self._found)
        except BaseException as error:  # pytest would report it as a fault of its own.
            self.error = error
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reports.append(report)


class _Fixtures:
    def __init__(self, host: _Host) -> None:
        self._host = host

    @pytest.fixture
    def codspeed_benchmark(self) -> Generator[BenchmarkFixture, None, None]:
        assert self._host.current
        yield self._host.current
        self._host.current.unweave()

    @pytest.fixture
    def benchmark(self, codspeed_benchmark: BenchmarkFixture) -> BenchmarkFixture:
        return codspeed_benchmark

    @pytest.fixture
    def benchmark_weave(self, codspeed_benchmark: BenchmarkFixture) -> Callable[..., None]:
        return codspeed_benchmark.weave


class _Test:
    axes, needs_own_process = (), False

    def __init__(self, host: _Host, item: Any, has_fixture: bool) -> None:
        self._host, self._item, self._has_fixture, self._run_test = host, item, has_fixture, item.runtest

    def host(self, begin: Begin, measure: "Measure") -> Finished:
        host, item = self._host, self._item
        host.current, host.reports = BenchmarkFixture(item, measure), []
        if not self._has_fixture:  # The mark alone times the whole test.
            item.runtest = lambda: host.current and host.current(self._run_test)
        random.seed(0)  # So that both sides draw the same input.
        # With the session as what comes next, its fixtures stay.
        item.ihook.pytest_runtest_protocol(item=item, nextitem=item.session)
        for report in (report for report in host.reports if report.outcome in ("failed", "skipped")):
            raise _cause(report)
        return host.current.finished()


def _cause(report: pytest.TestReport | pytest.CollectReport) -> Exception:
    if report.skipped:
        said = report.longrepr[2] if isinstance(report.longrepr, tuple) else "it is expected to fail"
        return Skip(said.removeprefix("Skipped: "))
    errors = [line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E ")]
    return ReportedFailure(
        errors[0] if errors else report.longreprtext.strip().partition("\n")[0], report.longreprtext
    )
