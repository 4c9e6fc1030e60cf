"""An `ExperimentSpec` as a result holds it, under `experiment` in each side's run.json."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

import msgspec

from benchctl.common.errors import UsageError
from benchctl.spec.criteria import Criteria, Timing
from benchctl.spec.experiment import ExperimentSpec, SideOptions, SideSpec
from benchctl.spec.keys import KEYS
from benchctl.spec.overrides import Override, parsed, unquoted
from benchctl.spec.secrets import Secrets
from benchctl.spec.targets import COMMAND_AXIS, CallableTarget, CommandTarget, PathsTarget, Target

# Results without `experiment` hold their target and its flags as these keys of the suite.
_FORMER_SUITE_KEYS = ("benchmarks", "select", "cases", "prepare", "shell", "rev", "build", "benchmarks_from")
_FORMER_PATHS, _FORMER_COMMAND = "<found>:benchmarks", "<program>:command"
_Shape = TypeVar("_Shape")
_QUOTED = re.compile(r"'(?:\\.|[^'\\])*'")


@dataclass(frozen=True, kw_only=True)
class StoredSpec:
    """A side's folder holds the experiment's terms and that one side, whose config lies beside them."""

    side: SideOptions = field(default_factory=SideOptions)
    timing: Timing = field(default_factory=Timing)
    criteria: Criteria = field(default_factory=Criteria)
    varied_axes: tuple[str, ...] = ()
    profile: bool = False
    arguments: tuple[str, ...] = ()


def encode_spec(spec: ExperimentSpec, side: SideSpec) -> dict[str, Any]:
    terms = {
        member.name: getattr(spec, member.name) for member in fields(StoredSpec) if member.name != "side"
    }
    return {"side": encode_side(side, spec.secrets), **spec.secrets.hide(msgspec.to_builtins(terms))}


def encode_side(side: SideOptions, secrets: Secrets) -> dict[str, Any]:
    """The overrides are left out, since every manifest has them under a name of their own."""
    values = {member.name: getattr(side, member.name) for member in fields(SideOptions)}
    del values["overrides"]
    if isinstance(side.named_target, CallableTarget):
        values["named_target"] = side.named_target.with_each(lambda part: CallableTarget(part.reference))
    variables = (secrets.hide(f"{name}={value}").partition("=") for name, value in side.variables.items())
    return {
        **secrets.hide(msgspec.to_builtins(values)),
        "variables": {name: value for name, _, value in variables},
    }


def encode_config(config: Mapping[str, Any], secrets: Secrets) -> dict[str, Any]:
    """The run keys stay as they are, since each holds a number or one of a few known words."""
    return {name: value if name in KEYS else secrets.hide(value) for name, value in config.items()}


def decode_spec(stored: Mapping[str, Any], overrides: Sequence[str]) -> StoredSpec:
    terms = _decoded({name: value for name, value in stored.items() if name != "side"}, StoredSpec)
    return replace(terms, side=decode_side(stored.get("side"), overrides))


def decode_side(stored: Mapping[str, Any] | None, overrides: Sequence[str]) -> SideOptions:
    if stored is None:
        return _side_from_overrides(parsed(overrides))
    return replace(_decoded(stored, SideOptions), overrides=tuple(parsed(overrides)))


def current_config(config: Mapping[str, Any], side: SideOptions) -> dict[str, Any]:
    """Returns a stored config without the keys that `decode_side` has turned into `side`."""
    suite = dict(config.get("suite") or {})
    for name in _FORMER_SUITE_KEYS:
        if name != "build" or side.build:  # A suite's file may have a build of its own.
            suite.pop(name, None)
    if side.named_target:
        suite.pop("_target_", None)
    if isinstance(side.named_target, CommandTarget) and (grid := suite.pop("grid", None)):
        others = {axis: values for axis, values in grid.items() if axis != COMMAND_AXIS}
        suite |= {"grid": others} if others else {}
    return {**config, "suite": suite}


def _decoded(stored: Mapping[str, Any], shape: type[_Shape]) -> _Shape:
    try:
        return msgspec.convert(stored, shape)
    except msgspec.ValidationError as error:
        raise UsageError(f"the stored experiment is damaged: {error}") from None


def _side_from_overrides(overrides: Sequence[Override]) -> SideOptions:
    """Migrates a result that has no `experiment`."""
    by_key = {override.key.removeprefix("suite."): override for override in overrides}

    def texts(key: str) -> tuple[str, ...]:
        return tuple(map(unquoted, _QUOTED.findall(by_key[key].value or ""))) if key in by_key else ()

    def text(key: str) -> Any:
        return next(iter(texts(key)), None)

    reference, taken = None if "suite" in by_key else text("_target_"), list(_FORMER_SUITE_KEYS)
    target: Target | None = CallableTarget(reference) if reference else None
    if reference == _FORMER_PATHS:
        target = PathsTarget(texts("benchmarks"))
    if reference == _FORMER_COMMAND:
        target = CommandTarget(texts(f"grid.{COMMAND_AXIS}"), text("prepare"), "shell" in by_key)
        taken.append(f"grid.{COMMAND_AXIS}")
    taken += ["_target_"] if target else []
    return SideOptions(
        named_target=target,
        overrides=tuple(o for o in overrides if o.key not in [f"suite.{key}" for key in taken]),
        select=text("select"),
        cases=texts("cases"),
        revision=text("rev"),
        build=text("build"),
        benchmarks_from=text("benchmarks_from"),
    )
