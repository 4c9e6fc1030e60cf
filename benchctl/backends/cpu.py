"""This backend runs plain Python on the CPU."""

from __future__ import annotations

from benchctl.common.errors import Skip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class CpuBackend:
    name = "cpu"
    device = "cpu"
    asynchronous = False

    def __init__(self, device: str | None) -> None:
        if device not in (None, "cpu"):
            raise Skip(f"backend {self.name} runs on device=cpu only, not on {device}")

    @property
    def xp(self) -> Any:
        import numpy  # It is imported on first use, so that a plain Python workload does not wait for it.

        return numpy

    def synchronize(self) -> None:
        pass

    def ceilings(self) -> dict[str, float]:
        from benchctl.backends.ceilings import host_ceilings

        return host_ceilings()

    def matmul_ceiling(self, number_type: str) -> float | None:
        from benchctl.backends.ceilings import host_matmul_ceiling

        return host_matmul_ceiling(number_type)
