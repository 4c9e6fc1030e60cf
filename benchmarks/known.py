"""Calls of about 1 ms whose cost is proportional to `scale`, so that the true ratio of two is known."""

import hashlib
import json
import mmap
from functools import partial
from itertools import cycle, islice, repeat

_STEPS = 25_000
_PIECE_BYTES, _PIECES = 50 << 10, 100
# Source and target together are three times a cache of 32 MB, or fit in it once but not twice.
_MEMORY_RING_BYTES, _CACHE_RING_BYTES = 1000 * _PIECE_BYTES, 200 * _PIECE_BYTES
_RING_BYTES, _SCAN_BYTES = 64 << 20, 12 << 20


def interpreter_bound(scale):
    steps = round(_STEPS * scale)

    def call():
        total = 0.5
        for _ in repeat(None, steps):
            total = total * 0.5 + 1.0
        return total

    return call


def parsing(scale):
    texts = [json.dumps({"id": n, "tags": ["a", "b"], "share": n / 7}) for n in range(round(400 * scale))]
    return lambda: sum(len(json.loads(text)) for text in texts)


def hashing(scale):
    block, count = bytes(range(256)) * 16, round(100 * scale)
    return lambda: [hashlib.sha512(block).digest() for _ in range(count)]


def _buffer(size):
    """In huge pages where Linux offers them, as NumPy's large arrays are."""
    buffer = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        buffer.madvise(mmap.MADV_HUGEPAGE)
    view = memoryview(buffer)
    view[:: mmap.PAGESIZE] = b"x" * len(view[:: mmap.PAGESIZE])
    return view


def copying(ring_bytes, scale):
    """Copies the next pieces of one buffer to another. Every scale touches the same amount of memory."""
    source, target = _buffer(ring_bytes), _buffer(ring_bytes)
    starts, count = cycle(range(0, ring_bytes, _PIECE_BYTES)), round(_PIECES * scale)

    def call():
        for start in islice(starts, count):
            target[start : start + _PIECE_BYTES] = source[start : start + _PIECE_BYTES]

    return call


def page_bound(scale):
    """Reads the next stretch of a large ring. Its speed hangs on which pages the process was given."""
    ring, length, start = bytearray(b"x") * _RING_BYTES, round(_SCAN_BYTES * scale), 0

    def call():
        nonlocal start
        end = start + length
        start = end % _RING_BYTES
        return ring.find(0, end - length, end), ring.find(0, 0, max(0, end - _RING_BYTES))

    return call


CALLS = {
    "interpreter": interpreter_bound,
    "memory": partial(copying, _MEMORY_RING_BYTES),
    "cache": partial(copying, _CACHE_RING_BYTES),
    "pages": page_bound,
    "json": parsing,
    "hash": hashing,
}
KINDS = ("interpreter", "memory")  # Those that the targets hold for. The others show where they end.


class Known:
    def __init__(self, kind, scale, tenth_call_scale):
        self.usual, self.tenth = CALLS[kind](scale), interpreter_bound(scale * tenth_call_scale)
        self.count, self.has_tenth = 0, tenth_call_scale != 1

    def setup(self, backend):
        pass

    def run(self):
        self.count += 1
        return self.tenth() if self.has_tenth and self.count % 10 == 0 else self.usual()
