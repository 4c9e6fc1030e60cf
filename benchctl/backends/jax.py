"""This backend runs JAX on a CPU or a CUDA GPU, or on whatever other device is its default."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from benchctl.backends.ceilings import host_ceilings
from benchctl.backends.cuda import device_index, device_waiter, uuid_of
from benchctl.backends.cupti import tracing
from benchctl.backends.extras import require
from benchctl.backends.nvml import ManagedCard
from benchctl.common.errors import Skip


def _default_device(jax: Any) -> Any:
    """Returns the device on which JAX puts new work. Its setting may be a device, or a platform's name."""
    chosen = jax.config.jax_default_device
    return jax.devices(chosen)[0] if chosen is None or isinstance(chosen, str) else chosen


def _gpus(jax: Any) -> list[Any]:
    return [candidate for candidate in jax.devices() if candidate.platform == "gpu"]


def _name_of(device: Any, gpus: list[Any]) -> str:
    if device in gpus:
        return f"cuda:{gpus.index(device)}"
    return "cpu" if device.platform == "cpu" else f"{device.platform.lower()}:{device.id}"


class JaxBackend:
    name = "jax"

    def __init__(self, device: str | None) -> None:
        self._jax = jax = require("jax", "backend jax", "jax")
        gpus = _gpus(jax)
        default = _default_device(jax)
        self.device = device = device or _name_of(default, gpus)
        if device == "cpu" or (device == _name_of(default, gpus) and default not in gpus):
            self._device = default if device == _name_of(default, gpus) else jax.devices("cpu")[0]
            # A CPU or a TPU has no wait of its own, but runs its work in order.
            zero, step = jax.device_put(0, self._device), jax.jit(lambda value: value + 1)
            self._wait_for_device: Callable[[], object] = lambda: step(zero).block_until_ready()
        else:
            index = device_index(self.name, device, len(gpus), "cpu, cuda, cuda:N")
            self._device, self.device = gpus[index], f"cuda:{index}"
            self._wait_for_device = device_waiter(index)
            self._uuid = uuid_of(index)
            self._managed = ManagedCard(self._uuid)
        self._is_cuda = self._device in gpus
        if self._device != default:
            jax.config.update("jax_default_device", self._device)
        self.synchronize()

    @staticmethod
    def device_in_use() -> str | None:
        if not getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", True):
            return None
        jax = sys.modules["jax"]
        return _name_of(_default_device(jax), _gpus(jax))

    @property
    def xp(self) -> Any:
        return self._jax.numpy

    def synchronize(self) -> None:
        """Work may not have reached the device yet, so this waits first for the arrays that it will fill."""
        for array in [array for array in self._jax.live_arrays() if not array.is_ready()]:
            array.block_until_ready()
        self._wait_for_device()

    def describe(self) -> dict[str, Any]:
        info = {"libraries": {"jax": self._jax.__version__}}
        if self.device == "cpu":
            return info
        if not self._is_cuda:
            return {**info, "model": self._device.device_kind}
        return {**info, "model": self._device.device_kind, "uuid": self._uuid, **self._managed.facts()}

    def throttling(self) -> list[str]:
        return self._managed.throttling() if self._is_cuda else []

    def device_timer(self) -> AbstractContextManager[Any]:
        if not self._is_cuda:
            raise Skip(f"jax has a device timer on CUDA only, not on {self.device}")
        return tracing(self.synchronize)

    def ceilings(self) -> dict[str, float]:
        return host_ceilings() if self.device == "cpu" else {}

    def bytes_in_use(self) -> int:
        return self._allocator("bytes_in_use")

    def peak_extra_bytes(self, call: Callable[[], None]) -> tuple[int, str]:
        """The allocator's peak cannot be reset, so ballast lifts the bytes in use up to it."""
        self.synchronize()
        peak = self._allocator("peak_bytes_in_use")
        gap = peak - self.bytes_in_use()
        if gap and 2 * (peak + gap) > self._allocator("bytes_limit"):
            raise Skip("JAX's peak cannot be reset, and there is no room for ballast to make up for that")
        ballast = self._jax.numpy.empty(gap // 4, "int32", device=self._device).block_until_ready()
        before = self.bytes_in_use()
        unused = self._allocator("peak_bytes_in_use") - before
        call()
        self.synchronize()
        extra = self._allocator("peak_bytes_in_use") - before
        ballast.delete()
        return (extra if extra > unused else 0), "JAX allocator peak"

    def _allocator(self, counter: str) -> int:
        if counter not in (counters := self._device.memory_stats() or {}):
            raise Skip("this allocator of JAX's keeps no counts")
        return int(counters[counter])
