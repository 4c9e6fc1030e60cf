"""How long whole commands take, beside another version of benchctl.

    python benchmarks/waiting.py OTHER_PYTHON [ROW...]

OTHER_PYTHON is an interpreter that has that version. The rows `kernel` and `training` need a CUDA GPU.
"""

import json
import sys
import time
from collections import Counter
from tempfile import TemporaryDirectory

from command import TARGETS, benchctl

HALF_MORE = ("--a", "scale=1", "--b", "scale=1.5")
TORCH, ON_GPU = f"{TARGETS}/with_torch.py", ("backend=torch", "timer=device", "--threshold=0.5%")
ROWS = {
    "loop": (5, "ab", f"{TARGETS}/loop.py:loop", *HALF_MORE),
    "torch": (3, "ab", f"{TORCH}:loop", *HALF_MORE),
    "unchanged": (1, "ab", f"{TARGETS}/loop.py:loop", "case=range(30)", "--threshold=5%"),
    "main": (1, "run", "suite=kmeans", "backend=torch"),
    "kernel": (1, "ab", f"{TORCH}:kernel", "--a", "scale=1", "--b", "scale=1.01", *ON_GPU),
    "training": (
        1,
        "ab",
        f"{TORCH}:training_step",
        "backend=torch",
        "--a",
        "autocast=false",
        "--b",
        "autocast=true",
    ),
}


def timed(python, command, *arguments):
    with TemporaryDirectory() as scratch:
        began = time.monotonic()
        printed = benchctl(
            command, *arguments, *["--format=json"] * (command == "ab"), cwd=scratch, python=python
        )
        took = f"{time.monotonic() - began:.1f} s"
    found = json.loads(printed)["cases"] if command == "ab" else []
    ratio = f" at {found[0]['ratio']:.3f}" if len(found) == 1 else ""
    return (
        ", ".join([took, *(f"{n} {verdict}" for verdict, n in Counter(c["verdict"] for c in found).items())])
        + ratio
    )


def main(other, *rows):
    for row in rows or list(ROWS)[:4]:
        tries, *typed = ROWS[row]
        for _ in range(tries):
            print(f"{row}: {timed(sys.executable, *typed)}", end="; ", flush=True)
            print(f"the other: {timed(other, *typed)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
