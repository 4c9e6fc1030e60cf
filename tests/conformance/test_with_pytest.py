"""Runs the same suites under pytest with a plugin, and under benchctl with and without that plugin."""

import pytest
from native import NOTES, events_in, pattern_of, python_without, run_in

from support import QUICK, InlineProject, needs_posix

pytestmark = [pytest.mark.thorough, needs_posix("symbolic links")]

CONFTEST = """
    import os, pytest
    from importlib.metadata import distributions
    from notes import note

    assert not {d.name for d in distributions()} & set(os.environ.get("ABSENT", "").split())

    def pytest_addoption(parser): parser.addoption("--benchmark-size", default="small")

    def pytest_generate_tests(metafunc):
        if "size" in metafunc.fixturenames:
            metafunc.parametrize("size", [metafunc.config.getoption("--benchmark-size")])

    def pytest_collection_modifyitems(config, items):
        if not config.getoption(os.environ["SWITCH"]):
            items.clear()

    def pytest_runtest_logreport(report):
        note("outcome of " + report.nodeid, report.outcome)

    @pytest.fixture
    def log(request):
        return lambda *event: note(request.node.nodeid, *event)

    @pytest.fixture(scope="session")
    def everywhere():
        note("session", "up"); yield; note("session", "down")

    @pytest.fixture
    def timed(benchmark): return lambda *call: benchmark(*call)
"""

SHARED = """
    import asyncio, sys, unittest
    import pytest, pytest_asyncio
    from notes import note

    @pytest.fixture(scope="module", params=["x", "y"])
    def table(request, everywhere):
        note("table", "up"); yield request.param; note("table", "down")

    @pytest.fixture
    def row(log):
        log("row up"); yield 5; log("row down")

    @pytest.fixture
    def broken(): raise KeyError

    @pytest.fixture
    def breaks_later():
        yield
        raise KeyError

    @pytest.mark.parametrize("n", [1, pytest.param(2, id="two"), pytest.param(3, marks=pytest.mark.skip)])
    def test_call(benchmark, log, table, row, n):
        assert benchmark(lambda *a, **k: log(a, k) or 7, table, row, n=n) == 7
        log("after")

    def test_option(benchmark, log, size): benchmark(log, size)

    def test_decorator(benchmark, log):
        @benchmark
        def result(): return log("call") or 3
        assert result == 3

    def test_arguments(benchmark, log):
        benchmark.pedantic(lambda *a, **k: log(a, k), (1,), {"k": 2}, rounds=2, iterations=3, warmup_rounds=1)

    def test_setup_makes_arguments(benchmark, log):
        def setup(): return log("setup") or (([1],), {"k": 2})
        def teardown(items, k): log("teardown", items, k)
        def target(items, k): return log("call", items, k) or items.pop()
        assert benchmark.pedantic(target, setup=setup, teardown=teardown, rounds=3) == 1

    def test_teardown_alone(benchmark, log):
        def teardown(*a, **k): log("teardown", a, k)
        benchmark.pedantic(lambda *a, **k: log(a, k), [1], {"k": 2}, teardown=teardown, iterations=3)

    def test_warm_up_is_set_up(benchmark, log):
        steps = {"setup": lambda: log("setup"), "teardown": lambda: log("teardown")}
        benchmark.pedantic(lambda: log("call"), **steps, warmup_rounds=2)

    def test_setup_raises(benchmark): benchmark.pedantic(int, setup=lambda: 1 / 0)
    def test_teardown_raises(benchmark): benchmark.pedantic(int, teardown=lambda: 1 / 0, rounds=2)
    def test_negative_warm_up(benchmark): benchmark.pedantic(int, warmup_rounds=-1)
    def test_both_ways(benchmark): benchmark(int); benchmark.pedantic(int)
    def test_setup_with_iterations(benchmark): benchmark.pedantic(int, setup=list, iterations=2)
    def test_two_kinds_of_arguments(benchmark): benchmark.pedantic(abs, (1,), setup=lambda *_: ((2,), {}))
    def test_no_iterations(benchmark): benchmark.pedantic(int, iterations=0)
    def test_twice(benchmark): benchmark(int); benchmark(int)
    def test_wrong(benchmark): assert benchmark(int) == 1
    def test_raises(benchmark): benchmark(lambda: 1 / 0)
    def test_broken_fixture(benchmark, broken): benchmark(int)
    def test_broken_teardown(benchmark, breaks_later): benchmark(int)
    def test_skips_itself(benchmark): pytest.skip("no")
    def test_extra_info(benchmark): benchmark.extra_info["rows"] = 4; benchmark(int)

    def test_capture(benchmark, capsys):
        benchmark(print, "said")
        assert "said" in capsys.readouterr().out

    @pytest.mark.skipif(sys.maxsize > 0, reason="always")
    def test_skipif(benchmark): benchmark(int)

    @pytest.mark.xfail(strict=True)
    def test_xfail(benchmark): benchmark(lambda: 1 / 0)

    @pytest.mark.xfail(strict=True)
    def test_xfail_that_passes(benchmark): benchmark(int)

    @pytest.mark.timeout(0.05)
    def test_timeout(benchmark): benchmark(__import__("time").sleep, 30)

    @pytest.mark.slow
    def test_deselected(benchmark): benchmark(int)

    @pytest.mark.benchmark(group="g", max_time=0.001, min_time=0.00001)
    def test_mark_with_options(benchmark): benchmark(int)

    @pytest_asyncio.fixture
    async def loop(): return asyncio.get_running_loop()

    @pytest.mark.asyncio
    async def test_async(benchmark, log, loop):
        benchmark(lambda: log(asyncio.get_running_loop() is loop))

    class TestUnit(unittest.TestCase):
        @pytest.fixture(autouse=True)
        def _take(self, benchmark, log): self.benchmark, self.log = benchmark, log
        def setUp(self): self.log("setUp")
        def tearDown(self): self.log("tearDown")
        def test_it(self): self.benchmark(self.log, "call")

    def test_ordinary(): note("ordinary", "ran")
"""

