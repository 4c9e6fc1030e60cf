"""What may stand at the cursor of a half-typed command. No file of the user's is imported to find out."""

import os
import re
import subprocess
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchctl.cli import shorthand
from benchctl.cli.catalog import Catalog, find_catalog, peek
from benchctl.plugins import backend_targets
from benchctl.records import value_text
from benchctl.running.targets import definitions

_VALUES = {
    "device": ["cpu", "cuda", "mps"],
    "size": ["small", "full"],
    "isolation": ["trial", "round"],
    "timer": ["wall", "device"],
    "cache": ["warm", "flushed"],
    "fail_fast": ["true", "false"],
    "resume": ["true", "false"],
    "hydra/launcher": ["basic", "slurm", "ray_local", "ray_cluster"],
}
_METRICS = ["seconds", "wall_seconds", "first_call_seconds", "peak_extra_bytes"]
_FLAG = r"(?<![\w-])(--?[a-z][\w-]*)(?: (\{[^}]*\}|\[?[A-Z][\w.=]*))?"


def candidates(
    earlier: Sequence[str], word: str, commands: Collection[str], help_of: Callable[[str], str]
) -> list[str]:
    """`earlier` holds the finished words after the program's name."""
    if not earlier:
        found: Iterable[str] = ["--help", "--version"] if word.startswith("-") else commands
    elif earlier[0] not in commands:
        found = []
    else:
        # Only when a flag is concerned, since `run` loads Hydra before it gives its help.
        flags = _flags(help_of(earlier[0])) if word.startswith("-") or earlier[-1].startswith("-") else {}
        if flags.get(earlier[-1]):
            found = _flag_values(flags[earlier[-1]], earlier, word)
        elif word.startswith("-"):
            flag, equals, value = word.partition("=")
            values = _flag_values(flags.get(flag, ""), earlier, value)
            found = [f"{flag}={value}" for value in values] if equals else flags
        else:
            found = _operands(earlier, word)
    return sorted({candidate for candidate in found if candidate.startswith(word)})


def _flags(help_text: str) -> dict[str, str]:
    """Each with the name of its value, if it takes one. Read from the help, so that none is forgotten."""
    flags: dict[str, str] = {}
    for line in re.sub(r"\x1b\[[\d;]*m", "", help_text).splitlines():
        if line.startswith("  -"):
            spellings = re.findall(_FLAG, line.strip().partition("  ")[0])
            flags |= {flag: spellings[-1][1] for flag, _ in spellings}
    return flags


def _flag_values(kind: str, earlier: Sequence[str], word: str) -> Iterable[str]:
    if kind.startswith("{"):
        return kind.strip("{}").split(",")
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
    if earlier[0] in ("run", "ab"):
        return _overrides(earlier, word)
    if earlier[0] == "completion":
        return ["bash", "zsh", "fish"]
    return _paths(word) if earlier[0] in ("show", "compare", "report") else []


def _overrides(earlier: Sequence[str], word: str) -> Iterable[str]:
    catalog = find_catalog(_config_dir(earlier))
    suite = _chosen_suite(earlier, catalog)
    key, equals, value = word.partition("=")
    if equals:
        listed, comma, last = value.rpartition(",")
        values = _values(key.lstrip("+"), last, suite, catalog)
        return [f"{key}={listed}{comma}{value}" for value in values if value not in listed.split(",")]
    file, colon, _ = word.rpartition(":")
    if colon and file.endswith(".py"):
        return [f"{file}:{name}" for name in definitions(Path(os.path.expanduser(file))) if name[0] != "_"]
    arguments = shorthand.arguments_of([text for text in earlier if ":" in text])
    keys = [*shorthand.run_keys(), *(arguments or ()), *(f"suite.grid.{axis}" for axis in _axes(suite))]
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
    if key in _VALUES:
        return _VALUES[key]
    values = _axes(suite).get(key.removeprefix("suite.grid."))
    return values or (_paths(typed) if typed else [])


def _config_dir(earlier: Sequence[str]) -> str | None:
    words = [part for word in earlier for part in (word.split("=", 1) if word.startswith("-") else [word])]
    named = [value for flag, value in pairwise(words) if flag in ("--config-dir", "-cd")]
    return os.path.expanduser(named[-1]) if named else None


def _chosen_suite(earlier: Sequence[str], catalog: Catalog) -> dict[str, Any]:
    names = [text.removeprefix("suite=") for text in earlier if text.startswith("suite=")]
    path = catalog.suites().get(names[-1]) if names else None
    return peek(path) if path else {}


def _axes(suite: dict[str, Any]) -> dict[str, list[str]]:
    """Each with the values that the grid and the sizes give it."""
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
    """Folders, and the files whose names have this ending. None stands for no file."""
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
