"""Turns a call's targets and keywords into the options that the command line would have given."""

import inspect
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import Any

from benchctl.common.errors import UsageError, describe, unknown
from benchctl.spec.commands import COMMAND_FLAGS, command_targets
from benchctl.spec.keys import KEYS
from benchctl.spec.operands import Operand, parse_inputs, parse_operands
from benchctl.spec.options import ExperimentOptions
from benchctl.spec.overrides import Override, literal
from benchctl.spec.targets import HANDED_OVER, CallableTarget

_SHARED_FLAGS = ("k", "case", "build", "benchmarks_from", "python", "pytest_args")
_REPEATABLE_FLAGS = ("cmd", "read", "case", "a_with", "b_with")


def experiment_options(
    targets: Sequence[object], keywords: Mapping[str, Any], flag_names: Sequence[str]
) -> ExperimentOptions:
    """Those of `keywords` that are in `flag_names` are the command's own flags, and the rest are operands."""
    reader, flags, keys = _OperandReader(), dict[str, Any](), dict[str, Any]()
    for name, value in keywords.items():
        if name in flag_names or name in _SHARED_FLAGS:
            flags[name] = _as_flag(name, value)
        else:
            keys[name] = value
    for side in ("a", "b"):
        own = flags.get(side)
        if own is not None:
            flags[side] = reader.operands([], own) if isinstance(own, Mapping) else reader.operands([own], {})
    if flags.get("inputs") is not None:
        flags["inputs"] = reader.inputs(flags["inputs"])
    if flags.get("sides"):
        flags["sides"] = _one_override_per_side(flags["sides"])
    return ExperimentOptions.from_flags({**flags, "operands": reader.operands(targets, keys)})


def _as_flag(name: str, value: object) -> object:
    if name == "pytest_args" and isinstance(value, str):
        return shlex.split(value)
    if name in _REPEATABLE_FLAGS and isinstance(value, str):
        return [value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


class _OperandReader:
    """One reader serves one call, so that each function that is handed over gets a name of its own."""

    def __init__(self) -> None:
        self._targets: dict[int, CallableTarget] = {}

    def operands(self, targets: Sequence[object], keys: Mapping[str, Any]) -> list[Operand]:
        operands: list[Operand] = [*command_targets({name: _as_flag(name, keys[name]) for name in keys})]
        for target in targets:
            is_text = isinstance(target, str | os.PathLike)
            operands += parse_operands(f"{target}") if is_text else [self._callable_target(target)]
        for key, value in keys.items():
            if key == "grid":
                if not isinstance(value, Mapping):
                    raise UsageError(f"grid takes a dict of each axis' values, not {value!r:.60}")
                operands += (
                    Override(f"suite.grid.{axis}", _values(axis, v), "++") for axis, v in value.items()
                )
            elif key == "suite":
                operands.append(Override(key, str(value)))
            elif key == "out":
                operands.append(Override.of_text(key, os.fspath(value)))
            elif key in KEYS or re.match(r"(suite|hydra)[./]", key):
                operands.append(Override(key, _values(key, value), "" if "/" in key else "++"))
            elif key not in COMMAND_FLAGS:
                raise UsageError(
                    f"{unknown('keyword', key, ['grid', 'suite', *KEYS])}; an argument goes in grid="
                )
        return operands

    def inputs(self, function: object) -> CallableTarget:
        return parse_inputs(function) if isinstance(function, str) else self._callable_target(function)

    def _callable_target(self, function: object) -> CallableTarget:
        if not callable(function):
            raise UsageError(
                f"a target is a function, a workload class or text, and {function!r:.60} is none"
            )
        if id(function) not in self._targets:
            self._targets[id(function)] = _in_file(function) or self._handed_over(function)
        return self._targets[id(function)]

    def _handed_over(self, function: Callable[..., object]) -> CallableTarget:
        import cloudpickle

        named = getattr(function, "func", function)  # A partial has no name of its own.
        name = re.sub(r"\W", "", getattr(named, "__name__", type(named).__name__))
        taken = {target.name for target in self._targets.values() if target.is_handed_over}
        candidates = (name, *(f"{name}_{number}" for number in range(2, len(taken) + 2)))
        try:
            pickled = cloudpickle.dumps(function)
        except Exception as error:
            raise UsageError(
                f"{name} cannot be handed to a worker ({describe(error)}); make what it uses inside it, "
                "before a `yield` of the call to time"
            ) from error
        return CallableTarget(f"{HANDED_OVER}:{next(n for n in candidates if n not in taken)}", pickled)


def _in_file(function: Callable[..., object]) -> CallableTarget | None:
    """Returns the target as it would be typed, if it is defined at the top of a module of the project."""
    module, name = inspect.getmodule(function), getattr(function, "__name__", "")
    if not module or module.__name__ == "__main__" or getattr(module, name, None) is not function:
        return None
    file, folder = Path(getattr(module, "__file__", None) or os.devnull).resolve(), Path.cwd().resolve()
    if file.suffix != ".py" or not file.is_relative_to(folder) or "site-packages" in file.parts:
        return None
    return CallableTarget(f"{file.relative_to(folder).as_posix()}:{name}")


def _values(key: str, given: object) -> str:
    """A list means several values, as commas do on the command line."""
    given = given.tolist() if hasattr(given, "tolist") else given
    if not isinstance(given, list | tuple | range):
        return _spelled(key, given)
    listed = ",".join(_spelled(key, value) for value in given)
    return listed if len(given) > 1 else f"[{listed}]"


def _spelled(key: str, value: object) -> str:
    """Returns the value in Hydra's grammar."""
    value = value.tolist() if hasattr(value, "tolist") else value
    match value:
        case Enum():
            return literal(value.name)
        case None | bool():
            return {None: "null", True: "true", False: "false"}[value]
        case int() | float():
            return repr(value)
        case str() | os.PathLike():
            return literal(os.fspath(value))
        case list() | tuple() | range():
            return f"[{','.join(_spelled(key, item) for item in value)}]"
        case Mapping() if all(str(name).isidentifier() for name in value):
            return "{" + ",".join(f"{name}:{_spelled(key, item)}" for name, item in value.items()) + "}"
    raise UsageError(
        f"{key} takes numbers, text, and lists and dicts of those, which a result can store; "
        f"make the {type(value).__name__} inside the function, or let a lambda hold it"
    )


def _one_override_per_side(sides: object) -> list[Override]:
    """The key may be an argument's bare name, as that of --sides may."""
    if not (isinstance(sides, Mapping) and len(sides) == 1):
        raise UsageError(f"sides takes a dict of one key and its values, not {sides!r:.60}")
    ((key, values),) = sides.items()
    values = values.tolist() if hasattr(values, "tolist") else values
    listed = values if isinstance(values, list | tuple | range) else [values]
    return [Override(key, _spelled(key, value)) for value in listed]
