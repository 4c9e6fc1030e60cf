"""Tells how long a worker has been ready to run without getting a core. Only Linux keeps count."""

from __future__ import annotations

import os


class CoreQueue:
    """The count is that of the thread which makes this object. The file stays open, to be read in 2 us."""

    def __init__(self, is_read: bool) -> None:
        self._descriptor: int | None = None
        if is_read:
            try:
                self._descriptor = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
            except OSError:
                return

    @property
    def is_known(self) -> bool:
        return self._descriptor is not None

    def waited_s(self) -> float:
        if self._descriptor is None:
            return 0.0
        try:
            return int(os.pread(self._descriptor, 80, 0).split()[1]) / 1e9
        except (OSError, IndexError, ValueError):  # The workload has closed the file.
            self._descriptor = None
            return 0.0

    def close(self) -> None:
        self.waited_s()  # This forgets a descriptor that has become another file's.
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
