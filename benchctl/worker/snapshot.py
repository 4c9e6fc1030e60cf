"""Saves what a call returned, in a form that the engine can compare without the workload's libraries.

Plain values stay as they are. Anything else is a tuple that begins with its kind.
"""

import dataclasses
import marshal
import numbers
import os
from collections import abc
from typing import Any

_PLAIN_TYPES = {type(None), bool, int, float, complex, str, bytes}
# Two values of a type from these modules are equal if their texts are.
_KNOWN_BY_TEXT = ("datetime", "decimal", "fractions", "ipaddress", "pathlib", "uuid", "enum")


def save(output: object, folder: str) -> None:
    os.makedirs(folder)
    try:
        described = marshal.dumps(_described(output, folder), 4)
    except Exception as error:  # The output may hold a cycle or be stuck on its device, or the disk be full.
        described = marshal.dumps(("opaque", f"{type(output).__name__} ({type(error).__name__})"), 4)
    with open(os.path.join(folder, "output"), "wb") as file:
        file.write(described)


def _described(value: Any, folder: str) -> Any:
    kind = type(value)
    if kind in _PLAIN_TYPES:
        return value
    if any(base.__module__.partition(".")[0] in _KNOWN_BY_TEXT for base in kind.__mro__):
        return str(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if hasattr(kind, "__array__") or hasattr(kind, "__cuda_array_interface__"):
        return _array(value, folder)
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, abc.Mapping):
        return "mapping", {_label(key, folder): _described(item, folder) for key, item in value.items()}
    if isinstance(value, abc.Set):
        return "mapping", {_label(item, folder): True for item in value}
    if isinstance(value, abc.Sequence) or kind.__module__ == "array" or isinstance(value, abc.ValuesView):
        items = list(value)
        return (
            items
            if _PLAIN_TYPES.issuperset(map(type, items))
            else [_described(item, folder) for item in items]
        )
    if dataclasses.is_dataclass(value):
        return _described(
            {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, folder
        )
    return "opaque", kind.__name__


def _label(key: Any, folder: str) -> str:
    """Returns the same text for keys that are equal, as 1, 1.0 and NumPy's 1 are."""
    key = key.item() if getattr(key, "shape", None) == () else key
    if isinstance(key, float) and key.is_integer():
        key = int(key)
    if isinstance(key, tuple):
        return f"({', '.join(_label(part, folder) for part in key)})"
    if isinstance(described := _described(key, folder), tuple):
        raise TypeError("a key that cannot be told from others")
    return repr(described)


def _array(value: Any, folder: str) -> Any:
    import numpy as np

    precision = str(getattr(value, "dtype", "")).rpartition(".")[2]
    is_narrow = "float" in precision and precision not in ("float16", "float32", "float64", "float128")
    if hasattr(value, "detach"):  # It is a torch tensor.
        value = value.detach().to_dense().cpu().resolve_conj()
        value = value.float() if is_narrow else value
    elif hasattr(type(value), "__cuda_array_interface__") and hasattr(value, "get"):  # It is a CuPy array.
        value = value.get()
    array = np.asarray(value.filled() if np.ma.isMaskedArray(value) else value)
    if array.dtype.hasobject or array.dtype.names:
        return _described(array.tolist(), folder)
    name = os.path.join(folder, f"{len(os.listdir(folder))}.npy")
    np.save(name, array.astype(np.float32) if is_narrow else array)
    return "array", name, precision if is_narrow else array.dtype.name
