"""How often +5% is caught in a program that times itself, beside its harness' usual ten repetitions a side.

    python benchmarks/harnesses.py go|google|criterion [--busy] [--tries N]

The usual way runs all of A and then all of B, and asks the Mann-Whitney test at 5%.
"""

import argparse
import json
import os
import re
import subprocess
import time
from collections import Counter, defaultdict
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from busy import busy_host
from command import cases
from scipy.stats import mannwhitneyu

REPETITIONS, USUAL_STEPS = 10, 10_000
GO = """
package spin

import ("os"; "strconv"; "testing")

var Sink uint64

func BenchmarkSpin(b *testing.B) {
    steps, _ := strconv.Atoi(os.Getenv("STEPS"))
    x := Sink
    for i := 0; i < b.N; i++ { for j := 0; j < steps; j++ { x = x*x + 1 } }
    Sink = x
}
"""
GOOGLE = """
#include <benchmark/benchmark.h>
#include <cstdlib>

static void spin(benchmark::State &state) {
    unsigned long x = 1, steps = std::atol(std::getenv("STEPS"));
    for (auto _ : state) {
        for (unsigned long j = 0; j < steps; j++) x = x * x + 1;
        benchmark::DoNotOptimize(x);
    }
}
BENCHMARK(spin);
BENCHMARK_MAIN();
"""
CRITERION = """
use criterion::{black_box, criterion_group, criterion_main, Criterion};

fn spin(c: &mut Criterion) {
    let steps: u64 = std::env::var("STEPS").unwrap().parse().unwrap();
    c.bench_function("spin", |b| b.iter(|| (0..steps).fold(black_box(1u64), |x, _| x.wrapping_mul(x) ^ 5)));
}
criterion_group!(benches, spin);
criterion_main!(benches);
"""
CRATE = """
[package]
name = "spin"
version = "0.1.0"
edition = "2021"
[dev-dependencies]
criterion = "*"
[[bench]]
name = "spin"
path = "spin.rs"
harness = false
"""
# Each harness has its files, the command that makes `program` of them, and its usual arguments.
PROGRAMS = {
    "go": (
        {"go.mod": "module spin", "spin_test.go": GO},
        "go test -c -o program",
        ["-test.bench=.", f"-test.count={REPETITIONS}"],
    ),
    "google": (
        {"spin.cc": GOOGLE},
        "g++ -O2 spin.cc -o program $CXXFLAGS -lbenchmark -lpthread",
        [f"--benchmark_repetitions={REPETITIONS}", "--benchmark_format=json"],
    ),
    "criterion": (
        {"Cargo.toml": CRATE, "spin.rs": CRITERION},
        "cargo bench --no-run && cp $(find target/release/deps -name 'spin-*' -executable) program",
        ["--bench", "--noplot"],
    ),
}


def usual_times(harness, folder, steps):
    """criterion has no repetitions, and takes 100 samples in their place."""
    variables = os.environ | {"STEPS": str(steps), "CRITERION_HOME": str(folder / "results")}
    words = ["./program", *PROGRAMS[harness][2]]
    printed = subprocess.run(
        words, cwd=folder, env=variables, check=True, capture_output=True, text=True
    ).stdout
    if harness == "go":
        return list(map(float, re.findall(r"([\d.]+) ns/op", printed)))
    if harness == "google":
        return [
            row["real_time"] for row in json.loads(printed)["benchmarks"] if row["run_type"] == "iteration"
        ]
    samples = json.loads((folder / "results/spin/new/sample.json").read_text())
    return [time_ns / count for time_ns, count in zip(samples["times"], samples["iters"], strict=True)]


def usual(harness, folder, steps):
    a, b = (usual_times(harness, folder, count) for count in (USUAL_STEPS, steps))
    return "same" if mannwhitneyu(a, b).pvalue >= 0.05 else "slower" if median(b) > median(a) else "faster"


def ours(harness, folder, steps):
    sides = [f"--a-env=STEPS={USUAL_STEPS}", f"--b-env=STEPS={steps}"]
    (case,) = cases("ab", "--cmd=./program", *sides, cwd=folder)
    return case["verdict"]


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("harness", choices=PROGRAMS)
    parser.add_argument("--busy", action="store_true")
    parser.add_argument("--tries", type=int, default=20)
    options = parser.parse_args()
    files, build, _ = PROGRAMS[options.harness]
    for name, text in files.items():
        (folder / name).write_text(text)
    subprocess.run(build, shell=True, cwd=folder, check=True)
    verdicts, times_s = defaultdict(Counter), defaultdict(list)
    with busy_host() if options.busy else nullcontext():
        for _ in range(options.tries):
            for change, steps in (("+5%", USUAL_STEPS * 105 // 100), ("unchanged", USUAL_STEPS)):
                for way in (ours, usual):
                    row, began = f"{way.__name__}, {change}", time.monotonic()
                    verdicts[row][way(options.harness, folder, steps)] += 1
                    times_s[row].append(time.monotonic() - began)
    for row in sorted(verdicts):
        print(f"{row}: {dict(verdicts[row])}; {median(times_s[row]):.1f} s each")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
