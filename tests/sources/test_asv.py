"""Suites for asv, and files of plain functions."""

from support import BRIEF, QUICK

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
    result = inline.json(
        "ab", "benchmarks.py", "--b-env", "BREAK=1", *BRIEF, "repeats=1", "--fail-on-regression", code=1
    )
    assert [case["reason"] for case in result["cases"]] == ["in B: AssertionError"] * 2
