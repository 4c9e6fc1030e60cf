"""The cuda_graphs suite's families beside torch and a copy, taking turns in one process.

Needs a card with clusters, CuPy, torch and cupti-python. Exits 1 if `cluster` misses a target.
"""

import random
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from statistics import geometric_mean, median

import cupy
import torch

from benchctl.backends.cupti import tracing
from benchctl_suites.cuda_graphs import reference
from benchctl_suites.cuda_graphs.baselines import Baseline
from benchctl_suites.cuda_graphs.driver import Graph
from benchctl_suites.cuda_graphs.kernels import Kernels
from benchctl_suites.cuda_graphs.tiling import default_tiling

ROWS, COLUMNS = (1, 16, 32, 64), 131072
REFERENCES = ("local_recompute", "retained", "row_retained")
FAMILIES, BASELINES = (*REFERENCES, "cluster"), ("eager", "compiled", "copy")
TURNS, CALLS = 9, 50

DEVICE = "device time of one replay (CUPTI), as the suite reports it"
CHAINED = f"{CALLS} calls in one graph"
QUEUED = "replays queued back to back, launch gaps included"


@dataclass(frozen=True)
class Rival:
    subject: Kernels | Baseline
    replay_chain: Callable[[], None]


def prepare(name: str, x: reference.Rows, cleanup: ExitStack) -> Rival:
    def chain() -> None:
        for _ in range(CALLS):
            subject.enqueue()

    subject: Kernels | Baseline
    if name in FAMILIES:
        subject = Kernels(name, default_tiling(name, *x.shape), x, True, cleanup)
        graph = cleanup.enter_context(closing(Graph(chain, cupy.cuda.get_current_stream().ptr)))
        return Rival(subject, graph.replay)
    subject, graph = Baseline(name, x, True, "cuda:0"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        chain()
    return Rival(subject, graph.replay)


def queued_s(call: Callable[[], None], count: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / count


def measure(rows: int) -> dict[tuple[str, str], float]:
    """Median microseconds for each method and rival."""
    kinds = ["uniform"] * rows
    x, shuffler, seconds = reference.generate(kinds, COLUMNS), random.Random(rows), defaultdict(list)
    with ExitStack() as cleanup:
        rivals = {name: prepare(name, x, cleanup) for name in (*FAMILIES, *BASELINES)}
        for _ in range(TURNS):
            for name, rival in shuffler.sample(list(rivals.items()), len(rivals)):
                queued_s(rival.replay_chain, 2)  # Brings its own data back into the cache.
                seconds[CHAINED, name].append(queued_s(rival.replay_chain, 8) / CALLS)
                seconds[QUEUED, name].append(queued_s(rival.subject.launch, 8 * CALLS))
                with tracing(torch.cuda.synchronize) as timer:
                    seconds[DEVICE, name] += [timer.time(rival.subject.launch) for _ in range(9)]
        for name, rival in rivals.items():
            if name != "copy":
                reference.check(kinds, x, rival.subject.output())
    return {key: 1e6 * median(found) for key, found in seconds.items()}


def print_times(method: str, times_us: dict[str, list[float]]) -> None:
    print(f"\nMicroseconds, {method}\n{'rows':16}" + "".join(f"{rows:8}" for rows in ROWS))
    for name, by_rows in times_us.items():
        print(f"{name:16}" + "".join(f"{time_us:8.1f}" for time_us in by_rows))


def meets_targets(times_us: dict[str, list[float]]) -> bool:
    best_reference = [min(at_rows) for at_rows in zip(*(times_us[name] for name in REFERENCES), strict=True)]
    over_compiled, over_reference = (
        geometric_mean(rival) / geometric_mean(times_us["cluster"])
        for rival in (times_us["compiled"], best_reference)
    )
    of_copy = times_us["cluster"][-1] / times_us["copy"][-1]
    verdicts = {
        f"{over_compiled:.2f}x as fast as torch.compile (target 2)": over_compiled >= 2,
        f"{over_reference:.2f}x as fast as the best reference family (target 1.3)": over_reference >= 1.3,
        f"{of_copy:.2f}x a copy's time at {ROWS[-1]} rows (target 1.25 at most)": of_copy <= 1.25,
    }
    for claim, is_met in verdicts.items():
        print(f"cluster: {claim}: {'met' if is_met else 'MISSED'}")
    return all(verdicts.values())


def main() -> int:
    if not torch.cuda.is_available():
        sys.exit("this needs an NVIDIA GPU, and a build of torch for CUDA")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, CuPy {cupy.__version__}")
    measured, met = [measure(rows) for rows in ROWS], True
    for method in (DEVICE, CHAINED, QUEUED):
        times_us = {name: [at[method, name] for at in measured] for name in (*FAMILIES, *BASELINES)}
        print_times(method, times_us)
        if method != QUEUED:  # There, the host's launch rate sets the shortest times.
            met &= meets_targets(times_us)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
