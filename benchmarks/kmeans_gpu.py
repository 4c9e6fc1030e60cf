"""`fused` on a CUDA GPU beside its peers, at full size, in one benchctl run.

    python benchmarks/kmeans_gpu.py [--wide] [--before FOLDER] [--repeats N] [RESULT]

Needs torch, CuPy, FlashLib and flash-kmeans. RESULT keeps the run, and is only read if it exists already.
Exits with 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

import earlier
from command import benchctl, cases

from benchctl_suites.kmeans.tasks import TASKS, WIDE_TASKS

# The least speed-up over each peer.
TARGETS = {"flash-kmeans": 2, "flashlib": 1}
WIDE_TARGETS = {"flashlib": 1, "flashlib-tf32x3": 1.3, "plain-torch": 2}
MOST_EXTRA_BYTES = 16e6  # On the three tasks.
MOST_SLOWDOWN = 1.02  # benchctl's own threshold for a change.


def run(tasks, variants, repeats, out, env=None):
    axes = [f"suite.grid.task={','.join(tasks)}", f"suite.grid.variant={','.join(variants)}"]
    benchctl(
        "run",
        "suite=kmeans",
        "backend=torch",
        "size=full",
        *axes,
        f"repeats={repeats}",
        f"out={out}",
        env=env,
    )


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


def against_peers(found, task, targets):
    def described(case):
        figures = f"{case['seconds'] * 1e3:7.2f} ms {case['peak_extra_bytes'] / 1e6:7.1f} MB"
        return (
            f"{task:<11} {case['params']['variant']:<16}{figures} inertia {case['metrics']['inertia']:13,.1f}"
        )

    ours = found[task, "fused"]
    yield verdict(described(ours), task in WIDE_TASKS or ours["peak_extra_bytes"] <= MOST_EXTRA_BYTES)
    for peer, least in targets.items():
        speedup = found[task, peer]["seconds"] / ours["seconds"]
        yield verdict(f"{described(found[task, peer])} {speedup:6.2f}x >= {least}", speedup >= least)


def against_before(options, scratch):
    """On the three tasks, with the versions taking turns."""
    rounds = {"now": [], "before": []}
    for number in range(options.repeats):
        for version, env in earlier.versions(options.before).items():
            run(TASKS, ["fused"], 1, out := Path(scratch, f"{version}-{number}"), env)
            rounds[version].append(by_task_and_variant(out))
    for task in TASKS:
        now_s, before_s = (
            median(each[task, "fused"]["seconds"] for each in side) for side in rounds.values()
        )
        line = f"{task:<11} {now_s * 1e3:.3f} ms, and before {before_s * 1e3:.3f} ms"
        yield verdict(line, now_s <= MOST_SLOWDOWN * before_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("result", type=Path, nargs="?")
    parser.add_argument("--wide", action="store_true", help="the four wide tasks, in place of the three")
    parser.add_argument("--repeats", type=int, default=3)
    earlier.add_option(parser)
    options = parser.parse_args()
    tasks, targets = (WIDE_TASKS, WIDE_TARGETS) if options.wide else (TASKS, TARGETS)
    with tempfile.TemporaryDirectory() as scratch:
        result = options.result or Path(scratch, "run")
        if not result.exists():
            run(tasks, ["fused", *targets], options.repeats, result)
        found = by_task_and_variant(result)
        met = [holds for task in tasks for holds in against_peers(found, task, targets)]
        if options.before:
            met += against_before(options, scratch)
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
