"""`fused` on a CUDA GPU beside its peers, on all seven tasks at full size, in one benchctl run.

    python benchmarks/kmeans_gpu.py [--before FOLDER] [--repeats N] [RESULT]

Needs torch, CuPy and FlashLib. RESULT keeps the run, and is only read if it exists already.
Exits with 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from timeit import timeit

import earlier
from command import benchctl, cases

from benchctl_suites.kmeans import fused
from benchctl_suites.kmeans.data import generate, initial_centres
from benchctl_suites.kmeans.tasks import ALL_TASKS, TASKS, WIDE_TASKS

# The least speed-up over each peer.
TARGETS = {"flashlib": 1, "flashlib-tf32x3": 1.3, "plain-torch": 2}
MOST_EXTRA_BYTES = 16e6  # On the three tasks.
MOST_SLOWDOWN = 1.02  # benchctl's own threshold for a change.
TURNS = 100


def run(repeats, out):
    axes = [f"suite.grid.task={','.join(ALL_TASKS)}", f"suite.grid.variant=fused,{','.join(TARGETS)}"]
    benchctl("run", "suite=kmeans", "backend=torch", "size=full", *axes, f"repeats={repeats}", f"out={out}")


def by_task_and_variant(result):
    found = {}
    for case in cases("show", result):
        if (params := case["params"])["backend"] == "torch":
            if case["status"] != "ok":
                sys.exit(f"{case['name']}: {case['reason']}")
            found[params["task"], params["variant"]] = case
    return found


def verdict(line, holds):
    print(f"{line}  {'ok' if holds else 'MISSED'}")
    return holds


def against_peers(found, task):
    def described(case):
        figures = f"{case['seconds'] * 1e3:7.2f} ms {case['peak_extra_bytes'] / 1e6:7.1f} MB"
        return (
            f"{task:<11} {case['params']['variant']:<16}{figures} inertia {case['metrics']['inertia']:13,.1f}"
        )

    ours = found[task, "fused"]
    yield verdict(described(ours), task in WIDE_TASKS or ours["peak_extra_bytes"] <= MOST_EXTRA_BYTES)
    for peer, least in TARGETS.items():
        speedup = found[task, peer]["seconds"] / ours["seconds"]
        yield verdict(f"{described(found[task, peer])} {speedup:6.2f}x >= {least}", speedup >= least)


def against_before(before):
    """On the three tasks, with the versions taking turns in this process."""
    import cupy

    fits = [module.FusedFit("cuda:0") for module in (fused, earlier.suite_module(before, "kmeans.fused"))]
    for name, task in TASKS.items():
        points = generate(name, task.n)
        arrays = cupy.asarray(points), cupy.asarray(initial_centres(points, task.k))
        # A fit waits for the device, to read its inertia.
        turns = [[timeit(partial(fit, *arrays), number=1) for fit in fits] for _ in range(TURNS)]
        now_s, before_s = map(median, zip(*turns, strict=True))
        line = f"{name:<11} {now_s * 1e3:.3f} ms, and before {before_s * 1e3:.3f} ms"
        yield verdict(line, now_s <= MOST_SLOWDOWN * before_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("result", type=Path, nargs="?")
    parser.add_argument("--repeats", type=int, default=3)
    earlier.add_option(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        result = options.result or Path(scratch, "run")
        if not result.exists():
            run(options.repeats, result)
        found = by_task_and_variant(result)
        met = [holds for task in ALL_TASKS for holds in against_peers(found, task)]
        if options.before:
            met += against_before(options.before)
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
