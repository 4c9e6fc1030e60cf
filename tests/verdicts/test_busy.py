"""Waits for a core are taken out of samples, and whatever else a call waits for is not."""

import os
import subprocess
import sys

import pytest

from benchctl.engine import core_waits
from benchctl.worker.calls import Calls
from benchctl.worker.sampler import Sampler
from benchctl.worker.timers.clock import ClockTimer

needs_counts = pytest.mark.skipif(
    not os.path.exists("/proc/self/schedstat"), reason="needs Linux's count of waits"
)


class Machine:
    """A call computes for 2 s. Other programs take the core during it, or just as the count is read."""

    def __init__(self, wait_inside_s, wait_outside_s):
        self.now_s = self.total_wait_s = 0.0
        self.wait_inside_s, self.wait_outside_s, self.has_run = wait_inside_s, wait_outside_s, False

    def wall(self):
        return self.now_s

    def run(self):
        self.now_s += 2 + self.wait_inside_s
        self.total_wait_s += self.wait_inside_s
        self.has_run = True

    def waited_s(self):
        self.now_s += self.wait_outside_s * self.has_run
        self.total_wait_s += self.wait_outside_s * self.has_run
        return self.total_wait_s


@pytest.mark.parametrize(("inside_s", "outside_s"), [(0, 0), (5, 0), (0, 5), (3, 4)])
def test_only_the_wait_within_the_timed_calls_is_taken_out(monkeypatch, inside_s, outside_s):
    machine = Machine(inside_s, outside_s)
    monkeypatch.setattr("benchctl.worker.sampler.Clock", machine)
    calls = Calls(machine, machine.wall)
    sampler = Sampler(calls, ClockTimer(calls, machine.wall, "wall", "fake"), machine)
    assert (sampler.sample(), sampler.last_wait_s) == (2 + inside_s, inside_s)


@pytest.mark.parametrize(("waits_in_b", "seconds"), [([2, 1, 0], 1), (None, 2)])
def test_waits_are_taken_out_on_both_sides_or_on_neither(waits_in_b, seconds):
    known = {"status": "ok", "queued_s": 3, "first_call_seconds": 1, "first_call_wait_s": 0}
    pair = [{**known, "samples": [3, 2, 1], "core_waits": waits} for waits in ([2, 1, 0], waits_in_b)]
    assert core_waits.settle(pair) == 6 and [fields["seconds"] for fields in pair] == [seconds] * 2


# Each call keeps to one core, which it shares with a spinning process, and takes `ms` of its kind of time.
WORK = """
import hashlib, os, select, subprocess, sys, threading, time

def computing(ms):
    until = time.thread_time() + ms / 1000
    while time.thread_time() < until: hashlib.sha256(bytes(20_000))
def sleeping(ms): time.sleep(ms / 1000)
def reading(ms, pipe=os.pipe()): select.select(pipe[:1], [], [], ms / 1000)
def locked(ms, lock=threading.Lock()):
    lock.acquire(blocking=False)
    lock.acquire(timeout=ms / 1000)
def threaded(ms):
    (thread := threading.Thread(target=computing, args=[ms])).start()
    while thread.is_alive(): os.sched_yield()
def parent(ms):
    if not (child := os.fork()):
        computing(ms)
        os._exit(0)
    while not os.waitpid(child, os.WNOHANG)[0]: os.sched_yield()

def work(kind, ms):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    yield lambda: globals()[kind](ms)
"""


@pytest.fixture
def _crowded_core():
    code = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): pass"
    with subprocess.Popen([sys.executable, "-c", code, str(os.getpid())], start_new_session=True) as spinner:
        os.sched_setaffinity(spinner.pid, [min(os.sched_getaffinity(0))])
        yield
        spinner.kill()


@needs_counts
@pytest.mark.usefixtures("_crowded_core")
@pytest.mark.parametrize(
    ("kind", "is_taken_out"),
    [
        ("computing", True),
        *(pytest.param(kind, True, marks=pytest.mark.thorough) for kind in ("sleeping", "reading", "locked")),
        *(pytest.param(kind, False, marks=pytest.mark.thorough) for kind in ("threaded", "parent")),
    ],
)
@pytest.mark.thorough
def test_a_change_in_each_kind_of_time_is_found_on_a_crowded_core(inline, kind, is_taken_out):
    inline.write("bench.py", WORK)
    typed = ("bench.py:work", f"kind={kind}", "--a=ms=1", "--b=ms=20", "--budget=1ms", "repeats=2")
    inline.benchctl("ab", *typed, "warmup=0", "sampling=0", "--fail-on-regression", code=1)

    trials = inline.journal("results/a/b")
    assert {"core_wait_seconds" in trial for trial in trials} == {is_taken_out}
    assert min(trial["seconds"] for trial in trials) >= 0.019
    if kind == "computing":
        assert min(trial["seconds"] for trial in trials) < 0.025
        assert max(trial["core_wait_seconds"] for trial in trials) > 0.005
