"""The backends that run on CUDA share these helpers."""

import ctypes
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from uuid import UUID

from benchctl.backends.cupti import CuptiTimer, tracing
from benchctl.backends.events import EventTimer, Stream
from benchctl.common.errors import Skip

# The L2 cache does not evict strictly by age, so a write of its own size would leave lines behind.
FLUSH_BYTES_PER_CACHE_BYTE = 4


def release_kept_lines() -> None:
    """Lines that a kernel loaded as evict_last, as torch.compile's do, would survive a flush's writes."""
    _driver().cuCtxResetPersistingL2Cache()  # Cards that keep no lines answer "not supported".


def uuid_of(index: int) -> str:
    """Asks the driver, because CuPy's copy ends at the first zero byte, which one UUID in 16 has."""
    driver, device, uuid = _driver(), ctypes.c_int(), ctypes.create_string_buffer(16)
    if driver.cuDeviceGet(ctypes.byref(device), index) or driver.cuDeviceGetUuid(uuid, device):
        raise Skip(f"the CUDA driver gives no UUID for cuda:{index}")
    return f"GPU-{UUID(bytes=uuid.raw)}"


def device_waiter(index: int) -> Callable[[], None]:
    """Returns a function that waits for every stream of a card, for a library that offers no such call."""
    driver, device, context = _driver(), ctypes.c_int(), ctypes.c_void_p()
    if driver.cuDeviceGet(ctypes.byref(device), index) or driver.cuDevicePrimaryCtxRetain(
        ctypes.byref(context), device
    ):
        raise Skip(f"the CUDA driver gives no context for cuda:{index}")

    def wait() -> None:
        error = driver.cuCtxPushCurrent_v2(context) or driver.cuCtxSynchronize()
        driver.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p()))
        if error:
            raise RuntimeError(f"waiting for cuda:{index} gave CUDA error {error}")

    return wait


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


@contextmanager
def best_timer(stream: Stream, synchronize: Callable[[], None]) -> Iterator[CuptiTimer | EventTimer]:
    with ExitStack() as stack:
        try:
            timer: CuptiTimer | EventTimer = stack.enter_context(tracing(synchronize))
        except Skip as reason:
            timer = EventTimer(stream, synchronize, str(reason))
        yield timer


def device_index(backend: str, device: str, visible_count: int, device_kinds: str = "cuda, cuda:N") -> int:
    """Returns the index in `cuda` or `cuda:N`, among the devices that this process can see."""
    match = re.fullmatch(r"cuda(?::(\d+))?", device)
    if not match:
        raise Skip(f"backend {backend} cannot run on device={device}; choose from: {device_kinds}")
    if visible_count == 0:
        raise Skip(f"backend {backend} finds no CUDA device on this machine")
    index = int(match[1] or 0)
    if index >= visible_count:
        choices = ", ".join(f"cuda:{known}" for known in range(visible_count))
        raise Skip(f"backend {backend} finds no device {device}; choose from: {choices}")
    return index
