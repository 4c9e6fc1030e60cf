"""Kernel time is device time without the gaps in which the device waits for the next launch."""

from typing import Any

from benchctl.worker.timers.device import DeviceTimer


class KernelTimer(DeviceTimer):
    """Gives device time, with a note, where the backend's timer cannot see the gaps."""

    def time_batch(self, size: int) -> float:
        device_s = super().time_batch(size)
        self._calls.last_call_s = device_s * (1 - (self.idle_share or 0))
        return self._calls.last_call_s

    def fields(self, sample_count: int) -> dict[str, Any]:
        fields = super().fields(sample_count)
        if self.idle_share is None:
            notes = ["device time stands in for the kernels' time, which only CUPTI tells"]
            if "timer_note" in fields:
                notes.append(fields["timer_note"])
            return fields | {"timer_note": "; ".join(notes)}
        fields.pop("conditions", None)  # The gaps are no part of this time, so they deserve no warning.
        return fields | {"timer": "kernels"}
