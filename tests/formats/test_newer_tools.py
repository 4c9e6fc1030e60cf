"""hyperfine 2, pytest-codspeed and Go, and what is said of any other tool's files."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support import outside_sample

GO = """goos: linux
goarch: amd64
pkg: example.invalid/sorting
BenchmarkSort/n=10-2  \t 1000\t  120.5 ns/op\t 66.00 MB/s\t 24 B/op\t 1 allocs/op
BenchmarkLoud-2       \thello {"a": 1}
   20\t  3000000 ns/op
--- FAIL: BenchmarkBroken
PASS
"""


def measurement(seconds, code=0):
    figures = {"time_wall_clock": (seconds, "second"), "memory_peak_resident": (3e6, "byte")}
    return {"exit_code": code, **{name: {"value": v, "unit": unit} for name, (v, unit) in figures.items()}}


def test_hyperfine_2_has_times_memory_and_failures(inline):
    results = [
        {
            "command": "sleep 1",
            "parameters": {"n": {"value": "1"}},
            "measurements": [*map(measurement, (1, 2, 4))],
        },
        {"command": "false", "measurements": [measurement(1, 1)]},
    ]
    inline.write("new.json", json.dumps({"schema_version": 2, "results": results}))
    good, bad = inline.json("show", "new.json")["cases"]
    assert (good["seconds"], good["processes"], good["peak_extra_bytes"], good["params"]["n"]) == (
        2,
        3,
        3e6,
        "1",
    )
    assert bad["reason"] == "exit code 1"
    results[0]["measurements"][2]["time_wall_clock"]["value"] = "n/a"
    inline.write("new.json", json.dumps({"schema_version": 2, "results": results}))
    assert "measurements[2].time_wall_clock.value" in inline.refusal("show", "new.json")


def test_files_of_the_real_tools(inline):
    cases = inline.json("show", outside_sample("cases/hyperfine2.json"))["cases"]
    assert [case["trials"] for case in cases] == [4, 4] and cases[0]["peak_extra_bytes"] == 3014656
    (case,) = inline.json("show", outside_sample("cases/codspeed.json"))["cases"]
    assert case["seconds"] == pytest.approx(1074e-9, rel=1e-4)


def test_a_file_that_pytest_codspeed_writes(inline):
    inline.write("test_it.py", "import time\ndef test_nap(benchmark): benchmark(time.sleep, 0.01)")
    options = ["--codspeed", "--codspeed-warmup-time=0.01", "--codspeed-max-time=0.05"]
    subprocess.run([sys.executable, "-m", "pytest", *options], cwd=inline.path, check=True)
    (case,) = inline.json("show", ".codspeed")["cases"]
    assert case["name"].endswith("test_it.py::test_nap") and case["seconds"] >= 0.01


@pytest.mark.parametrize("saved", [str, lambda text: text.replace("\n", "\r\n").replace("\t", "   ")])
def test_gos_text(inline, saved):
    inline.write("go.log", saved(GO + GO.replace("120.5", "130.5")))
    sort, loud, broken = inline.json("show", "go.log")["cases"]
    assert sort["params"] == {"benchmark": "BenchmarkSort", "n": 10, "procs": 2}
    assert (sort["seconds"], sort["processes"]) == (pytest.approx(125.5e-9), 2)
    assert sort["metrics"] == {"bytes_per_s": 66e6, "allocated_bytes": 24, "allocations": 1}
    assert (loud["seconds"], broken["status"]) == (0.003, "failed")


def google(folder, name, time, **context):
    row = {"name": "BM_it", "real_time": time, "time_unit": "ns"}
    folder.write(name, json.dumps({"context": context, "benchmarks": [row]}))


def test_another_build_or_host_is_named_and_no_advice_is_for_benchctls_own_runs(inline):
    for number, time in enumerate((1, 2, 4)):
        google(inline, f"a/{number}.json", time, host_name=f"host{number}", library_build_type="debug")
    google(inline, "b.json", 1, library_build_type="release")
    messages = {
        notice["kind"]: notice["message"] for notice in inline.json("compare", "a", "b.json")["notices"]
    }
    assert "debug in A, release in B" in messages["differs"]
    assert "host0, host1, host2" in messages["mixed_machines"]
    assert "repeats=" not in messages["high_spread"]


def test_asvs_memory_is_gated_and_its_root_says_what_to_name(inline):
    for name, size in (("old", 100e6), ("new", 200e6)):
        results = {"results": {"suite.peakmem_it": [[size], []]}, "result_columns": ["result", "params"]}
        inline.write(f"results/box/{name}.json", json.dumps({"commit_hash": name, **results}))
    inline.write("results/box/machine.json", "{}")
    inline.write("results/benchmarks.json", "{}")
    done = inline.benchctl(
        "compare", "results/box/old.json", "results/box/new.json", "--memory-threshold=10%", code=1
    )
    assert "larger" in done.stdout
    assert str(Path("results/box/new.json")) in inline.refusal("show", "results")
    inline.write("times.csv", 'name,iterations,real_time,cpu_time,time_unit\n"BM_it",1,2,2,ns\n')
    assert "--benchmark_out_format=json" in inline.refusal("show", "times.csv")


def go_text(**times_ns):
    return "".join(
        f"goos: linux\npkg: ex/{package}\nBenchmarkPut-2 \t1000\t {time} ns/op\t 0 allocs/op\nPASS\n"
        for package, time in times_ns.items()
    )


def test_gos_benchmarks_pair_by_their_package_however_many_a_file_has(inline):
    inline.write("all.txt", go_text(one=100, two=9000))
    inline.write("two.txt", go_text(two=9000))
    document = inline.json("compare", "all.txt", "two.txt")
    assert ([case["ratio"] for case in document["cases"]], document["only_a"]) == (
        [1],
        ["ex/one.BenchmarkPut-2"],
    )


def test_a_folder_of_gos_text_files_holds_repeats_and_no_allocations_are_the_same(inline):
    for number in range(4):
        inline.write(f"old/{number}.txt", go_text(one=100 + number))
        inline.write(f"new/{number}.txt", go_text(one=200 + number))
    assert inline.json("compare", "old", "new")["cases"][0]["verdict"] == "slower"
    assert inline.json("compare", "old", "new", "--metric=allocations")["cases"][0]["verdict"] == "same"


def test_a_renamed_benchmark_of_gos_pairs_with_its_new_name(inline):
    inline.write("old.txt", go_text(one=100))
    inline.write("new.txt", go_text(one=100) + go_text(one=300).replace("Put", "Add"))
    (case,) = inline.json("compare", "old.txt", "new.txt", "--rename", "Put", "Add")["cases"]
    assert case["ratio"] == pytest.approx(3)
