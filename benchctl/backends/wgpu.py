"""These backends run WGSL compute shaders through wgpu, on Metal or Vulkan. See docs/guides/wgpu.md."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy

from benchctl.backends.extras import require
from benchctl.backends.wgpu_clock import Clock, Pass
from benchctl.backends.wgpu_pool import Buffer, Pool
from benchctl.backends.wgpu_queue import Queue
from benchctl.common.errors import Skip

Dispatch = tuple[Any, Sequence[Buffer], int | Sequence[int]]
"""A dispatch is a kernel, the buffers for its bindings 0, 1, ..., and the number of workgroups."""

_BEST_FIRST = ("DiscreteGPU", "IntegratedGPU", "Unknown", "CPU")
# The copy for the ceiling must exceed a GPU's caches, but not keep a software device busy for long. The
# fastest of several copies counts, because the first ones pay for start-up.
_COPY_BYTES, _SOFTWARE_COPY_BYTES, _COPIES = 512 << 20, 32 << 20, 5


class _WgpuBackend:
    name: str
    xp = numpy  # This serves the host only, because the device has buffers, not arrays.
    _api: str
    _device_kind: str
    _remedy: str

    def __init__(self, device: str | None) -> None:
        match = re.fullmatch(rf"{self._device_kind}(?::(\d+))?", device or self._device_kind)
        if not match:
            kinds = f"{self._device_kind}, {self._device_kind}:N"
            raise Skip(f"backend {self.name} cannot run on device={device}; choose from: {kinds}")
        index = int(match[1] or 0)
        adapter = self._adapter(index)
        self.device = self._device_name(index)
        self._info = adapter.info
        self.is_software: bool = adapter.info["adapter_type"] == "CPU"
        self._gpu = adapter.request_device_sync(required_features={"timestamp-query"} & adapter.features)
        self.limits: dict[str, int] = self._gpu.limits
        self._pool = Pool(self._gpu)
        self._queue = Queue(self._gpu, self._pool)
        self._clock = Clock(self._gpu, self._queue, self._pool)
        self._kernels: dict[object, Any] = {}
        self._bind_groups: dict[object, Any] = {}
        self.synchronize = self._queue.finish
        self.upload = self._queue.upload
        self.download = self._queue.download

    def _device_name(self, index: int) -> str:
        return f"{self._device_kind}:{index}"

    def _adapter(self, index: int) -> Any:
        wgpu = require("wgpu", f"backend {self.name}", "metal")
        from wgpu.backends.wgpu_native.extras import set_instance_extras

        if "XDG_RUNTIME_DIR" not in os.environ:  # Mesa would look for a display, and print errors.
            os.environ.setdefault("NODEVICE_SELECT", "1")
        with suppress(RuntimeError):  # Only the first use of wgpu in a process can choose.
            set_instance_extras(backends=["Primary"])  # This leaves out OpenGL, which is slow to probe.
        adapters = [
            adapter
            for adapter in wgpu.gpu.enumerate_adapters_sync()
            if adapter.info["backend_type"] == self._api
        ]
        adapters.sort(
            key=lambda adapter: (*_BEST_FIRST, adapter.info["adapter_type"]).index(
                adapter.info["adapter_type"]
            )
        )
        if not adapters:
            raise Skip(f"backend {self.name} finds no {self._api} device; {self._remedy}")
        if index >= len(adapters):
            choices = ", ".join(
                f"{self._device_name(i)} ({a.info['device']})" for i, a in enumerate(adapters)
            )
            raise Skip(
                f"backend {self.name} finds no device {self._device_name(index)}; choose from: {choices}"
            )
        return adapters[index]

    def kernel(self, source: str, entry_point: str = "main", **overrides: float) -> Any:
        """Compile WGSL, once per process. `overrides` sets its `override` constants."""
        key = source, entry_point, frozenset(overrides.items())
        if key not in self._kernels:
            module = self._gpu.create_shader_module(code=source)
            stage = {"module": module, "entry_point": entry_point, "constants": overrides}
            self._kernels[key] = self._gpu.create_compute_pipeline(layout="auto", compute=stage)
        return self._kernels[key]

    def buffer(self, nbytes: int) -> Buffer:
        """Lend device memory with unspecified contents. It returns to the pool with its last reference."""
        return self._pool.lend(nbytes)

    @property
    def buffer_allocations(self) -> int:
        """This counts the GPU buffers that the backend has created so far, those for transfers included."""
        return self._pool.allocations

    def compute(self, *dispatches: Dispatch) -> Pass:
        """Queue the dispatches, in order, as one timed pass."""
        # Whatever can be refused is refused here. An error inside a pass would spoil all queued work.
        steps = [
            (kernel, self._bind_group(kernel, buffers), self._group_counts(groups))
            for kernel, buffers, groups in dispatches
        ]
        timed, timestamp_writes = self._clock.next_pass()
        encoder = self._queue.encoder.begin_compute_pass(timestamp_writes=timestamp_writes)
        for kernel, bind_group, counts in steps:
            encoder.set_pipeline(kernel)
            encoder.set_bind_group(0, bind_group)
            encoder.dispatch_workgroups(*counts)
        encoder.end()
        return timed

    def _bind_group(self, kernel: Any, buffers: Sequence[Buffer]) -> Any:
        if not all(isinstance(buffer, Buffer) for buffer in buffers):
            raise TypeError("a dispatch binds what backend.buffer returns; upload arrays into such buffers")
        key = kernel, *((buffer.raw, buffer.nbytes) for buffer in buffers)
        if key not in self._bind_groups:
            entries = [
                {"binding": slot, "resource": {"buffer": buffer.raw, "offset": 0, "size": buffer.nbytes}}
                for slot, buffer in enumerate(buffers)
            ]
            layout = kernel.get_bind_group_layout(0)
            self._bind_groups[key] = self._gpu.create_bind_group(layout=layout, entries=entries)
        return self._bind_groups[key]

    def _group_counts(self, groups: int | Sequence[int]) -> list[int]:
        counts = [int(count) for count in (groups if isinstance(groups, Sequence) else [groups])]
        most = self.limits["max-compute-workgroups-per-dimension"]
        if not 1 <= len(counts) <= 3 or not all(1 <= count <= most for count in counts):
            raise ValueError(f"a dispatch takes 1 to {most:,} workgroups in up to 3 dimensions, not {groups}")
        return counts

    def describe(self) -> dict[str, Any]:
        import wgpu

        model = self._info["device"]
        facts = {
            "libraries": {"wgpu": wgpu.__version__},
            "model": model,
            "driver": self._info["description"],
        }
        if self.is_software:
            facts["is_software"] = True
            facts["caveat"] = f"{model} is a software device: its times say nothing about a GPU"
        return facts

    @contextmanager
    def device_timer(self) -> Iterator[Clock]:
        yield self._clock

    def ceilings(self) -> dict[str, float]:
        nbytes = _SOFTWARE_COPY_BYTES if self.is_software else _COPY_BYTES
        nbytes = min(nbytes, self.limits["max-storage-buffer-binding-size"] // 2**20 * 2**20)
        source, target = self.buffer(nbytes), self.buffer(nbytes)
        # Zeros would run faster than data does.
        self.upload(source, numpy.random.default_rng(0).random(nbytes // 4, numpy.float32))
        copy = self.kernel(Path(__file__).with_name("wgpu_copy.wgsl").read_text("utf-8"))
        dispatch = copy, [source, target], (256, nbytes // 2**20)
        fastest_s = min(self._clock.time(lambda: self.compute(dispatch)) for _ in range(_COPIES))
        return {"bytes_per_s": 2 * nbytes / fastest_s}

    def peak_extra_bytes(self, call: Callable[[], None]) -> tuple[int, str]:
        before = self._pool.peak_bytes = self._pool.lent_bytes
        call()
        return self._pool.peak_bytes - before, "wgpu buffer pool"

    def release(self) -> None:
        self.synchronize()
        self._bind_groups.clear()
        self._pool.destroy_idle()


class MetalBackend(_WgpuBackend):
    name = "metal"
    _api, _device_kind, _remedy = "Metal", "mps", "it needs macOS, and backend=vulkan serves elsewhere"

    def _device_name(self, index: int) -> str:
        return f"mps:{index}" if index else "mps"  # The torch backend calls the same GPU that.


class VulkanBackend(_WgpuBackend):
    name = "vulkan"
    _api, _device_kind = "Vulkan", "vulkan"
    _remedy = "install a Vulkan driver and loader (Debian: mesa-vulkan-drivers, libvulkan1)"
