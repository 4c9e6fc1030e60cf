"""Puts benchctl's timing loop into pytest-benchmark and pytest-codspeed, and leaves the rest to them."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Generator
from importlib.util import find_spec
from typing import Any

import pytest

from benchctl.worker.sources import pytest_stand_ins
from benchctl.worker.sources.pytest_fixture import needs_arguments, weave
from benchctl.worker.sources.pytest_items import ItemRunner
from benchctl.worker.sources.pytest_timing import Arguments, Rounds


def take_over(config: Any, runner: ItemRunner) -> None:
    """Call this once the options have been read, and before any of them is changed."""
    manager = config.pluginmanager
    benchmark, codspeed = (sys.modules.get(f"pytest_{name}.plugin") for name in ("benchmark", "codspeed"))
    has_benchmark, has_codspeed = (bool(m and manager.is_registered(m)) for m in (benchmark, codspeed))
    # Before version 3.0, pytest-codspeed has no timing loop to replace, so a stand-in takes its place.
    if has_codspeed and not hasattr(codspeed, "get_instrument_from_mode"):
        manager.unregister(codspeed)
        has_codspeed = False
    if has_benchmark:
        manager.register(_PytestBenchmark(runner, is_alone=not has_codspeed))
    if has_codspeed:
        # With both plugins, `benchmark` is pytest-benchmark's unless --codspeed was given, as under pytest.
        manager.register(_Codspeed(codspeed, runner, takes_fixture=has_benchmark and config.option.codspeed))
        runner.wraps_marked_tests = False
    manager.register(pytest_stand_ins.StandIns(runner, has_benchmark, has_codspeed))


class _PytestBenchmark:
    def __init__(self, runner: ItemRunner, is_alone: bool) -> None:
        fixture_class: Any = sys.modules["pytest_benchmark.fixture"].BenchmarkFixture
        real_pedantic = fixture_class._raw_pedantic

        def with_stats(fixture: Any, output: Any) -> Any:
            stats = fixture._make_stats(runner.timing.batch)
            for seconds in runner.timing.samples:
                stats.update(seconds * runner.timing.batch)
            return output

        def raw(fixture: Any, target: Any, /, *args: Any, **kwargs: Any) -> Any:
            return with_stats(fixture, runner.timing.time_calls(target, *args, **kwargs))

        def raw_pedantic(fixture: Any, target: Any, **terms: Any) -> Any:
            setup, given = terms["setup"], (terms["args"], terms["kwargs"] or {})
            if setup and not is_alone and needs_arguments(setup):  # Only pytest-codspeed's rule can run it.
                terms["setup"] = lambda: setup(*given[0], **given[1])

            def make_arguments() -> Arguments:
                """A disabled fixture checks the terms, calls the set-up, and calls the target once."""
                fixture.disabled = True
                try:
                    return real_pedantic(fixture, lambda *args, **kwargs: (args, kwargs), **terms)  # type: ignore[no-any-return]
                finally:
                    fixture.disabled = False

            count = terms["iterations"] * (terms["rounds"] + terms["warmup_rounds"])
            rounds = Rounds(make_arguments, bool(setup), terms.get("teardown"), count)
            return with_stats(fixture, runner.timing.time_rounds(target, rounds))

        fixture_class._raw, fixture_class._raw_pedantic = raw, raw_pedantic
        if not find_spec("aspectlib"):
            fixture_class.weave = fixture_class.patch = weave

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: Any) -> None:
        """The plugin would skip the tests that have only the mark, or pytest-codspeed's fixture."""
        session.config._benchmarksession.only = False


class _Codspeed:
    def __init__(self, module: Any, runner: ItemRunner, takes_fixture: bool) -> None:
        self._module, self._sees_benchmark = module, module.IS_PYTEST_BENCHMARK_INSTALLED
        module.IS_PYTEST_BENCHMARK_INSTALLED = takes_fixture
        module.get_instrument_from_mode = lambda mode: lambda *_: _Instrument(runner)

    def pytest_collection_finish(self) -> None:
        """From here on, the flag only makes its fixture pass for pytest-benchmark's."""
        self._module.IS_PYTEST_BENCHMARK_INSTALLED = self._sees_benchmark

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, Any, Any]:
        """The plugin would write a file of results into the project."""
        self._module.get_plugin(session.config).is_codspeed_enabled = False
        return (yield)


class _Instrument:
    """The plugin turns the garbage collector off around its instrument, and this one turns it on again."""

    instrument = "walltime"

    def __init__(self, runner: ItemRunner) -> None:
        self._runner = runner
        self.benchmarks: list[Any] = []

    def get_instrument_config_str_and_warns(self) -> tuple[str, list[str]]:
        return "mode: benchctl", []

    def measure(self, /, *args: Any, **kwargs: Any) -> Any:
        """What comes before the target differs between the plugin's versions, and is never callable."""
        gc.enable()
        at = next(at for at, argument in enumerate(args) if callable(argument))
        return self._runner.timing.time_calls(*args[at:], **kwargs)

    def measure_pedantic(self, _marker_options: object, terms: Any, *_: object) -> Any:
        gc.enable()
        make_arguments: Callable[[], Arguments] = terms.setup_and_get_args_kwargs
        count = terms.iterations * (terms.rounds + terms.warmup_rounds)
        rounds = Rounds(make_arguments, terms.setup is not None, terms.teardown, count)
        return self._runner.timing.time_rounds(terms.target, rounds)
