"""A trial's memory: the peaks of its first call, of a typical one and of later ones, and its growth."""

from __future__ import annotations

from itertools import groupby

from benchctl.common.errors import Skip, describe
from benchctl.worker.meters import children
from benchctl.worker.meters.host import host_memory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from benchctl.worker.libraries import Libraries
    from benchctl.worker.sampler import Sampler

    Call = Callable[[], None]
    Measure = Callable[[Call], tuple[int, str]]

# Allocators take and return this much for reasons of their own, and Linux adds up its counts lazily.
_HOST_RESOLUTION_BYTES = 250_000
_IDLE_FAULTS = 8  # A child that only waits may still touch a few new pages.
_RSS_FIELDS = ("before", "after", "peak_before", "peak_after")


def peak_of(call: Call, measure: Measure) -> dict[str, Any]:
    """`measure`'s figure, or the reason why there is none. `call` is made once, and its errors pass."""
    outcomes: list[BaseException | None] = []

    def once() -> None:
        if not outcomes:
            outcomes.append(None)
            try:
                call()
            except BaseException as error:
                outcomes[0] = error
                raise

    try:
        extra_bytes, method = measure(once)
        found = {"peak_extra_bytes": max(0, int(extra_bytes)), "method": method}
    except Exception as error:
        if outcomes and outcomes[0]:
            raise outcomes[0] from outcomes[0].__cause__
        found = {
            "peak_extra_bytes": None,
            "reason": str(error) if isinstance(error, Skip) else describe(error),
        }
    once()
    return found


class Memory:
    def __init__(self, libraries: Libraries, sampler: Sampler) -> None:
        self._libraries, self._sampler = libraries, sampler
        self._host: dict[str, Any] = {"resolution_bytes": _HOST_RESOLUTION_BYTES}
        self._device: dict[str, Any] = {}
        self.has_children = False
        self._settled_bytes: int | None = None
        self._readings: list[tuple[int | None, ...]] = []
        self._host_levels: list[tuple[int, int | None]] = []
        self._device_levels: list[tuple[int, int | None]] = []

    def watch_first_call(self, call: Call) -> None:
        for fields, peak in zip((self._host, self._device), self._peaks(call), strict=True):
            fields["first_call_bytes"] = peak.get("peak_extra_bytes")

    def watch_typical_call(self, call: Call, prepare: Call) -> None:
        prepare()
        faults = children.usage()[1]
        host, device = self._peaks(call)
        if children.usage()[1] - faults > _IDLE_FAULTS:
            prepare()
            self.has_children, family = True, peak_of(call, children.peak_of_family)
            sizes = family["peak_extra_bytes"], host["peak_extra_bytes"]
            host = host if None not in sizes and sizes[0] < sizes[1] else family
        self._host |= host
        self._device |= device
        self._settled_bytes = host_memory.read()[0]

    def watch_warm_up(self, calls: Call) -> None:
        """A device's allocator can be watched only while nothing is timed."""
        if not self._libraries.on_gpu:
            return calls()
        self._sampler.output = None
        self._device["later_call_bytes"] = peak_of(calls, self._libraries.peak_extra_bytes)[
            "peak_extra_bytes"
        ]
        return None

    def _peaks(self, call: Call) -> tuple[dict[str, Any], dict[str, Any]]:
        device: dict[str, Any] = {}

        def watching_device() -> None:
            device.update(peak_of(call, self._libraries.peak_extra_bytes))

        return peak_of(
            watching_device if self._libraries.on_gpu else call, host_memory.peak_extra_bytes
        ), device

    def before_sample(self) -> None:
        self._before = host_memory.read()

    def after_sample(self) -> None:
        (before, peak_before), (after, peak_after) = self._before, host_memory.read()
        self._readings.append((before, after, peak_before, peak_after))
        self._host_levels.append((self._sampler.calls, after))
        if self._libraries.on_gpu and (count := len(self._readings)) & (count - 1) == 0:  # Asking is slow.
            self._device_levels.append((self._sampler.calls, self._libraries.bytes_in_use()))

    def fields(self, sample_count: int) -> dict[str, Any]:
        host, device, mark = self._host, self._device, host_memory.mark_since_reset()
        host["growth_bytes"] = _growth(self._host_levels[-sample_count:], _HOST_RESOLUTION_BYTES)
        if mark and self._settled_bytes:  # What is still held at the end is growth, and no call's peak.
            host["later_call_bytes"] = max(0, mark - max(self._settled_bytes, self._host_levels[-1][1] or 0))
        if self.has_children:  # These are of the worker alone.
            host |= dict.fromkeys(("first_call_bytes", "later_call_bytes", "growth_bytes"))
        device["growth_bytes"] = _growth(self._device_levels, 0)
        runs = groupby(self._readings[-sample_count:])
        rss = [{"samples": len([*same]), **dict(zip(_RSS_FIELDS, r, strict=True))} for r, same in runs]
        return {
            "rss": rss,
            "host_memory": host,
            **({"device_memory": device} if self._libraries.on_gpu else {}),
        }


def _growth(levels: list[tuple[int, int | None]], resolution_bytes: int) -> float | None:
    """Bytes for each call, by the lesser of two halves: what is taken once, and then kept, is no growth."""
    known = [(calls, level) for calls, level in levels if level is not None]
    if len(known) < 3:
        return None
    halves = zip((known[0], known[len(known) // 2]), (known[len(known) // 2], known[-1]), strict=True)
    steps = [(end[0] - start[0], end[1] - start[1]) for start, end in halves]
    return min(round(grown / calls, 2) if grown > resolution_bytes else 0 for calls, grown in steps)
