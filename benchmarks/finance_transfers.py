"""The finance kernels' wall times on a GPU, with transfers, beside a bare upload of the same bytes.

    python benchmarks/finance_transfers.py [--backend metal|vulkan] [--rounds N] [--before FOLDER]

The bare upload sends a kernel's input when it is float32 already, and waits for it to arrive. The sides
take turns, each in a fresh process. With --before, exits with 1 if a kernel is not 4x as fast as it was.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

import earlier
import numpy as np
from command import benchctl, cases

from benchctl_suites.finance.cells import values_in

KERNELS = ("rolling_sumsq", "realized_fused", "regression_stats", "garch_nll_P1")
LEAST_SPEEDUP = 4
PIECE_VALUES = 1 << 24  # Well inside any device's limit on a buffer.


def upload(kernel, S, n, backend):
    count = values_in(kernel, S, n, k=4)
    values = np.resize(np.random.default_rng(0).random(1 << 20, np.float32), count)
    pieces = np.split(values, range(PIECE_VALUES, count, PIECE_VALUES))
    buffers = [backend.buffer(piece.nbytes) for piece in pieces]
    yield lambda: [backend.upload(*pair) for pair in zip(buffers, pieces, strict=True)]
    assert np.array_equal(backend.download(buffers[-1], np.empty_like(pieces[-1])), pieces[-1])


def one_round(target, options, env):
    axes = {"kernel": ",".join(KERNELS), "S": options.series, "n": 3900}
    keys = [f"backend={options.backend}", "repeats=1", "isolation=round", "warmup=0.1", "sampling=0.3"]
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "run")
        benchctl(
            "run", target, *(f"suite.grid.{a}={v}" for a, v in axes.items()), *keys, f"out={out}", env=env
        )
        return {case["params"]["kernel"]: case for case in cases("show", out)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", default="metal" if sys.platform == "darwin" else "vulkan")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--series", type=int, default=10_000)
    earlier.add_option(parser)
    options = parser.parse_args()
    sides = {name: ("suite=finance", env) for name, env in earlier.versions(options.before).items()}
    sides["upload"] = f"{Path(__file__).resolve()}:upload", None
    found = defaultdict(list)
    for _ in range(options.rounds):
        for side, (target, env) in sides.items():
            for kernel, case in one_round(target, options, env).items():
                if case["status"] != "ok":
                    sys.exit(f"{case['name']}: {case['reason']}")
                found[kernel, side].append(case)
    met = [report(kernel, found, options) for kernel in KERNELS]
    return int(not all(met))


def report(kernel, found, options):
    now_s, upload_s = (median(case["seconds"] for case in found[kernel, side]) for side in ("now", "upload"))
    rate = 4 * values_in(kernel, options.series, 3900, k=4) / upload_s
    shaders = "/".join(
        f"{1e6 * (case['metrics']['device_seconds'] or 0):.0f}" for case in found[kernel, "now"]
    )
    line = f"{kernel:<17}{now_s * 1e3:6.1f} ms  upload {upload_s * 1e3:5.1f} ms, {rate / 1e9:4.1f} GB/s"
    line += f"  shaders {shaders} us"
    is_met = True
    if options.before:
        before_s = median(case["seconds"] for case in found[kernel, "before"])
        is_met = before_s >= LEAST_SPEEDUP * now_s
        line += f"  before {before_s * 1e3:5.1f} ms, {before_s / now_s:.2f}x {'ok' if is_met else 'MISSED'}"
    print(line)
    return is_met


if __name__ == "__main__":
    sys.exit(main())
