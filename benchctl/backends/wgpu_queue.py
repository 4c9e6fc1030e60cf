"""Collects a wgpu device's commands until someone waits for them, and moves arrays to and from it."""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from benchctl.backends.wgpu_pool import Buffer, Pool

# An upload of any size goes through two slabs: the host fills one while the device empties the other.
_SLAB_BYTES = 16 << 20
# Converted values are still in the core's own cache when they are copied into a slab.
_PIECE_BYTES = 256 << 10
_READABLE, _WRITABLE = "MAP_READ|COPY_DST", "MAP_WRITE|COPY_SRC"


class Queue:
    def __init__(self, gpu: Any, pool: Pool) -> None:
        self._gpu, self._pool = gpu, pool
        self._encoder: Any = None
        self._is_busy = False
        self._slabs: deque[tuple[Any, Any]] = deque()
        """Each with the promise of its mapping. The first is the one being filled."""
        self._filled_bytes = 0
        self._scratch = np.empty(_PIECE_BYTES, np.uint8)

    @property
    def encoder(self) -> Any:
        if self._encoder is None:
            self._encoder = self._gpu.create_command_encoder()
        return self._encoder

    def finish(self) -> None:
        """Wait for all queued work."""
        self._submit()
        if self._is_busy:
            self._gpu.queue.on_submitted_work_done_sync()
            self._is_busy = False

    def _submit(self) -> None:
        if self._encoder is None:
            return
        encoder, self._encoder, self._is_busy = self._encoder, None, True
        slab = self._slabs.popleft()[0] if self._filled_bytes else None
        if slab:
            slab.unmap()
        try:
            self._gpu.queue.submit([encoder.finish()])
        finally:
            if slab:
                self._slabs.append((slab, slab.map_async("WRITE")))
                self._filled_bytes = 0

    def upload(self, buffer: Buffer, array: ArrayLike, dtype: DTypeLike | None = None) -> None:
        """Queue a copy of `array`, in row-major order and converted to `dtype`, to the start of `buffer`."""
        values = np.asarray(array).reshape(-1)
        scratch = self._scratch.view(_device_type(buffer, values, dtype))
        width, done = scratch.itemsize, 0
        while done < len(values):
            slab = self._slab_with_room()
            start = self._filled_bytes
            part = values[done : done + (_SLAB_BYTES - start) // width]
            for first in range(0, len(part), len(scratch)):
                piece = part[first : first + len(scratch)]
                if piece.dtype != scratch.dtype or not piece.flags.c_contiguous:
                    np.copyto(scratch[: len(piece)], piece, casting="unsafe")
                    piece = scratch[: len(piece)]
                slab.write_mapped(piece.view(np.uint8), start + first * width)
            self.encoder.copy_buffer_to_buffer(slab, start, buffer.raw, done * width, len(part) * width)
            self._filled_bytes += -(-len(part) * width // 16) * 16  # Mapped ranges must be aligned.
            done += len(part)

    def _slab_with_room(self) -> Any:
        if self._filled_bytes == _SLAB_BYTES:
            self._submit()
        while len(self._slabs) < 2:
            slab = self._pool.take(_SLAB_BYTES, _WRITABLE)
            self._slabs.append((slab, slab.map_async("WRITE")))
        slab, mapped = self._slabs[0]
        if slab.map_state != "mapped":
            mapped.sync_wait()
        return slab

    def download(self, buffer: Buffer, out: NDArray[Any], dtype: DTypeLike | None = None) -> NDArray[Any]:
        """Wait for queued work, and fill `out` from the start of `buffer`, which holds `dtype`."""
        return self.read(buffer.raw, out, _device_type(buffer, out, dtype)) if out.size else out

    def read(self, raw: Any, out: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
        nbytes = out.size * dtype.itemsize
        readable = self._pool.take(nbytes, _READABLE)
        self.encoder.copy_buffer_to_buffer(raw, 0, readable, 0, nbytes)
        self._submit()
        readable.map_async("READ", 0, nbytes).sync_wait()
        self._is_busy = False
        mapped = np.frombuffer(readable.read_mapped(copy=False), dtype)
        np.copyto(out, mapped.reshape(out.shape), casting="unsafe")
        readable.unmap()
        self._pool.give_back(readable, _READABLE)
        return out


def _device_type(buffer: Buffer, array: NDArray[Any], dtype: DTypeLike | None) -> np.dtype[Any]:
    kind = np.dtype(array.dtype if dtype is None else dtype)
    # A shader would read the halves of NumPy's default float64 or int64 as numbers, without complaint.
    if kind.kind not in "fiu" or kind.itemsize > 4 or not kind.isnative:
        raise ValueError(f"WGSL has no {kind}; pass the buffer's type, such as dtype='float32' or 'uint32'")
    nbytes = array.size * kind.itemsize
    if nbytes % 4:
        raise ValueError(f"a transfer must be a multiple of 4 bytes, not {nbytes}")
    if nbytes > buffer.nbytes:
        raise ValueError(f"the array takes {nbytes:,} bytes as {kind}, and the buffer has {buffer.nbytes:,}")
    return kind
