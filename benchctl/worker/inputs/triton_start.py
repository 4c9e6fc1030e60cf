"""Launches an empty Triton kernel.

A process's first launch takes half a second, in which Triton hashes its own compiler. Sides set up at the
same time and make their first calls in turn, so that time is better spent in the set-up.
"""

import triton


@triton.jit
def _do_nothing():  # type: ignore[no-untyped-def]
    pass


def start_triton() -> None:
    _do_nothing[(1,)]()
