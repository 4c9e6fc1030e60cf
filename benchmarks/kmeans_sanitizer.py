"""`fused` under each of compute-sanitizer's four tools, on ragged shapes that reach every kind of layout.

    python benchmarks/kmeans_sanitizer.py

Needs CuPy, and compute-sanitizer on the PATH. Exits with 1 if a tool finds anything.
"""

import subprocess
import sys

import numpy as np

from benchctl_suites.kmeans import reference
from benchctl_suites.kmeans.data import initial_centres
from benchctl_suites.kmeans.fused import FusedFit

TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")
SHAPES = ((700, 6, 50), (700, 32, 50), (700, 64, 150), (700, 127, 70), (500, 384, 300), (500, 770, 270))


def fit_all():
    import cupy

    cupy.cuda.set_allocator(None)  # Inside a pool's block, a stray access would pass.
    for n, d, k in SHAPES:
        rng = np.random.default_rng(d)
        # Two far groups leave most points in doubt, so that the second pass has work too.
        points = (rng.standard_normal((n, d)) + rng.choice([-5, 5], (n, 1))).astype(np.float32)
        fit = FusedFit("cuda:0")(cupy.asarray(points), cupy.asarray(initial_centres(points, k)))
        arrays = (fit.labels.get(), fit.centres_before.get(), fit.centres.get())
        reference.check(points, type(fit)(*arrays, fit.inertia, fit.n_iter), None)


def main():
    if sys.argv[1:] == ["--worker"]:
        return fit_all()
    worker = ["--error-exitcode", "1", sys.executable, __file__, "--worker"]
    runs = {
        tool: subprocess.Popen(
            ["compute-sanitizer", "--tool", tool, *worker], stdout=subprocess.PIPE, text=True
        )
        for tool in TOOLS
    }
    for tool, run in runs.items():
        print(f"{tool}:\n{run.communicate()[0]}")
    return int(any(run.returncode for run in runs.values()))


if __name__ == "__main__":
    sys.exit(main())
