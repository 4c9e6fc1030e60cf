"""Regressions in memory and in metrics that a gate must not pass."""

import sys

import pytest

from benchctl import Peak
from support import made_trials, store

BRIEF = ("--budget", "1ms", "repeats=2", "warmup=0.01", "sampling=0.03")
MEMORY = """
import itertools, multiprocessing, subprocess, sys, time
kept, calls = [], itertools.count()
def plain(): time.sleep(0.001)
def builds_a_table():
    kept or kept.append(b"x" * 40_000_000)
    plain()
def compacts():
    if next(calls) % 10 == 9: len(b"x" * 40_000_000)
    plain()
def leaks():
    kept.append(b"x" * 200_000)
    plain()
def hold():
    block = b"x" * 40_000_000
    time.sleep(0.03)
def forks():
    (child := multiprocessing.get_context("fork").Process(target=hold)).start()
    child.join()
def runs_a_program(): subprocess.run([sys.executable, "-SBc", "import bench; bench.hold()"])
def spin():
    until = time.process_time() + 0.03
    while time.process_time() < until: pass
def pooled():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        yield lambda: pool.apply(spin)
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@on_linux
@pytest.mark.parametrize(
    ("name", "part", "size", "description"),
    [
        ("builds_a_table", "first_call_bytes", 40e6, "the first call"),
        ("compacts", "later_call_bytes", 40e6, "a later call"),
        ("leaks", "growth_bytes", 200e3, "growth with each call"),
    ],
)
def test_memory_that_a_typical_call_does_not_show_fails_the_gate(inline, name, part, size, description):
    inline.write("bench.py", MEMORY)
    done = inline.benchctl(
        "ab", "bench.py:plain", f"bench.py:{name}", *BRIEF, "--memory-threshold", "10%", code=1
    )
    assert f"larger: {description}" in done.stdout and f"is larger, by {description}" in done.stderr
    memory = inline.json("compare", "results/a", "--memory-threshold", "10%", code=1)["cases"][0]["memory"]
    assert (memory["by"], memory[part]["b"]) == (part, pytest.approx(size, rel=0.1))


@on_linux
@pytest.mark.parametrize("name", ["forks", "runs_a_program"])
def test_a_childs_memory_counts(inline, name):
    inline.write("bench.py", MEMORY)
    inline.benchctl("run", f"bench.py:{name}", "repeats=1", "warmup=0", "sampling=0")
    assert 38e6 < inline.json("show", "results/a")["cases"][0]["peak_extra_bytes"] < 55e6


@on_linux
def test_a_living_childs_work_is_not_taken_for_a_sleep(inline):
    inline.write("bench.py", MEMORY)
    inline.benchctl("run", "bench.py:pooled", "repeats=1", "warmup=0")
    (trial,) = inline.journal()
    cpu_s = trial["conditions"]["cpu_share"] * sum(trial["samples"])
    assert cpu_s == pytest.approx(0.03 * len(trial["samples"]), rel=0.35)


def test_a_peak_under_the_resolution_is_shown_so_and_gets_no_verdict(inline):
    for name, size in (("a", 0), ("b", 4096)):
        peak = Peak(size, resolution_bytes=250_000)
        store(inline.path / name, made_trials([1.0] * 5, fields={"host_memory": peak}))
        assert "<250 kB" in inline.benchctl("show", name).stdout
    assert (
        inline.json("compare", "a", "b", "--metric", "peak_extra_bytes")["cases"][0]["verdict"] == "unclear"
    )


@pytest.mark.parametrize(
    ("metric", "a", "b", "flags", "verdict"),
    [
        ("items_per_s", 100, 50, [], "slower"),
        ("throughput", 50, 100, [], "faster"),
        ("items_per_s", 100, 0, [], "slower"),
        ("misses", 0, 500, [], "slower"),
        ("misses", 500, 0, [], "faster"),
        ("misses", 0, 0, [], "same"),
        ("score", -5, -9, ["--better", "higher"], "slower"),
        ("score", 0.9, 0.5, ["--better", "higher"], "slower"),
        ("errors_per_s", 1, 2, ["--better", "lower"], "slower"),
    ],
)
def test_slower_always_means_worse(inline, metric, a, b, flags, verdict):
    for name, value in (("a", a), ("b", b)):
        store(inline.path / name, made_trials([1.0] * 3, fields={"metrics": {metric: value}}))
    typed = ("compare", "a", "b", "--metric", metric, "--fail-on-regression", *flags)
    assert inline.json(*typed, code=int(verdict == "slower"))["cases"][0]["verdict"] == verdict


def test_a_higher_rate_is_a_speed_up(inline):
    rates = [made_trials([1.0] * 2, fields={"metrics": {"items_per_s": n}}, n=n) for n in (10, 30)]
    store(inline.path / "a", rates[0] + rates[1])
    cases = inline.json("show", "a", "--metric", "items_per_s", "--baseline", "n=10")["cases"]
    assert [case["speedup"] for case in cases] == [1, 3]
