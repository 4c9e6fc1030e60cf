"""`ab` on real processes. Changes are tenfold sleeps, so that no test hangs on the machine's speed."""

import shutil
import subprocess
import sys
from itertools import pairwise

import pytest

from support import BRIEF, PLAIN_WORK, outputs, schema_check

SLEEPER = """
    import time
    from dataclasses import dataclass

    @dataclass
    class Work:
        ms: int
        x: int = 1

        def setup(self, backend): pass
        def run(self):
            if self.ms < 0:
                raise ValueError("a negative sleep")
            time.sleep(self.ms / 1000)
"""


def test_both_sides_are_saved_and_compare_gives_the_same_verdict(inline):
    inline.suite(SLEEPER, grid={"ms": 1, "x": [1, 2]})
    sides = ("--a", "suite.grid.ms=2", "--b", "suite.grid.ms=40")
    measured = inline.json("ab", "suite=demo", *sides, *BRIEF, "repeats=6", "--fail-on-regression", code=1)
    assert [(case["verdict"], case["pairs"]) for case in measured["cases"]] == [("slower", 6)] * 2
    assert inline.json("compare", "results/a/a", "results/a/b")["cases"] == measured["cases"]
    trials = inline.journal("results/a/a") + inline.journal("results/a/b")
    assert len({trial["process"] for trial in trials}) == 24
    for trial in trials:
        schema_check(trial, "benchctl/storage/schemas/trial.schema.json")
    assert "already holds results" in inline.refusal("ab", "suite=demo", "out=results/a")


def test_the_sides_take_turns_in_blocks_and_never_overlap(inline):
    source = """
        import time
        class Work:
            def __init__(self, side): self.side, self.calls = side, []
            def setup(self, backend): pass
            def run(self):
                start = time.monotonic()
                time.sleep(0.001)
                self.calls.append((start, time.monotonic(), self.side))
            def metrics(self, output): return {"calls": self.calls}
    """
    inline.suite(source, grid={"side": "B"})
    inline.benchctl(
        "ab", "suite=demo", "--a", "suite.grid.side=A", *BRIEF, "repeats=2", "sampling=0.05", "seed=3"
    )
    blocks = set()
    for pair in zip(inline.journal("results/a/a"), inline.journal("results/a/b"), strict=True):
        calls = sorted(call for trial in pair for call in trial["metrics"]["calls"][-len(trial["samples"]) :])
        assert all(earlier[1] <= later[0] for earlier, later in pairwise(calls))
        order = "".join(side for *_, side in calls)
        blocks |= {order[start : start + 4] for start in range(0, len(order), 4)}
    assert blocks <= {"ABBA", "BAAB"} and blocks


def test_cheap_pairs_are_mirrored_and_set_up_in_the_same_order(inline, monkeypatch):
    monkeypatch.setattr("benchctl.engine.tuning.FEWEST_PAIRS_TO_MIRROR", 0)
    monkeypatch.setattr("benchctl.engine.tuning.LEAST_BYTES_TO_MIRROR", 0)
    timed = PLAIN_WORK.replace("backend): pass", "backend): import time; self.x = time.monotonic()")
    inline.suite(timed)
    inline.benchctl("ab", "suite=demo", *BRIEF, "repeats=5")
    pairs = list(zip(inline.journal("results/a/a"), inline.journal("results/a/b"), strict=True))
    assert [a["pair"].partition("-")[2] for a, _ in pairs] == ["0/0", "0/1", "1/0", "1/1", "2/0", "2/1"]
    is_a_first = [a["metrics"]["output"] < b["metrics"]["output"] for a, b in pairs]
    assert is_a_first[::2] == is_a_first[1::2]


@pytest.mark.thorough
def test_a_background_thread_of_one_side_is_stopped_during_the_others_turn(inline):
    source = """
        import threading, time
        class Work:
            def __init__(self, side): self.side, self.times, self.on = side, [], True
            def setup(self, backend):
                if self.side == "A":
                    threading.Thread(target=self.spin).start()
            def spin(self):
                while self.on:
                    sum(range(50_000))
                    self.times.append(time.monotonic())
            def run(self):
                start = time.monotonic()
                time.sleep(0.06)
                if self.side == "B":
                    self.times.append((start + 0.04, time.monotonic()))
            def metrics(self, output): return {"times": self.times}
            def teardown(self): self.on = False
    """
    inline.suite(source, grid={"side": "B"})
    inline.benchctl("ab", "suite=demo", "--a", "suite.grid.side=A", *BRIEF, "repeats=1")
    (ticks,), (calls,) = ([t["metrics"]["times"] for t in inline.journal(f"results/a/{s}")] for s in "ab")
    assert ticks and not any(start < tick < end for tick in ticks for start, end in calls[-2:])


@pytest.mark.parametrize(
    ("broken", "gate", "code"), [("--a", True, 2), ("--a", False, 2), ("--b", True, 1), ("--b", False, 3)]
)
def test_a_case_that_fails_on_one_side(inline, broken, gate, code):
    inline.suite(SLEEPER, grid={"ms": 1})
    flags = ["--fail-on-regression"] * gate
    (case,) = inline.json(
        "ab", "suite=demo", broken, "suite.grid.ms=-1", *BRIEF, "repeats=1", *flags, code=code
    )["cases"]
    assert case["verdict"] == "failed"
    assert case["reason"] == f"in {broken[-1].upper()}: ValueError: a negative sleep (in run)"


