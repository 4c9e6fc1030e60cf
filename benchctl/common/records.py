"""The frozen data that the rest of benchctl passes around."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from benchctl.common.notices import Notice

Status = Literal["ok", "skipped", "failed"]
TurnLength = Literal["short", "long", "whole"]
Unit = Literal["s", "B", "B/s", "FLOP/s", "/s", ""]

WORK_METRICS = ("bytes", "flops")
NAME_AXIS = "benchmark"
"""In another tool's case, the name without the parameters. As an axis, --ignore and --baseline reach it."""


def value_text(value: object) -> str:
    """A parameter's value as one would type it in an override."""
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), sort_keys=True, ensure_ascii=False)


def value_key(value: object) -> str:
    """Equal for values that mean the same point. 1 and 1.0 do; 1, True and "1" do not."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, sort_keys=True)


def shared_ends(names: Collection[str]) -> tuple[str, str]:
    """The whole words with which all names begin and end. Each keeps at least one of its own."""
    split = [re.findall(r"[^\W_]+|.", name, re.DOTALL) for name in set(names)]
    room = min(map(len, split)) - 1

    def shared(position: int) -> bool:
        return len({words[position] for words in split}) == 1

    start = next((n for n in range(room) if not shared(n)), max(room, 0))
    end = next((n for n in range(room - start) if not shared(-1 - n)), max(room - start, 0))
    return "".join(split[0][:start]), "".join(split[0][len(split[0]) - end :])


def point_key(point: Mapping[str, object]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted((axis, value_key(value)) for axis, value in point.items()))


class DeviceKey(NamedTuple):
    backend: str
    device: str

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> DeviceKey:
        """Of a case's parameters, or of what is known of a device."""
        return cls(fields.get("backend", ""), fields.get("device", ""))


@dataclass(frozen=True)
class Metric:
    name: str
    unit: Unit = ""
    scale: float = 1.0
    """How many of the unit a value of 1 is."""
    better: Literal["lower", "higher"] = "lower"

    @classmethod
    def named(cls, name: str) -> Metric:
        """Workloads and other tools give only a name, so its ending tells the rest."""
        return next((replace(kind, name=name) for kind in _ENDINGS if name.endswith(kind.name)), cls(name))


_RATES: dict[str, Unit] = {"bytes": "B/s", "flops": "FLOP/s", "": "/s"}
_ENDINGS = [
    *(
        Metric(f"{amount}_per_{time}", unit, better="higher")
        for amount, unit in _RATES.items()
        for time in ("s", "sec", "second")
    ),
    *(Metric(ending, better="higher") for ending in ("throughput", "fps", "qps", "rps", "gbps", "speedup")),
    *(Metric(ending, "s", 1e-9) for ending in ("_ns", "nanoseconds")),
    *(Metric(ending, "s", 1e-6) for ending in ("_us", "microseconds")),
    *(Metric(ending, "s", 1e-3) for ending in ("_ms", "milliseconds")),
    Metric("seconds", "s"),
    Metric("bytes", "B"),
]


@dataclass(frozen=True, eq=False)
class Case:
    """One point of a suite's grid. `params` includes `backend` and `device`."""

    suite: str
    params: Mapping[str, Any]
    title: str | None = None
    """The name that another tool gave it, which then stands in for the one made of the above."""

    @property
    def name(self) -> str:
        if self.title is not None:
            return self.title
        listed = ",".join(f"{axis}={value_text(v)}" for axis, v in self.params.items() if v is not None)
        return f"{self.suite}[{listed}]" if listed else self.suite

    @cached_property
    def _key(self) -> object:
        return self.suite, point_key(self.params), self.title

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Case) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


@dataclass(frozen=True, slots=True)
class Peak:
    """The most memory that one call held beyond what was in use before it, or why that is unknown."""

    peak_extra_bytes: int | None
    method: str | None = None
    reason: str | None = None
    first_call_bytes: int | None = None
    later_call_bytes: int | None = None
    """The highest peak among the calls that followed."""
    growth_bytes: float | None = None
    """What each call leaves behind."""
    resolution_bytes: int | None = None
    """A figure below this says only that it is below this."""


@dataclass(frozen=True, slots=True)
class Turns:
    """How a trial shared the machine with its partners, and why, if it could not take turns."""

    length: TurnLength
    alone_s: float | None = None
    in_turns_s: float | None = None
    failure: str | None = None
    position: int | None = None
    """How many partners were set up before it."""


