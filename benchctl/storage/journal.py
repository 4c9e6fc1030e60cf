"""trials.ndjson: a line per trial, appended as the trial ends."""

import dataclasses
import json
import math
from array import array
from collections.abc import Iterable, Mapping
from typing import Any

from benchctl.errors import UsageError
from benchctl.records import Case, Peak, Rss, Trial

_FIELDS = [field.name for field in dataclasses.fields(Trial) if field.name != "case"]
_NUMBER = (int, float)
# Every other field is text.
_TYPES: dict[str, tuple[type, ...]] = {
    **{name: _NUMBER for name in _FIELDS if name.endswith(("_s", "seconds"))},
    **dict.fromkeys(("round", "batch"), (int,)),
    **dict.fromkeys(("metrics", "host_memory", "device_memory", "conditions"), (dict,)),
    **dict.fromkeys(("samples", "rss"), (list,)),
}


def trial_line(trial: Trial) -> str:
    record: dict[str, Any] = {"suite": trial.case.suite, "params": trial.case.params}
    record |= {name: getattr(trial, name) for name in _FIELDS}
    # Seven digits are finer than any clock, and halve the journal.
    record["samples"] = [float(f"{sample:.7g}") for sample in trial.samples]
    return json.dumps(record, separators=(",", ":"), allow_nan=False, default=dataclasses.asdict) + "\n"


def trial_from_fields(case: Case, record: Mapping[str, Any]) -> Trial:
    """Fields that this version does not know are passed over."""
    fields = {name: record[name] for name in _FIELDS if record.get(name) is not None}
    for name, value in fields.items():
        if type(value) not in _TYPES.get(name, (str,)):
            raise ValueError(f"{name} is {value!r:.40}")
    if fields.get("status") not in ("ok", "skipped", "failed"):
        raise ValueError(f"status is {fields.get('status')!r:.40}")
    if fields["status"] == "ok" and not 0 <= fields.get("seconds", -1) < math.inf:
        raise ValueError(f"seconds is {fields.get('seconds')}")
    fields["samples"] = array("d", fields.get("samples", ()))
    fields["rss"] = tuple(_build(Rss, reading) for reading in fields.get("rss", ()))
    for name in ("host_memory", "device_memory"):
        if name in fields:
            fields[name] = peak = _build(Peak, fields[name])
            if not isinstance(peak.peak_extra_bytes, int | None):
                raise ValueError(f"peak_extra_bytes is {peak.peak_extra_bytes!r:.40}")
    return Trial(case=case, **fields)


def _build(kind: Any, record: Mapping[str, Any]) -> Any:
    return kind(*map(record.get, kind.__slots__))


def case_from_record(record: Mapping[str, Any]) -> Case:
    if not isinstance(record["suite"], str) or not isinstance(record["params"], dict):
        raise ValueError("suite or params has the wrong type")
    return Case(record["suite"], record["params"])


def read_trials(lines: Iterable[str], source: str) -> tuple[list[Trial], list[str]]:
    """The trials, and warnings. Only the last line may be unfinished: that is what a kill leaves."""
    trials: list[Trial] = []
    cases: dict[Case, Case] = {}
    unfinished = None
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        if unfinished:
            raise UsageError(f"{source} is damaged: line {unfinished} is not JSON")
        try:
            record = json.loads(line, parse_constant=lambda _: None)
        except (ValueError, RecursionError):
            unfinished = number
            continue
        try:
            case = case_from_record(record)
            trials.append(trial_from_fields(cases.setdefault(case, case), record))
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise UsageError(f"{source} is damaged: line {number} is not a trial ({cause})") from error
    warnings = [f"{source} is cut off in line {unfinished}, and that trial is lost"] if unfinished else []
    return trials, warnings
