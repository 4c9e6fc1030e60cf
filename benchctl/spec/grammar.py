"""Rewrites overrides as people type them into overrides that Hydra's grammar accepts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from hydra.core.override_parser import types
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from benchctl.common.errors import UsageError
from benchctl.common.limits import CASES
from benchctl.spec.overrides import LAUNCHER_KEY, Override, literal

_FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir", "hydra.job.chdir")
MULTIRUN = Override("hydra.mode", "MULTIRUN")


@dataclass(frozen=True)
class Translated:
    for_hydra: list[Override]
    out: Path | None
    """The folder is kept from Hydra's grammar, so that any path is written as typed."""
    is_sweep: bool


def translate(overrides: Sequence[Override], is_sweep: bool) -> Translated:
    is_sweep = is_sweep or MULTIRUN in overrides
    for_hydra, out = [], None
    for override in overrides:
        key, prefix = override.key, override.prefix
        is_whole = prefix == "~" or (prefix in ("", "+", "++") and override.value is not None)
        if not (is_whole and re.fullmatch(r"[\w$.@/-]+", key)):
            raise UsageError(
                f"{str(override)!r} is not KEY=VALUE; try suite=NAME or FILE.py:FUNCTION, or --help"
            )
        if key == "out":
            out = _out_path(override)
        elif key in _FOLDER_KEYS and str(override).lower() != "hydra.job.chdir=false":
            raise UsageError(f"{key} does not apply: a run stays in this directory, and writes to out=FOLDER")
        elif key.startswith((LAUNCHER_KEY, "hydra/sweeper")) and not is_sweep:
            raise UsageError(f"{override} applies to sweeps only; add -m")
        else:
            is_suite = key == "suite" and prefix != "~"
            for_hydra.append(_for_hydra(replace(override, prefix="") if is_suite else override, is_sweep))
    if len(suites := {override for override in for_hydra if override.key == "suite"}) > 1:
        raise _several_suites(sorted(str(suite.value) for suite in suites))
    if any(len(values_of(suite)) > 1 for suite in suites):
        for_hydra = list(map(_as_sweep_of_one, for_hydra))
    return Translated(for_hydra, out, is_sweep)


def values_of(override: Override) -> list[str]:
    """Returns each value that a sweep gives the key, as text."""
    parsed = _parse(override)
    if not (parsed and parsed.is_sweep_override()):
        return [override.value or ""]
    values = list(islice(parsed.sweep_string_iterator(), CASES + 1)) if parsed.is_discrete_sweep() else []
    if len(values) > CASES:
        raise UsageError(f"{override!s:.60} has more than {CASES:,} values, which is the limit")
    return values


def out_override(out: Path | None) -> list[Override]:
    return [Override.of_text("out", str(out))] if out else []


def _as_sweep_of_one(override: Override) -> Override:
    """Hydra applies plain overrides before it has chosen a swept suite, but a sweep of one value after."""
    parsed = _parse(override)
    if not (override.key.startswith("suite.") and override.value and parsed) or parsed.is_sweep_override():
        return override
    return replace(override, value=f"choice({override.value})")


def _out_path(override: Override) -> Path | None:
    if not (text := override.text):
        raise UsageError("out= needs a folder")
    return None if text == "null" else Path(text).expanduser() if text.startswith("~/") else Path(text)


@lru_cache(maxsize=1024)  # Hydra's parser takes milliseconds, and each override is asked about often.
def _parse(override: Override) -> types.Override | None:
    try:
        return OverridesParser.create().parse_override(str(override))
    except HydraException:
        return None


def _for_hydra(override: Override, is_sweep: bool) -> Override:
    key, value = override.key, override.value or ""
    if not _parse(override) and not re.match(r"""[\[{'"]|\w+\(.*\)$""", value):
        # The grammar rejects some characters of plain text, such as the # or the Chinese in a path.
        if any(item.count("(") != item.count(")") for item in value.split(",")):
            listed = value.translate(str.maketrans("()", "[]"))
            raise UsageError(
                f"cannot read {value!r}: a list is in square brackets, as in {listed}, "
                "and text with a comma in quotes"
            )
        items = (item if _parse(Override("key", item)) else literal(item) for item in value.split(","))
        override = replace(override, value=",".join(items))
    if not (parsed := _parse(override)):
        raise UsageError(f"cannot read {str(override)!r}: check its brackets and quotes; a list is {key}=a,b")
    if parsed.value_type is types.ValueType.GLOB_CHOICE_SWEEP:
        raise UsageError(f"glob is not supported; list the values, as in {key}=a,b")
    if parsed.is_discrete_sweep() and not values_of(override):
        raise UsageError(f"{override} has no values")
    if key == "suite" and ((parsed.is_sweep_override() and not is_sweep) or value.startswith("[")):
        raise _several_suites(value.strip("[]").split(","))
    if is_sweep and override.axis and parsed.is_discrete_sweep() and "null" in values_of(override):
        # In a job by itself, null would leave the axis to its default.
        return replace(override, value=",".join(f"[{v}]" if v == "null" else v for v in values_of(override)))
    if is_sweep or not parsed.is_sweep_override():
        return override
    if not parsed.is_discrete_sweep():
        raise UsageError(f"{override} needs a sweeper that can search an interval; add -m")
    return replace(override, value=f"[{','.join(values_of(override))}]")


def _several_suites(names: Sequence[str]) -> UsageError:
    return UsageError(f"a run takes one suite; for several, use: benchctl run -m suite={','.join(names)}")
