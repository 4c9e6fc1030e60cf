"""`fused` on the CPU beside scikit-learn, on the three full tasks, in one benchctl run.

    python benchmarks/kmeans_cpu.py [--threads N] [--repeats N] [--out FOLDER]

Needs numba and scikit-learn. Exits with 1 if a target is missed.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

import psutil
from command import benchctl, cases

LEAST_MEAN_SPEEDUP = 3


def physical_cores():
    """scikit-learn's own choice, since it gains nothing from a core's second thread."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable, psutil.cpu_count(logical=False) or usable)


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
        ratios = speedups(cases("show", out), options.threads)
    mean, least = statistics.geometric_mean(ratios), min(ratios)
    targets = [("geometric mean", mean, LEAST_MEAN_SPEEDUP), ("least speed-up", least, 1)]
    for label, ratio, target in targets:
        print(f"{label}  {ratio:5.2f}x  >= {target}  {'ok' if ratio >= target else 'MISSED'}")
    return int(any(ratio < target for _, ratio, target in targets))


if __name__ == "__main__":
    sys.exit(main())
