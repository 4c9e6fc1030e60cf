"""Records what the machine was doing while a trial's samples were taken."""

from __future__ import annotations

from benchctl.common.clocks import Clock
from benchctl.common.errors import Skip, describe
from benchctl.common.probes import PROBES, floor
from benchctl.worker.median import median
from benchctl.worker.meters import children

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Over a shorter time, the CPU share would mostly be that of reading the clocks.
_MIN_SHARE_TIME_S = 1e-4
# The probes run after every sample of normal length. Short calls that cannot be batched get them less
# often, because the probes would take more time than the calls, and cool the caches for each.
_PROBE_INTERVAL_S = 0.0005


def _queued_s() -> float | None:
    """Returns how long this thread has been ready to run without getting a core. Only Linux tells."""
    try:
        with open("/proc/thread-self/schedstat", "rb", buffering=0) as file:
            return int(file.read().split()[1]) / 1e9
    except (OSError, IndexError, ValueError):
        return None


class Conditions:
    def __init__(self, backend: Any, with_probe: bool) -> None:
        self._backend, self._with_probe = backend, with_probe
        self._throttling: dict[str, Any] = {}
        self._read_throttling()
        self._probes_s: dict[str, list[float]] = {}
        self._probed_at, self._wall_s, self._cpu_s = float("-inf"), 0.0, 0.0
        self._children_before_s, self._queued_before_s = children.usage()[0], _queued_s()
        self._began = Clock.wall()

    def before_sample(self) -> None:
        self._cpu_s -= Clock.process()
        self._wall_s -= Clock.wall()

    def after_sample(self) -> None:
        self._wall_s += (now := Clock.wall())
        self._cpu_s += Clock.process()
        if self._with_probe and now - self._probed_at >= _PROBE_INTERVAL_S:
            # The first pass refills the caches, whose state is the workload's doing and not the machine's.
            PROBES["interpreter"]()
            for name, probe in PROBES.items():
                self._probes_s.setdefault(name, []).append(probe())
            self._probed_at = Clock.wall()

    def fields(self, sample_count: int) -> dict[str, Any]:
        elapsed_s, before_s, after_s = Clock.wall() - self._began, self._queued_before_s, _queued_s()
        self._read_throttling()
        cpu_s = self._cpu_s + children.usage()[0] - self._children_before_s
        shares = {"cpu_share": round(cpu_s / self._wall_s, 4) if self._wall_s > _MIN_SHARE_TIME_S else None}
        # An interleaved worker is queued each time it wakes, which says nothing about other programs.
        if self._with_probe and before_s is not None and after_s is not None:
            shares["queued_share"] = round((after_s - before_s) / elapsed_s, 4)
        probes = {}
        if self._probes_s:
            probes["probes"] = {name: median(times) for name, times in self._probes_s.items()}
            probes["probe_floors"] = {name: floor(times) for name, times in self._probes_s.items()}
        return {"conditions": {**shares, **probes, **self._throttling}}

    def _read_throttling(self) -> None:
        if self._backend.device == "cpu" or not hasattr(self._backend, "throttling"):
            return
        try:
            reasons = {*(self._throttling.get("throttled") or ()), *map(str, self._backend.throttling())}
            self._throttling = {"throttled": sorted(reasons)}
        except Exception as error:
            reason = str(error) if isinstance(error, Skip) else describe(error)
            self._throttling = {"throttled": None, "throttled_reason": reason}
