"""Collects a wgpu device's commands until someone waits for them, and moves arrays to and from it.

A transfer passes through slabs of memory that both sides can reach. While the host's threads convert values
into or out of one slab, the device copies another.
"""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from benchctl.backends.wgpu_convert import Conversion, Converter, wait
from benchctl.backends.wgpu_pool import Buffer, Pool

# Waking 16 threads takes as long as they need for 16 MiB, so large arrays get large slabs.
_SLAB_BYTES, _SMALL_SLAB_BYTES = 64 << 20, 16 << 20
# With three slabs, the threads can finish one and go on to the next while the device has the third.
_SLABS = 3
_READABLE, _WRITABLE = "MAP_READ|COPY_DST", "MAP_WRITE|COPY_SRC"


@dataclass
class _Slab:
    raw: Any
    mapping: Any
    """This promise is kept once the device has finished with the slab."""
    filled_bytes: int = 0
    conversion: Conversion = ()

    def values(self, start: int, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        """Returns the mapped memory itself, which must not be touched once the slab is unmapped."""
        if self.raw.map_state != "mapped":
            self.mapping.sync_wait()
        # wgpu's public write_mapped takes finished bytes, which would be a second pass over them.
        return np.frombuffer(self.raw._experimental_get_mapped_range(start, count * dtype.itemsize), dtype)


class Queue:
    def __init__(self, gpu: Any, pool: Pool) -> None:
        self._gpu, self._pool, self._converter = gpu, pool, Converter()
        self._encoder: Any = None
        self._is_busy = False
        self._filling: _Slab | None = None
        """The encoder's commands copy from this slab."""
        self._sealed: tuple[Any, _Slab | None] | None = None
        """A sealed encoder takes no more commands, and waits for the conversion into its slab."""
        self._sent: deque[_Slab] = deque()
        self._slab_bytes = 0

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
        self._submit_sealed()
        self._seal()
        self._submit_sealed()

    def _seal(self) -> None:
        if self._encoder is not None:
            self._sealed, self._encoder, self._filling = (self._encoder, self._filling), None, None

    def _submit_sealed(self) -> None:
        if not self._sealed:
            return
        encoder, slab = self._sealed
        if slab:
            wait(slab.conversion)
            slab.raw.unmap()
        self._sealed, self._is_busy = None, True
        try:
            self._gpu.queue.submit([encoder.finish()])
        finally:
            if slab:
                self._sent.append(_Slab(slab.raw, slab.raw.map_async("WRITE")))

    def upload(self, buffer: Buffer, array: ArrayLike, dtype: DTypeLike | None = None) -> None:
        """Queue a copy of `array`, in row-major order and converted to `dtype`, to the start of `buffer`."""
        values = np.asarray(array).reshape(-1)
        kind, done = _device_type(buffer, values, dtype), 0
        self._provide_slabs(len(values) * kind.itemsize)
        with self._converter.converting() as convert:
            while done < len(values):
                slab = self._filling = self._filling or self._sent.popleft()
                start = slab.filled_bytes
                part = values[done : done + (self._slab_bytes - start) // kind.itemsize]
                nbytes = len(part) * kind.itemsize
                slab.conversion = convert(slab.values(start, len(part), kind), part)
                self.encoder.copy_buffer_to_buffer(slab.raw, start, buffer.raw, done * kind.itemsize, nbytes)
                slab.filled_bytes += -(-nbytes // 16) * 16  # Mapped ranges must be aligned.
                done += len(part)
                # The previous slab can go, now that the threads have this one to go on with.
                self._submit_sealed()
                if slab.filled_bytes == self._slab_bytes:
                    self._seal()

    def _provide_slabs(self, upload_bytes: int) -> None:
        """Creates all slabs at once, so that a call after the first creates none."""
        size = _SLAB_BYTES if upload_bytes > _SMALL_SLAB_BYTES else min(_SMALL_SLAB_BYTES, _SLAB_BYTES)
        if size <= self._slab_bytes:
            return
        self.finish()
        for slab in self._sent:
            slab.mapping.sync_wait()
            slab.raw.destroy()
        raws = [self._pool.take(size, _WRITABLE) for _ in range(_SLABS)]
        self._sent = deque(_Slab(raw, raw.map_async("WRITE")) for raw in raws)
        self._filling, self._slab_bytes = None, size

    def download(self, buffer: Buffer, out: NDArray[Any], dtype: DTypeLike | None = None) -> NDArray[Any]:
        """Wait for queued work, and fill `out` from the start of `buffer`, which holds `dtype`."""
        return self.read(buffer.raw, out, _device_type(buffer, out, dtype)) if out.size else out

    def read(self, raw: Any, out: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
        if not out.flags.c_contiguous:
            np.copyto(out, self.read(raw, np.empty(out.shape, dtype), dtype), casting="unsafe")
            return out
        values, step = np.asarray(out).reshape(-1), _SLAB_BYTES // dtype.itemsize
        starts = deque(range(0, len(values), step))
        arriving: deque[tuple[_Slab, NDArray[Any]]] = deque()
        emptying: deque[_Slab] = deque()
        with self._converter.converting() as convert:
            while starts or arriving:
                while starts and len(arriving) + len(emptying) < _SLABS:
                    part = values[(start := starts.popleft()) : start + step]
                    arriving.append(
                        (self._fetch(raw, start * dtype.itemsize, len(part) * dtype.itemsize), part)
                    )
                slab, part = arriving.popleft()
                slab.conversion = convert(part, slab.values(0, len(part), dtype))
                emptying.append(slab)
                if len(emptying) > 1:
                    self._give_back(emptying.popleft())
            self._give_back(emptying.pop())
        self._is_busy = False
        return out

    def _fetch(self, raw: Any, start: int, nbytes: int) -> _Slab:
        readable = self._pool.take(nbytes, _READABLE)
        self.encoder.copy_buffer_to_buffer(raw, start, readable, 0, nbytes)
        self._submit()
        return _Slab(readable, readable.map_async("READ", 0, nbytes))

    def _give_back(self, slab: _Slab) -> None:
        wait(slab.conversion)
        slab.raw.unmap()
        self._pool.give_back(slab.raw, _READABLE)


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
