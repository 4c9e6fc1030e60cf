"""Cases side by side, and pairs that start in waves."""

import os
import sys
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest

from benchctl import Run
from benchctl.analysis.comparison import compare
from benchctl.analysis.gate import gate_failures
from benchctl.engine import machine
from benchctl.spec.criteria import Criteria
from support import BRIEF, made_trials

needs_cores = pytest.mark.skipif(
    len(machine.physical_cores()) < 2, reason="needs two cores that can be assigned"
)
WORK = """
    import os, subprocess, sys, threading, time

    def spin(seconds):
        until = time.thread_time() + seconds
        while time.thread_time() < until: pass

    class Work:
        def __init__(self, kind, side): self.kind, self.is_b = kind, side == "b"
        def setup(self, backend):
            self.cores = sorted(os.sched_getaffinity(0))
            self.is_crowded = len(self.cores) < int(os.environ["ALL_CORES"])
            if self.kind == "clashes" and self.is_b and self.is_crowded: raise OSError("the port is in use")
        def run(self):
            is_slow = self.is_b and (self.kind == "slower" or (self.kind == "disturbed" and self.is_crowded))
            if self.kind == "threads":
                (thread := threading.Thread(target=spin, args=[0.001])).start(); thread.join()
            elif self.kind == "children": subprocess.run(["true"])
            else: spin(0.0008 if is_slow else 0.0002)
        def metrics(self, output): return {"cores": str(self.cores)}
"""
SIDES = ("w.py:Work", "--a=side=a", "--b=side=b", "--threshold=50%")


@pytest.fixture
def work(inline, monkeypatch):
    monkeypatch.setenv("ALL_CORES", str(len(os.sched_getaffinity(0))))
    inline.write("w.py", WORK)
    return inline


def by_kind(project, folder="results/a/b"):
    trials = {}
    for trial in project.journal(folder):
        trials.setdefault(trial["params"]["kind"], []).append(trial)
    return trials


@needs_cores
@pytest.mark.thorough
def test_jobs_have_cores_of_their_own_and_what_they_find_is_confirmed_alone(work):
    kinds = ["one", "two", "slower", "disturbed", "clashes", "threads", "children"]
    done = work.benchctl("ab", *SIDES, f"kind={','.join(kinds)}", "--jobs=2")
    assert "failed" not in done.stderr
    verdicts = {
        case["params"]["kind"]: case["verdict"] for case in work.json("compare", "results/a")["cases"]
    }
    assert {kind for kind in kinds if verdicts[kind] not in ("same", "unclear")} == {"slower"}

    trials = by_kind(work)
    company = {kind: {trial.get("jobs") for trial in own} for kind, own in trials.items()}
    assert company["one"] == company["two"] == {2}
    assert company["slower"] == company["disturbed"] == {2, None}
    assert company["clashes"] == company["threads"] == company["children"] == {None}
    one, two = ({trial["metrics"]["cores"] for trial in trials[kind]} for kind in ("one", "two"))
    assert len(one) == len(two) == 1 and set(eval(*one)).isdisjoint(eval(*two))
    ends_s = [t["started_s"] + t["duration_s"] for own in trials.values() for t in own if t.get("jobs")]
    alone_s = [t["started_s"] for own in trials.values() for t in own if not t.get("jobs")]
    assert max(ends_s) < min(alone_s)


@needs_cores
@pytest.mark.thorough
def test_a_comparison_in_jobs_resumes_with_its_stored_pairs(work):
    work.benchctl("ab", *SIDES, "kind=one,two", "--jobs=auto", *BRIEF)
    for side in "ab":
        journal, manifest = (work.path / "results/a" / side / name for name in ("trials.ndjson", "run.json"))
        journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:3]))
        manifest.write_text(manifest.read_text().replace('"complete": true', '"complete": false'))
    kept = work.journal("results/a/b")
    work.benchctl("ab", "resume=true", "out=results/a")
    in_company = [trial for trial in work.journal("results/a/b") if trial.get("jobs")]
    assert in_company[:3] == kept and Counter(t["params"]["kind"] for t in in_company) == {"one": 3, "two": 3}


