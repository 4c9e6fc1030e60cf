"""Workloads that taking turns would change. Each must get the ratio that it has alone."""

import os
import sys

import pytest

BRIEF = ("--budget", "1ms", "repeats=3", "warmup=0.05", "sampling=0.05")

SOURCE = """
import concurrent.futures, fcntl, os, pathlib, queue, threading, time

def nap(ms): time.sleep(ms / 1000)

def read_ahead(ms):
    ready = queue.Queue(maxsize=8)
    def fill():
        while True:
            nap(ms)
            ready.put(None)
    threading.Thread(target=fill, daemon=True).start()
    yield ready.get

def by_shared_file(ms):
    (file := pathlib.Path("setting")).write_text(str(ms))
    yield lambda: nap(int(file.read_text()))

def rate_limited(ms):
    "A bucket of tokens, which fills up while the other side has its turn."
    state = {"due": time.monotonic()}
    def call():
        state["due"] = max(state["due"], time.monotonic() - 0.04) + ms / 1000
        time.sleep(max(0, state["due"] - time.monotonic()))
    yield call

def exclusive(ms):
    with open("lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield lambda: nap(ms)

def kept_alive(ms):
    pool, gaps = concurrent.futures.ThreadPoolExecutor(1), [0]
    def beat():
        while True:
            before = time.monotonic()
            nap(10)
            gaps.append(time.monotonic() - before)
    def spin():
        until = time.monotonic() + ms / 1000
        while time.monotonic() < until: pass
    threading.Thread(target=beat, daemon=True).start()
    yield lambda: pool.submit(spin).result()
    assert max(gaps) < 0.35, "the connection was dropped"

def needs_cores(ms):
    "As work that is split among children, it takes twice as long on a single core."
    until = time.thread_time() + ms / 1000 / min(2, len(os.sched_getaffinity(0)))
    while time.thread_time() < until: pass

calls = 0
def stalls_rarely():
    global calls
    calls += 1
    nap(1 + 1000 * (calls % 5000 == 0))
"""

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses flock")


@pytest.fixture(autouse=True)
def _source(inline):
    inline.write("bench.py", SOURCE)


@pytest.mark.parametrize("name", ["read_ahead", "rate_limited"])
def test_work_done_during_the_other_sides_turn_still_counts(inline, name):
    (case,) = inline.json("ab", "bench.py:nap", f"bench.py:{name}", "--a", "ms=8", "--b", "ms=16", *BRIEF)[
        "cases"
    ]
    assert case["ratio"] == pytest.approx(2, rel=0.2)


@pytest.mark.parametrize(
    ("name", "kind"), [("by_shared_file", "turns_change_time"), ("exclusive", "turns_fail")]
)
def test_sides_that_cannot_be_alive_together_run_one_at_a_time(inline, name, kind):
    found = inline.json("ab", f"bench.py:{name}", "--a", "ms=5", "--b", "ms=50", *BRIEF)
    (case,) = found["cases"]
    assert (case["ratio"], case["turns"], case["pairs"]) == (pytest.approx(10, rel=0.25), "whole", 3)
    assert [notice["cases"] for notice in found["notices"] if notice["kind"] == kind] == [[case["name"]]]
    assert inline.json("compare", "results/a")["warnings"] == found["warnings"]


@pytest.mark.thorough
def test_a_side_that_fails_only_because_it_was_stopped_is_measured(inline):
    (case,) = inline.json("ab", "bench.py:kept_alive", "--a", "ms=20", "--b", "ms=250", *BRIEF)["cases"]
    assert (case["verdict"], case["ratio"]) == ("slower", pytest.approx(12, rel=0.3))


@pytest.mark.skipif(
    len(getattr(os, "sched_getaffinity", lambda _: ())(0)) < 2, reason="needs two cores to pin to"
)
def test_a_pin_to_one_core_does_not_slow_a_side_that_would_use_more(inline, monkeypatch):
    (case,) = inline.json("ab", "bench.py:needs_cores", "ms=24", *BRIEF)["cases"]
    assert (case["a"], case["b"]) == pytest.approx((0.012, 0.012), rel=0.3)


def test_same_says_how_many_calls_it_vouches_for(inline):
    typed = ("bench.py:stalls_rarely", "--max-time", "1ms", *BRIEF[2:], "--threshold", "100%")
    printed = inline.benchctl("ab", *typed).stdout
    (case,) = inline.json("compare", "results/a", "--threshold", "100%")["cases"]
    assert case["verdict"] == "same" and 100 <= case["calls"] < 1100
    assert f"every {case['calls']:,} calls" in printed
