"""Fills in, from the project's config and layout, what a command line leaves out."""

import os
from argparse import Action, Namespace
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from benchctl.cli.flags import percentage
from benchctl.cli.parsers import Parser
from benchctl.common.errors import UsageError, unknown
from benchctl.spec.compiled import is_compiled
from benchctl.spec.project_config import ProjectConfig, find_project_config, usual_benchmark_folder
from benchctl.spec.selection import selector

_MEASURING = ("run", "ab", "list", "bisect", "history")
_OWN_KEYS = ("targets", "base", "case")
# These flags ask for something else than a measurement, so a project has no use for them as defaults.
_ONE_OFF = ("help", "cfg", "info", "resolve", "package", "multirun")
_PATHS = ("python", "a-python", "b-python", "config-dir")
# A typed flag also wins over those of the config that it cannot go with.
_RIVALS = {"budget": "max_time", "max_time": "budget", "threshold": "case_thresholds"}


def parse_flags(command: str, arguments: list[str]) -> Namespace:
    """The result has `default_targets`, which count only if nothing else names a target."""
    parser = Parser(command)
    end = arguments.index("--") if "--" in arguments and command in _MEASURING else len(arguments)
    arguments, pytest_args = arguments[:end], arguments[end + 1 :]
    flags = parser.parse_intermixed_args(arguments, Namespace(arguments=arguments, pytest_args=pytest_args))
    # One folder of ab's is judged by the terms that it has stored.
    if command not in _MEASURING and not (command == "compare" and flags.b):
        return flags
    config = find_project_config()
    try:
        configured = _configured_flags(config, parser)
    except UsageError as error:
        raise UsageError(f"in {config.file}: {error}") from error
    typed = {action.dest for flag, action in parser.flags.items() if _is_typed(flag, arguments)}
    typed |= {_RIVALS[name] for name in typed & _RIVALS.keys()}
    for name, value in configured.items():
        if name not in typed:
            setattr(flags, name, value)
    flags.is_cmd_configured = "cmd" in configured.keys() - typed
    return flags


def default_targets(flags: Namespace) -> list[str]:
    if targets := getattr(flags, "targets", None):
        return list(targets)
    folder = usual_benchmark_folder()
    return [os.path.relpath(folder)] if folder else []


def _is_typed(flag: str, arguments: Sequence[str]) -> bool:
    start = f"{flag}=" if flag.startswith("--") else flag
    return any(word == flag or word.startswith(start) for word in arguments)


def _configured_flags(config: ProjectConfig, parser: Parser) -> dict[str, Any]:
    """Every key is checked, also one that only another command takes."""
    if not config.file:
        return {}
    parsers = {command: Parser(command) for command in (*_MEASURING, "compare")}
    flags = {
        flag.lstrip("-"): (flag, owner)
        for owner in (*parsers.values(), parser)
        for flag in owner.flags
        if (flag.startswith("--") or flag == "-k") and flag.lstrip("-") not in (*_ONE_OFF, *_OWN_KEYS)
    }
    values: dict[str, Any] = {}
    for key, value in config.settings.items():
        if key == "targets":
            values[key] = [_target_from_here(text, config.file.parent) for text in _texts(key, value)]
        elif key == "base":
            (values[key],) = _texts(key, [value])
        elif key == "case":
            values["case_thresholds"] = list(_case_thresholds(value))
        elif key in flags:
            flag, owner = flags[key]
            if key in _PATHS and isinstance(value, str) and (config.file.parent / value).exists():
                value = os.path.relpath(config.file.parent / value)
            if key == "inputs" and isinstance(value, str):
                value = _target_from_here(value, config.file.parent)
            action = owner.flags[flag]
            positional = ["a", "b"] if owner.prog.endswith("compare") else []
            parsed = owner.parse_args([*positional, *_words(flag, action, value)])
            values |= {action.dest: getattr(parsed, action.dest)} if owner is parser else {}
        else:
            known = [*_OWN_KEYS, *flags]
            raise unknown("key", key, get_close_matches(key, known) or known)
    return values


def _words(flag: str, action: Action, value: object) -> list[str]:
    key = flag.lstrip("-")
    if action.nargs == 0:
        if not isinstance(value, bool):
            raise UsageError(f"{key} takes true or false, not {value!r}")
        return [flag] if value else []
    may_repeat = isinstance(action.default, list)
    values: list[Any] = value if may_repeat and isinstance(value, list) else [value]
    if action.nargs == 2:
        return [word for pair in values for word in (flag, *_texts(key, pair))]
    numbers_as_text = [str(item) if type(item) in (int, float) else item for item in values]
    return [f"{flag}={text}" for text in _texts(key, numbers_as_text)]


def _texts(key: str, value: object) -> list[str]:
    values: list[Any] = value if isinstance(value, list) else [value]
    for item in values:
        if not (isinstance(item, str) and item):
            raise UsageError(f"{key} takes text in quotes, not {item!r}")
    return values


def _target_from_here(text: str, folder: Path) -> str:
    """A target is a path from the config's folder, or a word such as `suite=NAME` or `module:function`."""
    path, colon, name = text.partition(":")
    if (folder / path).exists() or is_compiled(str(folder / path)):
        return os.path.relpath(folder / path) + colon + name
    if not (colon or "=" in text):
        raise UsageError(f"the target {text} does not exist")
    return text


def _case_thresholds(tables: object) -> Iterator[tuple[str, float]]:
    if not (isinstance(tables, list) and all(isinstance(table, Mapping) for table in tables)):
        raise UsageError("case takes tables in double brackets, each with k and threshold")
    for table in tables:
        for key in table.keys() - {"k", "threshold"}:
            raise unknown("key of a case", key, ["k", "threshold"])
        if len(table) < 2:
            raise UsageError("each case needs both k and threshold")
        (expression,) = _texts("k", [table["k"]])
        selector(expression)
        yield expression, percentage(str(table["threshold"]))
