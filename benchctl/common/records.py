"""Defines the frozen data that the rest of benchctl passes around."""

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

LARGEST = 1e100
"""Numbers from a file must be smaller than this, so that their sums and squares stay finite."""
WORK_METRICS = ("bytes", "flops")
DEFAULT_NUMBER_TYPE = "float32"
"""Operations count as being of this type, unless the call's output has another floating-point type."""
NAME_AXIS = "benchmark"
"""This axis holds the name of another tool's case without its parameters, so --ignore can name it."""


def value_text(value: object) -> str:
    """Returns a parameter's value as one would type it in an override."""
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), sort_keys=True, ensure_ascii=False)


def value_key(value: object) -> str:
    """Returns a key that is equal for values that mean the same. 1 and 1.0 do; 1, True and "1" do not."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, sort_keys=True)


def point_key(point: Mapping[str, object]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted((axis, value_key(value)) for axis, value in point.items()))


class DeviceKey(NamedTuple):
    backend: str
    device: str

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> DeviceKey:
        """Returns the key in a case's parameters, or in the description of a device."""
        return cls(fields.get("backend", ""), fields.get("device", ""))


class RatedWork(NamedTuple):
    """A rate of work is held against the ceiling of its own device and type of numbers."""

    device: DeviceKey
    number_type: str


@dataclass(frozen=True)
class Metric:
    name: str
    unit: Unit = ""
    scale: float = 1.0
    """A value times the scale is in `unit`, so a metric in milliseconds has a scale of 1e-3."""
    better: Literal["lower", "higher"] = "lower"

    @classmethod
    def named(cls, name: str) -> Metric:
        """Infers the unit and the direction from the name's last words, since nothing else states them."""
        words = "_" + "_".join(_WORD.findall(name.replace("/", " per "))).lower()
        kinds = (kind for kind in _ENDINGS if words.endswith(f"_{kind.name}"))
        return next((replace(kind, name=name) for kind in kinds), cls(name))


# A word ends at any other character, and where a capital follows a small letter, as in `itemsPerSecond`.
_WORD = re.compile(r"[A-Z]*[a-z]+|[A-Z]+")
_RATES: dict[str, Unit] = {"bytes_per": "B/s", "flops_per": "FLOP/s", "per": "/s"}
_HIGHER_IS_BETTER = ("throughput", "bandwidth", "speedup", "fps", "qps", "rps", "tps", "iops", "mbps", "gbps")
_ENDINGS = [
    *(
        Metric(f"{amount}_{time}", unit, better="higher")
        for amount, unit in _RATES.items()
        for time in ("s", "sec", "second")
    ),
    # A rate for another span of time has no unit here, but must not be taken for a time in that span.
    *(Metric(f"per_{time}", better="higher") for time in ("ns", "us", "ms", "min", "minute", "hour")),
    *(Metric(ending, better="higher") for ending in _HIGHER_IS_BETTER),
    *(Metric(ending, "s", 1e-9) for ending in ("ns", "nanoseconds")),
    *(Metric(ending, "s", 1e-6) for ending in ("us", "microseconds")),
    *(Metric(ending, "s", 1e-3) for ending in ("ms", "milliseconds")),
    Metric("seconds", "s"),
    Metric("bytes", "B"),
]


@dataclass(frozen=True, eq=False)
class Case:
    """A case is one point of a suite's grid. `params` includes `backend` and `device`."""

    suite: str
    params: Mapping[str, Any]
    title: str | None = None
    """The title is the name that another tool gave the case. It replaces the name made of the parameters."""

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
    """A peak is the most memory that one call held beyond what was in use before it, if that is known."""

    peak_extra_bytes: int | None
    method: str | None = None
    reason: str | None = None
    first_call_bytes: int | None = None
    later_call_bytes: int | None = None
    """This is the highest peak among the calls that followed."""
    growth_bytes: float | None = None
    """This is the memory that each call leaves behind."""
    resolution_bytes: int | None = None
    """A figure below the resolution shows only that the true value is below it too."""


@dataclass(frozen=True, slots=True)
class Turns:
    """This records how a trial was interleaved, and why the interference check objected, if it did."""

    length: TurnLength
    alone_s: float | None = None
    in_turns_s: float | None = None
    failure: str | None = None
    position: int | None = None
    """The position is the number of partners that were set up before this trial."""


@dataclass(frozen=True, slots=True)
class Rss:
    """This holds the resident bytes around `samples` consecutive samples that all had the same readings."""

    samples: int
    before: int | None
    after: int | None
    peak_before: int | None
    peak_after: int | None


@dataclass(frozen=True, slots=True)
class OutputError:
    """These are an output's largest differences from the reference's. None means that no number says it."""

    absolute: float | None = None
    relative: float | None = None


@dataclass(frozen=True, slots=True)
class Reach:
    """This says how a change between revisions may reach a case. trial.schema.json explains each kind."""

    kind: Literal["none", "call", "path", "import", "module", "file", "beside", "unknown"]
    names: tuple[str, ...] = ()
    """These are the functions or files that have changed, or for `unknown` the reason why it is."""


Frame = tuple[str, str | None]
"""A frame is a function's name and file, or a kernel's name and None."""


