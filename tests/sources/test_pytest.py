"""Suites for pytest-benchmark and pytest-codspeed, under real pytest."""

import pytest
from native import python_without

import benchctl
from support import BRIEF, QUICK, commit, needs_posix, strict_json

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
    listed = inline.benchctl("list", ".")
    assert listed.stdout.split() == ["benchmarks/test_impl.py::TestImpl::test_it", "sorting.time_sort"]
    assert "tests/helpers.py" in listed.stderr and "tests/test_plain.py" in listed.stderr


@pytest.mark.thorough
def test_a_test_that_comes_by_the_fixture_through_a_conftest_above_the_target_is_compared(inline):
    fixture = "import pytest\n@pytest.fixture\ndef timed(benchmark): return benchmark"
    commit(inline, "tests/conftest.py", fixture)
    commit(
        inline, "tests/speed/test_a.py", "def test_kept(timed): timed(int)\ndef test_left(timed): timed(int)"
    )
    result = strict_json(
        inline.benchctl(
            "ab",
            "tests/speed",
            "--a-rev",
            "main",
            *BRIEF,
            "repeats=1",
            "--format",
            "json",
            "--",
            "-k",
            "kept",
        ).stdout
    )
    assert [(case["params"]["benchmark"], case["ratio"] is not None) for case in result["cases"]] == [
        ("tests/speed/test_a.py::test_kept", True)
    ]


SCOPED = """
    import os, pytest

    def note(event):
        with open("events", "a") as file: print(event, file=file)

    @pytest.fixture(scope="module", params=["x", "y"])
    def table(request):
        note(f"up {__name__} {request.param}"); yield; note(f"down {__name__} {request.param}")

    @pytest.mark.parametrize("n", range(3))
    def test_it(benchmark, table, n): benchmark(int)

    class TestGroup:
        @classmethod
        def setup_class(cls): note(f"up {__name__} class")
        @classmethod
        def teardown_class(cls): note(f"down {__name__} class")
        def test_a(self, benchmark): benchmark(int)
        test_b = test_c = test_a
"""


def test_a_process_sets_each_wider_fixture_up_once_whatever_the_order(inline):
    inline.write("pytest.ini", "[pytest]\naddopts = -x -W error -p no:asyncio --cov=. --benchmark-skip")
    for name in ("test_a", "test_b"):
        inline.write(f"{name}.py", SCOPED)
    inline.benchctl("run", ".", "repeats=1", "seed=1", *QUICK)
    assert sorted((inline.path / "events").read_text().splitlines()) == [
        f"{event} {module} {part}"
        for event in ("down", "up")
        for module in ("test_a", "test_b")
        for part in ("class", "x", "y")
    ]


TRAITS = """
    import asyncio, gc, os, socket, sys, time
    import pytest, pytest_asyncio

    @pytest_asyncio.fixture
    async def streams():
        ends = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
        yield ends[0][1], ends[1][0]

    @pytest.mark.asyncio
    async def test_loop(benchmark, streams):
        loop, ran = asyncio.get_running_loop(), []
        async def send():
            streams[0].write(b"x")
            return await streams[1].readexactly(1), asyncio.get_running_loop()
        loop.call_soon(ran.append, 1)
        assert await benchmark(send) == (b"x", loop) and ran == [1]
        assert await send() == (b"x", loop)

    @pytest.mark.timeout(100)
    def test_timeout_ends_with_the_first_call(benchmark):
        import signal
        left = []
        benchmark(lambda: left.append(signal.getitimer(signal.ITIMER_REAL)[0]))
        assert left[0] > 0 and not any(left[1:])

    def test_real_classes(benchmark, pytestconfig):
        benchmark(int)
        assert [type(x).__module__ for x in (benchmark, benchmark.stats)] == [
            "pytest_benchmark.fixture", "pytest_benchmark.stats"
        ]
        assert pytestconfig.getoption("--benchmark-only") and pytestconfig.getoption("--codspeed")

    def test_codspeed(codspeed_benchmark):
        assert codspeed_benchmark(gc.isenabled)
        assert type(codspeed_benchmark).__module__ == "pytest_codspeed.plugin"

    def test_setup_gets_no_arguments(benchmark):
        sizes = []
        benchmark.pedantic(abs, (2,), setup=lambda size=100: sizes.append(size), rounds=2)
        assert set(sizes) == {100}

    def test_one_round(benchmark): benchmark.pedantic([1].pop)

    def test_crash(benchmark):
        print("the cause", file=sys.stderr)
        benchmark(os.abort)
"""


