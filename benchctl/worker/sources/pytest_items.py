"""Makes benchmarks of pytest's items, and runs them one at a time within pytest's session."""

from __future__ import annotations

import re
import sys
from collections.abc import Generator
from contextlib import redirect_stdout
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

from benchctl.common.errors import ReportedFailure, describe
from benchctl.common.notices import Kind, Notice
from benchctl.common.protocol import Begin, Finished
from benchctl.worker.seeding import seed_generators
from benchctl.worker.sources import Benchmark
from benchctl.worker.sources.paths import defining_files, shown_path
from benchctl.worker.sources.pytest_failures import error_of
from benchctl.worker.sources.pytest_timing import Timing

if TYPE_CHECKING:
    from benchctl.worker.sources import Measure

FIXTURE_AND_MARK_NAMES = ("benchmark", "codspeed_benchmark")
# These files also say how the code under test is built, so they are no part of the harness.
_PROJECT_FILES = ("pyproject.toml", "setup.cfg")
_shown_path = cache(shown_path)


def is_benchmark(item: pytest.Item) -> bool:
    return _has_fixture(item) or any(map(item.get_closest_marker, FIXTURE_AND_MARK_NAMES))


def _has_fixture(item: pytest.Item) -> bool:
    return any(name in getattr(item, "fixturenames", ()) for name in FIXTURE_AND_MARK_NAMES)


def benchmark_of(item: Any, runner: ItemRunner, tool: str) -> tuple[str, Benchmark]:
    file, call = _shown_path(item.path), getattr(item, "callspec", None)
    name = f"{file}::{item.nodeid.partition('::')[2]}"
    parameters = call.params if call else {}
    inherited = (
        defining_files(item.cls, item.originalname, item.function)
        if isinstance(item, pytest.Function)
        else []
    )
    return name, Benchmark(
        partial(runner.run, item),
        [str(item.path), *inherited, *_configuring_files(item.config, item.path)],
        origin=(tool, file),
        family=name.removesuffix(f"[{call.id}]") if call else name,
        parameters=list(parameters.values()),
        is_numbered=any(re.search(rf"{argument}\d", item.name.partition("[")[2]) for argument in parameters),
        scopes=_scopes_of(item),
        timeout_s=_timeout_of(item),
    )


def _scopes_of(item: Any) -> tuple[str, ...]:
    """Returns the nodes around a test, outermost first, each with the parameters of its own fixtures."""
    call = getattr(item, "callspec", None)
    parameters = dict.fromkeys(("session", "package", "module", "class", "function"), "")
    if call:
        for name, scope in call._arg2scope.items():
            parameters[scope.value] += f"{name}={call.indices[name]} "
    scopes = [parameters["session"] + parameters["package"]]
    for node in item.listchain()[1:-1]:
        scopes += [node.name, parameters["module"] if isinstance(node, pytest.Module) else ""]
    return (*scopes, parameters["class"])


def _timeout_of(item: pytest.Item) -> float | None:
    settings_of = getattr(item.config.pluginmanager.get_plugin("timeout"), "_get_item_settings", None)
    try:
        return float(settings_of(item).timeout or 0) or None if settings_of else None
    except (TypeError, ValueError):  # The plugin reports a bad mark when the test runs.
        return None


@cache
def _configuring_files(config: pytest.Config, test_file: Path) -> list[str]:
    """Returns each conftest.py that pytest has loaded for a file, outermost first, and its config file."""
    modules = (plugin for plugin in config.pluginmanager.get_plugins() if isinstance(plugin, ModuleType))
    plugin_files = (Path(getattr(module, "__file__", None) or "") for module in modules)
    files = [f for f in plugin_files if f.name == "conftest.py" and test_file.is_relative_to(f.parent)]
    files.sort(key=lambda file: len(file.parts))
    if config.inipath and config.inipath.name not in _PROJECT_FILES:
        files.append(config.inipath)
    return list(map(str, files))


class ItemRunner:
    timing: Timing
    """The fixtures hand the running test's call to this."""

    def __init__(self) -> None:
        self.stdout = sys.stdout
        self.wraps_marked_tests = True
        """pytest-codspeed, where it is installed, does that itself."""
        self._reports: list[pytest.TestReport] = []
        self._fixtures: list[Any] = []

    def run(self, item: Any, begin: Begin, measure: Measure) -> Finished:
        with redirect_stdout(self.stdout):
            notices = self._leave_scopes(item.session, item)
            self.timing, self._reports, self._fixtures = Timing(item, measure), [], []
            if self.wraps_marked_tests and not _has_fixture(item):  # Such a test is timed as a whole.
                item.runtest = partial(self.timing.time_calls, item.runtest)
            seed_generators()  # With a fixed seed, all sides draw the same input.
            try:
                # With its parent named as the next item, a test keeps all fixtures but its own.
                item.ihook.pytest_runtest_protocol(item=item, nextitem=item.parent)
            finally:
                vars(item).pop("runtest", None)
        for report in self._reports:
            if report.failed or report.skipped:
                error = error_of(report)
                if isinstance(error, ReportedFailure) and str(error).startswith("Failed: Timeout"):
                    error.timeout_s = _timeout_of(item)
                raise error
        return self.timing.finished([fixture.extra_info for fixture in self._fixtures], notices)

    def end(self, session: pytest.Session) -> None:
        with redirect_stdout(self.stdout):
            notices = self._leave_scopes(session, None)
        for notice in notices:
            print(f"warning: {notice.message}", file=sys.stderr)

    def _leave_scopes(self, session: Any, next_item: pytest.Item | None) -> list[Notice]:
        """Tears down what the next test does not share. Only now is it known which test that is."""
        try:
            session._setupstate.teardown_exact(next_item)
        except (Exception, BaseExceptionGroup, pytest.fail.Exception, pytest.skip.Exception) as error:
            # The rest of a failed assertion's text holds the values of its operands.
            reason = "AssertionError" if isinstance(error, AssertionError) else describe(error)
            return [Kind.LATE_TEARDOWN_FAILED(error=reason.partition("\n")[0])]
        return []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, Any]:
        value = yield
        if fixturedef.argname in FIXTURE_AND_MARK_NAMES and hasattr(value, "extra_info"):
            self._fixtures.append(value)
        return value
