"""Turns a call's targets and keywords into the words that the command would have been given."""

import inspect
import logging
import math
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from enum import Enum
from pathlib import Path
from typing import Any

from benchctl.commands.compare import Criteria
from benchctl.common.errors import UsageError, describe, unknown
from benchctl.common.notices import Notice
from benchctl.common.records import Trial
from benchctl.common.target import HANDED_OVER, Target
from benchctl.spec.catalog import Catalog
from benchctl.spec.overrides import Override, literal
from benchctl.spec.shorthand import Command, Word, parse_word, run_keys, suite_keys

_log = logging.getLogger("benchctl")


class Call:
    """One call of the library, and its Observer."""

    def __init__(self, catalog: Catalog) -> None:
        self._pickled: dict[str, bytes] = {}
        self._names: dict[int, Target] = {}
        own = tuple(os.path.join(prefix, "") for prefix in (sys.prefix, sys.base_prefix))
        paths = [path for path in map(os.path.abspath, sys.path) if not path.startswith(own)]
        self.catalog = replace(catalog, callers_paths=paths, pickled=self._pickled)

    def words(self, targets: Sequence[object], keys: Mapping[str, Any]) -> list[Word]:
        words = [
            parse_word(os.fspath(t)) if isinstance(t, str | os.PathLike) else self._target(t) for t in targets
        ]
        for key, value in keys.items():
            if key == "grid":
                if not isinstance(value, Mapping):
                    raise UsageError(f"grid takes a dict of each axis' values, not {value!r:.60}")
                words += (Override(f"suite.grid.{axis}", _values(axis, v), "++") for axis, v in value.items())
            elif key == "cmd":
                words += map(Command, [value] if isinstance(value, str) else value)
            elif key == "case":
                words += suite_keys(cases=[value] if isinstance(value, str) else list(value))
            elif key in ("k", "prepare", "shell"):
                words += suite_keys(**{"select" if key == "k" else key: value})
            elif key == "suite":
                words.append(parse_word(f"suite={value}"))
            elif key in run_keys() or re.match(r"(suite|hydra)[./]", key):
                words.append(Override(key, _values(key, value), "" if "/" in key else "++"))
            else:
                raise UsageError(
                    f"{unknown('keyword', key, ['grid', *run_keys()])}; an argument goes in grid="
                )
        return words

    def own_words(self, own: object) -> list[Word]:
        return self.words([], own) if isinstance(own, Mapping) else self.words([own] * (own is not None), {})

    def _target(self, found: object) -> Target:
        if not callable(found):
            raise UsageError(f"a target is a function, a workload class or text, and {found!r:.60} is none")
        if id(found) not in self._names:
            self._names[id(found)] = _in_file(found) or self._handed_over(found)
        return self._names[id(found)]

    def _handed_over(self, found: Callable[..., object]) -> Target:
        import cloudpickle

        named = getattr(found, "func", found)  # A partial has no name of its own.
        name = re.sub(r"\W", "", getattr(named, "__name__", type(named).__name__))
        taken = (Target(f"{HANDED_OVER}:{name}{f'_{n}' * (n > 1)}") for n in range(1, len(self._pickled) + 2))
        target = next(target for target in taken if target not in self._pickled)
        try:
            self._pickled[target] = cloudpickle.dumps(found)
        except Exception as error:
            raise UsageError(
                f"{name} cannot be handed to a worker ({describe(error)}); make what it uses inside it, "
                "before a `yield` of the call to time"
            ) from error
        return target

    def say(self, message: str) -> None:
        _log.info("%s", message)

    def warn(self, notice: Notice) -> None:
        warnings.warn(notice.message, stacklevel=2)

    @contextmanager
    def watch(self, title: str, *_: object) -> Iterator[Callable[[Trial, str], None]]:
        yield lambda trial, side: _log.debug("%s: %s %s is %s", title, side, trial.case.name, trial.status)


def _in_file(found: Callable[..., object]) -> Target | None:
    """As it would be typed, if it is the top-level definition of a module of this project."""
    module, name = inspect.getmodule(found), getattr(found, "__name__", "")
    file = Path(getattr(module, "__file__", None) or os.devnull).resolve()
    is_own = (
        file.suffix == ".py"
        and file.is_relative_to(Path.cwd().resolve())
        and "site-packages" not in file.parts
    )
    if module and module.__name__ != "__main__" and is_own and getattr(module, name, None) is found:
        return Target(f"{file.relative_to(Path.cwd().resolve()).as_posix()}:{name}")
    return None


def _values(key: str, given: object) -> str:
    """A list is several values, as commas are."""
    given = given.tolist() if hasattr(given, "tolist") else given
    if not isinstance(given, list | tuple | range):
        return _spelled(key, given)
    listed = ",".join(_spelled(key, value) for value in given)
    return listed if len(given) > 1 else f"[{listed}]"


def _spelled(key: str, value: object) -> str:
    """In Hydra's grammar."""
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


def varied(sides: object) -> list[Override]:
    """As for --sides, whose key may be an argument's bare name."""
    if not (isinstance(sides, Mapping) and len(sides) == 1):
        raise UsageError(f"sides takes a dict of one key and its values, not {sides!r:.60}")
    ((key, values),) = sides.items()
    values = values.tolist() if hasattr(values, "tolist") else values
    listed = values if isinstance(values, list | tuple | range) else [values]
    return [Override(key, _spelled(key, value)) for value in listed]


def criteria_of(flags: Mapping[str, Any]) -> Criteria:
    given = {name: value for name, value in flags.items() if value is not None}
    for name, value in given.items():
        if name not in (names := [field.name for field in fields(Criteria)]):
            raise unknown("keyword", name, names)
        if name.endswith("threshold") and not (isinstance(value, int | float) and 0 <= value < math.inf):
            raise UsageError(f"{name} takes a share, such as 0.02 for 2%, not {value!r}")
    if given.get("better", "lower") not in ("lower", "higher"):
        raise unknown("better", given["better"], ["lower", "higher"])
    ignore, rename = given.get("ignore", ()), given.get("rename", {})
    given["ignore"] = [ignore] if isinstance(ignore, str) else list(ignore)
    given["rename"] = list(rename.items() if isinstance(rename, Mapping) else rename)
    given["config_dir"] = given.get("config_dir") and os.fspath(given["config_dir"])
    return Criteria(**given)
