"""Writes and reads trials.ndjson, which gets a line for each trial as the trial ends."""

import dataclasses
import json
from array import array
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from operator import attrgetter
from pathlib import Path
from typing import Any, get_type_hints

import msgspec

from benchctl.common import limits
from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind, Notice
from benchctl.common.records import LARGEST, Case, Peak, Rss, Status, Trial
from benchctl.spec.validation import Time, validated
from benchctl.storage.nesting import TooDeep, check_nesting
from benchctl.storage.samples import Samples, StoredSamples

# A line spells out its case as suite and params. It has no statistic, which only other tools' trials have.
_FIELDS = [field.name for field in dataclasses.fields(Trial) if field.name not in ("case", "statistic")]
# Most trials have no value for these, so a line leaves them out instead of spelling out a null.
_RARE_FIELDS = (
    "number_type",
    *("core_wait_seconds", "long_lived", "timeout_s", "error", "checked_calls", "reach", "jobs"),
    *("native_profile", "native_profile_reason"),
)
_SIZES = [field.name for field in dataclasses.fields(Peak) if field.name.endswith("_bytes")]
_OPENING = b'{"suite"'


def _line_type(samples_type: object) -> Any:
    """Returns the msgspec type of a line. msgspec checks fields as it parses, in a third of json's time."""
    types = get_type_hints(Trial) | {
        name: Time | None for name in _FIELDS if name.endswith(("_s", "seconds"))
    }
    types |= {"samples": samples_type, "rss": tuple[Rss, ...], "metrics": dict, "conditions": dict}
    defaults = {"round": 0, "samples": (), "rss": (), "metrics": {}, "conditions": {}}
    optional = [(name, types[name], defaults.get(name)) for name in _FIELDS if name != "status"]
    return msgspec.defstruct("Line", [("suite", str), ("params", dict), ("status", Status), *optional])


_Line = _line_type(Samples)
_whole_lines, _lines_but_samples = msgspec.json.Decoder(_Line), msgspec.json.Decoder(_line_type(msgspec.Raw))
_get_fields = attrgetter(*_FIELDS)
# A draft has Trial's slots but is not frozen, and becomes a Trial once it is filled. A frozen __init__ is
# five times as slow, and would take a third of the time that reading does.
_Draft = dataclasses.make_dataclass("Draft", ["case", "statistic", *_FIELDS], slots=True)


class NotJsonLines(UsageError):
    """The journal is not as benchctl wrote it, though it may still hold every trial."""


def trial_line(trial: Trial) -> str:
    record: dict[str, Any] = {"suite": trial.case.suite, "params": trial.case.params}
    record |= {name: getattr(trial, name) for name in _FIELDS}
    for name in _RARE_FIELDS:
        if record[name] is None:
            del record[name]
    # Seven digits are finer than any clock, and halve the journal.
    record["samples"] = [float(f"{sample:.7g}") for sample in trial.samples]
    return json.dumps(record, separators=(",", ":"), allow_nan=False, default=dataclasses.asdict) + "\n"


def trial_from_fields(case: Case, record: Mapping[str, Any]) -> Trial:
    """Builds a trial from a record, and ignores the fields that this version does not know."""
    line = _checked({**record, "suite": case.suite, "params": {}})
    return _trial(case, line, array("d", line.samples))


def read_trials(
    lines: Iterable[bytes | str],
    source: str,
    line_numbers: Iterable[int] | None = None,
    left_in: Path | None = None,
) -> tuple[list[Trial], list[Notice]]:
    """Returns the trials and the notices. Only the last line may be unfinished, since a kill leaves that.

    If `left_in` names the file that `lines` are from, the samples stay there until something asks for them.
    """
    trials: list[Trial] = []
    cases: dict[bytes, Case] = {}
    decoder, end = _lines_but_samples if left_in else _whole_lines, 0
    for number, raw_line in zip(line_numbers or count(1), lines, strict=False):
        text = raw_line.encode() if isinstance(raw_line, str) else raw_line
        end += len(text)
        if text.isspace():
            continue
        try:
            line, case_key = _parsed(text, decoder)
            case = cases.get(case_key) or cases.setdefault(case_key, Case(line.suite, line.params))
            if left_in and isinstance(line.samples, msgspec.Raw):
                trials.append(_trial(case, line, StoredSamples(left_in, end - len(text), number)))
            else:
                trials.append(_trial(case, line, array("d", line.samples)))
        except (TooDeep, RecursionError):
            raise UsageError(f"cannot read line {number} of {source}: {TooDeep()}") from None
        except (json.JSONDecodeError, UnicodeError):
            if text.endswith(b"\n") or not text.startswith(_OPENING[: len(text)]) or text.count(_OPENING) > 1:
                raise NotJsonLines(f"{source} is damaged: line {number} is not JSON") from None
            if len(text) >= limits.FILE_BYTES:
                raise UsageError(f"line {number} of {source} is longer than the limit on a file") from None
            return trials, [Kind.LAST_TRIAL_LOST(path=source, line=number)]
        except (ValueError, NotJsonLines) as error:
            kind = NotJsonLines if isinstance(error, NotJsonLines) else UsageError
            raise kind(f"{source} is damaged: line {number} is not a trial ({error})") from error
    return trials, []


def _parsed(text: bytes, decoder: msgspec.json.Decoder[Any]) -> tuple[Any, bytes]:
    """Returns the parsed line, and a key under which lines with the same case share one Case object."""
    try:
        line = decoder.decode(text)
    # msgspec refuses NaN and half of a surrogate pair, which json accepts. A real fault is raised again here.
    except (msgspec.DecodeError, UnicodeError):
        record = json.loads(text.decode(), parse_constant=lambda _: None)
        check_nesting(text.decode())
        if not isinstance(record, dict) or "suite" not in record:
            raise NotJsonLines("suite is missing") from None
        line = _checked(record)
        return line, ascii((line.suite, line.params)).encode()
    # Only these fields can be nested deeply, and checking them is much quicker than checking the line.
    check_nesting(msgspec.json.encode((line.params, line.metrics, line.conditions)).decode())
    return line, msgspec.json.encode((line.suite, line.params))


def _checked(record: Mapping[str, Any]) -> Any:
    return validated({name: value for name, value in record.items() if value is not None}, _Line, "it")


def _trial(case: Case, line: Any, samples: Sequence[float]) -> Trial:
    if line.status == "ok" and line.seconds is None:
        raise ValueError("seconds is missing")
    for peak in filter(None, (line.host_memory, line.device_memory)):
        for name in _SIZES:
            if not -LARGEST < (getattr(peak, name) or 0) < LARGEST:
                raise ValueError(f"{name} is {getattr(peak, name)!r:.40}")
    line.samples = samples
    trial: Trial = _Draft(case, None, *_get_fields(line))
    trial.__class__ = Trial
    return trial
