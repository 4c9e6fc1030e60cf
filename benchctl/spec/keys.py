"""The run keys. Hydra's defaults, `run --help`, completion and resuming all read this one declaration."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from msgspec import NODEFAULT, Meta, Struct, field, structs

from benchctl.common.errors import UsageError, unknown
from benchctl.spec.plugins import backend_targets
from benchctl.spec.validation import InvalidField, validated
from benchctl.worker.timers import DEFAULT_TIMER, TIMERS

_Shape = TypeVar("_Shape")
_SECONDS_PER_UNIT = {"ms": 1e-3, "s": 1, "": 1, "m": 60, "h": 3600}


@dataclass(frozen=True)
class Key:
    help: str
    default: object = None
    choices: tuple[str, ...] = ()
    """These are what completion offers."""
    suite_may_set: bool = False
    is_shared: bool = False
    """A shared key holds for all sides of an experiment, so no side can have a value of its own."""
    may_change_on_resume: bool = False
    hides_argument: bool = False
    """An argument of the target wins over a run key of the same name, unless this is set."""


class RunKeys(Struct, frozen=True, kw_only=True):
    backends: Annotated[
        list[str], Key("those that `benchctl list` shows (default: the suite's)", hides_argument=True)
    ] = field(name="backend")
    devices: Annotated[
        list[str | None],
        Key(
            "cpu, cuda, cuda:1 or mps (default: the best there is)",
            choices=("cpu", "cuda", "mps"),
            hides_argument=True,
        ),
    ] = field(name="device")
    size: Annotated[
        str | None, Key("small or full (default: full on CUDA, else small)", choices=("small", "full"))
    ]
    repeats: Annotated[
        int,
        Meta(ge=1, description="a whole number of at least 1"),
        Key("rounds; no two share a process", 5, is_shared=True),
    ]
    seed: Annotated[
        Annotated[int, Meta(ge=0, description="a whole number of at least 0")] | None,
        Key("fixes the order of the trials (default: drawn anew)", is_shared=True),
    ]
    isolation: Annotated[
        Literal["trial", "round"], Key("a fresh process per trial or per round", "trial", suite_may_set=True)
    ]
    timer: Annotated[
        str, Key(f"the clock: {', '.join(TIMERS)}", DEFAULT_TIMER, tuple(TIMERS), suite_may_set=True)
    ]
    cache: Annotated[
        Literal["warm", "flushed"],
        Key("warm, or flushed to empty the GPU's L2 before each call", "warm", suite_may_set=True),
    ]
    warmup_s: Annotated[float, Key("seconds of untimed calls in each trial", 0.2, suite_may_set=True)] = (
        field(name="warmup")
    )
    sampling_s: Annotated[float, Key("seconds of timed calls in each trial", 0.2, suite_may_set=True)] = (
        field(name="sampling")
    )
    timeout_s: Annotated[float, Key("seconds after which a trial fails", 600, may_change_on_resume=True)] = (
        field(name="timeout")
    )
    fail_fast: Annotated[bool, Key("stop at the first failed trial", False, may_change_on_resume=True)]
    out: Annotated[
        Any,
        Key(
            "the result folder (default: the next unused of results/a, results/b, ...)",
            is_shared=True,
            may_change_on_resume=True,
            hides_argument=True,
        ),
    ]
    resume: Annotated[
        bool,
        Key(
            "true finishes the run, sweep or comparison in out",
            False,
            is_shared=True,
            may_change_on_resume=True,
            hides_argument=True,
        ),
    ]


def _declaration(annotation: Any) -> Key:
    value_type, *metadata = get_args(annotation)
    key = next(item for item in metadata if isinstance(item, Key))
    if value_type is bool:
        return replace(key, choices=("true", "false"))
    return replace(key, choices=get_args(value_type)) if get_origin(value_type) is Literal else key


_ANNOTATIONS = get_type_hints(RunKeys, include_extras=True)
KEYS = {member.encode_name: _declaration(_ANNOTATIONS[member.name]) for member in structs.fields(RunKeys)}
PLACE_AXES = ("backend", "device")
"""These keys may have several values in one run, and are parameters of every case."""
_DURATIONS = [member.encode_name for member in structs.fields(RunKeys) if member.name.endswith("_s")]


def hydra_defaults() -> dict[str, object]:
    return {
        name: f"${{oc.select:suite.{name},{key.default}}}" if key.suite_may_set else key.default
        for name, key in KEYS.items()
    }


def parse_keys(config: Mapping[str, Any]) -> RunKeys:
    values = {name: config.get(name, key.default) for name, key in KEYS.items()}
    for name, value in values.items():
        if isinstance(value, list) and name not in PLACE_AXES:
            raise UsageError(f"{name} takes one value in a run; add -m to run once with each of {value}")
    if values["timer"] not in KEYS["timer"].choices:
        raise unknown("timer", values["timer"], TIMERS)
    for name in _DURATIONS:
        values[name] = parse_duration(name, values[name], zero_allowed=name != "timeout")
    values["backend"], values["device"] = _backends(values["backend"]), _devices(values["device"])
    values["size"] = None if values["size"] is None else str(values["size"])
    return checked_keys(values, RunKeys)


def parse_duration(name: str, value: object, zero_allowed: bool = False) -> float:
    """Returns the seconds in a number of seconds, or in a duration with a unit: 200ms, 5s, 2m, 1h."""
    number, _, unit = re.sub(r"(ms|s|m|h)$", r" \1", str(value).strip()).partition(" ")
    try:
        duration_s = float(number) * _SECONDS_PER_UNIT[unit.strip()]
    except (ValueError, KeyError):
        duration_s = math.nan
    if not (0 < duration_s < math.inf or (zero_allowed and duration_s == 0)):
        raise UsageError(f"{name} takes a positive time such as 5, 200ms or 2m, not {value!r}")
    return duration_s


def checked_keys(values: Mapping[str, Any], shape: type[_Shape], prefix: str = "") -> _Shape:
    try:
        # The check is lax, because a strict one would not take 1e3 for a whole number.
        return validated(values, shape, prefix, strict=False)
    except InvalidField as invalid:
        name, value = invalid.field.encode_name, None if invalid.value is NODEFAULT else invalid.value
        if choices := invalid.choices or (KEYS[name].choices if shape is RunKeys else ()):
            raise unknown(name, value, choices) from None
        raise UsageError(f"{prefix}{name} takes {invalid.wanted}, not {value!r}") from None


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _devices(value: object) -> list[str | None]:
    devices = as_list(value or None)
    for device in devices:
        if device is not None and not re.fullmatch(r"[a-z][\w-]*(:\d+)?", str(device)):
            raise unknown("device", device, ["cpu", "cuda", "cuda:N", "mps"])
    return devices


def _backends(value: object) -> list[str]:
    """The list is empty unless the user asked for backends, since only then is a missing one a skip."""
    names = [] if value is None else as_list(value)
    for name in names:
        if name not in list(backend_targets()):
            raise unknown("backend", name, backend_targets())
    return list(dict.fromkeys(names))
