"""`fused` on a CUDA GPU beside flash-kmeans at its defaults, on the three full tasks, in one benchctl run.

    python benchmarks/kmeans_gpu.py [RESULT]

Needs torch, CuPy and flash-kmeans, or the folder of such a run. Exits with 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from command import benchctl, cases

LEAST_SPEEDUP, MOST_EXTRA_BYTES = 2, 16e6
CONTEST = ("suite=kmeans", "backend=torch", "size=full", "suite.grid.variant=fused,flash-kmeans")


def report(found):
    tasks = {}
    for case in found:
        params = case["params"]
        if params["backend"] == "torch" and params["variant"] in ("fused", "flash-kmeans"):
            if case["status"] != "ok":
                sys.exit(f"{case['name']}: {case['reason']}")
            tasks.setdefault(params["task"], {})[params["variant"]] = case
    is_met = len(tasks) == 3
    for task, variants in tasks.items():
        ours, theirs = variants["fused"], variants["flash-kmeans"]
        speedup, extra_bytes = theirs["seconds"] / ours["seconds"], ours["peak_extra_bytes"]
        is_met &= (holds := speedup >= LEAST_SPEEDUP and extra_bytes <= MOST_EXTRA_BYTES)
        inertias = " and ".join(f"{case['metrics']['inertia']:,.1f}" for case in (ours, theirs))
        verdict = "ok" if holds else "MISSED"
        print(f"{task:<9} {speedup:5.2f}x  {extra_bytes / 1e6:5.2f} MB  inertias {inertias}  {verdict}")
    return int(not is_met)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("result", type=Path, nargs="?")
    result = parser.parse_args().result
    with tempfile.TemporaryDirectory() as scratch:
        if not result:
            benchctl("run", *CONTEST, f"out={(result := Path(scratch, 'run'))}")
        return report(cases("show", result))


if __name__ == "__main__":
    sys.exit(main())
