"""A fixed memory-bound task, timed between trials, that shows how the machine's own speed moves.

It runs in the engine, because its buffers would spoil a worker's figures for memory.
"""

import time
from statistics import median

# Stored runs are compared by this probe's time. Changed work needs a new name.
NAME, _BYTES = "memory", 32 << 20
_TRIES = 3
_INTERVAL_S = 0.1


class MemoryProbe:
    def __init__(self) -> None:
        self._source, self._target = (memoryview(bytearray(b"\1") * _BYTES) for _ in range(2))
        self._read_at, self._latest_s = float("-inf"), 0.0

    def seconds(self) -> float:
        """Returns the time of one copy. Trials that follow each other closely share a reading."""
        if time.monotonic() - self._read_at >= _INTERVAL_S:
            self._latest_s = median(self._copy_s() for _ in range(_TRIES))
            self._read_at = time.monotonic()
        return self._latest_s

    def _copy_s(self) -> float:
        start = time.perf_counter()
        self._target[:] = self._source
        return time.perf_counter() - start
