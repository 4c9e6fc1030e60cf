"""Carries a piece of an output from a side's process to the judge's, on the GPU where that is possible.

The judge owns a buffer on the GPU, into which each side copies. Elsewhere the piece travels as bytes.
"""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from benchctl.common.judging import Piece, WantPiece
from benchctl.worker.inputs.arrays import Array

# Comparing a piece takes several times its memory. A GPU's are larger, as each costs a switch of context.
_HOST_PIECE_BYTES, _GPU_PIECE_BYTES = 1 << 22, 1 << 27
_LAZY_PEER_ACCESS = 1


class _Handle(ctypes.Structure):
    _fields_ = (("reserved", ctypes.c_ubyte * 64),)


def pieces(array: Array) -> Iterator[tuple[int, Any]]:
    """Yields each piece of the flat array, with the position at which it starts."""
    flat = array.flat()
    length = (_GPU_PIECE_BYTES if array.gpu_address(flat) else _HOST_PIECE_BYTES) // flat.dtype.itemsize
    for start in range(0, len(flat), length):
        yield start, flat[start : start + length]


def send_piece(array: Array, flat: Any, wanted: WantPiece) -> Piece:
    bits = array.bits(flat[wanted.start : wanted.stop])
    if wanted.mailbox and (source := array.gpu_address(bits)) and (mailbox := _opened(wanted.mailbox)):
        _copy(mailbox, source, len(bits) * bits.dtype.itemsize)
        return Piece()
    return Piece(data=array.to_host(bits).tobytes())


def receive_piece(
    array: Array, like: Any, place: str, start: int, ask: Callable[[WantPiece], Any]
) -> Any | None:
    """Returns the side's values that correspond to the piece `like`, or None if that side has gone."""
    address, handle = _own_mailbox() if array.gpu_address(like) else (0, None)
    piece = ask(WantPiece(place=place, start=start, stop=start + len(like), mailbox=handle))
    if not isinstance(piece, Piece) or piece.is_lost:
        return None
    if piece.data is not None:
        return array.from_host(np.frombuffer(piece.data, f"int{8 * like.dtype.itemsize}")).view(like.dtype)
    values = array.xp.empty_like(like)
    _copy(array.gpu_address(values) or 0, address, len(like) * like.dtype.itemsize)
    return values


@cache
def _driver() -> ctypes.CDLL | None:
    """Processes share a GPU's memory only on Linux. An AMD card under torch has no such driver."""
    with suppress(OSError):
        return ctypes.CDLL("libcuda.so.1") if sys.platform == "linux" else None
    return None


@cache
def _own_mailbox() -> tuple[int, bytes | None]:
    driver, address, handle = _driver(), ctypes.c_uint64(), _Handle()
    if (
        not driver
        or driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(_GPU_PIECE_BYTES))
        or driver.cuIpcGetMemHandle(ctypes.byref(handle), address)
    ):
        return 0, None
    return address.value, bytes(handle)


@cache
def _opened(handle: bytes) -> int | None:
    driver, address = _driver(), ctypes.c_uint64()
    if not driver or driver.cuIpcOpenMemHandle_v2(
        ctypes.byref(address), _Handle.from_buffer_copy(handle), _LAZY_PEER_ACCESS
    ):
        return None
    return address.value


def _copy(target: int, source: int, size_bytes: int) -> None:
    """The waits keep the copy apart from work on any other stream, and from the other process."""
    driver = _driver()
    assert driver
    addresses = ctypes.c_uint64(target), ctypes.c_uint64(source)
    error = (
        driver.cuCtxSynchronize()
        or driver.cuMemcpyDtoD_v2(*addresses, ctypes.c_size_t(size_bytes))
        or driver.cuCtxSynchronize()
    )
    if error:
        raise RuntimeError(f"copying an output to the judge gave CUDA error {error}")
