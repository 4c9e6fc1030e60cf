"""More than two sides, and the command that settles what is unclear, on real processes."""

import shlex

import pytest

import benchctl
from support import BRIEF, QUICK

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


def test_python_has_a_side_for_each_value(inline, monkeypatch):
    inline.write("bench.py", NAPS)
    monkeypatch.chdir(inline.path)
    found = benchctl.ab("bench.py:nap", sides={"ms": [20, 1, 60]}, warmup=0, sampling=0)
    assert [(case.side, case.verdict) for case in found.cases] == [("ms=1", "faster"), ("ms=60", "slower")]
    assert found.ranking[0]["best"] == ["ms=1"]


def test_the_settling_command_covers_only_the_unclear_cases(inline):
    inline.write("bench.py", "import os\ndef f(case): assert case == 'a,b=c' or 'OLD' not in os.environ")
    typed = (
        "bench.py:f",
        "case='a,b=c',a",
        "--a-env",
        "OLD=1",
        *BRIEF,
        "repeats=2",
        "--threshold",
        "0.0001%",
    )
    done = inline.benchctl("ab", *typed)
    pasted = shlex.split(done.stderr.partition("To settle what is unclear: benchctl ")[2])
    assert [case["params"]["case"] for case in inline.json(*pasted, "--budget", "1ms")["cases"]] == ["a,b=c"]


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
