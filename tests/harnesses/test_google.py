"""Real programs of Google Benchmark's. Set CXXFLAGS to try another version of the library."""

import os
import shlex
import subprocess

import pytest

from benchctl.engine import machine
from benchctl.engine.jobs import admission
from projects import commit_all
from support import QUICK

pytestmark = pytest.mark.thorough

SOURCE = """
    #include <benchmark/benchmark.h>
    #include <cstdio>
    #include <cstdlib>

    static void spin(benchmark::State &state) {
        unsigned long x = 1;
        for (auto _ : state)
            for (long i = 0; i < state.range(0) * SCALE; i++) benchmark::DoNotOptimize(x = x * 77 + 1);
        state.SetItemsProcessed(state.iterations());
        std::puts("some words");
    }
    template <class T> void typed(benchmark::State &state) { spin(state); }
    static void refuses(benchmark::State &state) { state.SkipWithError("no such device"); }
    static void crashes(benchmark::State &state) { std::abort(); }

    BENCHMARK(spin)->Arg(100)->Arg(1000);
    BENCHMARK_TEMPLATE(typed, char *[2])->Arg(100)->Repetitions(3)->ReportAggregatesOnly();
    BENCHMARK(refuses);
    BENCHMARK(crashes);
    BENCHMARK_MAIN();
"""
BUILD = f"g++ -O1 bench.cc -o bench {os.environ.get('CXXFLAGS', '')} -lbenchmark -lpthread"


@pytest.fixture
def source(inline, needs):
    needs("g++")
    commit_all(inline, {"bench.cc": SOURCE.replace("SCALE", "1")})
    return inline


def test_each_benchmark_is_a_case_and_a_failure_costs_only_its_own(source):
    subprocess.run(shlex.split(BUILD), cwd=source.path, check=True)
    listed = subprocess.check_output(["./bench", "--benchmark_list_tests"], cwd=source.path, text=True)
    assert source.benchctl("list", "--cmd=./bench").stdout == listed

    source.benchctl("run", "--cmd=./bench", "repeats=1", *QUICK, code=3)
    cases = {case["params"]["benchmark"]: case for case in source.json("show", "results/a")["cases"]}
    assert "no such device" in cases.pop("refuses")["reason"] and "signal 6" in cases.pop("crashes")["reason"]
    assert len(cases) == 3 and all(1e-8 < case["seconds"] < 1e-4 for case in cases.values())
    assert (
        cases["spin/100"]["metrics"]["items_per_second"] > cases["spin/1000"]["metrics"]["items_per_second"]
    )
    assert "benchctl list --cmd=./bench" in source.refusal("run", "--cmd=./bench", "-k=absent")


def test_a_revision_that_is_four_times_as_slow_fails_the_gate_by_its_time_and_by_its_rate(source):
    source.write("bench.cc", SOURCE.replace("SCALE", "4"))
    words = ["--cmd=./bench", f"--build={BUILD}", "--a-rev=HEAD", "--case=spin/1000", "--budget=1ms", *QUICK]
    (case,) = source.json("ab", *words, "--fail-on-regression", code=1)["cases"]
    assert case["verdict"] == "slower" and 2.5 < case["ratio"] < 6
    (case,) = source.json("compare", "results/a", "--metric=items_per_second")["cases"]
    assert case["verdict"] == "slower" and case["ratio"] < 0.4


def test_a_script_that_hides_the_harnesss_output_is_not_timed_as_a_whole(source):
    subprocess.run(shlex.split(BUILD), cwd=source.path, check=True)
    source.write("quiet.sh", "./bench --benchmark_filter=spin/1000 > /dev/null 2>&1")
    words = ["run", "--cmd=sh quiet.sh", "repeats=1", *QUICK]
    assert "times itself" in source.benchctl(*words, code=3).stderr


def test_a_revision_is_measured_in_shards_and_drawn(source):
    source.write("bench.cc", SOURCE.replace("SCALE", "4"))
    words = ["--cmd=./bench", f"--build={BUILD}", "--a-rev=HEAD", "-k=spin", "--budget=1ms", *QUICK]
    assert source.json("ab", *words, "--shards=2")["counts"] == {"slower": 2}
    source.benchctl("report", "results/a")
    assert "spin/1000" in (source.path / "report.html").read_text(encoding="utf-8")


@pytest.mark.skipif(len(machine.physical_cores()) < 2, reason="needs two cores that can be assigned")
def test_a_programs_benchmarks_are_measured_in_jobs(source, monkeypatch):
    subprocess.run(shlex.split(BUILD), cwd=source.path, check=True)
    # Other tests keep the cores busy, and a program that waits for one would rightly be measured alone.
    monkeypatch.setattr(admission, "_keeps_to_one_core", lambda ready: ready.peak_bytes > 0)
    words = ["--cmd=./bench", "-k=spin", "--b-env=UNUSED=1", "--jobs=2", "--budget=1ms", "repeats=2", *QUICK]
    source.benchctl("ab", *words)
    in_jobs = {trial["params"]["benchmark"] for trial in source.journal("results/a/b") if trial.get("jobs")}
    assert in_jobs == {"spin/100", "spin/1000"}