INDIRECT = """
    import pytest
    from notes import note
    from bases import Base

    def setup_module(): note("module", "up")
    def teardown_module(): note("module", "down")

    def test_through_a_fixture(timed, log): timed(log, "call")

    class TestInherited(Base):
        @classmethod
        def setup_class(cls): note("class", "up")
        @classmethod
        def teardown_class(cls): note("class", "down")

    def check_own_pattern(timed): timed(int)
"""

OWN = {
    "benchmark": """
        import time, pytest
        from pytest_benchmark.fixture import BenchmarkFixture

        class Parser:
            def parse(self): return self.step(1)
            def step(self, n): return n

        def test_setup_gets_no_arguments(benchmark, log):
            benchmark.pedantic(log, ("call",), setup=lambda *a: log("setup", a), rounds=2)

        def test_one_round_is_one_call(benchmark):
            assert benchmark.pedantic([1].pop) == 1

        def test_keyword(benchmark): benchmark(function_to_benchmark=int)

        @pytest.mark.parametrize("n", [1])
        @pytest.mark.benchmark(group="g", min_rounds=1, warmup=False, disable_gc=True)
        def test_attributes(benchmark, log, n):
            assert isinstance(benchmark, BenchmarkFixture)
            benchmark(int)
            log(benchmark.name, benchmark.fullname, benchmark.group, benchmark.param, benchmark.params)
            log(benchmark.enabled, benchmark.disabled, benchmark.stats.name, benchmark.stats["group"])
            stats = benchmark.stats.stats
            assert stats.min <= stats.median <= stats.max and stats.rounds == len(stats.data)
            names = "min max mean stddev rounds median iqr iqr_outliers stddev_outliers outliers ops total"
            assert set(names.split()) <= set(benchmark.stats.as_dict()["stats"])

        def test_session(benchmark, pytestconfig):
            assert pytestconfig.pluginmanager.hasplugin("benchmark")
            benchmark(len, pytestconfig._benchmarksession.benchmarks)

        def test_weave(benchmark):
            benchmark.weave(Parser.step, lazy=True)
            assert Parser().parse() == 1

        def test_no_rounds(benchmark): benchmark.pedantic(int, rounds=0)

        def test_patch(benchmark):
            benchmark.patch(Parser.step, lazy=True)
            assert Parser().parse() == 1

        @pytest.mark.benchmark(timer=time.process_time, min_time=0.0001, warmup=True, warmup_iterations=2)
        def test_own_timer(benchmark, log): benchmark(log, "call")

        def test_words_as_extra_info(benchmark): benchmark.extra_info["kind"] = "text"; benchmark(int)

        def test_weave_fixture(benchmark_weave):
            benchmark_weave(Parser.step, lazy=True)
            assert Parser().parse() == 1
    """,
    "codspeed": """
        import asyncio, random, pytest
        from pytest_codspeed import BenchmarkFixture

        def test_setup_gets_the_arguments(benchmark, log):
            benchmark.pedantic(log, ("call",), setup=lambda word: log("setup", word), rounds=2)

        def test_own_fixture(codspeed_benchmark: BenchmarkFixture, log):
            codspeed_benchmark.pedantic(log, ("call",), setup=lambda *a: log("setup", a), rounds=2)

        def test_keyword(benchmark): benchmark(target=int)

        @pytest.mark.parametrize("n", [1, pytest.param(2, marks=pytest.mark.benchmark(group="g"))])
        def test_one_marked_parameter(log, n): log(n)

        @pytest.mark.codspeed_benchmark(min_time=0.0001, max_time=0.001, max_rounds=2)
        @pytest.mark.parametrize("n", [1, 2])
        def test_marked_with_options(log, n): log(n)

        @pytest.mark.benchmark
        def test_mark_alone(log): log("call")

        @pytest.mark.codspeed_benchmark(max_rounds=1)
        def test_own_mark(log): log("call")

        @pytest.mark.benchmark
        def test_marked_and_wrong(): assert False

        @pytest.mark.benchmark
        @pytest.mark.asyncio
        async def test_marked_and_async(log): await asyncio.sleep(0); log("call")

        @pytest.mark.benchmark
        class TestMarked:
            def test_it(self, log): log("call")
    """,
}
ADDOPTS = {
    "benchmark": "--benchmark-max-time 0.001 --benchmark-min-rounds 2 --benchmark-sort mean",
    "codspeed": "--codspeed-warmup-time 0 --codspeed-max-rounds 1 --codspeed-max-time=0.001"
    " --codspeed-mode walltime",
}
HOOKS = {
    "benchmark": "def pytest_benchmark_update_machine_info(config, machine_info): pass",
    "codspeed": "",
}
SWITCHES = {"benchmark": "--benchmark-only", "codspeed": "--codspeed"}
OTHER = {"benchmark": "codspeed", "codspeed": "benchmark"}
WORDS = ("-m", "not slow", "--benchmark-size=large")


