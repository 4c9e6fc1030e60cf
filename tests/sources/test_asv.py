"""Suites for asv, and files of plain functions."""

import pytest
from native import python_without

from benchctl.common.limits import CASES
from benchctl.engine.launch.open_trial import OpenTrial
from support import BRIEF, QUICK, kinds, needs_posix

SUITE = """
    import os, time

    def setup(*_): os.environ["LEVELS"] = "module"

    class Lists:
        params, param_names = [[1, 2], ["a"]], ["n", "letter"]
        def setup(self, n, letter):
            if n == 2:
                raise NotImplementedError
            assert os.environ["LEVELS"] == "module"
            self.items = [n]
        def time_pop(self, n, letter): self.items.pop()

    class Cached:
        def setup_cache(self):
            with open(os.environ["NOTES"], "a") as notes: notes.write("once")
            return 7
        def track_value(self, cached): return cached
        def track_twice(self, cached): return 2 * cached

    def mem_list(): return [0] * 100_000
    def peakmem_block(): return len(b"x" * 100_000_000)
    def timeraw_sleep(): return "time.sleep(0.02)", "import time"
    def time_wrong(): 1 / 0
"""


def test_every_kind_of_benchmark_runs(inline, tmp_path):
    inline.write("benchmarks/__init__.py", "")
    inline.write("benchmarks/kinds.py", SUITE)
    inline.benchctl("run", "benchmarks", "repeats=2", *QUICK, env={"NOTES": str(tmp_path / "notes")}, code=3)
    trials = {trial["params"]["benchmark"].removeprefix("kinds."): trial for trial in inline.journal()}
    assert {name: trial["status"] for name, trial in trials.items() if trial["status"] != "ok"} == {
        "Lists.time_pop(2, 'a')": "skipped",
        "time_wrong": "failed",
    }
    assert "Lists.time_pop(1, 'a')" in trials and (tmp_path / "notes").read_text() == "once"
    assert [trials[f"Cached.track_{name}"]["metrics"] for name in ("value", "twice")] == [
        {"value": 7},
        {"value": 14},
    ]
    assert 800_000 < trials["mem_list"]["metrics"]["memory_bytes"] < 801_000
    assert trials["peakmem_block"]["metrics"]["memory_bytes"] > 100e6
    assert trials["timeraw_sleep"]["seconds"] >= 0.02
    assert trials["timeraw_sleep"]["timer_method"] == "timeit in a new interpreter"


def test_a_tracked_value_is_what_is_compared(inline):
    inline.write("benchmarks.py", "import os\ndef track_count(): return int(os.environ['COUNT'])")
    sides = ("--a-env", "COUNT=10", "--b-env", "COUNT=30")
    (case,) = inline.json("ab", "benchmarks.py", *sides, *BRIEF, "--fail-on-regression", code=1)["cases"]
    assert (case["metric"], case["a"], case["b"], case["verdict"]) == ("value", 10, 30, "slower")
    assert " 30" in inline.benchctl("show", "results/a/b").stdout


def test_plain_functions_take_the_axes_that_they_name(inline):
    inline.write("speed.py", "def bench_sized(n): pass\ndef bench_fixed(): pass\ndef helper(): 1 / 0")
    inline.benchctl("run", "speed.py", "n=1,2", "repeats=1", *QUICK)
    points = {(trial["params"]["benchmark"], trial["params"].get("n")) for trial in inline.journal()}
    assert points == {
        ("speed.py:bench_sized", 1),
        ("speed.py:bench_sized", 2),
        ("speed.py:bench_fixed", None),
    }
    assert "unknown argument of these benchmarks 'm'" in inline.refusal("run", "speed.py", "m=1")
    inline.write("empty/notes.py", "")
    assert "there is no benchmark in empty" in inline.refusal("run", "empty")


