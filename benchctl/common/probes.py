"""A probe is a fixed task, timed between a trial's samples to show how the core's own speed moves."""

from itertools import repeat

from benchctl.common.clocks import Clock

# This many steps take around a tenth of a sample: enough for the clock, and cheap beside the workload.
_STEPS = 2_000


def floor(values: list[float]) -> float:
    """Returns the 1% quantile, which is what a probe takes while the core is at its fastest."""
    return sorted(values)[len(values) // 100]


def _interpreter_s() -> float:
    """Times work for the interpreter alone. Small integers are never allocated, so the heap plays no part."""
    steps, state = repeat(None, _STEPS), 1
    start = Clock.wall()
    for _ in steps:
        state = (state + 7 ^ 5) & 127
        state = abs(state) if state else min(state, 1)
    return Clock.wall() - start


def _floats_s() -> float:
    """Times steps that each wait for a result in memory, whose speed a host can change by itself."""
    steps, total = repeat(None, _STEPS // 2), 0.25
    start = Clock.wall()
    for _ in steps:
        total = total * 0.75 + 2.0
    return Clock.wall() - start


# Stored runs are compared by these probes' times. Changed work needs a new name.
PROBES = {"interpreter": _interpreter_s, "floats": _floats_s}
