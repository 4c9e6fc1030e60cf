"""Names what differed between two sides, or between the parts of one result, other than the code."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from benchctl.analysis.summary import Summary
from benchctl.common.notices import Kind, Notice
from benchctl.common.records import DeviceKey, Run, value_text

_MACHINE_FACTS = {
    "host": "host",
    "cpu": "CPU",
    "cores": "number of cores",
    "os": "system",
    "python": "Python",
    "tool": "tool",
    "tool_version": "tool's version",
    "tool_build": "tool's build",
}
_SET_BY_SCHEDULERS = "variable CUDA_VISIBLE_DEVICES"
_MOST_LISTED = 4
_METHODS = {
    "timer": "timer",
    "cache": "cache policy",
    "statistic": "statistic",
    "timer_method": "timer's method",
}


def differences(a: Run, b: Run, pairs: Sequence[tuple[Summary, Summary]]) -> list[Notice]:
    found = list(_environment_differences(a.environment, b.environment))
    for summary_a, summary_b in pairs:
        found += _device_differences(device_info(a, summary_a), device_info(b, summary_b))
        for trial_a, trial_b in zip(summary_a.good_trials[:1], summary_b.good_trials[:1], strict=False):
            found += [(what, getattr(trial_a, key), getattr(trial_b, key)) for key, what in _METHODS.items()]
    if any(what == "timer" and in_a != in_b for what, in_a, in_b in found):
        found = [difference for difference in found if difference[0] != _METHODS["timer_method"]]
    return list(
        dict.fromkeys(
            Kind.DIFFERS(what=what, a=value_text(in_a), b=value_text(in_b))
            for what, in_a, in_b in found
            if in_a != in_b and None not in (in_a, in_b)
        )
    )


def differences_within(environments: Sequence[Mapping[str, Any]]) -> str | None:
    """What was not the same for all the jobs of a sweep, or for all the sittings of a resumed run."""
    found: list[tuple[str, Any, Any]] = []
    first_of_device: dict[str, Mapping[str, Any]] = {}
    for environment in environments:
        found += _environment_differences(environments[0], environment)
        found.append(("version of benchctl", environments[0].get("benchctl"), environment.get("benchctl")))
        for info in devices_in(environment):
            first = first_of_device.setdefault(value_text(DeviceKey.of(info)), info)
            found += _device_differences(first, info)
    values: dict[str, dict[str, None]] = {}
    for what, *pair in found:
        if pair[0] != pair[1] and None not in pair and what != _SET_BY_SCHEDULERS:
            values.setdefault(what, {}).update(dict.fromkeys(map(value_text, pair)))
    return "; ".join(f"the {what} differs ({listed(list(seen))})" for what, seen in values.items()) or None


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more


def device_info(run: Run, summary: Summary) -> Mapping[str, Any]:
    key = DeviceKey.of(summary.case.params)
    if key.backend == "cpu" and summary.good_trials and (others := summary.good_trials[0].measured_by):
        key = DeviceKey(*others[0].partition(" on ")[::2])
    return next((info for info in devices_in(run.environment) if DeviceKey.of(info) == key), {})


def devices_in(environment: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    devices = environment.get("devices")
    return map(_mapping, devices if isinstance(devices, list) else ())


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _environment_differences(a: Mapping[str, Any], b: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    for key, what in _MACHINE_FACTS.items():
        yield what, a.get(key), b.get(key)
    for package, version in _mapping(a.get("packages")).items():
        yield f"version of {package}", version, _mapping(b.get("packages")).get(package)
    if "variables" in a and "variables" in b:
        set_a, set_b = _mapping(a["variables"]), _mapping(b["variables"])
        for name in sorted({*set_a, *set_b}):
            yield f"variable {name}", set_a.get(name, "unset"), set_b.get(name, "unset")


def _device_differences(a: Mapping[str, Any], b: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    yield "GPU", a.get("model"), b.get("model")
    yield "number of threads", a.get("threads"), b.get("threads")
    for library, version in _mapping(a.get("libraries")).items():
        yield f"version of {library}", version, _mapping(b.get("libraries")).get(library)
