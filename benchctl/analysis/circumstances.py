"""Names what differed between two sides, other than the code."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from benchctl.analysis.summary import Summary
from benchctl.records import Run, value_text

_MACHINE_FACTS = {
    "cpu": "CPU",
    "cores": "number of cores",
    "os": "system",
    "python": "Python",
    "tool": "tool",
}
_METHODS = {
    "timer": "timer",
    "cache": "cache policy",
    "statistic": "statistic",
    "timer_method": "timer's method",
}


def differences(a: Run, b: Run, pairs: Sequence[tuple[Summary, Summary]]) -> list[str]:
    found = list(_environment_differences(a.environment, b.environment))
    for summary_a, summary_b in pairs:
        found += _device_differences(device_facts(a, summary_a), device_facts(b, summary_b))
        for trial_a, trial_b in zip(summary_a.good_trials[:1], summary_b.good_trials[:1], strict=False):
            found += [(what, getattr(trial_a, key), getattr(trial_b, key)) for key, what in _METHODS.items()]
    if any(what == "timer" and in_a != in_b for what, in_a, in_b in found):
        found = [difference for difference in found if difference[0] != _METHODS["timer_method"]]
    return list(
        dict.fromkeys(
            f"the {what} differs: {value_text(in_a)} in A, {value_text(in_b)} in B"
            for what, in_a, in_b in found
            if in_a != in_b and None not in (in_a, in_b)
        )
    )


def device_facts(run: Run, summary: Summary) -> Mapping[str, Any]:
    params, devices = summary.case.params, run.environment.get("devices")
    for facts in map(_mapping, devices if isinstance(devices, list) else ()):
        if (facts.get("backend"), facts.get("device")) == (params.get("backend"), params.get("device")):
            return facts
    return {}


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _environment_differences(a: Mapping[str, Any], b: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    for key, what in _MACHINE_FACTS.items():
        yield what, a.get(key), b.get(key)
    if "variables" in a and "variables" in b:
        set_a, set_b = _mapping(a["variables"]), _mapping(b["variables"])
        for name in sorted({*set_a, *set_b}):
            yield f"variable {name}", set_a.get(name, "unset"), set_b.get(name, "unset")


def _device_differences(a: Mapping[str, Any], b: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    yield "GPU", a.get("model"), b.get("model")
    yield "number of threads", a.get("threads"), b.get("threads")
    for library, version in _mapping(a.get("libraries")).items():
        yield f"version of {library}", version, _mapping(b.get("libraries")).get(library)
