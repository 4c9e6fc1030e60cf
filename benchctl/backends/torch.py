"""This backend runs PyTorch on a CPU, a CUDA GPU or an Apple GPU."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

from benchctl.backends.ceilings import gpu_ceilings, gpu_matmul_ceiling, host_ceilings, host_matmul_ceiling
from benchctl.backends.cuda import FLUSH_BYTES_PER_CACHE_BYTE, best_timer, device_index, release_kept_lines
from benchctl.backends.events import CYCLES_PER_S
from benchctl.backends.extras import require
from benchctl.backends.nvml import ManagedCard
from benchctl.common.errors import Skip
from benchctl.common.polling import highest_during


class TorchBackend:
    name = "torch"

    def __init__(self, device: str | None) -> None:
        self._torch = torch = require("torch", "backend torch", "torch")
        device = device or self._best_device()
        # `synchronize` is bound once, because it is called inside every timed region.
        self.synchronize: Callable[[], None] = lambda: None
        self._card: Any = None
        self._flush_buffer: Any = None
        if device == "mps":
            if not self._has_apple_gpu():
                raise Skip("backend torch finds no usable Apple GPU (device=mps) on this machine")
            self.synchronize = torch.mps.synchronize
        elif device != "cpu":
            index = device_index(self.name, device, torch.cuda.device_count(), "cpu, cuda, cuda:N, mps")
            if index != torch.cuda.current_device():  # This makes a context, which planning does without.
                torch.cuda.set_device(index)
            device = f"cuda:{index}"
            self.synchronize = lambda: torch.cuda.synchronize(index)
            self._card = torch.cuda.get_device_properties(index)
            self._managed = ManagedCard(f"GPU-{self._card.uuid}")
        self.device = device
        self.asynchronous = device != "cpu"

    @staticmethod
    def device_in_use() -> str | None:
        """Returns None on the CPU too, where there is no work to wait for and no allocator to ask."""
        torch = sys.modules["torch"]
        if torch.cuda.is_initialized():
            return f"cuda:{torch.cuda.current_device()}"
        return "mps" if torch.backends.mps.is_available() and torch.mps.current_allocated_memory() else None

    def _best_device(self) -> str:
        if self._torch.cuda.is_available():
            return "cuda"
        return "mps" if self._has_apple_gpu() else "cpu"

    def _has_apple_gpu(self) -> bool:
        """A virtual Mac, such as GitHub's, reports one on which nothing can be allocated."""
        with suppress(RuntimeError):
            return bool(self._torch.backends.mps.is_available() and self._torch.ones(1, device="mps").item())
        return False

    @property
    def xp(self) -> Any:
        import array_api_compat.torch

        return array_api_compat.torch

    def describe(self) -> dict[str, Any]:
        torch = self._torch
        facts = {"libraries": {"torch": str(torch.__version__)}, "threads": torch.get_num_threads()}
        if self.device == "cpu":
            return facts
        if self.device == "mps":
            return {**facts, "model": getattr(torch.backends.mps, "get_name", lambda: "Apple GPU")()}
        card = self._card
        return {
            **facts,
            "model": card.name,
            "uuid": f"GPU-{card.uuid}",
            "capability": f"{card.major}.{card.minor}",
            "multiprocessors": card.multi_processor_count,
            "memory_bytes": card.total_memory,
            "cuda": torch.version.cuda,
            **self._managed.facts(),
        }

    def throttling(self) -> list[str]:
        self._require_cuda("throttling is known")
        return self._managed.throttling()

    def device_timer(self) -> AbstractContextManager[Any]:
        self._require_cuda("torch has a device timer")
        return best_timer(_CurrentStream(self._torch.cuda), self.synchronize)

    def stall(self, seconds: float) -> None:
        if self._card is not None:
            _CurrentStream(self._torch.cuda).stall(int(seconds * CYCLES_PER_S))

    def flush_cache(self) -> None:
        self._require_cuda("the cache can be flushed")
        if self._flush_buffer is None:
            size = FLUSH_BYTES_PER_CACHE_BYTE * self._card.L2_cache_size
            self._flush_buffer = self._torch.empty(size // 4, dtype=self._torch.int32, device=self.device)
        release_kept_lines()
        self._flush_buffer.fill_(1)

    def _require_cuda(self, what: str) -> None:
        if self._card is None:
            raise Skip(f"{what} on CUDA only, not on {self.device}")

    def ceilings(self) -> dict[str, float]:
        if self.device == "cpu":
            return host_ceilings()
        return gpu_ceilings(lambda n: self._torch.rand(n, device=self.device), self.synchronize)

    def matmul_ceiling(self, number_type: str) -> float | None:
        if self.device == "cpu":
            return host_matmul_ceiling(number_type)
        dtype = getattr(self._torch, number_type)
        return gpu_matmul_ceiling(
            lambda n: self._torch.rand(n, dtype=dtype, device=self.device), self.synchronize
        )

    def bytes_in_use(self) -> int:
        if self.device == "mps":
            return int(self._torch.mps.current_allocated_memory())
        return int(self._torch.cuda.memory_allocated(self.device))

    def device_share(self) -> float | None:
        if self._card is None:
            return None
        free_bytes, total_bytes = self._torch.cuda.mem_get_info(self.device)
        return float(1 - free_bytes / total_bytes)

    def peak_extra_bytes(self, call: Callable[[], None]) -> tuple[int, str]:
        if self.device == "mps":
            return self._apple_peak(call)
        cuda = self._torch.cuda
        cuda.reset_peak_memory_stats(self.device)
        before = cuda.memory_allocated(self.device)
        call()
        return cuda.max_memory_allocated(self.device) - before, "torch.cuda allocator peak"

    def _apple_peak(self, call: Callable[[], None]) -> tuple[int, str]:
        before = self.bytes_in_use()
        if not self._allocator_keeps_peak():
            return highest_during(call, self.bytes_in_use) - before, "torch.mps allocator, polled"
        self._torch.accelerator.reset_peak_memory_stats()
        call()
        return self._torch.accelerator.max_memory_allocated() - before, "torch.mps allocator peak"

    def _allocator_keeps_peak(self) -> bool:
        """An older torch lacks the function, refuses it on an Apple GPU, or gives no counters."""
        with suppress(AttributeError, RuntimeError):
            return bool(self._torch.accelerator.memory_stats())
        return False

    def release(self) -> None:
        self._flush_buffer = None
        if self.device == "mps":
            self._torch.mps.empty_cache()
        elif self.device != "cpu":
            self._torch.cuda.empty_cache()


class _CurrentStream:
    def __init__(self, cuda: Any) -> None:
        self._cuda = cuda

    def stall(self, cycles: int) -> None:
        self._cuda._sleep(cycles)

    def waiter(self) -> Any:
        return self._cuda.current_stream().synchronize

    def record(self) -> Any:
        event = self._cuda.Event(enable_timing=True)
        event.record()
        return event

    def elapsed_s(self, start: Any, end: Any) -> float:
        return float(start.elapsed_time(end)) / 1e3
