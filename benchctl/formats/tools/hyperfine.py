"""Reads hyperfine's --export-json.

Before version 2, `memory_usage_byte` is not read, because it is the most that any command so far has used,
and not this command's peak. `user` and `system` are not read either: each is a single mean, and beside every
time it would pass for a figure that many processes agree on.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from benchctl.common.records import Case, Peak, Run, Trial, value_text
from benchctl.formats.tools import importer
from benchctl.formats.tools.importer import ONE_PROCESS, Document, Importer, mapping
from benchctl.spec.validation import Time, validated

_TOOL = "hyperfine"
_Parameters = dict[str, str]


class _Seconds(Struct):
    value: Time
    unit: Literal["second"]


class _Bytes(Struct):
    value: Time
    unit: Literal["byte"]


class _Measurement(Struct):
    time_wall_clock: _Seconds
    exit_code: int | None = 0
    time_cpu: _Seconds | None = None
    memory_peak_resident: _Bytes | None = None


class _Result(Struct):
    command: str
    name: str | None = None
    measurements: list[_Measurement] | None = None
    times: list[Time] | None = None
    exit_codes: list[int | None] | None = None
    median: Any = None
    mean: Any = None
    parameter: Any = None
    parameters: Any = None


def _has_shape(document: Document) -> bool:
    return "command" in importer.first_of(document.get("results"))


def _convert(document: Document, _folder: Path | None) -> Run:
    results = [
        validated(result, _Result, f"result {n}") for n, result in enumerate(document["results"], start=1)
    ]
    commands = [result.name or result.command for result in results]
    parameters = [_parameters(result) for result in results]
    counts = Counter(commands)
    names = [
        _with_parameters(command, params) if counts[command] > 1 else command
        for command, params in zip(commands, parameters, strict=True)
    ]
    cases = importer.cases_named(_TOOL, zip(names, _templates(commands, parameters), parameters, strict=True))
    trials = [trial for case, result in zip(cases, results, strict=True) for trial in _trials(case, result)]
    version = importer.text_of(mapping(document.get("metadata")).get("hyperfine_version"))
    return Run(trials=trials, environment={"tool_version": version})


def _parameters(result: _Result) -> _Parameters:
    old = {} if result.parameter is None else {"parameter": result.parameter}
    return {
        name: value_text(mapping(value).get("value", value))
        for name, value in (mapping(result.parameters) or old).items()
    }


def _with_parameters(command: str, params: _Parameters) -> str:
    listed = ", ".join(f"{name}={value}" for name, value in params.items())
    return f"{command} ({listed})" if listed else command


def _templates(commands: Sequence[str], parameters: Sequence[_Parameters]) -> list[str]:
    """Returns the commands as they were typed, with {N} in place of a parameter's value.

    A value may also occur by accident, as 1 does in `solve-v1 1.txt`. So the commands with the fewest
    occurrences give their templates first, and any other command that fits one of those gets it.
    """
    guesses = [_guess(command, params) for command, params in zip(commands, parameters, strict=True)]
    templates: dict[str, None] = {}
    chosen = list(commands)
    for position in sorted(range(len(commands)), key=lambda position: guesses[position][1]):
        if params := parameters[position]:
            fitting = (known for known in templates if _filled(known, params) == commands[position])
            chosen[position] = next(fitting, guesses[position][0])
            # The list is bounded, because searching it is slow and only commands typed one by one make it
            # long.
            if len(templates) < 100:
                templates[chosen[position]] = None
    return chosen


def _guess(command: str, params: _Parameters) -> tuple[str, int]:
    """Returns a command's template, and how many values it replaces."""
    names = {value: name for name, value in params.items() if value}
    if not names:
        return command, 0
    values = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.subn(rf"(?<!\d)(?:{values})(?!\d)", lambda match: f"{{{names[match[0]]}}}", command)


def _filled(template: str, params: _Parameters) -> str:
    return re.sub(r"\{([^{}]*)\}", lambda match: params.get(match[1], match[0]), template)


def _trials(case: Case, result: _Result) -> Iterator[Trial]:
    """Yields a trial for each time, because hyperfine starts a new process for each."""
    if result.measurements:
        yield from (
            _measured(case, number, measurement) for number, measurement in enumerate(result.measurements)
        )
        return
    if not (times := result.times):
        statistic = "mean" if result.median is None else "median"
        if failed := [code for code in result.exit_codes or () if code != 0]:
            yield importer.failure(case, _exit_reason(failed[0]))
        else:
            seconds = importer.time_of(getattr(result, statistic), case.name)
            yield Trial(case=case, process=ONE_PROCESS, seconds=seconds, statistic=statistic, timer="wall")
        return
    codes = [0] * len(times) if result.exit_codes is None else result.exit_codes
    if len(codes) != len(times):
        raise ValueError(f"{case.name} has {len(times)} times and {len(codes)} exit_codes")
    for number, (seconds, code) in enumerate(zip(times, codes, strict=True)):
        shared: Document = {"round": number, "process": str(number)}
        if code == 0:
            yield Trial(case=case, **shared, seconds=seconds, samples=[seconds], timer="wall")
        else:
            yield importer.failure(case, _exit_reason(code), **shared)


def _measured(case: Case, number: int, measurement: _Measurement) -> Trial:
    shared: Document = {"round": number, "process": str(number)}
    if measurement.exit_code != 0:
        return importer.failure(case, _exit_reason(measurement.exit_code), **shared)
    seconds, peak = measurement.time_wall_clock.value, measurement.memory_peak_resident
    return Trial(
        case=case,
        **shared,
        seconds=seconds,
        samples=[seconds],
        timer="wall",
        metrics={"cpu_seconds": measurement.time_cpu.value} if measurement.time_cpu else {},
        host_memory=Peak(int(peak.value), "the program's peak RSS") if peak else None,
    )


def _exit_reason(code: object) -> str:
    # A shell reports death by signal N as the exit code 128 + N.
    if isinstance(code, int) and 128 < code < 193:
        return f"exit code {code} (signal {code - 128})"
    return "killed by a signal" if code is None else f"exit code {code}"


HYPERFINE = Importer(_TOOL, _has_shape, _convert)
