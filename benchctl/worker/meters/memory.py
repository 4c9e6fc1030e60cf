"""The worker's resident memory, and the true peak of one call, by the best method of each system."""

from __future__ import annotations

import gc
import os
import sys
from itertools import groupby

from benchctl.errors import Skip, describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Call = Callable[[], None]
    Reading = tuple[int | None, int | None]

# Linux counts resident pages per CPU and adds them up lazily, so two readings may disagree a little.
_COUNTER_SLACK_BYTES = 4 << 20
_RSS_FIELDS = ("before", "after", "peak_before", "peak_after")


class ResidentMemory:
    def __init__(self) -> None:
        self._readings: list[tuple[int | None, ...]] = []

    def before_sample(self) -> None:
        self._before = host_memory.read()

    def after_sample(self) -> None:
        (before, peak_before), (after, peak_after) = self._before, host_memory.read()
        self._readings.append((before, after, peak_before, peak_after))

    def fields(self, sample_count: int) -> dict[str, Any]:
        runs = groupby(self._readings[-sample_count:])
        return {
            "rss": [{"samples": len([*same]), **dict(zip(_RSS_FIELDS, r, strict=True))} for r, same in runs]
        }


def peaks_of(call: Call, backend: Any) -> dict[str, Any]:
    """The host's and the device's, from one and the same call, which is made whatever can be read."""
    fields: dict[str, Any] = {}
    calls: list[Call] = []

    def once() -> None:
        if not calls:
            calls.append(call)
            call()

    def watching_device() -> None:
        if backend.device != "cpu" and not calls:
            fields["device_memory"] = peak_of(once, getattr(backend, "peak_extra_bytes", _no_device_peak))
        once()

    fields["host_memory"] = peak_of(watching_device, host_memory.peak_extra_bytes)
    watching_device()
    return fields


def _no_device_peak(_call: Call) -> tuple[int, str]:
    raise Skip("this backend does not report its device's memory")


def peak_of(call: Call, measure: Callable[[Call], tuple[int, str]]) -> dict[str, Any]:
    """`measure`'s figure for `call`, or the reason why there is none. The call's own errors pass."""
    call_errors: list[BaseException] = []

    def watched() -> None:
        try:
            call()
        except BaseException as error:
            call_errors.append(error)
            raise

    try:
        extra_bytes, method = measure(watched)
    except Exception as error:
        if call_errors:
            raise
        return {
            "peak_extra_bytes": None,
            "reason": str(error) if isinstance(error, Skip) else describe(error),
        }
    return {"peak_extra_bytes": max(0, int(extra_bytes)), "method": method}


class PolledMemory:
    """Any system, by psutil. The high-water mark cannot be reset, so it tells only when it rises."""

    def read(self) -> Reading:
        """RSS and the process's peak RSS, in bytes."""
        try:
            return self._read()
        except Exception:  # Timing goes on without; peak_extra_bytes stores the reason.
            return None, None

    def _read(self) -> tuple[int, int | None]:
        import psutil

        counters = psutil.Process().memory_info()
        return counters.rss, getattr(counters, "peak_wset", None)

    def peak_extra_bytes(self, call: Call) -> tuple[int, str]:
        from benchctl.polling import highest_during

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
    """By /proc. ru_maxrss would not do: a child inherits its parent's."""

    _highest_bytes = 0  # Lets the process's own high-water mark survive our resets.

    def _status(self) -> tuple[int, int]:
        """RSS and its high-water mark, which is 0 in sandboxes that keep none."""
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
        call()
        return self._status()[1] - before, "VmHWM, reset" + (" after malloc_trim" if trim else "")

    def _reset_mark(self) -> None:
        with open("/proc/self/clear_refs", "wb", buffering=0) as file:
            file.write(b"5")


class MacMemory(PolledMemory):
    """By the kernel's physical footprint, whose peak can be reset since macOS 10.14."""

    # struct rusage_info_v4 as 64-bit words, of which a UUID takes the first two.
    _FLAVOUR, _WORDS, _FOOTPRINT, _INTERVAL_PEAK = 4, 37, 9, 35

    def _read(self) -> tuple[int, int]:
        import resource

        return super()._read()[0], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # Bytes on macOS.

    def peak_extra_bytes(self, call: Call) -> tuple[int, str]:
        import ctypes

        system, pid = ctypes.CDLL(None), os.getpid()
        usage = (ctypes.c_uint64 * self._WORDS)()
        gc.collect()
        system.malloc_zone_pressure_relief(None, ctypes.c_size_t(0))  # Hands freed blocks back.
        reset = getattr(system, "proc_reset_footprint_interval", None)
        if not reset or reset(pid) != 0 or system.proc_pid_rusage(pid, self._FLAVOUR, usage) != 0:
            return super().peak_extra_bytes(call)
        before = usage[self._FOOTPRINT]
        call()
        if system.proc_pid_rusage(pid, self._FLAVOUR, usage) != 0:
            raise Skip("proc_pid_rusage failed")
        return usage[self._INTERVAL_PEAK] - before, "physical footprint, reset"


host_memory = {"linux": LinuxMemory, "darwin": MacMemory}.get(sys.platform, PolledMemory)()
