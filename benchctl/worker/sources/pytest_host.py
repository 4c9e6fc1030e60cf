"""Runs real pytest, which collects the tests once and then runs whichever the engine asks for."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pytest
from _pytest.assertion import rewrite
from _pytest.config import ConftestImportFailure

from benchctl.common.errors import UsageError, describe
from benchctl.worker.identity import steady_names
from benchctl.worker.loading import may_hold_caches
from benchctl.worker.seeding import seeded
from benchctl.worker.sources import pytest_options, pytest_plugins, pytest_stand_ins
from benchctl.worker.sources.paths import Claims, shown_path, unloadable
from benchctl.worker.sources.pytest_failures import error_of
from benchctl.worker.sources.pytest_items import ItemRunner, benchmark_of, is_benchmark

if TYPE_CHECKING:
    from benchctl.worker.sources import Benchmarks, Serve


class Collection(NamedTuple):
    paths: list[str]
    narrow: Callable[[Sequence[str], Sequence[str]], list[str]]
    """Given the project's patterns for files and functions, this returns the paths worth collecting."""
    files: set[str] | None
    """If the benchmarks have been listed before, only these files are collected."""
    words: Sequence[str]
    """The user has typed these after `--`."""
    scratch: str
    tool: str


class _NotStarted(Exception):
    """This takes what is known out of pytest, which would print its own errors and return a bare code."""

    def __init__(self, cause: BaseException | None) -> None:
        self.cause = cause


def serve_tests(collection: Collection, claims: Claims, serve: Serve) -> None:
    # pytest writes the bytecode of the tests that it rewrites wherever it can make this folder.
    make_folder = rewrite.try_makedirs
    rewrite.try_makedirs = lambda cache_dir: may_hold_caches(str(cache_dir)) and make_folder(cache_dir)
    # If a test under xdist has called benchctl, plugins would take this pytest for one of xdist's workers.
    for name in [name for name in os.environ if name.startswith("PYTEST_XDIST_")]:
        del os.environ[name]
    host = _Host(collection, claims, serve)
    arguments = [*collection.paths, *collection.words, *pytest_options.ARGUMENTS]
    try:
        with open(os.devnull, "w", encoding="utf-8") as nowhere, redirect_stdout(nowhere):
            code = pytest.main(arguments, [host])
    except _NotStarted as stop:
        cause = stop.cause
    else:
        if host.serve_error:
            raise host.serve_error
        if not host.has_served:
            reason = host.stop_reason or f"its exit code is {int(code)}"
            raise UsageError(f"pytest stopped before it ran a test: {reason}")
        return
    if isinstance(cause, ConftestImportFailure):
        file, error = str(cause.path), cause.__cause__ or cause
        serve({shown_path(file): unloadable(file, error, (collection.tool, shown_path(file)))})
    elif cause:
        raise UsageError(f"pytest refuses to start: {_first_error_line(cause)}")
    elif collection.words:
        raise UsageError("the words after -- are for pytest, which has no tests here")
    else:
        serve({})


def _first_error_line(error: BaseException) -> str:
    return str(error).rpartition("error: ")[2].strip().partition("\n")[0]


class _Host:
    def __init__(self, collection: Collection, claims: Claims, serve: Serve) -> None:
        self._collection, self._claims, self._serve = collection, claims, serve
        self._unloadable: Benchmarks = {}
        self._stdout = sys.stdout
        self._runner = ItemRunner()
        self.has_served, self.stop_reason = False, ""
        self.serve_error: BaseException | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_parse(self, pluginmanager: Any) -> Generator[None, Any, Any]:
        pytest_stand_ins.excuse_absent_plugins(pluginmanager)
        try:
            return (yield)
        except (pytest.UsageError, ConftestImportFailure) as error:
            raise _NotStarted(error) from None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: Any, args: list[str], parser: Any
    ) -> Generator[None, Any, Any]:
        paths = self._collection.paths
        kept = self._collection.narrow(
            early_config.getini("python_files"), early_config.getini("python_functions")
        )
        if not kept:
            raise _NotStarted(None)
        start = len(args) - len(pytest_options.ARGUMENTS) - len(self._collection.words) - len(paths)
        args[start : start + len(paths)] = kept
        pytest_options.adjust_early(early_config, self._collection.scratch)
        pytest_stand_ins.add_modules()  # Any earlier, one real plugin would find the other's stand-in.
        with seeded(str(early_config.rootpath)):
            result = yield
        pytest_stand_ins.add_options(parser)
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, Any]:
        pytest_plugins.take_over(config, self._runner)
        self._claims.notices += pytest_options.adjust(
            config, self._collection.words, self._collection.scratch
        )
        config.pluginmanager.register(self._runner)
        try:
            return (yield)
        except pytest.UsageError as error:
            raise _NotStarted(error) from None

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.stop_reason = excinfo.exconly().partition("\n")[0]

    pytest_keyboard_interrupt = pytest_internalerror  # pytest.exit() is reported by this hook.

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        files = self._collection.files
        is_unwanted = files is not None and str(collection_path) not in files and collection_path.is_file()
        return True if is_unwanted else None  # False would overrule the project's own rules for ignoring.

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        path = collector.path
        is_class = isinstance(collector, pytest.Class)  # A class goes on with the draws of its module.
        try:
            with nullcontext() if is_class else seeded(str(path if path.is_dir() else path.parent)):
                report = yield
        except SystemExit as error:  # pytest would end the whole session.
            report = pytest.CollectReport(collector.nodeid, "failed", f"E {describe(error)}", [])
        if report.failed or report.skipped:
            conftest = path / "conftest.py"  # When a folder fails, this file is the cause.
            file = conftest if conftest.is_file() else path
            name = "::".join([shown_path(file), *collector.nodeid.split("::")[1:]])
            origin = (self._collection.tool, shown_path(file))
            self._unloadable[name] = unloadable(str(file), error_of(report), origin)
            self._claims.test_files.add(str(file))
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._claims.test_files.add(str(item.path))
        if is_benchmark(item):
            self._claims.pytest_benchmarks.add((str(item.path), getattr(item, "originalname", item.name)))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        tool, items = self._collection.tool, filter(is_benchmark, session.items)
        self.has_served = True
        # A test's prints are dropped, as pytest would capture them, unless the user asks for them.
        self._runner.stdout = (
            self._stdout if pytest_options.shows_prints(self._collection.words) else sys.stdout
        )
        try:
            benchmarks = steady_names(benchmark_of(item, self._runner, tool) for item in items)
            with redirect_stdout(self._stdout):
                self._serve(self._unloadable | benchmarks)
                self._runner.end(session)
        except BaseException as error:  # pytest would report this as an internal error of its own.
            self.serve_error = error
        return True
