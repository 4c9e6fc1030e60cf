"""Takes nested arguments and outputs apart, into arrays and plain values that each have a place."""

import copy
import dataclasses
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchctl.common.errors import UsageError
from benchctl.worker.inputs.arrays import Array, Converted
from benchctl.worker.inputs.libraries import array_of

OUTPUT = "output"
# A longer list of numbers is compared as one array, and not number by number.
_LONGEST_LIST_IN_PARTS = 16
_SHOWN_CHARACTERS = 60
_LIST = "list"

Parts = dict[str, Array | str]
"""Each place, such as `output[0]`, has its array, or the text of a value that is no number."""


def output_parts(output: object, is_strict: bool = False) -> Parts:
    """The reference's output is read strictly, since a part that cannot be looked into checks nothing."""
    return dict(_parts(output, OUTPUT, is_strict))


def argument_parts(arguments: Sequence[object]) -> Parts:
    """An argument may be any object. One that cannot be looked into is known only by its type."""
    return {
        place: part
        for number, argument in enumerate(arguments, start=1)
        for place, part in _parts(argument, _argument_place(number), is_strict=False)
    }


def arrays_among(parts: Parts) -> dict[str, Array]:
    return {place: part for place, part in parts.items() if isinstance(part, Array)}


def layout_of(parts: Parts) -> dict[str, str]:
    return {place: part.described() if isinstance(part, Array) else part for place, part in parts.items()}


def digests_of(parts: Parts) -> dict[str, int]:
    return {
        place: part.digest() if isinstance(part, Array) else zlib.crc32(part.encode())
        for place, part in parts.items()
    }


def with_arrays_replaced(arguments: Sequence[object], replace: Callable[[str, Array], Any]) -> list[Any]:
    """Returns the arguments in new containers, with what `replace` gives for each array."""

    def replaced(value: Any, place: str) -> Any:
        if array := array_of(value):
            return replace(place, array)
        if converted := _converted(value):
            is_kept = not is_scalable(converted) or (new := replace(place, converted)) is converted.value
            return (
                (copy.deepcopy if converted.shape[1:] else copy.copy)(value)
                if is_kept
                else type(value)(new.tolist())
            )
        children = _children(value, place)
        return _rebuilt(value, [replaced(child, at) for at, child in children]) if children else value

    return [replaced(argument, _argument_place(number)) for number, argument in enumerate(arguments, start=1)]


def _argument_place(number: int) -> str:
    return f"argument {number}"


def _parts(value: Any, place: str, is_strict: bool) -> Iterator[tuple[str, Array | str]]:
    if getattr(type(value), "is_deleted", None) and value.is_deleted():  # JAX has been given its memory.
        yield place, "a deleted array"
    elif array := array_of(value) or _converted(value):
        yield place, array
    elif (children := _children(value, place)) is not None:
        for child_place, child in children:
            yield from _parts(child, child_place, is_strict)
        if not children:
            yield place, "empty"
    elif isinstance(value, str | bytes | bytearray | int | None | set | frozenset):
        yield place, _text_of(sorted(map(repr, value)) if isinstance(value, set | frozenset) else value)
    elif is_strict:
        raise UsageError(
            f"{place} is a {type(value).__name__}, which cannot be compared; "
            "return arrays, numbers or text, or tuples, lists or dicts of those"
        )
    else:
        yield place, f"a {type(value).__name__}"


def is_scalable(array: Array) -> bool:
    """A single number is more likely a setting than data, and a table has labels."""
    return array.is_float and (not isinstance(array, Converted) or array.form == _LIST)


def _converted(value: Any) -> Converted | None:
    if isinstance(value, int | float | complex | np.generic):
        form = "number"
    elif type(value) in (list, tuple) and len(value) > _LONGEST_LIST_IN_PARTS and _are_numbers(value):
        form = _LIST
    elif type(value) in (list, tuple) and len(value) > _LONGEST_LIST_IN_PARTS and _are_rows(value):
        form = "list of rows"
    elif hasattr(type(value), "__array__") and hasattr(value, "axes"):  # It is one of pandas' tables.
        form = f"{type(value).__name__} labelled {_text_of([list(axis) for axis in value.axes])}"
    else:
        return None
    values = np.array(value)
    return Converted(values, form) if array_of(values) else None


def _are_numbers(values: Iterable[object]) -> bool:
    return {int, float, bool}.issuperset(map(type, values))


def _are_rows(rows: Sequence[Any]) -> bool:
    is_table = {list, tuple}.issuperset(map(type, rows)) and len(set(map(len, rows))) == 1
    return is_table and len(set(map(type, chain.from_iterable(rows)))) == 1 and _are_numbers(rows[0])


def _children(value: Any, place: str) -> list[tuple[str, object]] | None:
    if isinstance(value, np.ndarray):  # It holds text or objects.
        return [(place, value.tolist())]
    if isinstance(value, Mapping):
        return [(f"{place}[{key!r}]", item) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [(f"{place}[{index}]", item) for index, item in enumerate(value)]
    return [(f"{place}.{name}", getattr(value, name)) for name in _field_names(value)] or None


def _field_names(value: Any) -> list[str]:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [field.name for field in dataclasses.fields(value)]
    if type(value).__module__.startswith("scipy.sparse"):
        return [name for name in ("data", "indices", "indptr", "coords", "offsets") if name in vars(value)]
    return list(vars(value)) if isinstance(value, SimpleNamespace) else []


def _rebuilt(value: Any, children: list[Any]) -> Any:
    """Returns a copy of the value with these in the places that `_children` gave."""
    if isinstance(value, list | tuple):
        return getattr(type(value), "_make", type(value))(children)
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, Mapping):
        rebuilt: Any = copy.copy(value) if isinstance(value, dict) else {}
        for key, child in zip(value, children, strict=True):
            rebuilt[key] = child
        return rebuilt
    rebuilt = copy.copy(value)
    for name, child in zip(_field_names(value), children, strict=True):
        object.__setattr__(rebuilt, name, child)  # A dataclass may be frozen.
    return rebuilt


def _text_of(value: object) -> str:
    text = hex(value) if isinstance(value, int) else repr(value)
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    return f"{text[:_SHOWN_CHARACTERS]}... (checksum {zlib.crc32(text.encode()):08x})"
