"""Names what differed between two sides, or between the parts of one result, other than the code."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from benchctl.analysis.notices import merged
from benchctl.analysis.summary import Summary
from benchctl.common.notices import Kind, Notice
from benchctl.common.records import DeviceKey, Run, value_text

_Fact = tuple[str, Any, Any]
"""A fact holds the name of a circumstance, and its value in each of the two things that are compared."""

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
# A scheduler gives each job of a sweep its own value of this, so a difference in it means nothing.
_SET_BY_SCHEDULERS = "variable CUDA_VISIBLE_DEVICES"
# A longer list would hide the rest of its sentence.
_MAX_LISTED = 4
_METHODS = {
    "timer": "timer",
    "cache": "cache policy",
    "statistic": "statistic",
    "timer_method": "timer's method",
}


def differences(a: Run, b: Run, pairs: Sequence[tuple[Summary, Summary]]) -> list[Notice]:
    """Returns a warning for each circumstance that both sides state, and that differs between them."""
    facts: list[tuple[_Fact, list[str]]] = [
        (fact, []) for fact in _environment_facts(a.environment, b.environment)
    ]
    for summary_a, summary_b in pairs:
        facts += [(fact, [summary_b.case.name]) for fact in _case_facts(a, b, summary_a, summary_b)]
    # Two timers always have two methods, so a warning about the method would only repeat the other.
    timers_differ = any(what == "timer" and in_a != in_b for (what, in_a, in_b), _ in facts)
    return merged(
        Kind.DIFFERS(cases, what=what, a=value_text(in_a), b=value_text(in_b))
        for (what, in_a, in_b), cases in facts
        if in_a != in_b
        and None not in (in_a, in_b)
        and not (timers_differ and what == _METHODS["timer_method"])
    )


def _case_facts(a: Run, b: Run, summary_a: Summary, summary_b: Summary) -> Iterator[_Fact]:
    yield from _device_facts(device_info(a, summary_a), device_info(b, summary_b))
    if summary_a.good_trials and summary_b.good_trials:
        for field, what in _METHODS.items():
            yield what, getattr(summary_a.good_trials[0], field), getattr(summary_b.good_trials[0], field)


def differences_within(environments: Sequence[Mapping[str, Any]]) -> str | None:
    """Describes what differed between the jobs of a sweep, or between the sittings of a resumed run."""
    facts: list[_Fact] = []
    first_of_device: dict[str, Mapping[str, Any]] = {}
    for environment in environments:
        facts += _environment_facts(environments[0], environment)
        facts.append(("version of benchctl", environments[0].get("benchctl"), environment.get("benchctl")))
        for info in devices_in(environment):
            first = first_of_device.setdefault(value_text(DeviceKey.of(info)), info)
            facts += _device_facts(first, info)
    values: dict[str, dict[str, None]] = {}
    for what, *pair in facts:
        if pair[0] != pair[1] and None not in pair and what != _SET_BY_SCHEDULERS:
            values.setdefault(what, {}).update(dict.fromkeys(map(value_text, pair)))
    return "; ".join(f"the {what} differs ({listed(list(seen))})" for what, seen in values.items()) or None


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + more


def device_info(run: Run, summary: Summary) -> Mapping[str, Any]:
    """Returns what the run recorded about the device on which the case was measured."""
    key = DeviceKey.of(summary.case.params)
    if key.backend == "cpu" and summary.good_trials and (others := summary.good_trials[0].measured_by):
        key = DeviceKey(*others[0].partition(" on ")[::2])
    return next((info for info in devices_in(run.environment) if DeviceKey.of(info) == key), {})


def devices_in(environment: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    devices = environment.get("devices")
    return map(_mapping, devices if isinstance(devices, list) else ())


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _environment_facts(a: Mapping[str, Any], b: Mapping[str, Any]) -> Iterator[_Fact]:
    for key, what in _MACHINE_FACTS.items():
        yield what, a.get(key), b.get(key)
    for package, version in _mapping(a.get("packages")).items():
        yield f"version of {package}", version, _mapping(b.get("packages")).get(package)
    if "variables" in a and "variables" in b:
        set_a, set_b = _mapping(a["variables"]), _mapping(b["variables"])
        for name in sorted({*set_a, *set_b}):
            yield f"variable {name}", set_a.get(name, "unset"), set_b.get(name, "unset")


def _device_facts(a: Mapping[str, Any], b: Mapping[str, Any]) -> Iterator[_Fact]:
    yield "GPU", a.get("model"), b.get("model")
    yield "number of threads", a.get("threads"), b.get("threads")
    for library, version in _mapping(a.get("libraries")).items():
        yield f"version of {library}", version, _mapping(b.get("libraries")).get(library)
