"""CuPy on a CUDA GPU."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from benchctl.backends.cuda import device_index
from benchctl.backends.extras import require


class CupyBackend:
    name = "cupy"

    def __init__(self, device: str | None) -> None:
        self._cupy = cupy = require("cupy", "backend cupy", "cuda13", " (or 'cuda12', for CUDA 12)")
        try:
            visible_count = cupy.cuda.runtime.getDeviceCount()
        except RuntimeError:  # No driver, or no device.
            visible_count = 0
        self._card = cupy.cuda.Device(device_index(self.name, device or "cuda", visible_count))
        self._card.use()
        self.device = f"cuda:{self._card.id}"
        self.synchronize: Callable[[], None] = self._card.synchronize

    @property
    def xp(self) -> Any:
        import array_api_compat.cupy

        return array_api_compat.cupy

    def describe(self) -> dict[str, Any]:
        runtime = self._cupy.cuda.runtime
        card = runtime.getDeviceProperties(self._card.id)
        major, rest = divmod(runtime.runtimeGetVersion(), 1000)
        return {
            "libraries": {"cupy": self._cupy.__version__},
            "model": card["name"].decode(),
            "uuid": f"GPU-{UUID(bytes=card['uuid'][:16])}",
            "capability": f"{card['major']}.{card['minor']}",
            "multiprocessors": card["multiProcessorCount"],
            "memory_bytes": card["totalGlobalMem"],
            "cuda": f"{major}.{rest // 10}",
        }

    def peak_extra_bytes(self, call: Callable[[], None]) -> tuple[int, str]:
        in_use = peak = 0

        def count(change_bytes: int) -> None:
            nonlocal in_use, peak
            in_use += change_bytes
            peak = max(peak, in_use)

        class Counter(self._cupy.cuda.MemoryHook):  # type: ignore[name-defined,misc]
            name = "benchctl"

            def malloc_postprocess(self, mem_size: int, mem_ptr: int, **_: object) -> None:
                count(mem_size if mem_ptr else 0)

            def free_postprocess(self, mem_size: int, **_: object) -> None:
                count(-mem_size)

        with Counter():
            call()
        return peak, "CuPy memory pool hooks"

    def release(self) -> None:
        self._cupy.get_default_memory_pool().free_all_blocks()
