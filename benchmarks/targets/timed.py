"""A loop that takes about `ms` milliseconds times `scale`, so that the true ratio of two scales is known."""

from itertools import repeat

_STEPS_PER_MS = 40_000


def loop(ms: float, scale: float = 1):
    total = 0.5
    for _ in repeat(None, round(_STEPS_PER_MS * ms * scale)):
        total = total * 0.5 + 1.0
    return total
