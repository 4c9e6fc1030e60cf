"""Files that the tools themselves wrote: public ones, and ones made here and now."""

import json
import shutil
import statistics
import subprocess
import sys
from importlib.util import find_spec

import pytest
from formats.made_files import cases_of, read, samples_of, times_of

from support import lacking, outside_sample

TOOLS = {"gbench": "Google Benchmark"}


def kind_of(summary):
    if summary.status != "ok":
        return summary.status
    seconds = summary.value("seconds")
    return "not_time" if seconds is None else "usable" if seconds > 0 else "zero_or_nonfinite"


def test_public_files_give_the_known_answers():
    folder = outside_sample("other-tools")
    for name, expected in json.loads((folder / "expected.json").read_text())["files"].items():
        run = read(folder / name)
        cases = cases_of(run)
        assert run.environment["tool"] == TOOLS.get(expected["tool"], expected["tool"])
        kinds = [kind_of(summary) for summary in cases.values()]
        for kind in ("usable", "failed", "skipped", "not_time", "zero_or_nonfinite"):
            assert kinds.count(kind) == expected[kind], (name, kind)
        for answer in expected["cases"]:
            case = cases[answer["name"]]
            assert case.value("seconds") == pytest.approx(answer["seconds"], rel=1e-9, abs=0)
            assert len(samples_of(case)) == answer["n_samples"]
            assert answer.get("parameters", {}).items() <= case.case.params.items()
            processes = (
                answer["n_samples"] if expected["tool"] == "hyperfine" else answer.get("n_processes", 1)
            )
            assert len(case.process_figures("seconds")) == processes
            assert (case.good_trials[0].statistic == "mean") == ("mean" in answer["statistic"].lower()) or (
                expected["tool"] == "gbench"  # Each repetition is a mean, whatever is made of them.
            )


def output_of(project, *command):
    return subprocess.run(command, cwd=project.path, capture_output=True, text=True, check=True).stdout


def test_pytest_benchmark(project, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # pytest-benchmark is off under xdist.
    if not find_spec("pytest_benchmark"):
        lacking("pytest-benchmark")
    project.write(
        "test_sum.py",
        """
        import pytest

        @pytest.mark.parametrize("n", [10, 1000])
        def test_sum(benchmark, n):
            benchmark.pedantic(sum, [range(n)], rounds=6, iterations=20)
        """,
    )
    flags = ["--disable-plugin-autoload", "-p", "pytest_benchmark.plugin", "--benchmark-json=out.json"]
    output_of(project, sys.executable, "-m", "pytest", *flags)
    rows = json.loads((project.path / "out.json").read_text())["benchmarks"]
    cases = cases_of(read(project.path / "out.json"))
    assert list(cases) == ["test_sum.py::test_sum[10]", "test_sum.py::test_sum[1000]"]
    for case, row, n in zip(cases.values(), rows, (10, 1000), strict=True):
        assert (case.value("seconds"), len(samples_of(case)), case.case.params["n"]) == (
            row["stats"]["median"],
            6,
            n,
        )


def test_pyperf(project):
    if not find_spec("pyperf"):
        lacking("pyperf")
    import pyperf

    flags = [
        "--processes=2",
        "--values=3",
        "--loops=100",
        "--inner-loops=4",
        "--name=sum",
        "-o",
        "out.json.gz",
    ]
    output_of(project, sys.executable, "-m", "pyperf", "timeit", *flags, "sum(range(100))")
    (case,) = cases_of(read(project.path / "out.json.gz")).values()
    theirs = pyperf.Benchmark.load(str(project.path / "out.json.gz"))
    assert (case.case.name, case.value("seconds")) == ("sum", theirs.median())
    assert (samples_of(case), len(case.process_figures("seconds"))) == (list(theirs.get_values()), 2)


def test_hyperfine(project):
    if not shutil.which("hyperfine"):
        lacking("hyperfine")
    flags = ["-N", "--runs=4", "--ignore-failure", "--time-unit=millisecond", "--export-json=out.json"]
    output_of(project, "hyperfine", *flags, "-L", "code", "0,3", "sh -c 'exit {code}'")
    good, bad = cases_of(read(project.path / "out.json")).values()
    median = json.loads((project.path / "out.json").read_text())["results"][0]["median"]
    assert (good.value("seconds"), len(good.process_figures("seconds"))) == (
        pytest.approx(median, rel=1e-9),
        4,
    )
    assert (bad.status, bad.reason) == ("failed", "exit code 3")
    assert bad.case.params == {"benchmark": "sh -c 'exit {code}'", "code": "3"}


GOOGLE_SOURCE = """
    #include <benchmark/benchmark.h>
    #include <cmath>
    #include <cstdlib>

    void fixed(benchmark::State& state) {
        for (auto _ : state) state.SetIterationTime(state.range(0) * 1e-3);
        state.counters["undefined"] = NAN;
        state.SetComplexityN(state.range(0));
    }
    void broken(benchmark::State& state) { state.SkipWithError("no disk"); }
    void crashing(benchmark::State&) { std::_Exit(0); }
    BENCHMARK(fixed)->Arg(2)->Arg(8)->UseManualTime()->Iterations(4)->Unit(benchmark::kMicrosecond)->Complexity();
    BENCHMARK(broken);
    BENCHMARK(crashing);
    BENCHMARK_MAIN();
"""


def test_google_benchmark(project):
    project.write("main.cc", GOOGLE_SOURCE)
    try:
        output_of(project, "c++", "main.cc", "-o", "main", "-lbenchmark", "-pthread")
    except (OSError, subprocess.CalledProcessError):
        lacking("a C++ compiler and Google Benchmark")
    expected = {f"fixed/{n}/iterations:4/manual_time": n / 1000 for n in (2, 8)}

    def run(*flags):
        output_of(project, "./main", "--benchmark_repetitions=3", "--benchmark_out=out.json", *flags)
        return read(project.path / "out.json")

    cases = cases_of(run("--benchmark_filter=fixed|broken"))
    assert (cases["broken"].status, cases.pop("broken").reason) == ("failed", "no disk")
    assert {name: statistics.median(samples_of(case)) for name, case in cases.items()} == pytest.approx(
        expected
    )
    summary = run("--benchmark_filter=fixed", "--benchmark_report_aggregates_only")
    assert times_of(summary) == pytest.approx(expected) and not any(trial.samples for trial in summary.trials)
    crashed = run("--benchmark_filter=fixed|crashing")
    assert times_of(crashed) == pytest.approx(expected) and crashed.notices[0].kind == "cut_off"
