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

from benchctl.errors import UsageError, unknown
from benchctl.measuring.functions import FunctionSuite, parameters_of

Point = dict[str, Any]


def check_points(workload_class: Any, points: list[Point], null_axes: list[str]) -> dict[str, Any]:
    """The points as they will be stored, and whether a worker must convert them before use."""
    parameters = _parameters(workload_class)
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
    is_function = isinstance(workload_class, FunctionSuite)
    owner = workload_class.name if is_function else workload_class.__name__
    hints = _hints(workload_class)
    checked, convert = [], False
    for given in points:
        point = dict(given)
        for axis in point:
            if not takes_any and axis not in (p.name for p in named):
                kind = "argument" if is_function else "axis"
                raise unknown(f"{kind} of {owner}", axis, [p.name for p in named])
        for name in (p.name for p in named if p.name not in point and p.default is p.empty):
            if name not in null_axes or _coerce(None, hints[name]) is _MISMATCH:
                briefly = f"{name}=VALUE, or in full " if is_function else ""
                raise UsageError(f"{owner} needs a value for {name}: set {briefly}suite.grid.{name}")
            point[name] = None
        arguments = _arguments(point, hints)
        _let_workload_refuse(workload_class, arguments)
        checked.append({axis: _stored(value) for axis, value in arguments.items()})
        convert = convert or repr(checked[-1]) != repr(arguments)
    return {"points": checked, "convert": convert}


def arguments_for(workload_class: Any, point: Point) -> Point:
    return _arguments(point, _hints(workload_class))


def _let_workload_refuse(workload_class: Any, arguments: Point) -> None:
    """Input that can never work is refused once, rather than failing in every trial."""
    if hasattr(workload_class, "check_params"):
        try:
            workload_class(**arguments).check_params()
        except ValueError as error:
            raise UsageError(str(error)) from error


def _parameters(workload_class: Any) -> list[inspect.Parameter]:
    if isinstance(workload_class, FunctionSuite):  # These two are handed to it, and are no axes.
        return [p for p in parameters_of(workload_class.function) if p.name not in ("backend", "device")]
    return list(inspect.signature(workload_class).parameters.values())


def _hints(workload_class: Any) -> dict[str, Any]:
    """Each field's type. One that cannot be evaluated, as under TYPE_CHECKING, goes unchecked."""
    names: dict[str, Any] = {}
    is_function = isinstance(workload_class, FunctionSuite)
    for owner in [workload_class.function] if is_function else reversed(workload_class.__mro__):
        names.update(getattr(sys.modules.get(getattr(owner, "__module__", "")), "__dict__", {}))
    hints = {}
    for name, parameter in ((p.name, p) for p in _parameters(workload_class)):
        holder = types.SimpleNamespace(__annotations__={name: parameter.annotation})
        try:
            hints[name] = typing.get_type_hints(holder, names)[name]
        except (NameError, AttributeError, TypeError, SyntaxError):
            hints[name] = Any
    return hints


def _arguments(point: Point, hints: dict[str, Any]) -> Point:
    arguments = {}
    for axis, value in point.items():
        hint = hints.get(axis, Any)
        arguments[axis] = _coerce(value, hint)
        if arguments[axis] is _MISMATCH:
            if choices := _choices(hint):
                raise unknown(axis, value, choices)
            wanted = hint.__name__ if isinstance(hint, type) else str(hint).replace("typing.", "")
            is_unquoted = isinstance(value, (float, bool)) and _coerce("", hint) is not _MISMATCH
            advice = f"""; for text, quote it twice: "suite.grid.{axis}='TEXT'\"""" if is_unquoted else ""
            raise UsageError(f"the axis {axis} takes {wanted}, and {value!r} is not one{advice}")
    return arguments


_MISMATCH = object()


def _is_union(hint: Any) -> bool:
    return typing.get_origin(hint) in (typing.Union, types.UnionType)


def _choices(hint: Any) -> list[Any]:
    """Every value that `hint` allows besides None, or nothing if they cannot be listed."""
    if _is_union(hint):
        options = [_choices(option) for option in typing.get_args(hint) if option is not type(None)]
        return [choice for choices in options for choice in choices] if all(options) else []
    if isinstance(hint, enum.EnumMeta):
        return list(hint.__members__)
    return list(typing.get_args(hint)) if typing.get_origin(hint) is typing.Literal else []


def _coerce(value: Any, hint: Any) -> Any:
    """`value` as the type `hint`, or _MISMATCH. A type that a config cannot spell takes anything."""
    hint = getattr(hint, "__supertype__", hint)  # A NewType.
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
    hints = options if fixed_length else (options[:1] or (Any,)) * len(value)
    items = [_coerce(item, hint) for item, hint in zip(value, hints, strict=False)]
    if len(hints) != len(value) or any(item is _MISMATCH for item in items):
        return _MISMATCH
    return tuple(items) if origin is tuple else items


def _stored(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return [_stored(item) for item in value] if isinstance(value, (list, tuple)) else value