@dataclass(frozen=True, slots=True)
class Stack:
    """A stack holds the time that a call spends in its last frame, when reached through the others."""

    stack: tuple[Frame, ...]
    seconds: float
    count: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    """A trial is one measurement of one case. trial.schema.json explains each field; None means unknown."""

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
    """This names what another tool's `seconds` is, such as `mean`, if not the median of `samples`."""
    timer: str | None = None
    timer_method: str | None = None
    timer_note: str | None = None
    cache: str | None = None
    batch: int | None = None
    samples: Sequence[float] = ()
    wall_seconds: float | None = None
    first_call_seconds: float | None = None
    call_seconds: float | None = None
    core_wait_seconds: float | None = None
    """A call waited this long for a core on average, which is not in `samples`. None means that it is."""
    long_lived: bool | None = None
    """A long-lived process timed 1,000 calls or a second's worth, so it can have met a rare cost."""
    timeout_s: float | None = None
    """A trial that failed by taking too long has the limit here."""
    metrics: Mapping[str, Any] = field(default_factory=dict)
    number_type: str | None = None
    """This is the floating-point type of the output, if the metrics count `flops`."""
    rss: Sequence[Rss] = ()
    host_memory: Peak | None = None
    device_memory: Peak | None = None
    conditions: Mapping[str, Any] = field(default_factory=dict)
    metric: str | None = None
    """This names the metric that replaces `seconds`, as for asv's track_ benchmarks."""
    measured_by: Sequence[str] | None = None
    turns: Turns | None = None
    outputs: Literal["equal", "different", "unknown"] | None = None
    outputs_reason: str | None = None
    error: OutputError | None = None
    checked_calls: int | None = None
    """So many of this side's timed calls had been held against the reference when this trial ended."""
    alpha_share: float | None = None
    """This share of the 5% chance of error is left for an interval that ends here. None means all of it."""
    reach: Reach | None = None
    """A case that the change cannot reach has one skipped trial on each side, whose reach is `none`."""
    jobs: int | None = None
    """This many jobs were measuring side by side. None means that the trial had the machine to itself."""
    profile: Sequence[Stack] | None = None
    native_profile: Sequence[Stack] | None = None
    """Each of these is one compiled function, whose time `profile` counts for the Python that called it."""
    native_profile_reason: str | None = None
    notices: Sequence[Notice] | None = None
    """The worker adds a notice when it sees that the time may not be that of the work."""

    @property
    def peak(self) -> Peak | None:
        """Returns the device's peak on a GPU, and the host's otherwise."""
        return self.device_memory or self.host_memory

    @property
    def rated_work(self) -> RatedWork | None:
        if not any(name in self.metrics for name in WORK_METRICS):
            return None
        return RatedWork(DeviceKey.of(self.case.params), self.number_type or DEFAULT_NUMBER_TYPE)


@dataclass(frozen=True)
class Shard:
    """A shard is one of the parts in which an experiment is measured. They are counted from 1."""

    index: int
    count: int
    case_count: int = 0
    """The whole experiment has this many cases."""
    fingerprint: str = ""
    """All shards of one experiment have the same."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """A run holds trials in the order in which they ran, and what is known of their circumstances."""

    trials: Sequence[Trial]
    cases: Sequence[Case] = ()
    """The planned cases are in the grid's order, which tables follow. A format may leave them out."""
    config: Mapping[str, Any] = field(default_factory=dict)
    overrides: Sequence[str] = ()
    environment: Mapping[str, Any] = field(default_factory=dict)
    seed: int | None = None
    started: str | None = None
    """The run began at this time, in ISO 8601."""
    complete: bool = True
    warnings: Sequence[str] = ()
    """A format's `read` puts its own sentences here. Reading a file moves them into `notices`."""
    notices: Sequence[Notice] = ()
    metric: str | None = None
    """This metric is used when the user names none, for a file that does not hold `seconds`."""
    failed_cases: Collection[Case] = ()
    """`good_part` records here the cases that had a failed trial, because it drops those trials."""
    experiment: Mapping[str, Any] = field(default_factory=dict)
    """This is the `ExperimentSpec` as it was stored. Only benchctl's own results have one."""
    label: str | None = None
    """The label says what set this run apart as a side of `ab`."""
    own_failures: Collection[str] | None = None
    """These benchmarks are absent, fail or skip at this side's revision by its own benchmark files too.

    None means that the side ran its own files, so that every failure is its own.
    """
    profiles: Sequence[Trial] = ()
    """The profiled trials are kept apart, because the profiler distorts their times."""
    shard: Shard | None = None

    def in_memory(self) -> Run:
        """Returns the run with all samples loaded, so that it outlives the folder of a large journal."""
        return replace(self, trials=[replace(trial, samples=tuple(trial.samples)) for trial in self.trials])

    def good_part(self) -> Run:
        """Returns the run with only its good trials, which is what a suite's document holds."""
        failed = {trial.case for trial in self.trials if trial.status == "failed"}
        good = [trial for trial in self.trials if trial.status == "ok"]
        return replace(self, trials=good, failed_cases=failed.union(self.failed_cases))

    def by_case(self) -> dict[Case, list[Trial]]:
        """Returns the trials of each case that has any."""
        grouped: dict[Case, list[Trial]] = {case: [] for case in self.cases}
        # Cases are looked up by identity first, because most trials share a Case and hashing one is slow.
        by_object: dict[int, list[Trial]] = {}
        for trial in self.trials:
            if id(trial.case) not in by_object:
                by_object[id(trial.case)] = grouped.setdefault(trial.case, [])
            by_object[id(trial.case)].append(trial)
        return {case: trials for case, trials in grouped.items() if trials}
