"""What verdicts go by, and how long `ab` may take to reach them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from benchctl.common.errors import UsageError, unknown
from benchctl.common.records import NAME_AXIS, Case, Metric
from benchctl.spec.keys import parse_duration
from benchctl.spec.selection import selector

DEFAULT_THRESHOLD = 0.02
Thresholds = Callable[[Case], float]


@dataclass(frozen=True, kw_only=True)
class Criteria:
    """These are the flags of `ab` and `compare`, under the same names. Only `ab` sees any outputs."""

    metric: str | None = None
    threshold: float = DEFAULT_THRESHOLD
    case_thresholds: tuple[tuple[str, float], ...] = ()
    """A case whose name matches one of these -k expressions has that threshold."""
    memory_threshold: float | None = None
    fail_on_regression: bool = False
    strict: bool = False
    better: Literal["lower", "higher"] | None = None
    check_outputs: bool = False
    rtol: float | None = None
    atol: float | None = None
    inputs_as_given: bool = False
    ignore: tuple[str, ...] = ()
    rename: tuple[tuple[str, str], ...] = ()

    def with_flags(self, flags: Mapping[str, Any]) -> "Criteria":
        """Returns these criteria, changed by those of `flags` that are criteria and have been given."""
        given = {name: flags[name] for name in CRITERIA if flags.get(name) is not None}
        for name, value in given.items():
            if name.endswith("threshold") and not (isinstance(value, int | float) and 0 <= value < math.inf):
                raise UsageError(f"{name} takes a share, such as 0.02 for 2%, not {value!r}")
            if name in ("rtol", "atol") and not (isinstance(value, int | float) and 0 <= value < math.inf):
                raise UsageError(f"{name} takes a number of at least 0, such as 1e-3, not {value!r}")
        if given.get("better", "lower") not in ("lower", "higher"):
            raise unknown("better", given["better"], ["lower", "higher"])
        if "threshold" in given or "case_thresholds" in given:
            given["case_thresholds"] = tuple(map(tuple, given.get("case_thresholds", ())))
        ignore, rename = given.get("ignore") or self.ignore, given.get("rename") or self.rename
        given["ignore"] = (ignore,) if isinstance(ignore, str) else tuple(ignore)
        given["rename"] = tuple(map(tuple, rename.items() if isinstance(rename, Mapping) else rename))
        return replace(self, **given)

    def threshold_of(self, case: Case) -> float:
        name = str(case.params.get(NAME_AXIS, case.name))
        return next((own for k, own in self.case_thresholds if selector(k)(name)), self.threshold)

    def named_metric(self) -> Metric:
        metric = Metric.named(self.metric or "seconds")
        return replace(metric, better=self.better or metric.better)

    def arguments(self) -> list[str]:
        """Returns the flags that a suggested command needs in order to judge alike."""
        threshold = f"{100 * self.threshold:g}%" if self.threshold != DEFAULT_THRESHOLD else None
        flags = [("--metric", self.metric), ("--threshold", threshold), ("--better", self.better)]
        flags += [("--ignore", axis) for axis in self.ignore]
        return [word for flag, value in flags if value for word in (flag, value)]


CRITERIA = [member.name for member in fields(Criteria)]
CRITERIA_OF_OUTPUTS = ("rtol", "atol", "inputs_as_given")


@dataclass(frozen=True, kw_only=True)
class Timing:
    """With none of these, a case is measured until its verdict is known."""

    budget_s: float | None = None
    max_time_s: float | None = None
    rounds: int | None = None
    """Each case gets this many rounds, and no more."""
    measures_all: bool = False
    """Between revisions, this also measures the cases that the change cannot reach."""


def parse_timing(budget: float | str | None, max_time: float | str | None, measures_all: bool) -> Timing:
    if budget is not None and max_time is not None:
        raise UsageError("--budget measures every case for its time, and --max-time stops early; choose one")
    return Timing(
        budget_s=None if budget is None else parse_duration("--budget", budget),
        max_time_s=None if max_time is None else parse_duration("--max-time", max_time),
        measures_all=measures_all,
    )
