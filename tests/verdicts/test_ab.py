"""`ab` on real processes. Changes are tenfold sleeps, so that no test hangs on the machine's speed."""

import os
import subprocess
import sys
from itertools import pairwise

import pytest

from support import PLAIN_WORK, commit, git, schema_check

BRIEF = ("--budget", "1ms", "repeats=3", "warmup=0", "sampling=0")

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

USES_LIBRARY = """
    import library

    class Work:
        def setup(self, backend): pass
        def run(self): return library.work()
        def metrics(self, output): return {"output": output}
"""


def outputs(project, folder="results/a"):
    return [{trial["metrics"]["output"] for trial in project.journal(f"{folder}/{side}")} for side in "ab"]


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
    timed = PLAIN_WORK.replace("backend): pass", "backend): import time; self.x = time.monotonic()")
    inline.suite(timed)
    inline.benchctl("ab", "suite=demo", *BRIEF, "repeats=5")
    pairs = list(zip(inline.journal("results/a/a"), inline.journal("results/a/b"), strict=True))
    assert [a["pair"].partition("-")[2] for a, _ in pairs] == ["0/0", "0/1", "1/0", "1/1", "2/0", "2/1"]
    is_a_first = [a["metrics"]["output"] < b["metrics"]["output"] for a, b in pairs]
    assert is_a_first[::2] == is_a_first[1::2]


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
    typed = ("bench.py:old", "bench.py:new", "x=0,1", *BRIEF, "repeats=1", "--fail-on-regression")
    assert [case["verdict"] for case in inline.json("ab", *typed)["cases"]] == ["failed", "unclear"]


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
        (["resume=true"], "ab cannot resume"),
        (["--budget", "soon"], "--budget takes a positive time"),
        (["--a-python", "./nowhere"], "no interpreter at ./nowhere"),
        (["--a-rev", "main"], "not a git repository"),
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
    inline.benchctl("ab", "suite=demo", "--a-python", tmp_path / "bare/bin/python", *BRIEF, "repeats=1")
    assert outputs(inline) == [{str(tmp_path / "bare")}, {sys.prefix}]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_revisions_give_the_code_and_the_working_tree_gives_the_workload(inline, tmp_path):
    commit(inline, "demo.py", "raise SystemExit('an old workload')")
    for version in ("first", "second"):
        commit(inline, "library.py", f"def work(): return {version!r}")
    inline.write("library.py", "def work(): return 'uncommitted'")
    inline.suite(USES_LIBRARY)
    before = contents(inline.path)
    brief = (*BRIEF, "repeats=1")
    found = inline.json("ab", "suite=demo", "--a-rev", "HEAD~", f"out={tmp_path}/one", *brief)
    inline.benchctl("ab", "suite=demo", "--a-rev", "HEAD~", "--b-rev", "main", f"out={tmp_path}/two", *brief)
    assert outputs(inline, tmp_path / "one") == [{"first"}, {"uncommitted"}]
    assert outputs(inline, tmp_path / "two") == [{"first"}, {"second"}]
    assert contents(inline.path) == before
    assert not any("same code" in warning for warning in found["warnings"])


def test_each_side_is_built_in_a_copy_and_runs_there(inline):
    commit(inline, "source.txt", "old")
    inline.write("source.txt", "new")
    inline.suite(PLAIN_WORK.replace("return self.x", "return open('built.txt').read()"))
    build = "git rev-parse HEAD && cp source.txt built.txt"
    inline.benchctl("ab", "suite=demo", "--a-rev", "HEAD", "--build", build, *BRIEF, "repeats=1")
    assert outputs(inline) == [{"old"}, {"new"}]
    assert not (inline.path / "built.txt").exists()
    failed = inline.benchctl("ab", "suite=demo", "--a-rev", "HEAD", "--build", "exit 7", code=2)
    assert "--build failed for A with exit code 7" in failed.stderr


def test_a_submodule_is_at_the_commit_that_the_revision_names(inline, tmp_path):
    inner = type(inline)(tmp_path / "inner")
    commit(inner, "__init__.py", "def work(): return 'old'")
    commit(inline, "README", "")
    git(inline.path, "submodule", "add", "-q", inner.path, "library")
    git(inline.path, "commit", "-qm", "add the library")
    commit(type(inline)(inline.path / "library"), "__init__.py", "def work(): return 'new'")
    inline.suite(USES_LIBRARY)
    inline.benchctl("ab", "suite=demo", "--a-rev", "HEAD", "--build", "true", *BRIEF, "repeats=1")
    assert outputs(inline) == [{"old"}, {"new"}]


