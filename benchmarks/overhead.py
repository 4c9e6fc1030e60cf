"""What benchctl itself costs: an empty call beside timeit, and a worker's start beside a bare interpreter's.

Run it from a plain install. An editable one adds an import hook to every interpreter's start, which
flatters the second ratio. Exits 1 if they exceed 1.3 and 3.
"""

import os
import subprocess
import sys
import time
import timeit
from statistics import median
from tempfile import TemporaryDirectory

from command import HERE, benchctl, cases
from empty import Empty

from benchctl.common.protocol import Begin, Finish, Finished, Load, Sample
from benchctl.engine.launch.pool import worker_pool
from benchctl.sides.side import WorkerEnv
from benchctl.spec.plugins import backend_targets

ROUNDS, STARTS = 9, 100


def empty_call_s():
    """The two take turns, because the machine's speed drifts."""
    for _ in range(ROUNDS):
        with TemporaryDirectory() as scratch:
            benchctl("run", "suite=empty", "repeats=1", f"out={scratch}")
            ours_s = cases("show", scratch)[0]["seconds"]
        yield ours_s, median(timeit.repeat(Empty().run, number=100_000, repeat=30)) / 100_000


def start_s():
    """Until the worker has imported the workload and ended a first trial, or the interpreter has printed."""
    load = Load(
        backend=backend_targets()["cpu"],
        device=None,
        target={"kind": "callable", "reference": "empty.Empty"},
        import_paths=[str(HERE)],
    )
    with worker_pool() as pool:
        for _ in range(STARTS):
            began = time.perf_counter()
            with pool.start(WorkerEnv()) as worker:
                worker.ask(load, 60)
                loaded_s = time.perf_counter() - began
                replies = [worker.ask(request, 60) for request in (Begin(point={}), Sample(), Finish())]
                tried_s = time.perf_counter() - began
            assert isinstance(replies[-1], Finished), list(map(vars, replies))
            began = time.perf_counter()
            with subprocess.Popen(
                [sys.executable, "-c", "print(flush=True)"], stdout=subprocess.PIPE
            ) as bare:
                os.read(bare.stdout.fileno(), 1)
                bare_s = time.perf_counter() - began
            yield loaded_s, tried_s, bare_s


def report(what, pairs, unit, scale):
    ratio = median(ours / theirs for ours, theirs in pairs)
    ours, theirs = (scale * median(side) for side in zip(*pairs, strict=True))
    print(f"{what}: {ours:.1f} {unit} against {theirs:.1f} {unit}, {ratio:.2f}x")
    return ratio


def main():
    call = report("an empty run, against timeit", list(empty_call_s()), "ns", 1e9)
    starts = list(start_s())
    start = report(
        "a worker's start, against a bare interpreter's", [(s[0], s[2]) for s in starts], "ms", 1e3
    )
    report("the same, with a whole trial", [(s[1], s[2]) for s in starts], "ms", 1e3)
    sys.exit(call > 1.3 or start > 3)


if __name__ == "__main__":
    main()
