"""Asks NVIDIA's management library about a card. Its calls take milliseconds, so keep them untimed."""

from functools import cached_property
from typing import Any

from benchctl.common.errors import Skip, describe

# These bits of nvmlClocksEventReasons slow a working card. The others mean idle, or a chosen clock.
_SLOWDOWNS = {0x4: "power cap", 0x8: "hardware slowdown", 0x60: "temperature", 0x80: "power brake"}


class ManagedCard:
    """The card is found by its UUID, because NVML's indices ignore CUDA_VISIBLE_DEVICES."""

    def __init__(self, uuid: str) -> None:
        self._uuid = uuid

    @cached_property
    def _opened(self) -> tuple[Any, Any]:
        try:
            import pynvml
        except ImportError:
            raise Skip("nvidia-ml-py is not installed; the extras cuda12 and cuda13 bring it") from None
        pynvml.nvmlInit()
        try:
            return pynvml, pynvml.nvmlDeviceGetHandleByUUID(self._uuid)
        except pynvml.NVMLError_NotFound:  # CUDA does not tell a MIG slice's UUID from a card's.
            part = pynvml.nvmlDeviceGetHandleByUUID(self._uuid.replace("GPU-", "MIG-"))
            return pynvml, pynvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(part)

    def facts(self) -> dict[str, Any]:
        try:
            nvml, handle = self._opened
            return {"driver": nvml.nvmlSystemGetDriverVersion(), "index": nvml.nvmlDeviceGetIndex(handle)}
        except Exception as error:
            reason = str(error) if isinstance(error, Skip) else describe(error)
            return {"driver": None, "index": None, "nvml_reason": reason}

    def throttling(self) -> list[str]:
        nvml, handle = self._opened
        reasons = nvml.nvmlDeviceGetCurrentClocksEventReasons(handle)
        return [name for bits, name in _SLOWDOWNS.items() if reasons & bits]
