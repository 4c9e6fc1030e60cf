"""Converts arrays from one type to another on all cores. NumPy lets go of the GIL while it copies."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

Conversion = Sequence[Future[None]]
"""A conversion consists of the threads' shares of one array."""

# Fewer values are converted sooner than another thread can be woken for them.
_LEAST_SHARE = 1 << 18


def wait(conversion: Conversion) -> None:
    for share in conversion:
        share.exception()


class Converter:
    def __init__(self) -> None:
        usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
        self._threads = len(usable)
        self._pool = ThreadPoolExecutor(self._threads, "benchctl-convert")

    @contextmanager
    def converting(self) -> Iterator[Callable[[NDArray[Any], NDArray[Any]], Conversion]]:
        """Gives a function that starts to fill one vector from another.

        However the block ends, no thread is at work on the vectors after it. A thread's error is raised then.
        """
        started: list[Future[None]] = []

        def convert(target: NDArray[Any], source: NDArray[Any]) -> Conversion:
            count, first = min(self._threads, len(source) // _LEAST_SHARE), len(started)
            if count < 2:
                np.copyto(target, source, "unsafe")
                return ()
            step = -(-len(source) // (64 * count)) * 64  # Each share holds whole cache lines.
            for at in (slice(start, start + step) for start in range(0, len(source), step)):
                started.append(self._pool.submit(np.copyto, target[at], source[at], "unsafe"))
            return started[first:]

        try:
            yield convert
        finally:
            wait(started)
        for share in started:
            share.result()
