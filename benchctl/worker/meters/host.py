"""Reads the worker's resident memory, and the true peak of one call, by the best method of each system."""

from __future__ import annotations

import gc
import os
import sys

from benchctl.common.errors import Skip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Call = Callable[[], None]
    Reading = tuple[int | None, int | None]

# Linux counts resident pages per CPU and adds them up lazily, so two readings may disagree a little.
_COUNTER_SLACK_BYTES = 4 << 20


class PolledMemory:
    """Works anywhere by psutil. Its high-water mark cannot be reset, so that helps only when it rises."""

    def read(self) -> Reading:
        """Returns the RSS and the process's peak RSS, in bytes."""
        try:
            return self._read()
        except Exception:  # The trial goes on without memory, and the peak stores the reason.
            return None, None

    def mark_since_reset(self) -> int | None:
        """Returns the highest RSS since the last peak was measured, where that can be known."""
        return None

    def _read(self) -> tuple[int, int | None]:
        import psutil

        counters = psutil.Process().memory_info()
        return counters.rss, getattr(counters, "peak_wset", None)

    def peak_extra_bytes(self, call: Call) -> tuple[int, str]:
        from benchctl.common.polling import highest_during

        gc.collect()
        before, mark_before = self._read()
        try:
            polled = highest_during(call, lambda: self._read()[0])
        except Skip:
            if self._read()[1] == mark_before:
                raise
        mark = self._read()[1]
        if mark is not None and mark != mark_before:
            return mark - before, "rise of the process's peak RSS"
        return polled - before, "RSS, polled"


class LinuxMemory(PolledMemory):
    """Reads /proc, because a process inherits its parent's ru_maxrss."""

    _highest_bytes = 0  # This keeps the process's high-water mark across our resets.
    _is_reset = False

    def _status(self) -> tuple[int, int]:
        """Returns the RSS and its high-water mark, which is 0 in sandboxes that keep none."""
        with open("/proc/self/status", "rb", buffering=0) as file:
            status = file.read()
        rss, mark = (status.partition(key)[2].split(None, 1) for key in (b"VmRSS:", b"VmHWM:"))
        if not rss:
            raise Skip("/proc/self/status gives no RSS here")
        return 1024 * int(rss[0]), 1024 * int(mark[0]) if mark else 0

    def _read(self) -> tuple[int, int | None]:
        rss, mark = self._status()
        self._highest_bytes = max(self._highest_bytes, mark)
        return rss, self._highest_bytes or None

    def peak_extra_bytes(self, call: Call) -> tuple[int, str]:
        import ctypes

        self._read()
        gc.collect()
        # malloc keeps freed blocks, and a call that reuses them would seem to need nothing.
        trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
        if trim:
            trim(0)
        try:
            self._reset_mark()
        except OSError:  # Some sandboxes forbid it.
            return super().peak_extra_bytes(call)
        before, mark = self._status()
        if not 0 < mark <= before + _COUNTER_SLACK_BYTES:  # Others accept the write, and ignore it.
            return super().peak_extra_bytes(call)
        self._is_reset = True
        call()
        return self._status()[1] - before, "VmHWM, reset" + (" after malloc_trim" if trim else "")

    def mark_since_reset(self) -> int | None:
        return self._status()[1] if self._is_reset else None

    def _reset_mark(self) -> None:
        with open("/proc/self/clear_refs", "wb", buffering=0) as file:
            file.write(b"5")


class MacMemory(PolledMemory):
    """Reads the kernel's physical footprint, whose peak can be reset since macOS 10.14."""

    # These describe struct rusage_info_v4 in 64-bit words, of which a UUID takes the first two.
    _FLAVOUR, _WORDS, _FOOTPRINT, _INTERVAL_PEAK = 4, 37, 9, 35

    def _read(self) -> tuple[int, int]:
        import resource

        return super()._read()[0], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # macOS gives bytes.

    def peak_extra_bytes(self, call: Call) -> tuple[int, str]:
        import ctypes

        system, pid = ctypes.CDLL(None), os.getpid()
        usage = (ctypes.c_uint64 * self._WORDS)()
        gc.collect()
        system.malloc_zone_pressure_relief(None, ctypes.c_size_t(0))  # malloc returns freed blocks.
        reset = getattr(system, "proc_reset_footprint_interval", None)
        if not reset or reset(pid) != 0 or system.proc_pid_rusage(pid, self._FLAVOUR, usage) != 0:
            return super().peak_extra_bytes(call)
        before = usage[self._FOOTPRINT]
        call()
        if system.proc_pid_rusage(pid, self._FLAVOUR, usage) != 0:
            raise Skip("proc_pid_rusage failed")
        return usage[self._INTERVAL_PEAK] - before, "physical footprint, reset"


host_memory = {"linux": LinuxMemory, "darwin": MacMemory}.get(sys.platform, PolledMemory)()