@pytest.mark.parametrize(
    ("place", "said"), [("project/src", "from the other tree"), ("site-packages", "an installed copy")]
)
def test_a_side_that_imports_the_other_sides_code_is_refused(inline, tmp_path, place, said):
    commit(inline, "src/library.py", "def work(): return 'old'")
    inline.write("src/library.py", "def work(): return 'new'")
    inline.write(tmp_path / "site-packages/library.py", "def work(): return 'new'")
    # As an editable install's .pth file does. The import is a late one, which planning cannot see.
    inline.write(
        tmp_path / "site/sitecustomize.py", f"import sys; sys.path.append({str(tmp_path / place)!r})"
    )
    inline.suite(
        USES_LIBRARY.replace("import library", "").replace("library.work", "__import__('library').work")
    )
    arguments = ("ab", "suite=demo", "--a-rev", "HEAD", *BRIEF, "repeats=1")
    refused = inline.benchctl(*arguments, env={"PYTHONPATH": str(tmp_path / "site")}, code=2)
    assert said in refused.stderr and "compare that code with itself" in refused.stderr
    assert not (inline.path / "results").exists()
    inline.benchctl(*arguments, env={"PYTHONPATH": os.pathsep.join(["src", str(tmp_path / "site")])})
    assert outputs(inline) == [{"old"}, {"new"}]


def test_code_under_test_inside_the_workloads_file_is_warned_of(inline):
    commit(inline, "demo.py", PLAIN_WORK)
    inline.suite(PLAIN_WORK)
    found = inline.json("ab", "suite=demo", "--a-rev", "HEAD", *BRIEF, "repeats=1")
    assert found["warnings"][0].startswith("A imported nothing from its revision")


def test_a_workload_that_the_old_revision_cannot_import_compares_nothing(inline):
    commit(inline, "README", "")
    inline.write("library.py", "def work(): return 1")
    inline.suite(USES_LIBRARY)
    found = inline.json(
        "ab", "suite=demo", "--a-rev", "HEAD", "--fail-on-regression", *BRIEF, "repeats=1", code=2
    )
    assert "No module named 'library'" in found["cases"][0]["reason"]
    assert "every case failed on a side, so nothing was compared" in found["warnings"]


@pytest.mark.parametrize("revision", ["origin/old", "old", "HEAD~1", "full hash", "short hash"])
def test_a_shallow_clone_gets_a_command_that_fetches_the_revision(inline, tmp_path, revision):
    origin = type(inline)(tmp_path / "origin")
    commit(origin, "library.py", "def work(): return 'old'")
    git(origin.path, "branch", "old")
    commit(origin, "library.py", "def work(): return 'new'")
    old = git(origin.path, "rev-parse", "old").strip()
    revision = {"full hash": old, "short hash": old[:8]}.get(revision, revision)
    git(tmp_path, "clone", "-q", "--depth=1", origin.path.as_uri(), inline.path)
    inline.suite(USES_LIBRARY)
    arguments = ("ab", "suite=demo", "--a-rev", revision, *BRIEF, "repeats=1")
    command = inline.refusal(*arguments).partition("fetch it with: ")[2]
    subprocess.run(command, shell=True, cwd=inline.path, check=True, capture_output=True)
    inline.benchctl(*arguments)
    assert outputs(inline) == [{"old"}, {"new"}]


def test_doctor_reports_backends_noise_and_resolution(inline, monkeypatch):
    monkeypatch.setattr(
        "benchctl.engine.survey.backend_targets", lambda: {"cpu": "benchctl.backends.cpu:CpuBackend"}
    )
    printed = inline.benchctl("doctor", "--budget", "1ms").stdout
    assert "cpu      cpu" in printed and "between processes" in printed
    assert "(5 process pairs), benchctl ab resolves a change of " in printed
    assert inline.files() == set()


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


def test_the_timeout_is_for_all_of_a_sides_turns_together(inline):
    inline.suite(SLEEPER, grid={"ms": 1})
    typed = ("suite=demo", "--b", "suite.grid.ms=100", *BRIEF, "repeats=1", "sampling=2", "timeout=1.5")
    (case,) = inline.json("ab", *typed, code=3)["cases"]
    assert case["reason"] == "in B: timed out after 1.5 s; raise timeout= if it needs longer"