def write_suite(folder, plugin):
    project = InlineProject(folder)
    project.write(
        "pytest.ini",
        f"""
        [pytest]
        addopts = --strict-markers --strict-config -p no:cacheprovider {ADDOPTS[plugin]}
        required_plugins = pytest-{plugin}
        python_files = test_*.py speed_*.py
        python_functions = test check_
        pythonpath = .
        markers = slow
        asyncio_default_fixture_loop_scope = function
        """,
    )
    project.write("notes.py", NOTES)
    project.write("bases.py", "class Base:\n    def test_a(self, timed): timed(int)\n    test_b = test_a")
    project.write("conftest.py", f"{CONFTEST}\n    {HOOKS[plugin]}")
    project.write("tests/test_shared.py", SHARED)
    project.write("tests/inner/speed_indirect.py", INDIRECT)
    project.write("tests/test_own.py", OWN[plugin])
    if plugin == "codspeed":
        marked = "import pytest\npytestmark = pytest.mark.benchmark\ndef test_it(log): log('call')"
        project.write("tests/test_marked_module.py", marked)
    project.write("tests/uncollected.py", "def test_it(benchmark): benchmark(int)")
    return project


def outcomes_in(events):
    def status(reports):
        return next((word for word in ("failed", "skipped") if f"('{word}',)" in reports), "ok")

    names = [name for name in events if name.startswith("outcome of ")]
    return {name.removeprefix("outcome of "): status(events.pop(name)) for name in names}


@pytest.fixture(scope="module")
def under_pytest(tmp_path_factory):
    runs = {}

    def run(plugin):
        if plugin not in runs:
            folder = tmp_path_factory.mktemp(plugin)
            python = python_without(folder / "env", f"pytest_{OTHER[plugin]}")
            project, switch = write_suite(folder / "project", plugin), SWITCHES[plugin]
            run_in(
                project, python, "pytest", "tests", switch, *WORDS, events=folder / "events", SWITCH=switch
            )
            events = events_in(folder / "events")
            outcomes = outcomes_in(events)
            outcomes.pop("tests/test_shared.py::test_ordinary", None)  # pytest-benchmark shows it as skipped.
            runs[plugin] = outcomes, events
        return runs[plugin]

    return run


@pytest.mark.parametrize("installed", ["alone", "with the other", "neither"])
@pytest.mark.parametrize("plugin", ["benchmark", "codspeed"])
def test_a_suite_does_what_it_does_under_its_plugin(under_pytest, tmp_path, plugin, installed):
    wanted_outcomes, wanted_events = under_pytest(plugin)
    absent = {"alone": [OTHER[plugin]], "with the other": [], "neither": list(OTHER)}[installed]
    python = python_without(tmp_path / "env", *(f"pytest_{name}" for name in absent))
    project = write_suite(tmp_path / "project", plugin)
    words = [*WORDS, *(["--codspeed"] if (plugin, installed) == ("codspeed", "with the other") else [])]
    variables = {"EVENTS": str(tmp_path / "events"), "SWITCH": SWITCHES[plugin]}
    variables["ABSENT"] = " ".join(f"pytest-{name}" for name in absent)

    project.benchctl(
        "run", "tests", "--python", python, "repeats=1", *QUICK, "--", *words, env=variables, code=3
    )

    trials = {trial["params"]["benchmark"]: trial for trial in project.journal()}
    assert {name: trial["status"] for name, trial in trials.items()} == wanted_outcomes
    assert set(wanted_outcomes.values()) == {"ok", "skipped", "failed"} and len(wanted_outcomes) > 35
    events = events_in(tmp_path / "events")
    outcomes_in(events)
    assert {owner: pattern_of(listed) for owner, listed in events.items()} == {
        owner: pattern_of(listed) for owner, listed in wanted_events.items()
    }
    assert trials["tests/test_shared.py::test_extra_info"]["metrics"] == {"rows": 4}
    assert trials["tests/test_shared.py::test_timeout"]["timeout_s"] == 0.05
    assert not [name for name in project.files() if "/." in f"/{name}" and not name.startswith("results")]
