"""This backend runs CuPy on a CUDA GPU."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any

from benchctl.backends.ceilings import gpu_ceilings, gpu_matmul_ceiling
from benchctl.backends.cuda import (
    FLUSH_BYTES_PER_CACHE_BYTE,
    best_timer,
    device_index,
    release_kept_lines,
    uuid_of,
)
from benchctl.backends.events import CYCLES_PER_S
from benchctl.backends.extras import require
from benchctl.backends.nvml import ManagedCard


class CupyBackend:
    name = "cupy"

    def __init__(self, device: str | None) -> None:
        self._cupy = cupy = require(
            "cupy", "backend cupy", "cuda13", " (or 'cuda12', for CUDA 12)", "an NVIDIA GPU and "
        )
        try:
            visible_count = cupy.cuda.runtime.getDeviceCount()
        except RuntimeError:  # There is no driver, or no device.
            visible_count = 0
        self._card = cupy.cuda.Device(device_index(self.name, device or "cuda", visible_count))
        self._card.use()
        self.device = f"cuda:{self._card.id}"
        self.synchronize: Callable[[], None] = self._card.synchronize
        self._properties = cupy.cuda.runtime.getDeviceProperties(self._card.id)
        self._uuid = uuid_of(self._card.id)
        self._managed = ManagedCard(self._uuid)
        self._flush_buffer: Any = None
        self._stream = _CurrentStream(cupy)

    @staticmethod
    def device_in_use() -> str | None:
        cuda = sys.modules["cupy"].cuda
        try:
            return f"cuda:{cuda.runtime.getDevice()}" if cuda.driver.ctxGetCurrent() else None
        except RuntimeError:  # There is no driver, or CUDA has not been started.
            return None

    @property
    def xp(self) -> Any:
        import array_api_compat.cupy

        return array_api_compat.cupy

    def describe(self) -> dict[str, Any]:
        card = self._properties
        major, rest = divmod(self._cupy.cuda.runtime.runtimeGetVersion(), 1000)
        return {
            "libraries": {"cupy": self._cupy.__version__},
            "model": card["name"].decode(),
            "uuid": self._uuid,
            "capability": f"{card['major']}.{card['minor']}",
            "multiprocessors": card["multiProcessorCount"],
            "memory_bytes": card["totalGlobalMem"],
            "cuda": f"{major}.{rest // 10}",
            **self._managed.facts(),
        }

    def throttling(self) -> list[str]:
        return self._managed.throttling()

    def device_timer(self) -> AbstractContextManager[Any]:
        return best_timer(self._stream, self.synchronize)

    def stall(self, seconds: float) -> None:
        self._stream.stall(int(seconds * CYCLES_PER_S))

    def flush_cache(self) -> None:
        size = FLUSH_BYTES_PER_CACHE_BYTE * self._properties["l2CacheSize"]
        if self._flush_buffer is None:
            self._flush_buffer = self._cupy.empty(size // 4, "int32")
        release_kept_lines()
        self._flush_buffer.fill(1)

    def ceilings(self) -> dict[str, float]:
        return gpu_ceilings(lambda n: self._cupy.random.random(n, "float32"), self.synchronize)

    def matmul_ceiling(self, number_type: str) -> float | None:
        if number_type == "bfloat16":  # CuPy has no product of that type.
            return None
        return gpu_matmul_ceiling(lambda n: self._cupy.random.random(n).astype(number_type), self.synchronize)

    def bytes_in_use(self) -> int:
        return int(self._cupy.get_default_memory_pool().used_bytes())

    def device_share(self) -> float | None:
        free_bytes, total_bytes = self._card.mem_info
        return float(1 - free_bytes / total_bytes)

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
        self._flush_buffer = None
        self._cupy.get_default_memory_pool().free_all_blocks()


class _CurrentStream:
    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy

    @cached_property
    def _stall(self) -> Any:
        return self._cupy.RawKernel(Path(__file__).with_name("stall.cu").read_text(), "stall")

    def stall(self, cycles: int) -> None:
        self._stall((1,), (1,), (self._cupy.int64(cycles),))

    def waiter(self) -> Any:
        return self._cupy.cuda.get_current_stream().synchronize

    def record(self) -> Any:
        return self._cupy.cuda.get_current_stream().record(self._cupy.cuda.Event())

    def elapsed_s(self, start: Any, end: Any) -> float:
        return float(self._cupy.cuda.get_elapsed_time(start, end)) / 1e3
