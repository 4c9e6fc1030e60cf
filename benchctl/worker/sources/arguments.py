"""Holds a grid's values against the types of the workload's fields."""

import enum
import inspect
import os
import pathlib
import sys
import types
import typing
from collections import abc
from typing import Any

from benchctl.common.errors import UsageError, unknown
from benchctl.common.protocol import CheckedPoints

Point = dict[str, Any]


def parameters_of(function: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # Many compiled functions declare no signature.
        return [inspect.Parameter("keywords", inspect.Parameter.VAR_KEYWORD)]


def of_class(cls: Any) -> "Signature":
    parameters = parameters_of(cls)
    hints = _hints(parameters, reversed(cls.__mro__))
    signature = Signature(cls.__name__, "axis", parameters, hints)
    if getattr(cls, "check_params", None):
        return signature._replace(check_params=lambda point: cls(**point).check_params())
    return signature


def of_function(function: Any, name: str) -> "Signature":
    # The worker supplies `backend` and `device` itself, so they are not axes.
    parameters = [p for p in parameters_of(function) if p.name not in ("backend", "device")]
    return Signature(name, "argument", parameters, _hints(parameters, [function]))


class Signature(typing.NamedTuple):
    owner: str
    noun: str
    parameters: list[inspect.Parameter]
    hints: dict[str, Any]
    check_params: abc.Callable[[Point], None] | None = None
    """This refuses input that can never work once, so that it does not fail in every trial."""

    def check(self, points: list[Point], null_axes: list[str]) -> CheckedPoints:
        given = [self.arguments(self._completed(point, null_axes)) for point in points]
        for arguments in given:
            try:
                if self.check_params:
                    self.check_params(arguments)
            except ValueError as error:
                raise UsageError(str(error)) from error
        stored = [{axis: _stored(value) for axis, value in arguments.items()} for arguments in given]
        return CheckedPoints(points=stored, convert=repr(stored) != repr(given))

    def _completed(self, point: Point, null_axes: list[str]) -> Point:
        named = {p.name: p for p in self.parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        for axis in point:
            if axis not in named and not any(p.kind is p.VAR_KEYWORD for p in self.parameters):
                raise unknown(f"{self.noun} of {self.owner}", axis, named)
        missing = [name for name, p in named.items() if name not in point and p.default is p.empty]
        for name in missing:
            if name not in null_axes or _coerce(None, self.hints[name]) is _MISMATCH:
                short_form = f"{name}=VALUE, or in full " if self.noun == "argument" else ""
                raise UsageError(f"{self.owner} needs a value for {name}: set {short_form}suite.grid.{name}")
        return point | dict.fromkeys(missing)

    def arguments(self, point: Point) -> Point:
        return {axis: _argument(axis, value, self.hints.get(axis, Any)) for axis, value in point.items()}


def _hints(parameters: list[inspect.Parameter], owners: abc.Iterable[Any]) -> dict[str, Any]:
    """Returns each parameter's type. One that cannot be evaluated, as under TYPE_CHECKING, goes unchecked."""
    names: dict[str, Any] = {}
    for owner in owners:
        names.update(getattr(sys.modules.get(getattr(owner, "__module__", "")), "__dict__", {}))
    hints = {}
    for name, parameter in ((p.name, p) for p in parameters):
        holder = types.SimpleNamespace(__annotations__={name: parameter.annotation})
        try:
            hints[name] = typing.get_type_hints(holder, names)[name]
        except (NameError, AttributeError, TypeError, SyntaxError):
            hints[name] = Any
    return hints


def _argument(axis: str, value: Any, hint: Any) -> Any:
    if (argument := _coerce(value, hint)) is not _MISMATCH:
        return argument
    if choices := _choices(hint):
        raise unknown(axis, value, choices)
    wanted = hint.__name__ if isinstance(hint, type) else str(hint).replace("typing.", "")
    is_unquoted = isinstance(value, (float, bool)) and _coerce("", hint) is not _MISMATCH
    advice = f"""; for text, quote it twice: "suite.grid.{axis}='TEXT'\"""" if is_unquoted else ""
    raise UsageError(f"the axis {axis} takes {wanted}, and {value!r} is not one{advice}")


_MISMATCH = object()


def _is_union(hint: Any) -> bool:
    return typing.get_origin(hint) in (typing.Union, types.UnionType)


def _choices(hint: Any) -> list[Any]:
    """Returns every value that `hint` allows besides None, or nothing if they cannot be listed."""
    if _is_union(hint):
        options = [_choices(option) for option in typing.get_args(hint) if option is not type(None)]
        return [choice for choices in options for choice in choices] if all(options) else []
    if isinstance(hint, enum.EnumMeta):
        return list(hint.__members__)
    return list(typing.get_args(hint)) if typing.get_origin(hint) is typing.Literal else []


def _coerce(value: Any, hint: Any) -> Any:
    """Returns `value` as the type `hint`, or _MISMATCH. A type that a config cannot spell takes anything."""
    hint = getattr(hint, "__supertype__", hint)  # A NewType takes what its base type takes.
    origin, options = typing.get_origin(hint) or hint, typing.get_args(hint)
    if _is_union(hint):
        exact_first = sorted(options, key=lambda option: option is not type(value))
        fits = (_coerce(value, option) for option in exact_first)
        return next((fit for fit in fits if fit is not _MISMATCH), _MISMATCH)
    if origin is typing.Literal:
        return next((option for option in options if _coerce(value, type(option)) == option), _MISMATCH)
    if origin in (list, tuple, abc.Sequence):
        return _coerce_items(value, origin, options)
    if isinstance(hint, enum.EnumMeta):
        members: Any = hint.__members__.items()
        return next((member for name, member in members if value in (name, member.value)), _MISMATCH)
    if hint is int and type(value) is float and value.is_integer():
        return int(value)
    if type(value) is int and hint in (float, str):
        return hint(value)
    if hint is pathlib.Path:
        return pathlib.Path(value) if isinstance(value, str) else _MISMATCH
    if hint in (int, float, str, bool, type(None)) or origin is dict:
        return value if type(value) is origin else _MISMATCH
    return value


def _coerce_items(value: Any, origin: Any, options: tuple[Any, ...]) -> Any:
    if not isinstance(value, list):
        return _MISMATCH
    fixed_length = origin is tuple and options and options[-1] is not ...
    item_hint = options[0] if options else Any
    hints = options if fixed_length else (item_hint,) * len(value)
    items = [_coerce(item, hint) for item, hint in zip(value, hints, strict=False)]
    if len(hints) != len(value) or any(item is _MISMATCH for item in items):
        return _MISMATCH
    return tuple(items) if origin is tuple else items


def _stored(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, os.PathLike):  # A path is stored alike on every system, so that cases pair.
        return pathlib.PurePath(value).as_posix()
    return [_stored(item) for item in value] if isinstance(value, (list, tuple)) else value
