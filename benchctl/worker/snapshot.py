"""Saves what a call returned, in a form that the engine can compare without the workload's libraries.

Plain values stay as they are. Anything else is a tuple that begins with its kind. A call can return a huge
view at no cost, so only a sample is taken of whatever exceeds a budget.
"""

import dataclasses
import decimal
import marshal
import math
import numbers
import os
import shutil
from collections import abc
from typing import Any

_PLAIN_TYPES = {type(None), bool, int, float, complex, str, bytes}
# Two values of a type from these modules are equal if their texts are.
_KNOWN_BY_TEXT = ("datetime", "fractions", "ipaddress", "pathlib", "uuid", "enum")
# The budget counts an array's values. A Python object takes the room of several, and a character of a part.
_VALUES_PER_OBJECT, _CHARACTERS_PER_VALUE = 8, 8
# A sample is a few stretches and not single values, so that it touches few pages of a mapped file.
_STRETCHES, _STRETCH_LENGTH = 16, 256


class TooLarge(Exception):
    pass


def save(output: object, folder: str, max_values: float = float("inf")) -> None:
    """Saving never fails a benchmark. If the disk is full it leaves nothing, and the output is unknown."""
    try:
        os.makedirs(folder)
        try:
            described = marshal.dumps(_Describer(folder, max_values).described(output), 4)
        except OSError:
            raise
        except Exception as error:  # The output may hold a cycle, be too large, or be stuck on its device.
            described = marshal.dumps(("opaque", f"{type(output).__name__} ({type(error).__name__})"), 4)
        with open(os.path.join(folder, "output"), "wb") as file:
            file.write(described)
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)


class _Describer:
    def __init__(self, folder: str, max_values: float) -> None:
        self._folder, self._values_left, self._file_count = folder, max_values, 0

    def described(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, decimal.Decimal):
            return _decimal_text(value)
        if any(base.__module__.partition(".")[0] in _KNOWN_BY_TEXT for base in kind.__mro__):
            return str(value)
        if isinstance(value, str | bytes | bytearray | memoryview):
            return self._text(value)
        if kind in _PLAIN_TYPES:
            return value
        if hasattr(kind, "__array__") or hasattr(kind, "__cuda_array_interface__"):
            return self._array(value)
        if isinstance(value, numbers.Real):
            return int(value) if isinstance(value, int) else float(value)
        if isinstance(value, abc.Mapping | abc.Set | abc.ValuesView):
            return self._collection(value)
        if isinstance(value, abc.Sequence) or kind.__module__ == "array":
            return self._sequence(value)
        if dataclasses.is_dataclass(value):
            return self.described(
                {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            )
        return "opaque", kind.__name__

    def _fits(self, values: float) -> bool:
        """Takes the room for so many values, or else for a sample of them."""
        is_whole = values <= self._values_left
        self._values_left -= values if is_whole else _STRETCHES * _STRETCH_LENGTH
        if self._values_left < -_STRETCHES * _STRETCH_LENGTH * _VALUES_PER_OBJECT:
            raise TooLarge
        return is_whole

    def _text(self, value: Any) -> Any:
        if isinstance(value, memoryview) and value.c_contiguous and value.nbytes:
            value = value.cast("B")
        plain = str.__str__ if isinstance(value, str) else bytes
        if self._fits(getattr(value, "nbytes", len(value)) / _CHARACTERS_PER_VALUE):
            return plain(value)
        return "sample", [len(value)], [plain(value[stretch]) for stretch in _stretches(len(value))]

    def _collection(self, value: Any) -> Any:
        """Nothing orders these alike on both sides, so they cannot be sampled."""
        if not self._fits(_VALUES_PER_OBJECT * len(value)):
            raise TooLarge
        if isinstance(value, abc.Mapping):
            return "mapping", {self._label(key): self.described(item) for key, item in value.items()}
        if isinstance(value, abc.Set):
            return "mapping", {self._label(item): True for item in value}
        return self._items(list(value))

    def _sequence(self, value: Any) -> Any:
        if self._fits(_VALUES_PER_OBJECT * (length := len(value))):
            return self._items(list(value))
        positions = (at for stretch in _stretches(length) for at in range(length)[stretch])
        return "sample", [length], self._items([value[at] for at in positions])

    def _items(self, items: list[Any]) -> list[Any]:
        is_small = (_PLAIN_TYPES - {str, bytes}).issuperset(map(type, items))
        return items if is_small else [self.described(item) for item in items]

    def _label(self, key: Any) -> str:
        """Returns the same text for keys that are equal, as 1, 1.0 and NumPy's 1 are."""
        key = key.item() if getattr(key, "shape", None) == () else key
        if isinstance(key, float) and key.is_integer():
            key = int(key)
        if isinstance(key, tuple):
            return f"({', '.join(map(self._label, key))})"
        if isinstance(described := self.described(key), tuple):
            raise TypeError("a key that cannot be told from others")
        return repr(described)

    def _array(self, value: Any) -> Any:
        import numpy as np

        precision = str(getattr(value, "dtype", "")).rpartition(".")[2]
        if not hasattr(value, "shape"):
            value = np.asarray(value)
        shape = [int(length) for length in value.shape]
        if self._fits(size := math.prod(shape)):
            return self._saved(_on_host(value), precision)
        # Only what is indexed gets read, or copied from its device. A view is never made whole.
        positions = np.concatenate([np.arange(part.start, min(part.stop, size)) for part in _stretches(size)])
        return "sample", shape, self._saved(_on_host(value[np.unravel_index(positions, shape)]), precision)

    def _saved(self, array: Any, precision: str) -> Any:
        import numpy as np

        if array.dtype.hasobject or array.dtype.names:
            return self.described(array.tolist())
        self._file_count += 1
        name, is_narrow = os.path.join(self._folder, f"{self._file_count}.npy"), _is_narrow(precision)
        np.save(name, array.astype(np.float32) if is_narrow else array)
        return "array", name, precision if is_narrow else array.dtype.name


def _stretches(length: int) -> list[slice]:
    """Returns evenly spaced stretches, of which the first begins the value and the last ends it."""
    last_start = max(length - _STRETCH_LENGTH, 0)
    starts = sorted({last_start * number // (_STRETCHES - 1) for number in range(_STRETCHES)})
    return [slice(start, start + _STRETCH_LENGTH) for start in starts]


def _decimal_text(value: decimal.Decimal) -> str:
    """Returns the same text for equal values, such as 1.0 and 1.00, without rounding any."""
    digits = max(len(value.as_tuple().digits), 1)
    exact = decimal.Context(prec=digits, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN, traps=[])
    return "0" if value.is_zero() else str(value.normalize(exact))


def _is_narrow(precision: str) -> bool:
    return "float" in precision and precision not in ("float16", "float32", "float64", "float128")


def _on_host(value: Any) -> Any:
    import numpy as np

    if hasattr(value, "detach"):  # It is a torch tensor.
        value = value.detach().to_dense().cpu().resolve_conj()
        value = value.float() if _is_narrow(str(value.dtype).rpartition(".")[2]) else value
    elif hasattr(type(value), "__cuda_array_interface__") and hasattr(value, "get"):  # It is a CuPy array.
        value = value.get()
    return np.asarray(value.filled() if np.ma.isMaskedArray(value) else value)
