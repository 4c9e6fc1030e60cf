"""Finds the array libraries that a workload turns out to use, whichever backend it was given.

Without this, only the launches of such a library would be timed, and its memory would go unreported.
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
# Each of these libraries may spend up to this long on itself at its first use, whatever the call's work.
# scikit-learn searches the process for thread pools, and reads its estimators' signatures.
_FIRST_USE_S = {"sklearn": 0.2}
_FUNCTION = type(lambda: None)


def has_compiler() -> bool:
    """Tells whether the first call, which has just ended, may have spent its time compiling.

    A library that compiles Python code gives itself away by leaving new functions that have no file.
    """
    young_objects = (value for generation in (0, 1) for value in gc.get_objects(generation))
    files = (value.__code__.co_filename for value in young_objects if type(value) is _FUNCTION)
    is_generated = any(file.startswith("<") and not file.startswith("<frozen") for file in files)
    return is_generated or any(name in sys.modules for name in _COMPILERS)


def first_use_s() -> float:
    return sum(seconds for name, seconds in _FIRST_USE_S.items() if name in sys.modules)


class Libraries:
    def __init__(self, backend: Any) -> None:
        self._given = backend
        self._others: dict[str, Any] = {}

    def discover(self) -> bool:
        """Returns whether another library is now in use. It starts no device that the workload has not."""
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
        """Returns the backend that times and describes the trial.

        A workload that names no backend is given `cpu`, so a library that it uses takes the lead from that.
        """
        if self._given.name != "cpu":
            return self._given
        return (self._on_gpus() or self.others or [self._given])[0]

    @property
    def on_gpu(self) -> bool:
        return bool(self.lead.device != "cpu")

    def waiter(self) -> Callable[[], None] | None:
        """Returns a function that waits for all devices, or None if no call leaves work behind."""
        waits = [b.synchronize for b in (*self.others, self._given) if getattr(b, "asynchronous", True)]
        if len(waits) < 2:
            return waits[0] if waits else None

        def wait() -> None:
            for synchronize in waits:
                synchronize()

        return wait

    def wait(self) -> None:
        if waiter := self.waiter():
            waiter()

    def release(self) -> None:
        for backend in (self._given, *self.others):
            if hasattr(backend, "release"):
                backend.release()

    def peak_extra_bytes(self, call: Callable[[], None]) -> tuple[int, str]:
        """Returns the sum of all allocators' peaks in one call, by nesting their measurements."""
        peaks: list[tuple[int, str]] = []

        def within(backends: list[Any]) -> None:
            if not backends:
                call()
                return
            if not hasattr(backends[0], "peak_extra_bytes"):
                raise Skip("this backend does not report its device's memory")
            peaks.append(backends[0].peak_extra_bytes(lambda: within(backends[1:])))

        within(self._on_gpus())
        return sum(size for size, _ in peaks), " + ".join(method for _, method in peaks)

    def bytes_in_use(self) -> int | None:
        gauges = [getattr(backend, "bytes_in_use", None) for backend in self._on_gpus()]
        return sum(int(gauge()) for gauge in gauges if gauge) if all(gauges) else None

    def device_share(self) -> float | None:
        gauges = [getattr(backend, "device_share", lambda: None)() for backend in self._on_gpus()]
        return max(filter(None, gauges)) if gauges and all(gauges) else None

    def _on_gpus(self) -> list[Any]:
        return [backend for backend in (self._given, *self.others) if backend.device != "cpu"]
