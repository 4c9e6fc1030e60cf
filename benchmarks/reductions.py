"""The winners in a cache, beside a copy and torch.compile, on this machine's GPU.

    benchctl run suite=reductions out=tuned
    python benchmarks/reductions.py tuned/reductions.json

The winners are timed afresh through `pixel`, so that the luck that made one win does not count for it. The
three take turns in random order in one process, under one device timer, with L2 flushed before each call.
Exits with 1 if a target is missed.
"""

import argparse
import multiprocessing
import os
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import torch
import torch._inductor.config

from benchctl import Skip
from benchctl.backends.torch import TorchBackend
from benchctl_suites.reductions import cache, reference
from benchctl_suites.reductions.launch import describe_device
from benchctl_suites.reductions.shapes import Shape
from benchctl_suites.reductions.tuned import pixel
from benchctl_suites.reductions.workload import input_for, operation

# torch.compile times a few tilings at its first call. It must not keep a choice made while the
# processes that fill its cache were sharing the GPU.
torch._inductor.config.autotune_local_cache = False
torch._inductor.config.compile_threads = 1

# Each contender has several inputs, so that no one place in memory decides its time. None is shared:
# torch.compile asks L2 to keep what it loads, which must not help the next reader.
INPUTS_EACH = 4


def compile_ahead(shape: Shape) -> None:
    operation("compile")(input_for("compile", shape, "cuda"))


def median_microseconds(shape: Shape, cache_file: Path, backend: Any, turns: int) -> dict[str, float]:
    contenders = {
        "winner": partial(pixel, cache=cache_file),
        **{n: operation(n) for n in ("copy", "compile")},
    }
    inputs = [{name: input_for(name, shape, "cuda") for name in contenders} for _ in range(INPUTS_EACH)]
    for name in ("winner", "compile"):
        reference.check(inputs[0][name], contenders[name](inputs[0][name]))
    for name, x in 100 * list(inputs[0].items()):
        contenders[name](x)
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    with backend.device_timer() as timer:
        if timer.method != "CUPTI":
            raise Skip(f"only CUPTI can time calls this short, and the timer here is: {timer.method}")
        # As under timer=kernels. torch.compile launches several for some shapes, and a program that keeps
        # the GPU's queue full would not see the waits between them.
        timer.counts_gaps = False
        for turn in range(turns):
            for name in random.sample(list(contenders), len(contenders)):
                backend.flush_cache()
                backend.synchronize()
                seconds[name].append(timer.time(partial(contenders[name], inputs[turn % INPUTS_EACH][name])))
    return {name: 1e6 * median(each) for name, each in seconds.items()}


def meets_targets(rows: list[dict[str, float]], widest: list[dict[str, float]]) -> bool:
    over_copy = geometric_mean(row["winner"] / row["copy"] for row in rows)
    speedups = [row["compile"] / row["winner"] for row in rows]
    speedup, worst = geometric_mean(speedups), 1 / min(speedups)
    targets = [
        ("time over a copy's, geometric mean", over_copy, "at most 1.15", over_copy <= 1.15),
        ("speed-up over torch.compile, geometric mean", speedup, "at least 1.15", speedup >= 1.15),
        ("time over torch.compile's, worst shape", worst, "at most 1.03", worst <= 1.03),
    ]
    if ratios := [row["winner"] / row["copy"] for row in widest]:
        for what, ratio in (("geometric mean", geometric_mean(ratios)), ("worst shape", max(ratios))):
            targets.append((f"time over a copy's at C = 1024, {what}", ratio, "at most 1.25", ratio <= 1.25))
    for what, ratio, target, met in targets:
        print(f"{what}: {ratio:.3f} ({target}: {'met' if met else 'MISSED'})")
    return all(met for *_, met in targets)


def benchmark(cache_file: Path, turns: int) -> bool:
    backend = TorchBackend("cuda")
    device = describe_device(torch.device(backend.device))
    entries = [entry for entry in cache.loads(cache_file.read_bytes()) if entry.device == device]
    if not entries:
        raise Skip(f"it has no entry for {device}; run the suite here first")
    with ProcessPoolExecutor(min(16, os.cpu_count() or 1), multiprocessing.get_context("spawn")) as pool:
        list(pool.map(compile_ahead, [entry.shape for entry in entries]))

    print(f"{device}\n{len(entries)} shapes; microseconds by CUPTI, L2 flushed, median of {turns}\n")
    print(f"{'B,C,T,H,W':17}{'layout':14}config  winner    copy compile  /copy  compile/")
    rows = []
    for entry in entries:
        rows.append(row := median_microseconds(entry.shape, cache_file, backend, turns))
        print(
            f"{','.join(map(str, entry.shape.sizes)):17}{entry.shape.layout:14}{entry.config:6}"
            f"{row['winner']:8.2f}{row['copy']:8.2f}{row['compile']:8.2f}"
            f"{row['winner'] / row['copy']:7.3f}{row['compile'] / row['winner']:10.3f}"
        )
    print()
    widest = [row for row, entry in zip(rows, entries, strict=True) if entry.shape.channels == 1024]
    return meets_targets(rows, widest)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cache", type=Path, help="a reductions.json that was written on this GPU")
    parser.add_argument("--turns", type=int, default=60, help="timed calls of each contender per shape")
    options = parser.parse_args()
    try:
        return 0 if benchmark(options.cache, options.turns) else 1
    except (OSError, ValueError, Skip) as error:
        parser.error(f"cannot time {options.cache}: {error}")


if __name__ == "__main__":
    sys.exit(main())
