"""How often `best` holds the true best of 8 sides that are 3% apart. Exits 1 below 19 times in 20."""

import json
import random
import sys
import time
from statistics import median
from tempfile import TemporaryDirectory

from command import TARGETS, benchctl

TRIES = 20


def one_try(seed):
    scales = random.Random(seed).sample([round(1.03**step, 4) for step in range(8)], 8)
    with TemporaryDirectory() as scratch:
        typed = (f"{TARGETS}/loop.py:loop", "--sides", f"scale={','.join(map(str, scales))}", "--format=json")
        began = time.monotonic()
        best = json.loads(benchctl("ab", *typed, cwd=scratch))["ranking"][0]["best"]
    return "scale=1.0" in best, len(best), time.monotonic() - began


if __name__ == "__main__":
    held, sizes, took_s = zip(*map(one_try, range(TRIES)), strict=True)
    print(f"right {sum(held)} of {TRIES} times, among {median(sizes):g} sides, in {median(took_s):.1f} s")
    sys.exit(sum(held) < TRIES - 1)
