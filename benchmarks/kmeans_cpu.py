"""`fused` on the CPU beside scikit-learn and faiss, at full size, in one benchctl run.

    python benchmarks/kmeans_cpu.py [--wide] [--threads N] [--repeats N] [--out FOLDER] [KEY=VALUE ...]

Needs numba, scikit-learn and faiss-cpu. Exits with 1 if a target is missed.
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

PEERS, WIDE_TASKS = ("scikit-learn", "faiss"), ("k1024-d128", "k4096-d768")
LEAST_MEAN_SPEEDUP = 3  # Over scikit-learn, on the three tasks.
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
    return {peer: [task[peer] / task["fused"] for task in seconds.values()] for peer in PEERS}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--wide", action="store_true", help="d = 128 and 768, in place of the three tasks")
    parser.add_argument("--threads", type=int, default=physical_cores(), help="for all sides")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--out", type=Path, help="keep the result folder here")
    parser.add_argument("overrides", nargs="*", help="for benchctl, such as suite.grid.n=50000")
    options = parser.parse_args()
    # OpenBLAS follows OMP_NUM_THREADS, so the ceiling is that of the same threads.
    env = os.environ | dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"), str(options.threads))
    with tempfile.TemporaryDirectory() as scratch:
        out = options.out or Path(scratch, "run")
        contest = ["suite=kmeans", "backend=cpu", "size=full", f"suite.grid.variant=fused,{','.join(PEERS)}"]
        if options.wide:
            contest.append(f"suite.grid.task={','.join(WIDE_TASKS)}")
        benchctl("run", *contest, *options.overrides, f"repeats={options.repeats}", f"out={out}", env=env)
        print(benchctl("show", out, "--baseline", "variant=fused", env=env | {"COLUMNS": "140"}))
        return report(cases("show", out), options.threads, options.wide)


def report(found, threads, is_wide):
    ratios, limit = speedups(found, threads), limit_flops_per_s(threads)
    print(f"the best float32 matrix product in {LIMIT_S} s: {limit / 1e9:.1f} GFLOP/s")
    for case in found:
        share = case["metrics"]["flops"] / case["seconds"] / limit
        print(f"{case['params']['task']:<11} {case['params']['variant']:<13} {share:4.0%} of it")
    targets = [(f"least speed-up over {peer}", min(ratios[peer]), 1) for peer in PEERS]
    if not is_wide:
        mean = statistics.geometric_mean(ratios["scikit-learn"])
        targets.append(("geometric mean over scikit-learn", mean, LEAST_MEAN_SPEEDUP))
    for label, ratio, target in targets:
        print(f"{label}  {ratio:5.2f}x  >= {target}  {'ok' if ratio >= target else 'MISSED'}")
    return int(any(ratio < target for _, ratio, target in targets))


if __name__ == "__main__":
    sys.exit(main())
