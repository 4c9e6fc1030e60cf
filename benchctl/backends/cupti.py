"""Takes exact device time from CUPTI's activity records, which the GPU stamps itself."""

import ctypes
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from benchctl.common.errors import Skip, describe

_KINDS = ("CONCURRENT_KERNEL", "MEMCPY", "MEMCPY2", "MEMSET")
_BUFFER_BYTES = 1 << 18  # CUPTI asks for more when one is full. A small one is quicker to hand over.
_FORCED = 1  # This is CUPTI_ACTIVITY_FLAG_FLUSH_FORCED, which also hands over buffers that are not full.
_COPY = "(copies and fills)"

# CUPTI has one pair of callbacks per process, so their records are the process's too.
_spans_ns: list[tuple[int, int, str]] = []


class CuptiTimer:
    method = "CUPTI"

    def __init__(self, cupti: Any, synchronize: Callable[[], None]) -> None:
        self._cupti, self._synchronize = cupti, synchronize
        self._ticks_per_s = _ticks_per_s(cupti)
        self.idle_share = 0.0
        """The device spent this share of the last call's span waiting, mostly for the host."""
        self.counts_gaps, self.span_s = True, 0.0
        self._work: list[tuple[int, int, str]] = []

    @property
    def kernels(self) -> list[tuple[str, float]]:
        """Returns the name and the time of each kernel and each copy in the last call."""
        return [(_demangled(name), (end - start) / self._ticks_per_s) for start, end, name in self._work]

    def time(self, call: Callable[[], None]) -> float:
        self._drain()  # This drops the records of whatever a reset or a cache flush ran.
        call()
        self._synchronize()
        self._work = self._drain()
        spans = [(start, end) for start, end, _ in self._work]
        if not spans:
            raise Skip("CUPTI saw no work on the device during the call")
        if not all(0 < start <= end for start, end in spans):
            raise Skip("CUPTI could not stamp all of the call's work")
        whole_ns = max(end for _, end in spans) - min(start for start, _ in spans)
        self.idle_share = 1 - _covered_ns(spans) / whole_ns if whole_ns else 0.0
        self.span_s = whole_ns / self._ticks_per_s
        return self.span_s if self.counts_gaps else self.span_s * (1 - self.idle_share)

    def _drain(self) -> list[tuple[int, int, str]]:
        self._cupti.activity_flush_all(_FORCED)
        spans = _spans_ns[:]
        del _spans_ns[: len(spans)]
        return spans


def _ticks_per_s(cupti: Any) -> float:
    """CUPTI counts nanoseconds, unless torch.profiler has left it counting the CPU's cycles."""

    def measured(interval_s: float) -> float:
        readings = []
        for pause_s in (interval_s, 0):
            tries = [(time.perf_counter(), cupti.get_timestamp(), time.perf_counter()) for _ in range(5)]
            readings.append(min(tries, key=lambda reading: reading[2] - reading[0]))
            time.sleep(pause_s)
        return float((readings[1][1] - readings[0][1]) / (readings[1][0] - readings[0][0]))

    return 1e9 if abs(measured(0.001) / 1e9 - 1) < 0.05 else measured(0.02)


@cache
def _demangled(name: str) -> str:
    """Returns a kernel's name as its source spells it, or unchanged without the GNU C++ library."""
    with suppress(OSError):
        demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
        demangle.restype = ctypes.c_char_p
        if name.startswith("_Z") and (plain := demangle(name.encode(), None, None, None)):
            return str(plain.decode()).removeprefix("void ")
    return name


def _covered_ns(spans: Sequence[tuple[int, int]]) -> int:
    covered = reached = 0
    for start, end in sorted(spans):
        covered += max(0, end - max(start, reached))
        reached = max(reached, end)
    return covered


@contextmanager
def tracing(synchronize: Callable[[], None]) -> Iterator[CuptiTimer]:
    """Tracing slows every launch, so it is on only inside this block. Raises Skip if it cannot start.

    CUPTI's `finalize` would detach it altogether, but is not safe in a process that goes on using CUDA.
    """
    enabled = []
    try:
        try:
            cupti = _attached()
            for name in _KINDS:
                cupti.activity_enable(kind := getattr(cupti.ActivityKind, name))
                enabled.append(kind)
        except ModuleNotFoundError:
            raise Skip("cupti-python is not installed; the extras cuda12 and cuda13 bring it") from None
        except Exception as error:  # Another profiler holds it, or it does not match the driver.
            raise Skip(f"CUPTI did not start: {describe(error)}") from error
        yield CuptiTimer(cupti, synchronize)
    finally:
        for kind in enabled:
            cupti.activity_disable(kind)


def _attached() -> Any:
    """Registers the callbacks each time, because a profiler in the workload may have replaced them."""
    from cupti import cupti

    def collect(records: Sequence[Any]) -> None:
        _spans_ns.extend((record.start, record.end, getattr(record, "name", _COPY)) for record in records)

    cupti.activity_register_callbacks(lambda: (_BUFFER_BYTES, 0), collect)
    return cupti
