"""trials.ndjson: a line per trial, appended as the trial ends."""

import dataclasses
import json
import sys
from array import array
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import count
from typing import Any

from benchctl.errors import UsageError
from benchctl.records import Case, Peak, Rss, Trial
from benchctl.storage.nesting import TooDeep, check_nesting

# Only other tools' trials have a statistic.
_FIELDS = [field.name for field in dataclasses.fields(Trial) if field.name not in ("case", "statistic")]
_TIMES = frozenset(name for name in _FIELDS if name.endswith(("_s", "seconds")))
_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(_FIELDS, (str,)),
    **dict.fromkeys(_TIMES, (float, int)),
    **dict.fromkeys(("round", "batch"), (int,)),
    **dict.fromkeys(("metrics", "host_memory", "device_memory", "conditions"), (dict,)),
    **dict.fromkeys(("samples", "rss"), (list,)),
}
_OPENING = '{"suite"'
_LARGEST = 1e100  # Sums and squares of anything smaller stay finite.
_decode = json.JSONDecoder(parse_constant=lambda _: None).decode


class NotJsonLines(UsageError):
    """The journal is not as benchctl wrote it, though it may still hold every trial."""


def trial_line(trial: Trial) -> str:
    record: dict[str, Any] = {"suite": trial.case.suite, "params": trial.case.params}
    record |= {name: getattr(trial, name) for name in _FIELDS}
    # Seven digits are finer than any clock, and halve the journal.
    record["samples"] = [float(f"{sample:.7g}") for sample in trial.samples]
    return json.dumps(record, separators=(",", ":"), allow_nan=False, default=dataclasses.asdict) + "\n"


def trial_from_fields(case: Case, record: Mapping[str, Any]) -> Trial:
    """Fields that this version does not know are passed over."""
    fields: dict[str, Any] = {}
    for name, value in record.items():
        if value is None or name not in _TYPES:
            continue
        if type(value) not in _TYPES[name] or (name in _TIMES and not 0 <= value < _LARGEST):
            raise ValueError(f"{name} is {value!r:.40}")
        fields[name] = sys.intern(value) if type(value) is str else value
    if fields.get("status") not in ("ok", "skipped", "failed"):
        raise ValueError(f"status is {fields.get('status')!r:.40}")
    if fields["status"] == "ok" and "seconds" not in fields:
        raise ValueError("seconds is missing")
    fields["samples"] = _samples(fields.get("samples", []))
    fields["rss"] = tuple([_rss(*map(reading.get, Rss.__slots__)) for reading in fields.get("rss", ())])
    for name in ("host_memory", "device_memory"):
        if name in fields:
            fields[name] = _peak(*map(fields[name].get, Peak.__slots__))
    return Trial(case=case, **fields)


def _samples(values: list[Any]) -> "array[float]":
    try:
        if not values or (min(values) >= 0 and sum(values) < _LARGEST):
            return array("d", values)
    except TypeError:
        pass
    raise ValueError("samples holds something that is not a time")


# Neighbouring trials mostly read the same, and then share one object.
_rss = lru_cache(maxsize=4096)(Rss)


@lru_cache(maxsize=4096, typed=True)
def _peak(size: Any, method: Any, reason: Any) -> Peak:
    if size is not None and (type(size) is not int or abs(size) >= _LARGEST):
        raise ValueError(f"peak_extra_bytes is {size!r:.40}")
    if not isinstance(method, str | None) or not isinstance(reason, str | None):
        raise ValueError("a peak's method or reason is not text")
    return Peak(size, method, reason)


def case_from_record(record: Mapping[str, Any]) -> Case:
    if not isinstance(record["suite"], str) or not isinstance(record["params"], dict):
        raise ValueError("suite or params has the wrong type")
    return Case(record["suite"], record["params"])


def read_trials(
    lines: Iterable[str], source: str, line_numbers: Iterable[int] | None = None
) -> tuple[list[Trial], list[str]]:
    """The trials, and warnings. Only the last line may be unfinished: that is what a kill leaves."""
    trials: list[Trial] = []
    cases: dict[str, Case] = {}
    unfinished = None
    for number, line in zip(line_numbers or count(1), lines, strict=False):
        if unfinished:
            raise NotJsonLines(f"{source} is damaged: line {unfinished} is not JSON")
        if line.isspace():
            continue
        try:
            record = _decode(line)
            check_nesting(line)
        except (TooDeep, RecursionError):
            raise UsageError(f"cannot read line {number} of {source}: {TooDeep()}") from None
        except ValueError:
            if line.endswith("\n") or not line.startswith(_OPENING[: len(line)]) or line.count(_OPENING) > 1:
                raise NotJsonLines(f"{source} is damaged: line {number} is not JSON") from None
            unfinished = number
            continue
        try:
            spelling = repr((record["suite"], record["params"]))
            case = cases.get(spelling) or cases.setdefault(spelling, case_from_record(record))
            trials.append(trial_from_fields(case, record))
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            kind = UsageError if isinstance(record, dict) and "suite" in record else NotJsonLines
            raise kind(f"{source} is damaged: line {number} is not a trial ({cause})") from error
    warnings = [f"{source} is cut off in line {unfinished}, and that trial is lost"] if unfinished else []
    return trials, warnings