@needs_posix("an interval timer")
def test_the_plugins_the_event_loop_and_the_last_words_are_the_tests_own(inline):
    inline.write("pytest.ini", "[pytest]\naddopts = --benchmark-autosave --benchmark-json=out.json")
    inline.write("test_traits.py", TRAITS)
    done = inline.benchctl("run", ".", "repeats=1", *QUICK, code=3)
    failures = {t["params"]["benchmark"]: t["reason"] for t in inline.journal() if t["status"] != "ok"}
    assert list(failures) == ["test_traits.py::test_crash"] and len(inline.journal()) == 7
    assert "the cause" in failures["test_traits.py::test_crash"]
    assert "--benchmark-json" in done.stderr
    assert {name.partition("/")[0] for name in inline.files()} == {"pytest.ini", "test_traits.py", "results"}


@needs_posix("symbolic links")
def test_the_options_of_absent_plugins_are_taken_and_an_absent_pytest_is_named(inline, tmp_path):
    python = python_without(tmp_path / "bare", "pytest_")
    options = "--cov=pkg --cov-report term -n 2 --benchmark-sort mean --benchmark-size=large"
    inline.write(
        "pytest.ini", f"[pytest]\naddopts = {options}\nrequired_plugins = pytest-benchmark pytest-cov"
    )
    inline.write(
        "conftest.py",
        """
        def pytest_addoption(parser): parser.addoption("--benchmark-size"); parser.addoption("--codspeed")
        def pytest_generate_tests(metafunc):
            metafunc.parametrize("size", [metafunc.config.option.benchmark_size])
        def pytest_benchmark_update_json(output_json): pass
        """,
    )
    inline.write("test_a.py", "def test_it(benchmark, size): pass")
    assert inline.benchctl("list", ".", "--python", python).stdout.split() == ["test_a.py::test_it[large]"]
    python = python_without(tmp_path / "none", "pytest", "_pytest")
    assert "need pytest" in inline.refusal("list", ".", "--python", python)


def test_words_for_pytest_that_cannot_be_used_are_refused(inline):
    inline.write("test_a.py", "def test_it(benchmark): pass")
    inline.write("speed.py", "def bench_it(): pass")
    assert "--absent" in inline.refusal("run", "test_a.py", "--", "--absent")
    assert "repeats=1" in inline.refusal("run", "test_a.py", "--", "repeats=1")
    assert "pytest" in inline.refusal("run", "speed.py:bench_it", "--", "-x")
    assert "pytest" in inline.refusal("run", "speed.py", "--", "-x")


@pytest.mark.thorough
def test_words_for_pytest_are_stored_without_secrets_and_end_a_suggested_command(inline, monkeypatch):
    inline.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--token')")
    inline.write("test_a.py", "def test_it(benchmark): benchmark(map, abs, [])")  # It is never called same.
    sides = ("--a-env", "X=1", "--budget", "1ms", "--threshold", "10000%", "repeats=2", *QUICK)
    printed = inline.benchctl("ab", ".", *sides, "--", "--token=s3cr3t-value")
    (command,) = [line for line in (printed.stdout + printed.stderr).splitlines() if "benchctl ab " in line]
    before, _, after = command.partition(" -- ")
    assert "--budget" in before and "--token" in after and "s3cr3t" not in command
    stored = (inline.path / "results/a/a/run.json").read_text()
    assert "--token" in stored and "s3cr3t" not in stored

    monkeypatch.chdir(inline.path)
    with pytest.raises(ValueError, match="--absent"):
        benchctl.run(".", pytest_args=["--absent"])


def test_a_conftest_that_cannot_be_loaded_stands_for_its_tests(inline):
    inline.write("conftest.py", "import absent")
    inline.write("test_a.py", "def test_it(benchmark): pass")
    inline.benchctl("run", "test_a.py", "repeats=1", *QUICK, code=3)
    assert [(t["params"]["benchmark"], t["reason"].partition(":")[0]) for t in inline.journal()] == [
        ("conftest.py", "ModuleNotFoundError")
    ]
