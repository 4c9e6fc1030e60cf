"""Rewrites overrides as people type them into overrides that Hydra's grammar accepts."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString, ValueType
from hydra.errors import HydraException

from benchctl.cli import shorthand
from benchctl.errors import UsageError
from benchctl.limits import CASES

_KEY = re.compile(r"(\+{0,2}|~)[\w$.@/-]+")
_FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir", "hydra.job.chdir")


@dataclass(frozen=True)
class Overrides:
    for_hydra: list[str]
    out: Path | None
    """Kept from Hydra's grammar, so that any path is written as typed."""
    is_sweep: bool


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def literal(text: str) -> str:
    """`text` as an override's value, safe from both the grammar and interpolation."""
    escaped = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return QuotedString(escaped, Quote.single).with_quotes()


def without_shorthand(typed: Sequence[str], arguments: Collection[str] | None) -> list[str]:
    """`arguments` are those of the command's targets, or None if it has no target."""
    if arguments is None:
        return list(typed)
    targets = {word: target for word in typed if (target := shorthand.target_in(word))}
    chosen = [word for word in typed if word in targets or key_of(word) == "suite"]
    if len(set(chosen)) > 1:
        both = shlex.join(["--a", chosen[0], "--b", chosen[1]])
        raise UsageError(f"a run takes one function or suite; to compare two, use: benchctl ab {both}")
    return [
        f"++{shorthand.TARGET_KEY}={literal(targets[word])}"
        if word in targets
        else shorthand.spelled_out(word, arguments)
        for word in typed
    ]


def translate(typed: Sequence[str], is_sweep: bool) -> Overrides:
    typed = without_shorthand(typed, shorthand.arguments_of(typed))
    is_sweep = is_sweep or "hydra.mode=MULTIRUN" in typed
    for_hydra, out = [], None
    for text in typed:
        key, equals, value = text.partition("=")
        if not (equals or text.startswith("~")) or not _KEY.fullmatch(key):
            raise UsageError(f"{text!r} is not KEY=VALUE; try suite=NAME or FILE.py:FUNCTION, or --help")
        if key_of(text) == "out":
            out = _out_path(value)
        elif key_of(text) in _FOLDER_KEYS and text.lower() != "hydra.job.chdir=false":
            raise UsageError(f"{key} does not apply: a run stays in this directory, and writes to out=FOLDER")
        elif key_of(text).startswith(("hydra/launcher", "hydra/sweeper")) and not is_sweep:
            raise UsageError(f"{text} applies to sweeps only; add -m")
        else:
            for_hydra.append(_for_hydra(f"suite={value}" if key.lstrip("+") == "suite" else text, is_sweep))
    if len(suites := {text for text in for_hydra if key_of(text) == "suite"}) > 1:
        raise _several_suites([text.partition("=")[2] for text in sorted(suites)])
    if any(len(values_of(text)) > 1 for text in suites):
        for_hydra = [_put_off(text) for text in for_hydra]
    return Overrides(for_hydra, out, is_sweep)


def values_of(override: str) -> list[str]:
    """Each value that a sweep gives the key, as text."""
    parsed = _parse(override)
    if not (parsed and parsed.is_sweep_override()):
        return [override.partition("=")[2]]
    values = list(islice(parsed.sweep_string_iterator(), CASES + 1)) if parsed.is_discrete_sweep() else []
    if len(values) > CASES:
        raise UsageError(f"{override:.60} has more than {CASES:,} values, which is the limit")
    return values


def _put_off(override: str) -> str:
    """Hydra applies plain overrides before it has chosen a swept suite, but a sweep of one value after."""
    key, equals, value = override.partition("=")
    parsed = _parse(override)
    if not (key_of(override).startswith("suite.") and equals and parsed) or parsed.is_sweep_override():
        return override
    return f"{key}=choice({value})"


def _out_path(value: str) -> Path | None:
    if not value:
        raise UsageError("out= needs a folder")
    if len(value) > 2 and value[0] == value[-1] in "'\"":  # Quoted for Hydra, by one who knows its grammar.
        value = value[1:-1]
    return None if value == "null" else Path(value).expanduser() if value.startswith("~/") else Path(value)


@lru_cache(maxsize=1024)  # Hydra's parser takes milliseconds, and each override is asked about often.
def _parse(override: str) -> Override | None:
    try:
        return OverridesParser.create().parse_override(override)
    except HydraException:
        return None


def _for_hydra(text: str, is_sweep: bool) -> str:
    key, _, value = text.partition("=")
    if not _parse(text) and not re.match(r"""[\[{'"]|\w+\(.*\)$""", value):
        # Plain text with characters that the grammar rejects: a path with # or Chinese in it, say.
        items = (item if _parse(f"key={item}") else literal(item) for item in value.split(","))
        text = f"{key}={','.join(items)}"
    parsed = _parse(text)
    if not parsed:
        raise UsageError(f"cannot read {text!r}: check its brackets and quotes; a list is {key}=a,b")
    if parsed.value_type is ValueType.GLOB_CHOICE_SWEEP:
        raise UsageError(f"glob is not supported; list the values, as in {key}=a,b")
    if parsed.is_discrete_sweep() and not values_of(text):
        raise UsageError(f"{text} has no values")
    if key == "suite" and ((parsed.is_sweep_override() and not is_sweep) or value.startswith("[")):
        raise _several_suites(value.strip("[]").split(","))
    if is_sweep or not parsed.is_sweep_override():
        return text
    if not parsed.is_discrete_sweep():
        raise UsageError(f"{text} needs a sweeper that can search an interval; add -m")
    return f"{key}=[{','.join(parsed.sweep_string_iterator())}]"


def _several_suites(names: Sequence[str]) -> UsageError:
    return UsageError(f"a run takes one suite; for several, use: benchctl run -m suite={','.join(names)}")
