"""Reads the words after a command's name: its target, and short overrides such as `n=10`."""

import glob
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from benchctl.common import shell
from benchctl.common.errors import UsageError, unknown
from benchctl.common.notices import Kind
from benchctl.common.observer import Observer
from benchctl.spec.compiled import is_compiled
from benchctl.spec.definitions import definition_of, source_file
from benchctl.spec.keys import KEYS
from benchctl.spec.overrides import Override
from benchctl.spec.targets import CallableTarget, CommandTarget, CompiledTarget, PathsTarget, Target

Operand = Target | Override
Arguments = Mapping[str, bool]
"""Each argument of a command's targets has whether it is declared to be text."""

ONE_PROCESS_PER_ROUND = Override("suite.isolation", "round", "++")
"""Files of benchmarks get this, because they are slow to import and hold many cases."""
_NAME = r"[^\W\d][\w.]*"
_LARGEST_EXACT_FLOAT = 2**53


def parse_operand(word: str) -> Operand:
    """pytest's double colon will do in place of a single one."""
    match = re.fullmatch(rf"(.+\.py|{_NAME})::?({_NAME})", word)
    place = os.path.expanduser(match[1] if match else word)
    if "=" in place and not os.path.exists(place):  # An override's value may well look like a target.
        return Override.parse(word)
    if match:
        return CallableTarget(f"{place}:{match[2]}")
    if is_compiled(place):
        return CompiledTarget((os.path.normpath(place),))
    if os.path.exists(path := place.removesuffix(":")):
        return PathsTarget((os.path.normpath(path),))
    if path.endswith(".py"):
        raise UsageError(f"there is no file {word.removesuffix(':')}")
    if word.endswith("/"):
        raise UsageError(f"there is no folder {word}")
    return Override.parse(word)


def parse_operands(word: str) -> list[Operand]:
    """No shell expands `*.py:NAME`, since no file has that name."""
    pattern, _, name = word.rpartition(":")
    if not (pattern.endswith(".py") and "*" in pattern and "=" not in pattern):
        return [parse_operand(word)]
    if not (files := sorted(glob.glob(os.path.expanduser(pattern), recursive=True))):
        raise UsageError(f"no file matches {pattern}")
    return [parse_operand(f"{file}:{name}") for file in files]


def parse_inputs(word: str) -> CallableTarget:
    if "=" in word or ":" not in word or not isinstance(target := parse_operand(word), CallableTarget):
        raise UsageError(f"--inputs takes a function, as in FILE.py:make_inputs, and not {word!r}")
    return target


def arguments_of(operands: Iterable[Operand], inputs: CallableTarget | None) -> Arguments | None:
    """Returns None without a target, since only Hydra knows a suite's axes."""
    targets = [operand for operand in operands if not isinstance(operand, Override)]
    arguments: dict[str, bool] = {}
    for target in (*targets, inputs):
        if isinstance(target, CommandTarget):
            arguments |= dict.fromkeys(re.findall(r"\{(\w+)\}", str(target)), True)
        if isinstance(target, CallableTarget) and (
            definition := definition_of(target, source_file(target, ["."]))
        ):
            arguments |= {name: name in definition.text_arguments for name in definition.arguments}
    if inputs:  # benchctl supplies the seed, so that word is the run key.
        arguments.pop("seed", None)
    return arguments if targets else None


def target_among(operands: Sequence[Operand]) -> Target | None:
    """Several paths make one target, and so do several commands."""
    targets: list[Any] = [
        operand for operand in dict.fromkeys(operands) if isinstance(operand, CallableTarget)
    ]
    for kind in (PathsTarget, CompiledTarget, CommandTarget):
        if alike := [operand for operand in operands if type(operand) is kind]:
            targets.append(reduce(lambda first, second: first.joined(second), list[Any](alike)))
    suites = [operand for operand in operands if isinstance(operand, Override) and operand.key == "suite"]
    if targets and len(rivals := [*targets, *suites]) > 1:
        both = shell.join(["--a", str(rivals[0]), "--b", str(rivals[1])])
        raise UsageError(f"a run takes one function or suite; to compare two, use: benchctl ab {both}")
    return targets[0] if targets else None


def overrides_among(
    operands: Sequence[Operand], arguments: Arguments | None, suite_axes: Collection[str], observer: Observer
) -> list[Override]:
    """Returns the overrides in the full form that Hydra takes."""
    overrides = [operand for operand in operands if isinstance(operand, Override)]
    if arguments is not None:
        typed = {override.key for override in overrides}
        for override in overrides:
            if _hides_run_key(override, arguments) and f"run.{override.key}" not in typed:
                observer.warn(Kind.KEY_HIDDEN(name=override.key))
        overrides = [_in_full(override, arguments) for override in overrides]
    else:
        overrides = [
            replace(o, key=f"suite.grid.{o.key}") if _is_short(o, suite_axes) else o for o in overrides
        ]
    has_paths = any(isinstance(operand, PathsTarget) for operand in operands)
    return [ONE_PROCESS_PER_ROUND, *overrides] if has_paths else overrides


def _is_short(override: Override, suite_axes: Collection[str]) -> bool:
    """A plus sign asks Hydra for a new key of that very name."""
    return override.key in suite_axes and "+" not in override.prefix


def _hides_run_key(override: Override, arguments: Arguments) -> bool:
    is_key = override.key in KEYS and override.key != "size"
    return is_key and _in_full(override, arguments).axis is not None


def _in_full(override: Override, arguments: Arguments) -> Override:
    """With two plus signs, Hydra takes a key whether or not the config has it."""
    name, value, prefix = override.key, override.value, override.prefix
    is_run_key = name in KEYS and (bool(prefix) or KEYS[name].hides_argument)
    if value is None or prefix == "~" or name == "suite" or is_run_key:
        return override
    if name.startswith("run."):
        if name.removeprefix("run.") not in KEYS:
            raise unknown("key", name, (f"run.{key}" for key in KEYS))
        return Override(name.removeprefix("run."), value, "++")
    # Without a suite's file there are no sizes to choose from, so `size` is always an argument.
    if name in KEYS and name != "size" and name not in arguments:
        return override
    full = Override(f"suite.grid.{name}" if name.isidentifier() else name, value, "++")
    if full.axis and value == "null" and not override.axis:  # A bare null would leave the argument out.
        return replace(full, value="[null]")
    if full.axis and not re.search("['\"]", value):
        spell = _quoted_if_number if arguments.get(full.axis) else _whole_if_exponent
        return replace(full, value=",".join(map(spell, value.split(","))))
    return full if full.key.startswith("suite.") else override


def _quoted_if_number(text: str) -> str:
    """A plain whole number stays one, since it reads the same as text and can be an axis of sizes."""
    is_misread = re.fullmatch(r"[-+]?\.?\d[\w.+-]*|true|false|inf|nan", text, re.IGNORECASE)
    return f"'{text}'" if is_misread and not re.fullmatch(r"0|[1-9][0-9]*", text) else text


def _whole_if_exponent(text: str) -> str:
    """`n=1e6` is meant as a count. An argument that is declared a float gets a float all the same."""
    is_count = re.fullmatch(r"\d+(\.\d*)?[eE]\+?\d+", text) and float(text) < _LARGEST_EXACT_FLOAT
    return str(int(float(text))) if is_count and float(text).is_integer() else text