def test_a_file_that_only_b_cannot_import_fails_each_of_its_benchmarks(inline):
    inline.write(
        "benchmarks.py", "import os\nassert 'BREAK' not in os.environ\ndef time_a(): pass\ndef time_b(): pass"
    )
    sides = ("--b-env", "BREAK=1", "-k", "time_")  # A selection must not make a mere warning of it.
    result = inline.json("ab", "benchmarks.py", *sides, *BRIEF, "repeats=1", "--fail-on-regression", code=1)
    assert [case["reason"] for case in result["cases"]] == ["in B: AssertionError"] * 2


VALUES = """
    import os
    from .helpers import bench_rows

    calls = []
    def track_calls(): calls.append(1); return len(calls)
    def track_calls_too(): calls.append(1); return len(calls)
    def track_samples(): return {"samples": [1, 2, 6], "number": 1}
    def track_nan(): return float("nan")
    def track_config(): return int(os.path.samefile(os.environ["ASV_CONF_DIR"], os.environ["PROJECT"]))

    async def time_async(): await __import__("asyncio").sleep(0.002)

    def time_too_long(): __import__("time").sleep(60)
    time_too_long.timeout = 0.05

    class _Table:
        def setup_cache(self): return self.rows
        def track_rows(self, rows): return rows
    class Few(_Table): rows = 1
    class Many(_Table): rows = 100
"""


def test_a_suite_gets_asvs_values_variables_and_timeouts_and_its_helpers_are_not_timed(inline):
    inline.write("benchmarks/__init__.py", "")
    inline.write("benchmarks/helpers.py", "def bench_rows(n): pass")
    inline.write("benchmarks/values.py", VALUES)
    inline.write("benchmarks/dist/__init__.py", "")
    inline.write("benchmarks/dist/rank_test.py", "def track_rank(): return 3")
    variables = {"PROJECT": str(inline.path)}
    done = inline.benchctl("run", "benchmarks", "repeats=1", *QUICK, env=variables, code=3)
    trials = {trial["params"]["benchmark"].removeprefix("values."): trial for trial in inline.journal()}
    assert {
        name: t["metrics"].get("value") if t["status"] == "ok" else t["status"] for name, t in trials.items()
    } == {
        "track_calls": 1,
        "track_calls_too": 1,
        "track_samples": 2,
        "track_nan": "skipped",
        "track_config": 1,
        "time_async": None,
        "time_too_long": "failed",
        "Few.track_rows": 1,
        "Many.track_rows": 1,
        "dist.rank_test.track_rank": 3,
    }
    assert trials["time_async"]["seconds"] >= 0.002 and trials["time_too_long"]["timeout_s"] == 0.05
    assert "bench_rows" in done.stderr

    # The cache is still the first class's when that class is left out.
    inline.benchctl("run", "benchmarks", "-k", "Many", "repeats=1", *QUICK)
    assert [trial["metrics"] for trial in inline.journal("results/b")] == [{"value": 1}]
    assert inline.benchctl("list", "benchmarks/helpers.py").stdout.split() == [
        "benchmarks/helpers.py:bench_rows"
    ]


def test_a_chosen_timeout_replaces_a_benchmarks_own_and_a_long_own_one_replaces_the_default(
    inline, monkeypatch
):
    inline.write("naps.py", "def time_it(): __import__('time').sleep(0.02)\ntime_it.timeout = 0.001")
    inline.benchctl("run", "naps.py", "repeats=1", "timeout=200", *QUICK)

    limits, real = [], OpenTrial.__init__
    monkeypatch.setattr(
        OpenTrial, "__init__", lambda self, *terms: limits.append(terms[1]) or real(self, *terms)
    )
    inline.write("naps.py", "def time_it(): pass\ntime_it.timeout = 7200")
    inline.benchctl("run", "naps.py", "repeats=1", *QUICK)
    assert limits and min(limits) >= 7200