def test_a_case_that_fails_only_in_a_passes_the_gate_beside_one_that_is_compared(inline):
    inline.write("bench.py", "def old(x): 1 / x\ndef new(x): pass")
    typed = ("bench.py:old", "bench.py:new", "x=0,1", *BRIEF, "--threshold=100000%", "--fail-on-regression")
    assert inline.json("ab", *typed)["counts"]["failed in A"] == 1


def test_a_crash_in_mid_turn_costs_that_side_only(inline):
    source = """
        import os, time
        class Work:
            def __init__(self, last): self.left = last
            def setup(self, backend): pass
            def run(self):
                time.sleep(0.001)
                self.left -= 1
                if not self.left: os._exit(22)
    """
    inline.suite(source, grid={"last": -1})
    inline.benchctl("ab", "suite=demo", "--b", "suite.grid.last=4", *BRIEF, "repeats=1", code=3)
    assert [trial["status"] for trial in inline.journal("results/a/a")] == ["ok"]
    assert "code 22" in inline.journal("results/a/b")[0]["reason"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--a", "suite.grid.x=1"], "give each side one value"),
        (["--a", "suite.grid.y=1"], "unknown axis 'y'"),
        (["--a", "out=here"], "holds for both sides"),
        (["resume=true"], "resume=true needs out="),
        (["--budget", "soon"], "--budget takes a positive time"),
        (["--a-python", "./nowhere"], "no interpreter at ./nowhere"),
        (["--a-rev", "main"], "not a git repository" if shutil.which("git") else "revisions need git"),
    ],
)
def test_bad_input_is_refused(inline, arguments, said):
    inline.suite(PLAIN_WORK, grid={"x": [1, 2]})
    assert said in inline.refusal("ab", "suite=demo", *arguments)


def test_the_device_is_locked_while_the_sides_take_turns(inline):
    source = """
        import os, filelock
        class Work:
            def setup(self, backend): pass
            def run(self): pass
            def metrics(self, output):
                try:
                    with filelock.FileLock(os.environ["BENCHCTL_LOCK_DIR"] + "/cpu.lock", timeout=0):
                        return {"output": "free"}
                except filelock.Timeout:
                    return {"output": "held"}
    """
    inline.suite(source)
    inline.benchctl("ab", "suite=demo", *BRIEF, "repeats=1")
    assert outputs(inline) == [{"held"}, {"held"}]


def test_a_side_can_be_an_interpreter_without_benchctl(inline, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    inline.suite(PLAIN_WORK.replace("return self.x", "import sys; return sys.prefix"))
    python = tmp_path / "bare" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    inline.benchctl("ab", "suite=demo", "--a-python", python, *BRIEF, "repeats=1")
    assert outputs(inline) == [{str(tmp_path / "bare")}, {sys.prefix}]


def test_doctor_reports_backends_noise_and_resolution(inline, monkeypatch):
    monkeypatch.setattr(
        "benchctl.engine.survey.backend_targets", lambda: {"cpu": "benchctl.backends.cpu:CpuBackend"}
    )
    printed = inline.benchctl("doctor", "--budget", "1ms").stdout
    assert "cpu      cpu" in printed and "between processes" in printed
    assert "(5 pairs of processes), benchctl ab finds a change of " in printed
    assert inline.files() == set()


def test_each_side_is_set_up_first_in_one_of_every_two_pairs(inline):
    inline.write("bench.py", "def idle(): pass")
    inline.benchctl("ab", "bench.py:idle", *BRIEF, "repeats=6", "out=both")
    a, b = ([trial["turns"]["position"] for trial in inline.journal(f"both/{side}")] for side in "ab")
    assert [sorted(a[at : at + 2]) for at in (0, 2, 4)] == [[0, 1]] * 3
    assert b == [1 - position for position in a]


@pytest.mark.thorough
def test_the_seed_fixes_the_order_of_cases_and_of_sides_whatever_the_clock_says(inline):
    source = """
        import os, time
        class Work:
            def __init__(self, x, side): self.name = f"{x}{side}"
            def setup(self, backend): self.began = time.monotonic()
            def run(self): time.sleep(0.001)
            def metrics(self, output): return {"began": self.began, "name": self.name}
    """
    inline.suite(source, grid={"x": [1, 2, 3], "side": "B"}, isolation="round")

    def order(seed, sampling):
        typed = ("suite=demo", "--a", "suite.grid.side=A", *BRIEF, f"seed={seed}", f"sampling={sampling}")
        inline.benchctl("ab", *typed, f"out={seed}-{sampling}")
        found = [trial["metrics"] for side in "ab" for trial in inline.journal(f"{seed}-{sampling}/{side}")]
        return [metrics["name"] for metrics in sorted(found, key=lambda metrics: metrics["began"])]

    assert order(1, 0) == order(1, 0.02) != order(2, 0)


@pytest.mark.thorough
def test_the_timeout_is_for_all_of_a_sides_turns_together(inline):
    inline.suite(SLEEPER, grid={"ms": 1})
    typed = ("suite=demo", "--b", "suite.grid.ms=100", *BRIEF, "repeats=1", "sampling=2", "timeout=1.5")
    (case,) = inline.json("ab", *typed, code=3)["cases"]
    assert case["reason"] == "in B: timed out after 1.5 s; raise timeout= if it needs longer"
