"""The finance suite's CPU kernels beside the limits of memory and beside their peers.

    python benchmarks/finance_cpu.py

Needs numba, arch and bottleneck. Contenders take turns on one core, and each figure is the median of
the ratios within a turn. Exits with 1 if a target is missed.
"""

import os
import statistics
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["VECLIB_MAXIMUM_THREADS"] = "1"

import bottleneck
import numpy as np
from arch.univariate import Normal
from arch.univariate.recursions import garch_recursion

from benchctl_suites.finance import cpu, data, reference

N, TURNS = 3900, 21


def race(turns=TURNS, **calls):
    """Each contender's seconds in every turn. An untimed call comes first, to warm its own data."""
    times = {name: [] for name in calls}
    for turn in range(turns):
        for name in list(calls)[:: 1 if turn % 2 else -1]:
            calls[name]()
            start = time.perf_counter()
            calls[name]()
            times[name].append(time.perf_counter() - start)
    return times


def report(label, times, over, under, at_most=None, at_least=None):
    ratio = statistics.median(a / b for a, b in zip(times[over], times[under], strict=True))
    met = ratio <= at_most if at_most else ratio >= at_least
    sides = [f"{name} {statistics.median(times[name]) * 1e3:.2f}" for name in (over, under)]
    target = f"<= {at_most}" if at_most else f">= {at_least}"
    print(
        f"{label:<18} {' / '.join(sides) + ' ms':<38} {ratio:5.2f}x {target:<7} {'ok' if met else 'MISSED'}"
    )
    return met


def checked(problem, threads=1):
    call = cpu.prepare(problem, threads)
    reference.check(problem, call(), "fp64")
    return call


def against_a_read(label, problem, at_most):
    """The limit is the quickest of NumPy's ways to read the input once."""
    flat = [array.reshape(-1) for array in problem.inputs]
    reads = {"read (dot)": lambda: [a @ a for a in flat], "read (max)": lambda: [a.max() for a in flat]}
    times = race(ours=checked(problem), **reads)
    return report(label, times, "ours", min(reads, key=lambda name: sum(times[name])), at_most=at_most)


def arch_nll(problem):
    """arch's compiled recursion and its normal likelihood, without the checks and set-up of a model."""
    r, parameters = problem.inputs
    out, h, normal = np.empty(problem.output_shape), np.empty(N), Normal()
    bounds, signs = np.tile([0.0, np.inf], (N, 1)), np.ones(N)

    def call():
        for s, series in enumerate(r):
            variance = series.var()
            for p, (mu, omega, alpha, beta) in enumerate(parameters[s].tolist()):
                e, backcast = (
                    series - mu,
                    (variance - omega) / (alpha + beta),
                )  # So that h[0] is the variance.
                garch_recursion(parameters[s, p, 1:], e * e, signs, h, 1, 0, 1, N, backcast, bounds)
                out[s, p] = -normal.loglikelihood([], e, h)
        return out

    reference.check(problem, call(), "fp64")
    return call


def one_core():
    problem = data.generate("rolling_sumsq", 1000, N)
    r, spare = problem.returns, np.empty_like(problem.returns)
    times = race(
        ours=checked(problem),
        copy=lambda: np.copyto(spare, r),
        bottleneck=lambda: bottleneck.move_sum(r * r, 22, axis=1),
    )
    yield report("rolling, S=1000", times, "ours", "copy", at_most=1.5)
    yield report("rolling, S=1000", times, "bottleneck", "ours", at_least=4)
    yield against_a_read("realized, S=1000", data.generate("realized_fused", 1000, N), 1.3)
    yield against_a_read("regression, S=1000", data.generate("regression_stats", 1000, N), 1.5)
    for sets, series, at_least in ((64, 100, 20), (1, 1000, 6)):
        problem = data.generate(f"garch_nll_P{sets}", series, N)
        times = race(5, ours=checked(problem), arch=arch_nll(problem))
        yield report(f"GARCH P{sets}, S={series}", times, "arch", "ours", at_least=at_least)


def main():
    problem = data.generate("garch_nll_P64", 100, N)
    times = race(**{"1 thread": checked(problem), "2 threads": checked(problem, threads=2)})
    met = [report("GARCH P64, S=100", times, "1 thread", "2 threads", at_least=1.7)]
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    return int(not all([*met, *one_core()]))


if __name__ == "__main__":
    sys.exit(main())
