"""What may stand at the cursor of a half-typed command. No file of the user's is imported to find out."""

import os
import subprocess
from argparse import Action
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchctl.cli.parsers import COMMANDS, Parser
from benchctl.common.records import value_text
from benchctl.spec.catalog import Catalog, find_catalog, peek
from benchctl.spec.definitions import definitions
from benchctl.spec.keys import KEYS
from benchctl.spec.operands import arguments_of, parse_operand
from benchctl.spec.overrides import Override, last_value, parsed
from benchctl.spec.plugins import backend_targets

_LAUNCHERS = ["basic", "slurm", "ray_local", "ray_cluster"]
_METRICS = ["seconds", "wall_seconds", "first_call_seconds", "peak_extra_bytes"]


def candidates(earlier: Sequence[str], word: str) -> list[str]:
    """`earlier` holds the finished words after the program's name."""
    flags = Parser(earlier[0]).flags if earlier and earlier[0] in COMMANDS else {}
    flag, equals, value = word.partition("=")
    if not earlier:
        offered: Iterable[str] = ["--help", "--version"] if word.startswith("-") else COMMANDS
    elif earlier[-1] in flags and flags[earlier[-1]].nargs != 0:
        offered = _flag_values(flags[earlier[-1]], earlier, word)
    elif equals and flag in flags:
        offered = [f"{flag}={value}" for value in _flag_values(flags[flag], earlier, value)]
    else:
        offered = flags if word.startswith("-") else _operands(earlier, word)
    return sorted({candidate for candidate in offered if candidate.startswith(word)})


def _flag_values(flag: Action, earlier: Sequence[str], word: str) -> Iterable[str]:
    kind = str(flag.metavar)
    if flag.choices:
        return flag.choices
    if kind == "KEY=VALUE":
        return _overrides(earlier, word)
    if kind == "REV":
        return _revisions()
    if kind == "NAME":
        return _METRICS
    if kind == "DIR":
        return _paths(word, ending=None)
    return _paths(word) if kind.startswith(("FILE", "EXE")) else []


def _operands(earlier: Sequence[str], word: str) -> Iterable[str]:
    if earlier[0] in ("run", "ab", "bisect", "history"):
        return _overrides(earlier, word)
    if earlier[0] == "completion":
        return ["bash", "zsh", "fish"]
    return _paths(word) if earlier[0] in ("show", "compare", "report") else []


def _overrides(earlier: Sequence[str], word: str) -> Iterable[str]:
    catalog = find_catalog(_config_dir(earlier))
    suite = _chosen_suite(earlier, catalog)
    if (typed := Override.parse(word)).value is not None:
        listed, comma, last = typed.value.rpartition(",")
        values = _values(typed.key, last, suite, catalog)
        return [
            f"{typed.prefix}{typed.key}={listed}{comma}{value}"
            for value in values
            if value not in listed.split(",")
        ]
    file, colon, _ = word.rpartition(":")
    if colon and file.endswith(".py"):
        return [f"{file}:{name}" for name in definitions(Path(os.path.expanduser(file))) if name[0] != "_"]
    arguments = arguments_of([parse_operand(text) for text in earlier if ":" in text], None)
    short_axes = [axis for axis in _axes(suite) if axis not in KEYS]
    keys = ["suite", *KEYS, *(arguments or ()), *short_axes, *(f"suite.grid.{axis}" for axis in _axes(suite))]
    if "-m" in earlier or "--multirun" in earlier:
        keys.append("hydra/launcher")
    files = [path if path.endswith("/") else f"{path}:" for path in _paths(word, ending=".py")]
    has_subject = arguments is not None or any(text.startswith("suite=") for text in earlier)
    if not has_subject or earlier[-1] in ("--a", "--b"):
        return [*files, *(f"{key}=" for key in (keys if word or has_subject else ["suite"]))]
    others = [f"{key}=" for key in keys if key != "suite" and key.startswith(word)]
    return others or (files if earlier[0] == "ab" else [])


def _values(key: str, typed: str, suite: dict[str, Any], catalog: Catalog) -> Iterable[str]:
    if key == "suite":
        return catalog.suites()
    if key == "backend":
        supported = suite.get("backends")
        return [name for name in backend_targets() if not isinstance(supported, list) or name in supported]
    if key == "out":
        return _paths(typed, ending=None)
    if key == "hydra/launcher":
        return _LAUNCHERS
    if key in KEYS and KEYS[key].choices:
        return KEYS[key].choices
    values = _axes(suite).get(key.removeprefix("suite.grid."))
    return values or (_paths(typed) if typed else [])


def _config_dir(earlier: Sequence[str]) -> str | None:
    words = [part for word in earlier for part in (word.split("=", 1) if word.startswith("-") else [word])]
    named = [value for flag, value in pairwise(words) if flag in ("--config-dir", "-cd")]
    return os.path.expanduser(named[-1]) if named else None


def _chosen_suite(earlier: Sequence[str], catalog: Catalog) -> dict[str, Any]:
    path = catalog.suites().get(last_value(parsed(earlier), "suite") or "")
    return peek(path) if path else {}


def _axes(suite: dict[str, Any]) -> dict[str, list[str]]:
    """Returns each axis with the values that the grid and the sizes give it."""
    sizes = suite.get("sizes")
    sized = [grid for grids in sizes.values() for grid in _listed(grids)] if isinstance(sizes, dict) else []
    axes: dict[str, list[str]] = {}
    for grid in (suite.get("grid"), *sized):
        for axis, values in grid.items() if isinstance(grid, dict) else ():
            plain = [v for v in _listed(values) if isinstance(v, str | int | float) and v != "*"]
            axes.setdefault(str(axis), []).extend(map(value_text, plain))
    return axes


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _paths(typed: str, ending: str | None = "") -> list[str]:
    """Returns folders, and the files whose names have this ending. An ending of None matches no file."""
    folder, start = typed[: typed.rfind("/") + 1], typed[typed.rfind("/") + 1 :]
    with suppress(OSError), os.scandir(os.path.expanduser(folder) or ".") as entries:
        return [
            f"{folder}{entry.name}{'/' * entry.is_dir()}"
            for entry in entries
            if (start or not entry.name.startswith((".", "__")))
            and (entry.is_dir() or (ending is not None and entry.name.endswith(ending)))
        ]
    return []


def _revisions() -> list[str]:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "for-each-ref", "--format=%(refname:short)"]
        return ["HEAD", *os.fsdecode(subprocess.run(command, capture_output=True, timeout=5).stdout).split()]
    return []
