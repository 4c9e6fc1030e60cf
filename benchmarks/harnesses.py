"""How often +5% is caught in a program that times itself, beside its harness' usual ten repetitions a side.

    python benchmarks/harnesses.py go|google|criterion [--busy] [--tries N] [--usual-tries N]

The usual way runs all of A and then all of B, and asks the Mann-Whitney test at 5%. Exits 1 if benchctl
catches under 18 in 20, gives over one false alarm in 20, or takes longer than the usual way.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import nullcontext
from operator import itemgetter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from busy import busy_host
from command import cases
from scipy.stats import mannwhitneyu

REPETITIONS, USUAL_STEPS, MORE_STEPS = 10, 10_000, 10_500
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


def usual(harness, folder):
    """The run in the middle serves both comparisons, since it is next to each of the other two."""
    unchanged, base, slower = (
        timed(usual_times, harness, folder, steps) for steps in (USUAL_STEPS, USUAL_STEPS, MORE_STEPS)
    )
    for change, (a, a_s), (b, b_s) in (("+5%", base, slower), ("unchanged", unchanged, base)):
        direction = "slower" if median(b) > median(a) else "faster"
        yield change, "same" if mannwhitneyu(a, b).pvalue >= 0.05 else direction, a_s + b_s


def ours(harness, folder):
    for change, steps in (("+5%", MORE_STEPS), ("unchanged", USUAL_STEPS)):
        sides = [f"--a-env=STEPS={USUAL_STEPS}", f"--b-env=STEPS={steps}"]
        (case,), took_s = timed(cases, "ab", "--cmd=./program", *sides, cwd=folder)
        yield change, case["verdict"], took_s


def timed(function, *arguments, **keywords):
    began = time.monotonic()
    return function(*arguments, **keywords), time.monotonic() - began


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("harness", choices=PROGRAMS)
    parser.add_argument("--busy", action="store_true")
    parser.add_argument("--tries", type=int, default=20)
    parser.add_argument("--usual-tries", type=int, default=20)
    options = parser.parse_args()
    files, build, _ = PROGRAMS[options.harness]
    for name, text in files.items():
        (folder / name).write_text(text)
    subprocess.run(build, shell=True, cwd=folder, check=True)
    verdicts, times_s = defaultdict(Counter), defaultdict(list)
    # The two ways are spread evenly over the run, so that both meet the same moods of the machine.
    counts = {ours: options.tries, usual: options.usual_tries}
    tries = [(number / count, way) for way, count in counts.items() for number in range(count)]
    with busy_host() if options.busy else nullcontext():
        for _, way in sorted(tries, key=itemgetter(0)):
            for change, verdict, took_s in way(options.harness, folder):
                print(f"{way.__name__}, {change}: {verdict} in {took_s:.1f} s", file=sys.stderr)
                verdicts[way.__name__, change][verdict] += 1
                times_s[way.__name__, change].append(took_s)
    for row in sorted(verdicts):
        print(f"{', '.join(row)}: {dict(verdicts[row])}; {median(times_s[row]):.1f} s each")
    false_alarms = sum(verdicts["ours", "unchanged"][verdict] for verdict in ("slower", "faster"))
    is_quick = all(
        median(times_s["ours", change]) <= median(times_s["usual", change]) for _, change in verdicts
    )
    return (
        is_quick
        and verdicts["ours", "+5%"]["slower"] >= 0.9 * options.tries
        and false_alarms <= options.tries / 20
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch)))