@dataclass(frozen=True, slots=True)
class Rss:
    """Bytes resident around each of `samples` consecutive samples, which all read the same."""

    samples: int
    before: int | None
    after: int | None
    peak_before: int | None
    peak_after: int | None


Frame = tuple[str, str | None]
"""A function's name and file, or a kernel's name."""


@dataclass(frozen=True, slots=True)
class Stack:
    """What a call spends in the last of these frames, when it is reached through the others."""

    stack: tuple[Frame, ...]
    seconds: float
    count: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    """One measurement of one case. trial.schema.json explains each field; what is unknown is None."""

    case: Case
    round: int = 0
    status: Status = "ok"
    reason: str | None = None
    traceback: str | None = None
    process: str | None = None
    pair: str | None = None
    started_s: float | None = None
    duration_s: float | None = None
    seconds: float | None = None
    statistic: str | None = None
    """What another tool's `seconds` is, such as `mean`, where that is not the median of `samples`."""
    timer: str | None = None
    timer_method: str | None = None
    timer_note: str | None = None
    cache: str | None = None
    batch: int | None = None
    samples: Sequence[float] = ()
    wall_seconds: float | None = None
    first_call_seconds: float | None = None
    call_seconds: float | None = None
    metrics: Mapping[str, Any] = field(default_factory=dict)
    rss: Sequence[Rss] = ()
    host_memory: Peak | None = None
    device_memory: Peak | None = None
    conditions: Mapping[str, Any] = field(default_factory=dict)
    metric: str | None = None
    """The one to go by in place of `seconds`, as for asv's track_ benchmarks."""
    measured_by: Sequence[str] | None = None
    turns: Turns | None = None
    outputs: Literal["equal", "different", "unknown"] | None = None
    outputs_reason: str | None = None
    alpha_share: float | None = None
    """Of the 5% chance of a miss, what is left for an interval that ends with this trial. None for all."""
    profile: Sequence[Stack] | None = None
    notices: Sequence[Notice] | None = None
    """The worker adds a notice when it sees that the time may not be that of the work."""

    @property
    def peak(self) -> Peak | None:
        """The device's on a GPU, and the host's otherwise."""
        return self.device_memory or self.host_memory

    @property
    def gives_rates(self) -> bool:
        return any(name in self.metrics for name in WORK_METRICS)


@dataclass(frozen=True, kw_only=True)
class Run:
    """Trials in the order in which they ran, and what is known of their circumstances."""

    trials: Sequence[Trial]
    cases: Sequence[Case] = ()
    """The planned cases in the grid's order, which tables follow. May be left empty."""
    config: Mapping[str, Any] = field(default_factory=dict)
    overrides: Sequence[str] = ()
    environment: Mapping[str, Any] = field(default_factory=dict)
    seed: int | None = None
    complete: bool = True
    warnings: Sequence[str] = ()
    """A format's `read` puts its own sentences here. Reading a file moves them into `notices`."""
    notices: Sequence[Notice] = ()
    metric: str | None = None
    """The figure to go by when the user names none, for a file that does not hold `seconds`."""
    failed_cases: Collection[Case] = ()
    """After `good_part`, the cases that had a failed trial."""
    experiment: Mapping[str, Any] = field(default_factory=dict)
    """This is the `ExperimentSpec` as it was stored. Only benchctl's own results have one."""
    label: str | None = None
    """What set it apart as a side of `ab`."""
    profiles: Sequence[Trial] = ()
    """Those that were profiled. Their times count for nothing."""

    def in_memory(self) -> Run:
        """A large journal's samples stay on disk, and its folder may be about to go."""
        return replace(self, trials=[replace(trial, samples=tuple(trial.samples)) for trial in self.trials])

    def good_part(self) -> Run:
        """The run as a suite's document sees it."""
        failed = {trial.case for trial in self.trials if trial.status == "failed"}
        good = [trial for trial in self.trials if trial.status == "ok"]
        return replace(self, trials=good, failed_cases=failed.union(self.failed_cases))

    def by_case(self) -> dict[Case, list[Trial]]:
        """The trials of each case that has any."""
        grouped: dict[Case, list[Trial]] = {case: [] for case in self.cases}
        by_object: dict[int, list[Trial]] = {}  # Trials mostly share their Case, and hashing it is slow.
        for trial in self.trials:
            if id(trial.case) not in by_object:
                by_object[id(trial.case)] = grouped.setdefault(trial.case, [])
            by_object[id(trial.case)].append(trial)
        return {case: trials for case, trials in grouped.items() if trials}
