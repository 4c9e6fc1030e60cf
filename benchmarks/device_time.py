"""timer=device beside torch.profiler, on kernels of 1 us to 1 ms. Needs a CUDA GPU, torch and CuPy.

Exits 1 unless every CUPTI reading is within 0.5 us or 2% of the profiler's, and a kernel that
times itself agrees within 1%. The last column is the fallback, with CUPTI hidden: it may read
long, and never short.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from command import HERE, benchctl

CYCLES_PER_US = 1_900  # Roughly: the profiler says how long a kernel really took.
HOST_WORK_S = 150e-6


@dataclass
class Spin:
    style: str
    us: int

    def setup(self, backend):
        import cupy

        module = cupy.RawModule(code=(HERE / "spin.cu").read_text())
        self.elapsed_ns = cupy.zeros(1, "uint64")
        if self.style == "self-timed":
            self.kernel, self.arguments = (
                module.get_function("spin_ns"),
                (cupy.uint64(1000 * self.us), self.elapsed_ns),
            )
        else:
            self.kernel, self.arguments = (
                module.get_function("spin_cycles"),
                (cupy.int64(self.us * CYCLES_PER_US),),
            )
        is_second = self.style == "second-stream"
        self.stream = cupy.cuda.Stream(non_blocking=True) if is_second else cupy.cuda.Stream.null
        self.wait = cupy.cuda.Device().synchronize

    def run(self):
        if self.style == "host-work":
            until = time.perf_counter() + HOST_WORK_S
            while time.perf_counter() < until:
                pass
        self.kernel((1,), (1,), self.arguments, stream=self.stream)
        if self.style == "synchronising":
            self.wait()

    def metrics(self, output):
        return {"own_seconds": int(self.elapsed_ns[0]) / 1e9} if self.style == "self-timed" else {}


def benchctl_trials(folder, *overrides, env=None):
    benchctl("run", "suite=spin", f"out={folder}", *overrides, env=env)
    found = {}
    for trial in map(json.loads, Path(folder, "trials.ndjson").read_text().splitlines()):
        found.setdefault((trial["params"]["style"], trial["params"]["us"]), {})[
            trial["params"]["backend"]
        ] = trial
    return found


def profiler_us(style, us):
    import torch

    workload = Spin(style, us)
    workload.setup(None)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(100):
            workload.run()
            workload.wait()
    return statistics.median(event.device_time for event in profile.events() if "spin_" in event.name)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        exact = benchctl_trials(f"{scratch}/a", "backend=torch,cupy", "repeats=1")
        Path(scratch, "cupti.py").write_text("raise ModuleNotFoundError('hidden')")
        path = os.pathsep.join(filter(None, [scratch, os.environ.get("PYTHONPATH")]))
        hidden = {**os.environ, "PYTHONPATH": path}
        rough = benchctl_trials(f"{scratch}/b", "backend=torch,cupy", "repeats=1", env=hidden)
    misses = []
    print(f"{'us':14}{'profiler':>10}{'torch':>10}{'cupy':>10}{'wall':>10}  fallback on torch, cupy")
    for (style, us), trials in sorted(exact.items()):
        truth_us = profiler_us(style, us)
        readings_us = [1e6 * trials[backend]["seconds"] for backend in ("torch", "cupy")]
        figures = (truth_us, *readings_us, 1e6 * trials["cupy"]["wall_seconds"])
        fallbacks = [trial for _, trial in sorted(rough[style, us].items(), reverse=True)]
        fallback = ", ".join(f"{1e6 * trial['seconds']:.2f} ({trial['timer_method']})" for trial in fallbacks)
        print(f"{style:14}{''.join(f'{figure:10.2f}' for figure in figures)}  {fallback}")
        if any(abs(reading - truth_us) > max(0.5, 0.02 * truth_us) for reading in readings_us):
            misses.append(f"{style} at {us} us")
        if any(trial["seconds"] < 0.98e-6 * truth_us for trial in fallbacks):
            misses.append(f"the fallback overlooks work in {style} at {us} us")
        misses += [f"{style} not by CUPTI" for trial in trials.values() if trial["timer_method"] != "CUPTI"]
    for backend, trial in exact["self-timed", 1000].items():
        error = trial["call_seconds"] / trial["metrics"]["own_seconds"] - 1
        print(f"on {backend}, against the kernel's own %globaltimer: {error:+.2%}")
        misses += ["self-timed"] if abs(error) > 0.01 else []
    sys.exit(f"missed: {', '.join(misses)}" if misses else 0)


if __name__ == "__main__":
    main()
