"""The array libraries that a workload turns out to use, whichever backend it was given.

A library that is not waited for reads as fast as its launches, and one that is not asked holds no memory.
"""

from __future__ import annotations

import gc
import sys

from benchctl.common.errors import Skip
from benchctl.worker.loading import resolve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_BACKENDS = {
    "torch": "benchctl.backends.torch:TorchBackend",
    "cupy": "benchctl.backends.cupy:CupyBackend",
    "jax": "benchctl.backends.jax:JaxBackend",
}
# With one of these loaded, a slow first call is to be expected.
_COMPILERS = (
    "numba",
    "jax",
    "triton",
    "cupy",
    "torch._dynamo",
    "tensorflow",
    "taichi",
    "warp",
    "wgpu",
    "__pypy__",
)
_FUNCTION = type(lambda: None)


def has_compiler() -> bool:
    """Just after a first call. A library that compiles Python leaves new functions that have no file."""
    young = (found for generation in (0, 1) for found in gc.get_objects(generation))
    files = (found.__code__.co_filename for found in young if type(found) is _FUNCTION)
    is_generated = any(file.startswith("<") and not file.startswith("<frozen") for file in files)
    return is_generated or any(name in sys.modules for name in _COMPILERS)


class Libraries:
    def __init__(self, backend: Any) -> None:
        self._given = backend
        self._others: dict[str, Any] = {}

    def discover(self) -> bool:
        """Says whether there is a new one. Nothing is started that the workload has not started itself."""
        count = len(self._others)
        for name, target in _BACKENDS.items():
            is_given = name == self._given.name and (self._given.device != "cpu" or name == "jax")
            if name in sys.modules and name not in self._others and not is_given:
                backend = resolve(target)
                if device := backend.device_in_use():
                    self._others[name] = backend(device)
        return len(self._others) > count

    @property
    def others(self) -> list[Any]:
        return list(self._others.values())

    def describe_others(self) -> list[dict[str, Any]]:
        if not self._others:
            return []
        from benchctl.worker.device import report

        return [{"backend": b.name, "device": b.device, **report(b, "device")} for b in self.others]

    @property
    def lead(self) -> Any:
        """The backend that times and describes the trial. `cpu` is what a workload gets that names none."""
        return (
            (self._on_gpus() or self.others or [self._given])[0] if self._given.name == "cpu" else self._given
        )

    @property
    def on_gpu(self) -> bool:
        return bool(self.lead.device != "cpu")

    def waiter(self) -> Callable[[], None] | None:
        """None if every call has done its work when it returns."""
        waits = [b.synchronize for b in (*self.others, self._given) if getattr(b, "asynchronous", True)]
        if len(waits) < 2:
            return waits[0] if waits else None

        def wait() -> None:
            for one in waits:
                one()

        return wait

    def peak_extra_bytes(self, call: Callable[[], None]) -> tuple[int, str]:
        """The sum of each allocator's peak."""
        peaks: list[tuple[int, str]] = []

        def within(backends: list[Any]) -> None:
            if not backends:
                return call()
            if not hasattr(backends[0], "peak_extra_bytes"):
                raise Skip("this backend does not report its device's memory")
            return peaks.append(backends[0].peak_extra_bytes(lambda: within(backends[1:])))

        within(self._on_gpus())
        return sum(size for size, _ in peaks), " + ".join(method for _, method in peaks)

    def bytes_in_use(self) -> int | None:
        gauges = [getattr(backend, "bytes_in_use", None) for backend in self._on_gpus()]
        return sum(int(gauge()) for gauge in gauges if gauge) if all(gauges) else None

    def _on_gpus(self) -> list[Any]:
        return [backend for backend in (self._given, *self.others) if backend.device != "cpu"]
