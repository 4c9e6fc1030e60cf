"""Suites for pytest-benchmark and pytest-codspeed, under real pytest."""

import pytest

from support import BRIEF, QUICK, commit

TESTS = """
    import asyncio, time
    import pytest

    @pytest.mark.parametrize("n", [1, 2])
    def test_parameters(benchmark, offset, n):
        assert benchmark(sum, [n], start=offset) == n + 10
        benchmark.extra_info["n"] = n
        assert 0 < benchmark.stats["min"] <= benchmark.stats.stats.median

    def test_decorator(codspeed_benchmark):
        @codspeed_benchmark
        def result(): return 3
        assert result == 3

    def test_pedantic(benchmark):
        emptied = []
        benchmark.pedantic(list.pop, setup=lambda: (([1],), {}), teardown=emptied.append, rounds=3)
        assert emptied and not any(emptied)

    @pytest.mark.benchmark
    def test_mark_alone(): time.sleep(0.002)

    @pytest.mark.asyncio
    async def test_async(benchmark):
        async def work():
            await asyncio.sleep(0.002)
            return 4
        assert await benchmark(work) == 4

    def test_weave(benchmark):
        import library
        benchmark.weave(library.work)
        library.work()

    class TestGroup:
        def test_method(self, benchmark): benchmark(int)

    @pytest.mark.skip(reason="not today")
    def test_skipped(benchmark): pass

    def test_wrong(benchmark): assert benchmark(int) == 1

    def test_crash(benchmark): benchmark(__import__("os")._exit, 9)

    def test_no_benchmark(): raise SystemExit
"""


@pytest.mark.parametrize(
    "options", ["-n 2 --benchmark-disable --strict-markers", "-p no:benchmark -p no:codspeed"]
)
def test_a_suite_runs_unedited_and_a_failure_costs_only_itself(inline, options):
    inline.write("pytest.ini", f"[pytest]\naddopts = {options}")
    inline.write("library.py", "def work(): pass")
    inline.write("bench/conftest.py", "import pytest\n@pytest.fixture\ndef offset(): return 10")
    inline.write("bench/test_all.py", TESTS)
    inline.write("bench/test_broken.py", "import absent\ndef test_it(benchmark): pass")
    inline.benchctl("run", "bench", "repeats=1", *QUICK, code=3)
    trials = {t["params"]["benchmark"].rpartition("::")[2]: t for t in inline.journal()}
    assert {name: t["reason"].split("\n")[0] for name, t in trials.items() if t["status"] != "ok"} == {
        "bench/test_broken.py": "ModuleNotFoundError: No module named 'absent'",
        "test_skipped": "not today",
        "test_wrong": "AssertionError: assert benchmark(int) == 1",
        "test_crash": "the worker exited with code 9",
    }
    assert len(trials) == 12 and len({t["process"] for t in trials.values()}) <= 4
    assert trials["test_parameters[2]"]["metrics"] == {"n": 2}
    assert min(trials[name]["seconds"] for name in ("test_mark_alone", "test_async")) >= 0.002
    assert not any("pycache" in name or "pytest_cache" in name for name in inline.files())


SECRET_TESTS = """
    import os, pytest

    @pytest.fixture
    def token(): return os.environ["API_TOKEN"]

    def connect(key): raise ConnectionError("refused")

    def test_argument(benchmark, token): benchmark(connect, token)
    def test_environment(benchmark): benchmark(lambda: os.environ["UNSET"])
    def test_assert(benchmark, token): assert [token] == ["other"]
    def test_assert_with_message(benchmark): assert not os.environ.get("API_TOKEN"), "is set"

    def test_group(benchmark, token):
        try:
            assert token == "other"
        except AssertionError as error:
            raise ExceptionGroup("several", [error]) from None
"""


@pytest.mark.parametrize("options", ["", "--showlocals --tb=long --full-trace -vv"])
def test_a_failure_stores_no_variable_argument_or_environment(inline, options):
    inline.write("pytest.ini", f"[pytest]\naddopts = {options}")
    inline.write("test_calls.py", SECRET_TESTS)
    inline.write(
        "test_import.py", "import os\nassert not os.environ['API_TOKEN']\ndef test_it(benchmark): pass"
    )
    inline.benchctl("run", ".", "repeats=1", *QUICK, env={"API_TOKEN": "s3cr3t"}, code=3)
    trials = {trial["params"]["benchmark"].rpartition("::")[2]: trial for trial in inline.journal()}
    assert [trial["status"] for trial in trials.values()] == ["failed"] * 6
    assert "s3cr3t" not in str(trials) and "environ({" not in str(trials)
    assert trials["test_argument"]["reason"] == "ConnectionError: refused"
    assert "in connect" in trials["test_argument"]["traceback"]
    assert trials["test_assert"]["reason"] == 'AssertionError: assert [token] == ["other"]'
    assert trials["test_assert_with_message"]["reason"] == "AssertionError: is set"


def test_a_lazy_output_is_timed_as_its_own_tool_would_with_a_notice(inline):
    inline.write("bench/test_it.py", "def test_it(benchmark): benchmark(map, abs, [1])")
    inline.write("bench/lazy.py", "def time_it(): return map(abs, [1])")
    inline.benchctl("run", "bench", "repeats=1", *QUICK)
    assert [(trial["status"], trial["metrics"]) for trial in inline.journal()] == [("ok", {})] * 2
    [notice] = [notice for notice in inline.json("show", "results/a")["notices"] if notice["kind"] == "lazy"]
    assert len(notice["cases"]) == 2


def test_list_names_the_benchmarks_that_k_selects(inline):
    inline.write("test_all.py", TESTS)
    listed = inline.benchctl("list", ".", "-k", "parameters and not [1] or Group").stdout
    assert listed.split() == ["test_all.py::test_parameters[2]", "test_all.py::TestGroup::test_method"]
    assert "no benchmark is selected" in inline.refusal("run", "test_all.py", "-k", "absent")
    assert "cannot read -k" in inline.refusal("run", "test_all.py", "-k", "a and")


def test_both_revisions_run_the_working_trees_tests(inline):
    commit(inline, "library.py", "def work(): return 1")
    commit(inline, "bench/test_it.py", "def test_gone(benchmark): benchmark(int)")
    inline.write("library.py", "def work(): return 2")
    inline.write("bench/test_it.py", "import library\ndef test_new(benchmark): benchmark(library.work)")
    (case,) = inline.json("ab", "bench/", "--a-rev", "main", *BRIEF, "repeats=1")["cases"]
    assert case["params"]["benchmark"] == "bench/test_it.py::test_new"
    assert case["outputs_reason"] == "output is 1 against 2"


def test_inherited_benchmarks_and_asvs_beside_tests_are_found(inline):
    inline.write("benchmarks/base.py", "class Base:\n    def test_it(self, benchmark): benchmark(int)")
    inline.write("benchmarks/test_impl.py", "from base import Base\nclass TestImpl(Base): pass")
    inline.write("benchmarks/sorting.py", "def time_sort(): pass")
    inline.write("tests/helpers.py", "def time_travel(): pass")
    inline.write("tests/test_plain.py", "raise SystemExit")
    assert inline.benchctl("list", ".").stdout.split() == [
        "benchmarks/test_impl.py::TestImpl::test_it",
        "sorting.time_sort",
    ]
