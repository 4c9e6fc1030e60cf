"""`FILE.py:NAME ARGUMENT=VALUE...`, spelled out as the overrides that make a suite of it."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from benchctl.common import shell
from benchctl.common.errors import UsageError, unknown
from benchctl.common.kinds import kinds_in
from benchctl.common.notices import Kind
from benchctl.common.observer import Observer
from benchctl.common.target import BENCHMARKS, COMMAND, Target
from benchctl.spec.catalog import peek
from benchctl.spec.definitions import definition_of, definitions, source_file
from benchctl.spec.overrides import TARGET_KEY, Override, literal
from benchctl.spec.plugins import package_folder


class Benchmarks(str):
    """A file or a folder, all of whose benchmarks are meant."""


class Command(str):
    """What --cmd was given."""


Word = Target | Benchmarks | Command | Override

# An argument wins over a run key of the same name, except for these.
_ALWAYS_KEYS = ("suite", "backend", "device", "out", "resume")
_NAME = r"[^\W\d][\w.]*"
_EXACT_FLOATS = 2**53


@cache
def run_keys() -> list[str]:
    defaults = peek(Path(f"{package_folder('benchctl_conf')}/config.yaml"))
    return ["suite", *(key for key in defaults if key not in ("defaults", "hydra"))]


def parse_word(word: str) -> Word:
    """For a target, pytest's double colon will do, and so will `suite=` before it."""
    text = word.removeprefix("suite=")
    found = re.fullmatch(rf"(.+\.py|{_NAME})::?({_NAME})", text)
    place = found[1] if found else text
    if "=" not in place or os.path.isfile(place):  # Otherwise an override's value looks like a target.
        if found:
            return Target(f"{os.path.expanduser(place)}:{found[2]}")
        if text == word and os.path.exists(path := os.path.expanduser(word)):
            if not path.endswith(".py") and not os.path.isdir(path):
                raise UsageError(
                    f"{word} is no Python file; to time a program, write --cmd {shell.quote(word)}"
                )
            if os.path.isdir(path) or any(kinds_in([path])):
                return Benchmarks(os.path.normpath(path))
        if text.removesuffix(":").endswith(".py"):
            raise _unnamed(text.removesuffix(":"))
        if text == word and word.endswith("/"):
            raise UsageError(f"there is no folder {word}")
    return Override.parse(word)


def arguments_of(words: Iterable[Word]) -> dict[str, bool] | None:
    """The arguments of the targets among `words`, and whether each is text. None without a target."""
    targets = [word for word in words if not isinstance(word, Override)]
    known = (
        definition_of(target, source_file(target, ["."])) for target in targets if isinstance(target, Target)
    )
    arguments = {name: name in found.texts for found in known if found for name in found.arguments}
    commands = " ".join(target for target in targets if isinstance(target, Command))
    return arguments | dict.fromkeys(re.findall(r"\{(\w+)\}", commands), True) if targets else None


def spelled_out(
    words: Sequence[Word], arguments: Mapping[str, bool] | None, observer: Observer
) -> list[Override]:
    """`arguments` are those of the command's targets, or None if it has no target."""
    paths, commands = ([word for word in words if isinstance(word, kind)] for kind in (Benchmarks, Command))
    named = [str(w) for w in words if isinstance(w, Target) or (isinstance(w, Override) and w.key == "suite")]
    if arguments is not None and len(chosen := [*dict.fromkeys(named), *paths[:1], *commands[:1]]) > 1:
        both = shell.join(["--a", chosen[0], "--b", chosen[1]])
        raise UsageError(f"a run takes one function or suite; to compare two, use: benchctl ab {both}")
    found = [Override.of_text(TARGET_KEY, word, "++") for word in words if isinstance(word, Target)]
    if paths:  # Start-up is dear, so a process serves many of them.
        found += [_listed("benchmarks", paths), Override("suite.isolation", "round", "++")]
    if commands:
        found.append(_listed("grid.command", commands))
    if paths or commands:
        found.insert(0, Override.of_text(TARGET_KEY, BENCHMARKS if paths else COMMAND, "++"))
    overrides = (word for word in words if isinstance(word, Override))
    return [*found, *(o if arguments is None else _in_full(o, arguments, observer) for o in overrides)]


def suite_keys(**given: str | bool | list[str] | None) -> list[Override]:
    """For the flags that stand for keys of the suite, such as -k."""
    return [
        _listed(key, value)
        if isinstance(value, list)
        else Override(f"suite.{key}", literal(value) if isinstance(value, str) else "true", "++")
        for key, value in given.items()
        if value
    ]


def _listed(key: str, texts: Sequence[str]) -> Override:
    return Override(f"suite.{key}", f"[{','.join(map(literal, texts))}]", "++")


def _in_full(override: Override, arguments: Mapping[str, bool], observer: Observer) -> Override:
    """With two plus signs, Hydra takes a key whether or not the config has it."""
    name, value, prefix = override.key, override.value, override.prefix
    if value is None or prefix == "~" or name in (run_keys() if prefix else _ALWAYS_KEYS):
        return override
    if name.startswith("run."):
        if name.removeprefix("run.") not in run_keys():
            raise unknown("key", name, (f"run.{key}" for key in run_keys()))
        return Override(name.removeprefix("run."), value, "++")
    if name in run_keys() and name != "size":  # Without a YAML file there are no sizes to choose from.
        if name not in arguments:
            return override
        observer.warn(Kind.KEY_HIDDEN(name=name))
    full = Override(f"suite.grid.{name}" if name.isidentifier() else name, value, "++")
    if full.axis and value == "null" and not override.axis:  # Bare, it would leave the argument out.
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
    """`n=1e6` is a count. An argument that is declared a float gets one all the same."""
    is_count = re.fullmatch(r"\d+(\.\d*)?[eE]\+?\d+", text) and float(text) < _EXACT_FLOATS
    return str(int(float(text))) if is_count and float(text).is_integer() else text


def _unnamed(file: str) -> UsageError:
    path = Path(os.path.expanduser(file))
    if not os.path.isfile(path):
        return UsageError(f"there is no file {file}")
    choices = ", ".join(f"{file}:{name}" for name in definitions(path) if not name.startswith("_"))
    return UsageError(f"name the function or class to time, as in {choices or f'{file}:NAME'}")
