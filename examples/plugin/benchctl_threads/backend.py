"""A pool of threads. Like a GPU, it takes work and returns before that work is done."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import benchctl


class ThreadsBackend:
    name = "threads"
    device = "cpu"

    def __init__(self, device: str | None) -> None:
        if device not in (None, "cpu"):
            raise benchctl.Skip(f"backend threads runs on device=cpu only, not on {device}")
        self._threads = os.cpu_count() or 1
        self._pool = ThreadPoolExecutor(self._threads)
        self._pending: list[Future[Any]] = []

    @property
    def xp(self) -> Any:
        import numpy  # On first use: every trial starts a process, and would wait for it.

        return numpy

    def synchronize(self) -> None:
        """benchctl calls this inside the timed region, so the time covers the work and not its launch."""
        pending, self._pending = self._pending, []
        for future in pending:
            future.result()

    def describe(self) -> dict[str, Any]:
        """Stored with each run. `compare` warns if two runs differ in `threads`."""
        return {"threads": self._threads}

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """This backend's own addition, for the workloads that know it."""
        self._pending.append(self._pool.submit(function, *arguments))
        return self._pending[-1]
