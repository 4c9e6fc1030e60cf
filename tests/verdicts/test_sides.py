"""More than two sides, and the command that settles what is unclear, on real processes."""

import shlex

import pytest

import benchctl
from support import BRIEF, QUICK, kinds

NAPS = """
    import time
    def nap(ms=1, case=""):
        time.sleep(ms / 1000)
    def slow(): nap(30)
    def broken(): 1 / 0
    def quick(): nap(1)
"""


def test_several_targets_are_ranked_and_a_broken_one_holds_nobody_up(inline):
    inline.write("bench.py", NAPS)
    found = inline.json("ab", "bench.py:slow", "bench.py:broken", "bench.py:quick", *QUICK, code=3)
    assert [(case["side"], case["verdict"]) for case in found["cases"]] == [
        ("bench.py:broken", "failed"),
        ("bench.py:quick", "faster"),
    ]
    assert [entry["best"] for entry in found["ranking"]] == [["bench.py:quick"]]
    stored = inline.json("compare", "results/a")
    assert (stored["cases"], stored["ranking"], stored["warnings"]) == (
        found["cases"],
        found["ranking"],
        found["warnings"],
    )
    assert "best: bench.py:quick" in inline.benchctl("compare", "results/a").stdout


@pytest.mark.thorough
def test_python_has_a_side_for_each_value(inline, monkeypatch):
    inline.write("bench.py", NAPS)
    monkeypatch.chdir(inline.path)
    found = benchctl.ab("bench.py:nap", sides={"ms": [20, 1, 60]}, warmup=0, sampling=0)
    assert [(case.side, case.verdict) for case in found.cases] == [("ms=1", "faster"), ("ms=60", "slower")]
    assert found.ranking[0]["best"] == ["ms=1"]


def test_the_settling_command_covers_only_the_unclear_cases(inline):
    source = """
        import glob, os
        def track_cost(case):
            earlier = sum(len(open(f).readlines()) for f in glob.glob(os.environ.get("JOURNAL_PATH", "")))
            return 1 + earlier**2 * (case != "a")
        track_cost.params = ["a,b=(c) d", "a"]
    """
    inline.write("benchmarks.py", source)
    varying = ("--b-env", f"JOURNAL_PATH={inline.path}/results/a/b/trials.ndjson")
    done = inline.benchctl("ab", "benchmarks.py", *varying, *BRIEF, "repeats=2")
    assert "1 unclear, 1 same" in done.stdout
    pasted = shlex.split(done.stderr.partition("To settle what is unclear: benchctl ")[2])
    (case,) = inline.json(*pasted, "--budget", "1ms")["cases"]
    assert case["params"]["benchmark"].endswith("('a,b=(c) d')")


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        (["--sides", "ms=1"], "two values or more"),
        (["--sides", "ms"], "--sides takes KEY=A,B"),
        (["--sides", "ms=1,2,3", "--a-rev", "main"], "are for two sides"),
        (["--sides", "ms=1,2", "bench.py:slow"], "--sides goes with one"),
        (["--budget", "1s", "--max-time", "1s"], "choose one"),
        (["ms=1,2", "--case", "ms=3"], "no case is selected"),
    ],
)
def test_bad_input_is_refused(inline, typed, said):
    inline.write("bench.py", NAPS)
    assert said in inline.refusal("ab", "bench.py:nap", *typed)


def test_a_very_slow_call_is_made_twice_and_its_interference_check_is_the_only_pair(inline, monkeypatch):
    monkeypatch.setattr("benchctl.engine.tuning.SLOW_CALL_S", 0.1)
    monkeypatch.setattr("benchctl.engine.tuning.MAX_CASE_TIME_S", 0.3)
    inline.write("bench.py", "import time\ndef f(s):\n    open('calls', 'a').write('.')\n    time.sleep(s)")
    found = inline.json("ab", "bench.py:f", "--sides", "s=0.1,0.3", *QUICK)
    assert (inline.path / "calls").read_text() == "...."
    (case,) = found["cases"]
    assert (
        case["a"] >= 0.1
        and case["b"] >= 0.3
        and case["verdict"] == "unclear"
        and kinds(found) == ["paired_across"]
    )
