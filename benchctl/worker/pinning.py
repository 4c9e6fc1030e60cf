"""Keeps a worker on one core, on systems that can."""

from __future__ import annotations

import os


class Pin:
    def __init__(self, core: int | None) -> None:
        self._core = core
        self._allowed: set[int] | None = None

    def hold(self, is_pinned: bool) -> None:
        if is_pinned and self._allowed is None and self._core is not None:
            allowed = os.sched_getaffinity(0)
            if self._core in allowed:  # A workload that has chosen other cores keeps them.
                os.sched_setaffinity(0, {self._core})
                self._allowed = allowed
        elif not is_pinned and self._allowed:
            os.sched_setaffinity(0, self._allowed)
            self._allowed = None
