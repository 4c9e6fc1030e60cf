"""Device time runs from the first start to the last end of the work that a call gives to a device."""

from contextlib import ExitStack
from typing import Any

from benchctl.common.errors import Skip
from benchctl.worker.calls import Calls
from benchctl.worker.median import median


class DeviceTimer:
    """Adapts the timer that a backend's `device_timer()` gives, as docs/reference/plugins.md describes it."""

    can_batch = False

    def __init__(self, calls: Calls, backend: Any) -> None:
        if not hasattr(backend, "device_timer"):
            raise Skip(f"backend {backend.name} has no device timer")
        self._calls, self._backend = calls, backend
        self._tracing = ExitStack()
        self._idle_shares: list[float] = []
        self.backend_timer: Any = None

    def start(self) -> None:
        self.backend_timer = self._tracing.enter_context(self._backend.device_timer())
        self._discard_call()  # The first traced call pays for the tracer's buffers.
        while not getattr(self.backend_timer, "ready", True):  # CUDA events need calls to calibrate on.
            self._discard_call()

    def _discard_call(self) -> None:
        self._calls.prepare()
        self._calls.count += 1
        self.time_batch(1)

    def time_batch(self, size: int) -> float:
        calls = self._calls

        def call() -> None:
            calls.last_output = calls.run()
            calls.wait_for_other_libraries()

        calls.last_output = None
        calls.last_call_s = float(self.backend_timer.time(call))
        return calls.last_call_s

    @property
    def idle_share(self) -> float | None:
        """Returns the share of the last call that the device spent between kernels, which CUPTI tells."""
        share = getattr(self.backend_timer, "idle_share", None)
        return None if share is None else float(share)

    def after_sample(self) -> None:
        if (share := self.idle_share) is not None:
            self._idle_shares.append(share)

    def fields(self, sample_count: int) -> dict[str, Any]:
        fields: dict[str, Any] = {"timer": "device", "timer_method": str(self.backend_timer.method)}
        if note := getattr(self.backend_timer, "note", None):
            fields["timer_note"] = str(note)
        if self._idle_shares:
            fields["conditions"] = {"device_idle_share": round(median(self._idle_shares[-sample_count:]), 4)}
        return fields

    def stop(self) -> None:
        self._tracing.close()
