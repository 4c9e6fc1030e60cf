"""`fused` on the CPU beside scikit-learn, on the three full tasks, in one benchctl run.

    python benchmarks/kmeans_cpu.py [--threads N] [--repeats N] [--out FOLDER]

Needs numba and scikit-learn. Exits with 1 if a target is missed.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from command import benchctl, cases
from threadpoolctl import threadpool_limits

LEAST_MEAN_SPEEDUP = 3
MATRIX_SIDE, LIMIT_S = 2048, 10


def physical_cores():
    """scikit-learn's own choice, since it gains nothing from a core's second thread."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable, psutil.cpu_count(logical=False) or usable)


def limit_flops_per_s(threads):
    """The best of many matrix products. On shared cores, a brief try can come out at half of it."""
    matrix, times = np.random.default_rng(0).random((MATRIX_SIDE,) * 2, np.float32), []
    with threadpool_limits(threads):
        while sum(times) < LIMIT_S:
            start = time.perf_counter()
            matrix @ matrix
            times.append(time.perf_counter() - start)
    return 2 * MATRIX_SIDE**3 / min(times)


def speedups(found, threads):
    seconds = {}
    for case in found:
        if case["status"] != "ok":
            sys.exit(f"{case['name']}: {case['reason']}")
        if (work := (case["metrics"]["threads"], case["metrics"]["n_iter"])) != (threads, 12):
            sys.exit(f"{case['name']} had {work[0]} threads and {work[1]} iterations, not {threads} and 12")
        seconds.setdefault(case["params"]["task"], {})[case["params"]["variant"]] = case["seconds"]
    return [task["scikit-learn"] / task["fused"] for task in seconds.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=physical_cores(), help="for both sides")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--out", type=Path, help="keep the result folder here")
    options = parser.parse_args()
    # OpenBLAS follows OMP_NUM_THREADS, so the ceiling is that of the same threads.
    env = os.environ | dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"), str(options.threads))
    with tempfile.TemporaryDirectory() as scratch:
        out = options.out or Path(scratch, "run")
        contest = ["suite=kmeans", "backend=cpu", "size=full", "suite.grid.variant=fused,scikit-learn"]
        benchctl("run", *contest, f"repeats={options.repeats}", f"out={out}", env=env)
        print(benchctl("show", out, "--baseline", "variant=scikit-learn", env=env | {"COLUMNS": "140"}))
        return report(cases("show", out), options.threads)


def report(found, threads):
    ratios, limit = speedups(found, threads), limit_flops_per_s(threads)
    print(f"the best float32 matrix product in {LIMIT_S} s: {limit / 1e9:.1f} GFLOP/s")
    for case in found:
        share = case["metrics"]["flops"] / case["seconds"] / limit
        print(f"{case['params']['task']:<9} {case['params']['variant']:<13} {share:4.0%} of it")
    mean, least = statistics.geometric_mean(ratios), min(ratios)
    targets = [("geometric mean", mean, LEAST_MEAN_SPEEDUP), ("least speed-up", least, 1)]
    for label, ratio, target in targets:
        print(f"{label}  {ratio:5.2f}x  >= {target}  {'ok' if ratio >= target else 'MISSED'}")
    return int(any(ratio < target for _, ratio, target in targets))


if __name__ == "__main__":
    sys.exit(main())
