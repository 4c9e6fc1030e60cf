"""A resolved config, checked and turned into frozen settings."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from msgspec import NODEFAULT, Meta, Struct, field, structs

from benchctl.common.errors import UsageError, unknown
from benchctl.spec.plugins import backend_targets
from benchctl.spec.validation import InvalidField, validated

Point = dict[str, Any]

RESERVED_AXES = ("backend", "device")
_DURATIONS = ("warmup", "sampling", "timeout")
_RUN_KEYS_OF_SUITES = ("isolation", "timer", "cache", "warmup", "sampling")
_Grid = Annotated[Point, Meta(description="a mapping of names to values")]
_Shape = TypeVar("_Shape")


class Suite(Struct, frozen=True, kw_only=True):
    name: str
    description: Any = None
    target: Annotated[str, Meta(pattern=r"^(.+\.py:[\w.]+|[^.:\s]\S*[.:]\w+)$")] = field(name="_target_")
    grid: _Grid = {}
    sizes: Annotated[dict[str, list[Point]], Meta(description="a list of grids for each size")] = {}
    exclude: Annotated[list[Point], Meta(description="a list of mappings of names to values")] = []
    backends: Annotated[list[str], Meta(description="names of backends")] = []
    default_backends: Annotated[list[str], Meta(description="names of backends")] = []
    skip_on_oom: bool = False
    benchmarks: Annotated[list[str], Meta(description="files and folders")] = []
    select: Annotated[str, Meta(description="an expression for -k")] | None = None
    cases: Annotated[list[str], Meta(description="what --case takes")] = []
    prepare: Annotated[str, Meta(description="a command")] | None = None
    shell: bool = False
    rev: Annotated[str, Meta(description="a git revision")] | None = None
    build: Annotated[str, Meta(description="a command")] | None = None
    benchmarks_from: Literal["tree", "revision"] | None = None
    document: Annotated[str, Meta(description="a format, as module.Class")] | None = None


class Settings(Struct, frozen=True, kw_only=True):
    suite: Suite
    backends: list[str] = field(default=[], name="backend")
    """Empty unless the user asked for some."""
    devices: list[str | None] = field(name="device")
    size: str | None = None
    repeats: Annotated[int, Meta(ge=1, description="a whole number of at least 1")]
    seed: Annotated[int, Meta(ge=0, description="a whole number of at least 0")] | None = None
    isolation: Literal["trial", "round"]
    timer: Literal["wall", "device", "kernels"]
    cache: Literal["warm", "flushed"]
    warmup_s: float = field(name="warmup")
    sampling_s: float = field(name="sampling")
    timeout_s: float = field(name="timeout")
    fail_fast: bool


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def parse_settings(config: Mapping[str, Any]) -> Settings:
    suite = _parse_suite(config["suite"])
    if config.get("resume"):  # `run` takes the key out before the config is composed.
        raise UsageError("resume= works only as an argument of benchctl run")
    for key in (f.encode_name for f in structs.fields(Settings) if f.encode_name not in RESERVED_AXES):
        if isinstance(config.get(key), list):
            raise UsageError(f"{key} takes one value in a run; add -m to run once with each of {config[key]}")
    size, sizes = config.get("size"), list(suite.sizes) or ["small", "full"]
    if size is not None and size not in sizes:
        raise unknown("size", size, sizes)
    durations = {key: seconds(key, config.get(key), zero_allowed=key != "timeout") for key in _DURATIONS}
    places = {"backend": _backends(config.get("backend"), suite), "device": _devices(config.get("device"))}
    return _checked({**config, **durations, **places, "suite": suite}, Settings, "")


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


def _checked(given: Mapping[str, Any], shape: type[_Shape], parent: str) -> _Shape:
    try:
        return validated(given, shape, parent, strict=False)  # Or 1e3 would be no whole number.
    except InvalidField as invalid:
        key, value = invalid.field.encode_name, None if invalid.value is NODEFAULT else invalid.value
        if key == "_target_":
            raise UsageError(
                f"suite {given['name']} needs a _target_ that names its class, as in module.Class"
            ) from None
        if invalid.choices:
            raise unknown(key, value, invalid.choices) from None
        raise UsageError(f"{parent}{key} takes {invalid.wanted}, not {value!r}") from None


def _devices(value: object) -> list[str | None]:
    for device in (devices := as_list(value or None)):
        if device is not None and not re.fullmatch(r"[a-z][\w-]*(:\d+)?", str(device)):
            raise unknown("device", device, ["cpu", "cuda", "cuda:N", "mps"])
    return devices


def _backends(value: object, suite: Suite) -> list[str]:
    for name in (names := [] if value is None else as_list(value)):
        if name not in list(backend_targets()):
            raise unknown("backend", name, backend_targets())
        if suite.backends and name not in suite.backends:
            choices = ", ".join(suite.backends)
            raise UsageError(f"suite {suite.name} does not run on backend {name}; choose from: {choices}")
    return list(dict.fromkeys(names))


def _parse_suite(given: Mapping[str, Any]) -> Suite:
    keys = [*(f.encode_name for f in structs.fields(Suite)), *_RUN_KEYS_OF_SUITES]
    for key in given:
        if key not in keys:
            raise unknown("suite key", key, keys)
    given = {key: value for key, value in given.items() if value} | {"name": str(given["name"])}
    lists = {key: as_list(given[key]) for key in ("exclude", "backends", "default_backends") if key in given}
    if isinstance(sizes := given.get("sizes"), dict):
        given["sizes"] = {size: as_list(grids) for size, grids in sizes.items()}
    suite = _checked(given | lists, Suite, "suite.")
    sized = [(f"sizes.{size}", grid) for size, grids in suite.sizes.items() for grid in grids]
    for key, grid in [("grid", suite.grid), *sized]:
        for axis, values in grid.items():
            if axis in RESERVED_AXES:
                raise UsageError(
                    f"{axis} is a reserved axis name; take it out of suite.{key} and set {axis}="
                )
            if values == []:
                raise UsageError(f"the axis {axis} has no values")
    # An axis that only the sizes name is one that the grid leaves null.
    grid = suite.grid | {axis: None for _, entry in sized for axis in entry if axis not in suite.grid}
    for axis in (axis for entry in suite.exclude for axis in entry):
        if axis not in grid and axis not in RESERVED_AXES:
            raise unknown("axis in exclude", axis, [*grid, *RESERVED_AXES])
    return structs.replace(
        suite, grid=grid, default_backends=suite.default_backends or suite.backends or ["cpu"]
    )
