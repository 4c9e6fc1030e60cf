"""A resolved config, checked and turned into frozen settings."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchctl.errors import UsageError, unknown
from benchctl.plugins import backend_targets

Point = dict[str, Any]

_RESERVED_AXES = ("backend", "device")
_SUITE_KEYS = (
    *("name", "description", "_target_", "grid", "sizes", "exclude", "backends", "default_backends"),
    *("isolation", "timer", "cache", "warmup", "sampling", "skip_on_oom", "document"),
)


@dataclass(frozen=True)
class Suite:
    name: str
    target: str
    grid: Point
    sizes: Mapping[str, Sequence[Point]]
    exclude: Sequence[Point]
    backends: Sequence[str]
    default_backends: Sequence[str]
    skip_on_oom: bool
    document: str | None


@dataclass(frozen=True)
class Settings:
    suite: Suite
    backends: Sequence[str]
    """Empty unless the user asked for some."""
    devices: Sequence[str | None]
    size: str | None
    repeats: int
    seed: int | None
    isolation: str
    timer: str
    cache: str
    warmup_s: float
    sampling_s: float
    timeout_s: float
    fail_fast: bool
    chosen_keys: Collection[str] = ()
    """The keys that the user or the suite set, as against those left at benchctl's default."""


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def parse_settings(config: Mapping[str, Any]) -> Settings:
    suite = _parse_suite(config["suite"])
    if config.get("resume"):  # `run` takes the key out before the config is composed.
        raise UsageError("resume= works only as an argument of benchctl run")
    backends = _backend_names(config.get("backend"))
    for backend in backends:
        if suite.backends and backend not in suite.backends:
            choices = ", ".join(suite.backends)
            raise UsageError(f"suite {suite.name} does not run on backend {backend}; choose from: {choices}")
    size, seed = config.get("size"), config.get("seed")
    return Settings(
        suite=suite,
        backends=backends,
        devices=[_device(device) for device in as_list(config.get("device") or None)],
        size=None if size is None else _choice(config, "size", list(suite.sizes) or ["small", "full"]),
        repeats=_whole(config, "repeats", least=1),
        seed=None if seed is None else _whole(config, "seed", least=0),
        isolation=_choice(config, "isolation", ["trial", "round"]),
        timer=_choice(config, "timer", ["wall", "device"]),
        cache=_choice(config, "cache", ["warm", "flushed"]),
        warmup_s=seconds("warmup", _single(config, "warmup"), zero_allowed=True),
        sampling_s=seconds("sampling", _single(config, "sampling"), zero_allowed=True),
        timeout_s=seconds("timeout", _single(config, "timeout")),
        fail_fast=_choice(config, "fail_fast", [True, False]),
    )


def seconds(key: str, value: object, zero_allowed: bool = False) -> float:
    """A duration given as a number of seconds, or with a unit: 200ms, 5s, 2m, 1h."""
    number, unit = re.sub(r"(ms|s|m|h)$", r" \1", str(value).strip()).partition(" ")[::2]
    try:
        duration = float(number) * {"ms": 1e-3, "s": 1, "": 1, "m": 60, "h": 3600}[unit.strip()]
    except (ValueError, KeyError):
        duration = math.nan
    if not (0 < duration < math.inf or (zero_allowed and duration == 0)):
        raise UsageError(f"{key} takes a positive time such as 5, 200ms or 2m, not {value!r}")
    return duration


def _single(config: Mapping[str, Any], key: str) -> Any:
    value = config.get(key)
    if isinstance(value, list):
        raise UsageError(f"{key} takes one value in a run; add -m to run once with each of {value}")
    return value


def _choice(config: Mapping[str, Any], key: str, choices: Sequence[Any]) -> Any:
    if _single(config, key) not in choices:
        spelled = [str(choice).lower() if isinstance(choice, bool) else choice for choice in choices]
        raise unknown(key, config.get(key), spelled)
    return config[key]


def _whole(config: Mapping[str, Any], key: str, least: int) -> int:
    value = _single(config, key)
    if type(value) not in (int, float) or value % 1 != 0 or value < least:
        raise UsageError(f"{key} takes a whole number of at least {least}, not {value!r}")
    return int(value)


def _device(device: object) -> str | None:
    if device is None or (isinstance(device, str) and re.fullmatch(r"[a-z][\w-]*(:\d+)?", device)):
        return device
    raise unknown("device", device, ["cpu", "cuda", "cuda:N", "mps"])


def _backend_names(value: object) -> list[str]:
    names, known = [] if value is None else as_list(value), list(backend_targets())
    for name in names:
        if name not in known:
            raise unknown("backend", name, known)
    return list(dict.fromkeys(names))


def _parse_suite(suite: Any) -> Suite:
    if not isinstance(suite, dict):
        raise UsageError("a suite's file must be a mapping with name, _target_ and grid")
    for key in suite:
        if key not in _SUITE_KEYS:
            raise unknown("suite key", key, _SUITE_KEYS)
    name, target = str(suite["name"]), suite.get("_target_")
    if not isinstance(target, str) or not re.fullmatch(r".+\.py:[\w.]+|[^.:\s]\S*[.:]\w+", target):
        raise UsageError(f"suite {name} needs a _target_ that names its class, as in module.Class")
    grid = _grid(suite.get("grid") or {}, "grid")
    sizes = {
        str(size): [_grid(entry, f"sizes.{size}") for entry in as_list(grids)]
        for size, grids in _mapping(suite.get("sizes") or {}, "sizes").items()
    }
    # An axis that only the sizes name is one that the grid leaves null.
    grid |= {axis: None for grids in sizes.values() for entry in grids for axis in entry if axis not in grid}
    exclude = [_mapping(entry, "exclude") for entry in as_list(suite.get("exclude") or [])]
    for axis in (axis for entry in exclude for axis in entry):
        if axis not in grid and axis not in _RESERVED_AXES:
            raise unknown("axis in exclude", axis, [*grid, *_RESERVED_AXES])
    backends = as_list(suite.get("backends") or [])
    return Suite(
        name=name,
        target=target,
        grid=grid,
        sizes=sizes,
        exclude=exclude,
        backends=backends,
        default_backends=as_list(suite.get("default_backends") or backends or "cpu"),
        skip_on_oom=_choice({"skip_on_oom": False, **suite}, "skip_on_oom", [True, False]),
        document=suite.get("document"),
    )


def _mapping(value: object, key: str) -> Point:
    if not isinstance(value, dict):
        raise UsageError(f"suite.{key} takes a mapping of names to values, not {value!r}")
    return {str(name): item for name, item in value.items()}


def _grid(value: object, key: str) -> Point:
    grid = _mapping(value, key)
    for axis, values in grid.items():
        if axis in _RESERVED_AXES:
            raise UsageError(f"{axis} is a reserved axis name; take it out of suite.{key} and set {axis}=")
        if values == []:
            raise UsageError(f"the axis {axis} has no values")
        if not _is_json(values):
            raise UsageError(f"the axis {axis} has a value that strict JSON cannot store: {values!r}")
    return grid


def _is_json(value: object) -> bool:
    if isinstance(value, (list, dict)):
        return all(map(_is_json, value.values() if isinstance(value, dict) else value))
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, (str, int, type(None)))
