"""Checks plain data against a msgspec type, and names the field that does not fit."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec

from benchctl.common.records import LARGEST

Time = Annotated[float, msgspec.Meta(ge=0, lt=LARGEST, description="a time")]

# A message quotes no more of a value than this, so that it stays on one line.
_QUOTED_CHARACTERS = 40
_Shape = TypeVar("_Shape")


@dataclass
class InvalidField(ValueError):
    where: str
    field: msgspec.structs.FieldInfo
    value: Any
    detail: str
    """The detail is msgspec's message, which gives the place within a value that is too long to quote."""

    @property
    def choices(self) -> list[str]:
        kind = self.field.type
        return [str(c).lower() if isinstance(c, bool) else str(c) for c in _choices(kind)]

    @property
    def wanted(self) -> str | None:
        return _description(self.field.type)

    def __str__(self) -> str:
        if self.value is msgspec.NODEFAULT:
            return f"{self.where} has no {self.field.encode_name}"
        if isinstance(self.value, (list, dict)) and len(str(self.value)) > _QUOTED_CHARACTERS:
            return f"{self.where} is not readable: {self.detail}"
        wanted = f"one of {', '.join(self.choices)}" if self.choices else self.wanted
        spelled = json.dumps(self.value, default=str)[:_QUOTED_CHARACTERS]
        fault = f", which is not {wanted}" if wanted else ""
        return f"{self.where} has {spelled} as its {self.field.encode_name}{fault}"


def validated(record: object, shape: type[_Shape], where: str, strict: bool = True) -> _Shape:
    """Converts `record` to `shape`, or raises ValueError. `where` is what the error calls the record."""
    try:
        return msgspec.convert(record, shape, strict=strict)
    except msgspec.ValidationError as error:
        given = record if isinstance(record, Mapping) else {}
        for field in msgspec.structs.fields(shape):  # type: ignore[arg-type]
            value = given.get(field.encode_name, msgspec.NODEFAULT)
            fits = is_valid(value, field.type, strict) if field.encode_name in given else not field.required
            if not fits:
                raise InvalidField(where, field, value, str(error)) from None
        raise ValueError(f"{where} is not readable: {error}") from None


def is_valid(value: object, kind: Any, strict: bool = True) -> bool:
    try:
        msgspec.convert(value, kind, strict=strict)
    except msgspec.ValidationError:
        return False
    return True


def _choices(kind: Any) -> tuple[Any, ...]:
    if kind is bool:
        return True, False
    return get_args(kind) if get_origin(kind) is Literal else ()


def _description(kind: Any) -> str | None:
    if isinstance(kind, msgspec.Meta):
        return kind.description
    parts = () if get_origin(kind) in (list, tuple, dict) else get_args(kind)
    return next(filter(None, map(_description, reversed(parts))), None)
