"""`FILE.py:NAME ARGUMENT=VALUE...`, spelled out as the overrides that make a suite of it."""

import os
import re
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

from benchctl.cli.catalog import peek
from benchctl.errors import UsageError, unknown
from benchctl.plugins import package_folder
from benchctl.running.targets import definition_of, definitions, names_a_file, source_file, split_target

TARGET_KEY = "suite._target_"

# An argument wins over a run key of the same name, except for these.
_ALWAYS_KEYS = ("suite", "backend", "device", "out", "resume")
_NAME = r"[^\W\d][\w.]*"
_EXACT_FLOATS = 2**53


@cache
def run_keys() -> list[str]:
    defaults = peek(Path(f"{package_folder('benchctl_conf')}/config.yaml"))
    return ["suite", *(key for key in defaults if key not in ("defaults", "hydra"))]


def target_in(word: str) -> str | None:
    """The target, if `word` is one. pytest's double colon will do, and so will `suite=` before it."""
    text = word.removeprefix("suite=")
    found = re.fullmatch(rf"(.+\.py|{_NAME})::?({_NAME})", text)
    place = found[1] if found else text
    if "=" in place and not os.path.isfile(place):  # An override whose value looks like a target.
        return None
    if found:
        return f"{os.path.expanduser(place)}:{found[2]}"
    if text.removesuffix(":").endswith(".py"):
        raise _unnamed(text.removesuffix(":"))
    return None


def arguments_of(words: Sequence[str]) -> set[str] | None:
    """The arguments of the targets among `words`, as far as their files tell. None without a target."""
    targets = list(filter(None, map(target_in, words)))
    known = (definition_of(target, source_file(target, ["."])) for target in targets)
    return {name for found in known if found for name in found.arguments} if targets else None


def spelled_out(word: str, arguments: Collection[str]) -> str:
    """Any word but a target. With two plus signs, Hydra takes a key whether or not the config has it."""
    key, equals, value = word.partition("=")
    name = key.lstrip("+")
    if not equals or key in _ALWAYS_KEYS or (key != name and name in run_keys()):
        return word
    if name.startswith("run."):
        if name.removeprefix("run.") not in run_keys():
            raise unknown("key", name, (f"run.{key}" for key in run_keys()))
        return f"++{word.lstrip('+').removeprefix('run.')}"
    if name in run_keys() and name != "size":  # Without a YAML file there are no sizes to choose from.
        if name not in arguments:
            return word
        from benchctl.views.progress import warn  # Late, so that completion does not wait for rich.

        warn(f"{name}= sets the argument of that name; for benchctl's own key, write run.{name}=")
    name = f"suite.grid.{name}" if name.isidentifier() else name
    if name.startswith("suite.grid."):
        value = ",".join(map(_whole_if_exponent, value.split(",")))
    return f"++{name}={value}" if name.startswith("suite.") else word


def suite_name(target: str) -> str:
    """Without the folder, so that results pair up wherever the command was typed."""
    place, name = split_target(target)
    return f"{os.path.basename(place)}:{name}" if names_a_file(target) else target


def _whole_if_exponent(text: str) -> str:
    """`n=1e6` is a count. An argument that is declared a float gets one all the same."""
    is_count = re.fullmatch(r"\d+(\.\d*)?[eE]\+?\d+", text) and float(text) < _EXACT_FLOATS
    return str(int(float(text))) if is_count and float(text).is_integer() else text


def _unnamed(file: str) -> UsageError:
    path = Path(os.path.expanduser(file))
    if not os.path.isfile(path):
        return UsageError(f"there is no file {file}")
    choices = ", ".join(f"{file}:{name}" for name in definitions(path) if not name.startswith("_"))
    return UsageError(f"name the function or class to time, as in {choices or f'{file}:NAME'}")
