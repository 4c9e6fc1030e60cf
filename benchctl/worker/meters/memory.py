"""Records the memory peaks of a trial's first call, a typical one and later ones, and its growth."""

from __future__ import annotations

from itertools import groupby

from benchctl.common.errors import Skip, describe
from benchctl.worker.meters import children
from benchctl.worker.meters.host import host_memory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from benchctl.worker.calls import Calls
    from benchctl.worker.libraries import Libraries

    Call = Callable[[], None]
    MeasurePeak = Callable[[Call], tuple[int, str]]

# A smaller change is noise: allocators take and return this much unasked, and Linux counts lazily.
_HOST_RESOLUTION_BYTES = 250_000
# A child with more page faults took part in the call. One that only waits may still touch a few pages.
_MAX_IDLE_FAULTS = 8
_RSS_FIELDS = ("before", "after", "peak_before", "peak_after")


def peak_of(call: Call, measure: MeasurePeak) -> dict[str, Any]:
    """Returns `measure`'s figure, or why there is none. Either way `call` is made once, and may raise."""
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
        peak = {"peak_extra_bytes": max(0, int(extra_bytes)), "method": method}
    except Exception as error:
        if outcomes and outcomes[0]:
            raise outcomes[0] from outcomes[0].__cause__
        peak = {
            "peak_extra_bytes": None,
            "reason": str(error) if isinstance(error, Skip) else describe(error),
        }
    once()
    return peak


class Memory:
    def __init__(self, libraries: Libraries, calls: Calls) -> None:
        self._libraries, self._calls = libraries, calls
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
        if children.usage()[1] - faults > _MAX_IDLE_FAULTS:
            prepare()
            self.has_children = True
            family = peak_of(call, children.peak_of_family)
            family_bytes, worker_bytes = family["peak_extra_bytes"], host["peak_extra_bytes"]
            # The family's peak is polled, so it can miss what the worker's exact one has seen.
            if family_bytes is None or worker_bytes is None or family_bytes >= worker_bytes:
                host = family
        self._host |= host
        self._device |= device
        self._settled_bytes = host_memory.read()[0]

    def watch_warm_up(self, warm_up: Call) -> None:
        """Takes the device's peak of later calls now, because watching its allocator would slow samples."""
        if not self._libraries.on_gpu:
            warm_up()
            return
        self._calls.last_output = None
        peak = peak_of(warm_up, self._libraries.peak_extra_bytes)
        self._device["later_call_bytes"] = peak["peak_extra_bytes"]

    def _peaks(self, call: Call) -> tuple[dict[str, Any], dict[str, Any]]:
        device: dict[str, Any] = {}

        def watching_device() -> None:
            device.update(peak_of(call, self._libraries.peak_extra_bytes))

        host = peak_of(watching_device if self._libraries.on_gpu else call, host_memory.peak_extra_bytes)
        return host, device

    def before_sample(self) -> None:
        self._before = host_memory.read()

    def after_sample(self) -> None:
        (before, peak_before), (after, peak_after) = self._before, host_memory.read()
        self._readings.append((before, after, peak_before, peak_after))
        self._host_levels.append((self._calls.count, after))
        # Asking a device is slow, so it is asked only after samples 1, 2, 4, 8 and so on.
        if self._libraries.on_gpu and len(self._readings).bit_count() == 1:
            self._device_levels.append((self._calls.count, self._libraries.bytes_in_use()))

    def fields(self, sample_count: int) -> dict[str, Any]:
        host, device, mark = self._host, self._device, host_memory.mark_since_reset()
        host["growth_bytes"] = _growth(self._host_levels[-sample_count:], _HOST_RESOLUTION_BYTES)
        if mark and self._settled_bytes:  # What is still held at the end is growth, and no call's peak.
            host["later_call_bytes"] = max(0, mark - max(self._settled_bytes, self._host_levels[-1][1] or 0))
        if self.has_children:  # These figures would leave out the children, so they are unknown.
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
    """Returns the bytes that each call leaves behind, from pairs of a call count and a memory level.

    The half of the samples that grew less decides, because memory that is taken only once is no growth.
    """
    known = [(calls, level) for calls, level in levels if level is not None]
    if len(known) < 3:
        return None
    halves = zip((known[0], known[len(known) // 2]), (known[len(known) // 2], known[-1]), strict=True)
    steps = [(end[0] - start[0], end[1] - start[1]) for start, end in halves]
    return min(round(grown / calls, 2) if grown > resolution_bytes else 0 for calls, grown in steps)
