"""Holds what the importers share: an adapter to the Format protocol, and access to optional fields."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from benchctl.common.notices import Kind, Notice
from benchctl.common.records import LARGEST, NAME_AXIS, Case, Run, Trial, point_key
from benchctl.spec.validation import Time, is_valid, validated

Document = dict[str, Any]

# This is the process of every trial from a tool that measures in a single process.
ONE_PROCESS = "1"


@dataclass(frozen=True)
class Importer:
    tool: str
    has_shape: Callable[[Document], bool]
    convert: Callable[[Document, Path | None], Run]
    """`convert` also gets the file's folder, if that is known, because some tools keep data beside the file.
    """

    @property
    def file_name(self) -> str:
        return f"{self.tool}.json"

    def write(self, run: Run) -> str:
        raise ValueError(f"{self.tool}'s format is read, and never written")

    def recognise(self, text: str) -> bool:
        return self.has_shape(_document(text))

    def read(self, text: str) -> Run:
        return self.read_beside(text, None)

    def read_beside(self, text: str, folder: Path | None) -> Run:
        try:
            run = self.convert(_document(text), folder)
        finally:
            _document.cache_clear()
        return completed(run, self.tool)


def completed(run: Run, tool: str) -> Run:
    """Adds what every imported run needs: the tool's name, a default metric, and warnings of its limits."""
    known = {key: value for key, value in run.environment.items() if value not in (None, "", [])}
    notices = [*run.notices, *_limits_of(run, tool)]
    return replace(run, environment={"tool": tool, **known}, notices=notices, metric=_only_metric(run))


def _only_metric(run: Run) -> str | None:
    """Returns the metric to go by in a file that holds no time at all."""
    if any(trial.seconds is not None for trial in run.trials):
        return None
    return next((name for trial in run.trials for name in trial.metrics), None)


# The last document is cached, because every importer looks at the same text in turn.
@lru_cache(maxsize=1)
def _document(text: str) -> Document:
    try:
        return mapping(json.loads(text, parse_float=_finite_or_nan, parse_constant=_finite_or_nan))
    except ValueError:
        return {}


def _finite_or_nan(text: str) -> float:
    value = float(text)
    return value if math.isfinite(value) else math.nan


def _limits_of(run: Run, tool: str) -> list[Notice]:
    """Returns warnings about the conclusions that the file's data cannot support."""
    by_case = run.by_case()
    affected: dict[Kind, list[str]] = {
        kind: [] for kind in (Kind.ONLY_SUMMARY, Kind.ONE_PROCESS, Kind.NOT_TIME, Kind.ZERO_TIME)
    }
    other_metrics: list[str] = []
    measured_count = 0
    for case, trials in by_case.items():
        good = [trial for trial in trials if trial.status == "ok"]
        if not good:
            continue
        measured_count += 1
        if len({trial.process for trial in good}) == 1:
            is_summary = good[0].seconds is not None and not good[0].samples
            affected[Kind.ONLY_SUMMARY if is_summary else Kind.ONE_PROCESS].append(case.name)
        if good[0].seconds is None:
            affected[Kind.NOT_TIME].append(case.name)
            other_metrics += list(good[0].metrics)[:1]
        if sum(trial.seconds == 0 for trial in good) > len(good) / 2:
            affected[Kind.ZERO_TIME].append(case.name)
    return [
        kind(
            names,
            tool=tool,
            metrics=" and ".join(dict.fromkeys(other_metrics)),
            which="each case" if len(names) == measured_count else f"{len(names)} of {len(by_case)} cases",
        )
        for kind, names in affected.items()
        if names
    ]


def cases_named(tool: str, entries: Iterable[tuple[str, str, Mapping[str, Any]]]) -> list[Case]:
    """Returns a distinct case for each entry: a full name, a name without parameters, and the parameters."""
    cases: list[Case] = []
    seen: Counter[str] = Counter()
    for title, family, params in entries:
        axes = {f"param.{axis}" if axis == NAME_AXIS else axis: value for axis, value in params.items()}
        while seen[title]:
            seen[title] += 1
            axes["copy"] = seen[title]
            title = f"{title} #{seen[title]}"
        seen[title] = 1
        cases.append(Case(tool, {NAME_AXIS: family, **axes}, title))
    points = Counter(point_key(case.params) for case in cases)
    return [
        replace(case, params={**case.params, NAME_AXIS: case.name})
        if points[point_key(case.params)] > 1
        else case
        for case in cases
    ]


def mapping(value: object) -> Document:
    """Returns `value` if it is an object, and an empty one otherwise, since a file may leave it out."""
    return value if isinstance(value, dict) else {}


def first_of(value: object) -> Document:
    return mapping(value[0]) if isinstance(value, list) and value else {}


def text_of(value: object) -> str | None:
    return str(value) if isinstance(value, str | int) else None


def is_number(value: Any) -> bool:
    """Tells whether `value` is a number small enough that its sums and squares stay finite."""
    return type(value) in (int, float) and abs(value) < LARGEST


class _Timed(Struct):
    time: Time


def time_of(value: object, where: str) -> float:
    return validated({"time": value}, _Timed, where).time


def times_or_nothing(values: Any) -> Sequence[float]:
    """Returns the samples, or none if they are damaged, since the summary beside them still serves."""
    return list(map(float, values)) if is_valid(values, list[Time]) else ()


def numbers_in(record: object, without: Iterable[str] = ()) -> Document:
    left_out = set(without)
    return {key: value for key, value in mapping(record).items() if is_number(value) and key not in left_out}


def number_or_text(text: str) -> int | float | str:
    """Returns a number only if it would be spelt the same, so that version 1.10 is not taken for 1.1."""
    if re.fullmatch(r"-?\d{1,30}(\.\d{1,30})?(e[-+]\d\d)?", text, re.ASCII):
        value = int(text) if text.lstrip("-").isdigit() else float(text)
        return value if repr(value) == text else text
    return text


def failure(case: Case, reason: str, **fields: Any) -> Trial:
    return Trial(case=case, status="failed", reason=reason, **fields)
