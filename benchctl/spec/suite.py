"""A suite's keys, checked."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct, field, structs

from benchctl.common.errors import UsageError, unknown
from benchctl.spec.keys import KEYS, PLACE_AXES, RunKeys, as_list, checked_keys

Point = dict[str, Any]
_REFERENCE = re.compile(r".+\.py:[\w.]+|[^.:\s]\S*[.:]\w+")


class Suite(Struct, frozen=True, kw_only=True):
    name: str
    description: Any = None
    reference: Any = field(default=None, name="_target_")
    grid: Annotated[Point, Meta(description="a mapping of names to values")] = {}
    sizes: Annotated[dict[str, list[Point]], Meta(description="a list of grids for each size")] = {}
    exclude: Annotated[list[Point], Meta(description="a list of mappings of names to values")] = []
    backends: Annotated[list[str], Meta(description="names of backends")] = []
    default_backends: Annotated[list[str], Meta(description="names of backends")] = []
    skip_on_oom: bool = False
    build: Annotated[str, Meta(description="a command")] | None = None
    document: Annotated[str, Meta(description="a format, as module.Class")] | None = None


def parse_suite(config: Mapping[str, Any], needs_reference: bool = True) -> Suite:
    """A suite needs no `_target_` where the command has named the target itself."""
    known = [member.encode_name for member in structs.fields(Suite)]
    known += [name for name, key in KEYS.items() if key.suite_may_set]
    for name in config:
        if name not in known:
            raise unknown("suite key", name, known)
    values = {name: value for name, value in config.items() if value} | {"name": str(config["name"])}
    for name in values.keys() & {"exclude", "backends", "default_backends"}:
        values[name] = as_list(values[name])
    if isinstance(sizes := values.get("sizes"), dict):
        values["sizes"] = {size: as_list(grids) for size, grids in sizes.items()}
    suite = checked_keys(values, Suite, "suite.")
    if needs_reference and not _REFERENCE.fullmatch(str(suite.reference)):
        raise UsageError(f"suite {suite.name} needs a _target_ that names its class, as in module.Class")
    backends = suite.default_backends or suite.backends or ["cpu"]
    return structs.replace(suite, grid=_whole_grid(suite), default_backends=backends)


def check_keys_against(suite: Suite, keys: RunKeys) -> None:
    sizes = list(suite.sizes or KEYS["size"].choices)
    if keys.size is not None and keys.size not in sizes:
        raise unknown("size", keys.size, sizes)
    for backend in keys.backends:
        if suite.backends and backend not in suite.backends:
            choices = ", ".join(suite.backends)
            raise UsageError(f"suite {suite.name} does not run on backend {backend}; choose from: {choices}")


def _whole_grid(suite: Suite) -> Point:
    """Returns the grid with a null for each axis that only the sizes name."""
    sized = [(f"sizes.{size}", grid) for size, grids in suite.sizes.items() for grid in grids]
    for key, grid in [("grid", suite.grid), *sized]:
        for axis, values in grid.items():
            if axis in PLACE_AXES:
                raise UsageError(
                    f"{axis} is a reserved axis name; take it out of suite.{key} and set {axis}="
                )
            if values == []:
                raise UsageError(f"the axis {axis} has no values")
    whole = suite.grid | {axis: None for _, grid in sized for axis in grid if axis not in suite.grid}
    for axis in (axis for entry in suite.exclude for axis in entry):
        if axis not in whole and axis not in PLACE_AXES:
            raise unknown("axis in exclude", axis, [*whole, *PLACE_AXES])
    return whole
