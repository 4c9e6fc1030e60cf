"""What the checks need of an array, as NumPy does it. `libraries` adapts this to the others."""

import math
import zlib
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

# An integer array has no NaN, so it is spoilt with a value that few results are and every type can hold.
_UNLIKELY_INTEGER = 85


class Array:
    """Wraps a NumPy array. Its subclasses wrap the arrays of other libraries.

    A `flat` is no wrapper but the library's own array, so code may use only what all libraries offer on it.
    """

    library, device = "NumPy", "cpu"

    def __init__(self, value: Any) -> None:
        self.value = value

    @property
    def xp(self) -> Any:
        return np

    @property
    def dtype(self) -> str:
        return str(self.value.dtype).rpartition(".")[2]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(int, self.value.shape))

    @property
    def size_bytes(self) -> int:
        return math.prod(self.shape) * int(self.value.dtype.itemsize)

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype or "complex" in self.dtype

    @property
    def class_name(self) -> str:
        return type(self.value).__name__

    def described(self) -> str:
        """A subclass is named too, since it could put off its work until its values are read."""
        kind = f"{self.library} {self.class_name} of {self.dtype} on {self.device}"
        return f"a {kind} with the shape {self.shape}"

    def flat(self) -> Any:
        """Returns the values in one contiguous row, with a complex number as two real ones."""
        values = self.value.filled(self._spoiling_value) if hasattr(self.value, "filled") else self.value
        row = np.ascontiguousarray(values).reshape(-1)
        row = row.view(row.real.dtype) if row.dtype.kind == "c" else row
        return row.astype(np.float64) if row.dtype.itemsize > 8 else row  # A long double has padding.

    def bits(self, flat: Any) -> Any:
        return flat.view(getattr(self.xp, f"int{8 * flat.dtype.itemsize}"))

    def cast(self, values: Any, dtype: str) -> Any:
        return values.astype(dtype, copy=False)

    def to_host(self, flat: Any) -> Any:
        return flat

    def from_host(self, values: Any) -> Any:
        return values

    def gpu_address(self, flat: Any) -> int | None:
        return None

    def storage(self) -> int:
        """Arrays that are views of the same memory have the same number here."""
        owner = self.value
        while getattr(owner, "base", None) is not None:
            owner = owner.base
        return id(owner)

    def copy(self) -> "Array":
        return type(self)(self.value.copy(order="K"))

    def scaled(self, factor: float) -> Any:
        return np.multiply(self.value, factor, out=np.empty_like(self.value), casting="unsafe")

    def laid_out_alike(self, values: Any) -> Any:
        """Returns the values with this array's strides, since a kernel may be wrong for just those."""
        shape, strides, item_bytes = self.shape, self.value.strides, self.value.dtype.itemsize
        if values.strides == strides or not self.size_bytes:
            return values
        reaches = [stride * (length - 1) for stride, length in zip(strides, shape, strict=True)]
        memory = self.xp.zeros(sum(map(abs, reaches)) // item_bytes + 1, self.value.dtype)
        start = -sum(reach for reach in reaches if reach < 0) // item_bytes
        alike = self.xp.lib.stride_tricks.as_strided(memory[start:], shape, strides)
        alike[...] = values
        return alike

    def widened(self, dtype: str) -> "Array":
        """Returns a contiguous copy, whose `flat` may be written to."""
        return Array(np.array(self.value, dtype, order="C"))

    def as_argument(self, widened: "Array") -> Any:
        return widened.value

    def wide_context(self) -> AbstractContextManager[Any]:
        """The reference runs within this when it gets the array in a wider type."""
        return nullcontext()

    def spoil(self) -> None:
        """Overwrites the values, so that whatever gets this memory next finds no right answer in it."""
        if self.value.flags.writeable:
            self.value[...] = self._spoiling_value

    @property
    def _spoiling_value(self) -> float:
        return math.nan if self.is_float else _UNLIKELY_INTEGER

    def sums(self) -> Any:
        """Lays the bits out as a square, and sums its rows and columns without waiting for the device.

        A change of one value alters them, and so does a swap. The width is odd, or flipped signs could
        cancel in the sums, which wrap around.
        """
        bits = self.bits(self.flat())
        width = math.isqrt(len(bits)) | 1
        height = len(bits) // width
        square = bits[: height * width].reshape(height, width)
        parts = [square.sum(0, dtype=bits.dtype), square.sum(1, dtype=bits.dtype), bits[height * width :]]
        return self.xp.concatenate(parts)

    def digest(self, sums: Any = None) -> int:
        values = self.to_host(self.sums() if sums is None else sums)
        return zlib.crc32(values.tobytes(), zlib.crc32(self.described().encode()))


class Converted(Array):
    """These are numbers in another form, such as a scalar or a list, of which NumPy has made a copy."""

    def __init__(self, value: Any, form: str) -> None:
        super().__init__(value)
        self.form = form

    def described(self) -> str:
        return f"a {self.form} of {self.dtype}" + (f" with the shape {self.shape}" if self.shape else "")

    def copy(self) -> Array:
        return self

    def spoil(self) -> None:
        pass