def test_a_file_that_cannot_be_loaded_is_a_warning_once_others_are_selected(inline):
    inline.write("benchmarks/good.py", "def time_good(): pass")
    inline.write("benchmarks/other.py", "import absent\ndef time_other(): pass")
    inline.benchctl("run", "benchmarks", "-k", "time_good", "repeats=1", *QUICK)
    assert "file_unread" in kinds(inline.json("show", "results/a"))
    inline.benchctl("run", "benchmarks", "-k", "time_other", "repeats=1", *QUICK, code=3)


def test_a_grid_beyond_the_limit_is_refused_before_it_is_expanded(inline):
    inline.write("benchmarks.py", "def time_it(*point): pass\ntime_it.params = [list(range(1000))] * 4")
    assert f"{CASES:,}" in inline.refusal("run", "benchmarks.py")


COSTLY = """
    import os, time

    class Costly:
        def setup(self):
            with open(os.environ["SET_UPS"], "a") as file: file.write("x")
            time.sleep({set_up_s})
        def time_it(self): time.sleep(float(os.environ.get("CALL_S", 0)))
"""


def test_a_costly_set_up_is_made_twice_in_a_trial_and_is_warned_of(inline, tmp_path):
    inline.write("benchmarks.py", COSTLY.format(set_up_s=0.3))
    inline.benchctl("run", "benchmarks.py", "repeats=1", env={"SET_UPS": str(tmp_path / "count")})
    assert (tmp_path / "count").read_text() == "xx"
    assert "costly_set_up" in kinds(inline.json("show", "results/a"))


@pytest.mark.thorough
def test_a_case_that_stays_unclear_gets_at_most_thirty_costly_set_ups(inline, tmp_path):
    """The value is beyond the threshold and never certain, which would otherwise earn the case more time."""
    noisy = (
        COSTLY.replace('float(os.environ.get("CALL_S", 0))', "self.call_s()")
        + """
        def call_s(self):
            is_odd = os.path.getsize(os.environ["SET_UPS"]) // 2 % 2
            return 0.03 if os.environ["SIDE"] == "a" else 0.15 if is_odd else 0.015
    """
    )
    inline.write("benchmarks.py", noisy.format(set_up_s=1))
    sides = [
        f"--{side}-env={name}" for side in "ab" for name in (f"SIDE={side}", f"SET_UPS={tmp_path / side}")
    ]
    inline.benchctl("ab", "benchmarks.py", *sides)
    assert 20 <= sum(len((tmp_path / side).read_text()) for side in "ab") <= 30


@needs_posix("symbolic links")
def test_an_installed_package_wins_over_an_unbuilt_one_and_asv_runner_is_benchctls(inline, tmp_path):
    python = python_without(tmp_path / "env", "asv_runner")
    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    for name, text in (("built", "SIZE = 7"), ("asv_runner", "raise ImportError('too old')")):
        (packages / name).mkdir()
        (packages / name / "__init__.py").write_text(text)
    inline.write("built/__init__.py", "from ._compiled import SIZE")
    inline.write("uninstalled.py", "SIZE = 1")
    inline.write("benchmarks/__init__.py", "")
    inline.write(
        "benchmarks/a.py", "import built, uninstalled\ndef track_it(): return built.SIZE + uninstalled.SIZE"
    )
    inline.benchctl("run", "benchmarks", "--python", python, "repeats=1", *QUICK)
    assert [trial["metrics"] for trial in inline.journal()] == [{"value": 8}]


def test_a_declared_suite_is_asvs_alone_and_has_asvs_names(inline):
    inline.write("asv.conf.json", '{"benchmark_dir": "library/speed", /* A comment. */}')
    inline.write("conftest.py", "import absent")
    inline.write("library/__init__.py", "def time_ago(then): pass")
    inline.write("library/speed/__init__.py", "")
    inline.write("library/speed/t_test.py", "def time_it(): pass")
    listed = inline.benchctl("list", ".")
    assert listed.stdout.split() == ["t_test.time_it"] and "conftest.py" not in listed.stderr