@needs_cores
@pytest.mark.thorough
def test_a_failure_that_only_company_causes_stops_nothing(work):
    cases = work.json("ab", *SIDES, "kind=clashes,one,two,three", "--jobs=2", *BRIEF, "fail_fast=true")[
        "cases"
    ]
    assert [case["pairs"] >= 3 for case in cases] == [True] * 4


@needs_cores
def test_there_are_no_more_jobs_than_memory_for_them(work, monkeypatch):
    monkeypatch.setattr(machine, "free_memory_bytes", lambda: 50_000_000)
    work.benchctl("ab", *SIDES, "kind=one,two", "--jobs=2", *BRIEF, "repeats=1")
    assert not any(trial.get("jobs") for trial in work.journal("results/a/b"))


@pytest.mark.parametrize("count", ["0", "-1", "many", "1.5"])
def test_a_bad_number_of_jobs_is_refused(inline, count):
    inline.write("w.py", WORK)
    assert "--jobs takes" in inline.refusal("ab", *SIDES, "kind=one", f"--jobs={count}")


def test_slower_in_company_is_no_verdict_and_does_not_pass_the_gate():
    def side(time_s):
        trials = made_trials([time_s * (1 + number / 1000) for number in range(5)], fields={"jobs": 2})
        return Run(trials=[replace(trial, pair=trial.process) for trial in trials])

    comparison = compare(side(1), side(1.2))
    assert comparison.outcomes[0].verdict == "unclear"
    assert gate_failures(comparison, Criteria(fail_on_regression=True))


def test_the_two_threads_of_a_core_stay_together_and_a_containers_limits_hold(monkeypatch):
    files = {f"cpu{n}/topology/thread_siblings_list": f"{n % 4},{n % 4 + 4}" for n in range(8)}
    files |= {
        "self/cgroup": "0::/outer/inner",
        "inner/cpu.max": "max 100000",
        "outer/cpu.max": "350000 100000",
    }
    files |= {"outer/memory.max": "2000000000"}

    def words(file):
        return next((text.split() for end, text in files.items() if file.as_posix().endswith(end)), [])

    monkeypatch.setattr(machine, "_words", words)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(1, 8)), raising=False)
    assert machine.physical_cores() == [{1, 5}, {2, 6}, {3, 7}]
    assert machine.free_memory_bytes() < 2_000_000_000


SLOW_TO_SET_UP = """
    import os, time

    class Work:
        def __init__(self, side, limit=100): self.limit = limit
        def setup(self, backend):
            os.makedirs("alive", exist_ok=True)
            open(f"alive/{os.getpid()}", "w").close()
            self.began, self.calls = time.time(), []
            time.sleep(0.25)
            if len(os.listdir("alive")) > self.limit: raise OSError("too many connections")
            self.ready = time.time()
        def run(self): self.calls.append(time.time())
        def metrics(self, output):
            return {"began": self.began, "ready": self.ready, "first": self.calls[0], "last": self.calls[-1]}
        def teardown(self): os.remove(f"alive/{os.getpid()}")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a process's peak of memory")
@pytest.mark.parametrize("limit", [100, 2])
@pytest.mark.thorough
def test_slow_set_ups_come_in_a_wave_and_never_beside_a_call(inline, monkeypatch, limit):
    monkeypatch.setattr(machine, "usable_processors", lambda: 8)
    inline.write("w.py", SLOW_TO_SET_UP)
    inline.benchctl("ab", *SIDES, f"limit={limit}", "--max-time=1ms", "repeats=3", "sampling=0")
    pairs = list(zip(*(inline.journal(f"results/a/{side}") for side in "ab"), strict=True))[:3]
    assert len({a["pair"].partition("/")[0] for a, _ in pairs}) >= 2
    assert all(trial["status"] == "ok" for pair in pairs for trial in pair)
    times = [trial["metrics"] for pair in pairs for trial in pair]
    is_one_wave = max(own["began"] for own in times) < min(own["ready"] for own in times)
    assert is_one_wave == (limit == 100)
    if is_one_wave:
        assert max(own["ready"] for own in times) < min(own["first"] for own in times)
    for earlier, later in pairwise(pairs):
        assert max(t["metrics"]["last"] for t in earlier) < min(t["metrics"]["first"] for t in later)
