"""Takes nested arguments and outputs apart, into arrays and plain values that each have a place."""

import dataclasses
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from benchctl.common.errors import UsageError
from benchctl.worker.inputs.arrays import Array, Converted, array_of

OUTPUT = "output"
# A longer list of numbers is compared as one array, and not number by number.
_LONGEST_LIST_IN_PARTS = 16
_SHOWN_CHARACTERS = 60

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


def with_arrays_replaced(arguments: Sequence[object], replace: Callable[[str, Array], object]) -> list[Any]:
    """Returns the arguments in new lists, tuples and dicts, with what `replace` gives for each array."""

    def replaced(value: Any, place: str) -> Any:
        if array := array_of(value):
            return replace(place, array)
        if type(value) is dict:
            return {key: replaced(item, f"{place}[{key!r}]") for key, item in value.items()}
        if type(value) is list or isinstance(value, tuple):
            is_numbers = bool(value) and isinstance(value[0], int | float) and _is_long_list_of_numbers(value)
            items = value if is_numbers else (replaced(v, f"{place}[{at}]") for at, v in enumerate(value))
            return getattr(type(value), "_make", type(value))(items)
        return value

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


def _converted(value: Any) -> Array | None:
    if isinstance(value, int | float | complex | np.generic):
        form = "number"
    elif isinstance(value, list | tuple) and _is_long_list_of_numbers(value):
        form = "list"
    elif hasattr(type(value), "__array__") and hasattr(value, "columns"):
        form = type(value).__name__
    else:
        return None
    values = np.array(value)
    return Converted(values, form) if array_of(values) else None


def _is_long_list_of_numbers(values: Sequence[object]) -> bool:
    return len(values) > _LONGEST_LIST_IN_PARTS and {int, float, bool}.issuperset(map(type, values))


def _children(value: Any, place: str) -> list[tuple[str, object]] | None:
    if isinstance(value, np.ndarray):  # It holds text or objects.
        return [(place, value.tolist())]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(f"{place}.{field.name}", getattr(value, field.name)) for field in dataclasses.fields(value)]
    if isinstance(value, Mapping):
        return [(f"{place}[{key!r}]", item) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [(f"{place}[{index}]", item) for index, item in enumerate(value)]
    return None


def _text_of(value: object) -> str:
    text = hex(value) if isinstance(value, int) else repr(value)
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    return f"{text[:_SHOWN_CHARACTERS]}... (checksum {zlib.crc32(text.encode()):08x})"
