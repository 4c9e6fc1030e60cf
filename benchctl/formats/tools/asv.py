"""Reads airspeed velocity's results/MACHINE/COMMIT-ENV.json, in its versions 1 and 2."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from benchctl.common import limits
from benchctl.common.errors import UsageError
from benchctl.common.records import Case, Run, Trial
from benchctl.formats.text import read_text
from benchctl.formats.tools import importer
from benchctl.formats.tools.importer import ONE_PROCESS, Document, Importer, mapping, text_of
from benchctl.spec.validation import validated

_TOOL = "asv"
_UNIT_OF_PREFIX = {"time": "seconds", "timeraw": "seconds", "mem": "bytes", "peakmem": "bytes"}


class _File(Struct):
    results: dict[str, Any]
    version: Literal[1, 2] = 2
    result_columns: list[str] | None = None
    benchmark_version: Any = None


class _Axes(Struct):
    params: list[list[Any]] | None = None


def _has_shape(document: Document) -> bool:
    return isinstance(document.get("results"), dict) and "commit_hash" in document


def _convert(document: Document, folder: Path | None) -> Run:
    file = validated(document, _File, "it")
    rows = {name: _row(file, name) for name in file.results}
    limits.check_case_count(sum(math.prod(map(len, row["params"])) for row in rows.values()), "it")
    index = _benchmark_index(folder)
    trials = [trial for name, row in rows.items() for trial in _trials(name, row, mapping(index.get(name)))]
    return Run(trials=trials, environment=_environment(document))


def _row(file: _File, name: str) -> Document:
    """Returns a result by column.

    Version 2 stores a list without its trailing nulls, and version 1 stores a dict or a bare value.
    """
    stored = file.results[name]
    if isinstance(stored, list) != (file.result_columns is not None):
        raise ValueError(f"the result of {name} does not fit result_columns, which say what a row holds")
    if file.result_columns is not None:
        row = dict(zip(file.result_columns, stored, strict=False))
    else:
        version = mapping(file.benchmark_version).get(name)
        row = {"version": version, **(stored if isinstance(stored, dict) else {"result": stored})}
        row["statistic"] = "median" if row.get("stats") else "unnamed statistic"
    return {**row, "params": [list(map(str, values)) for values in validated(row, _Axes, name).params or ()]}


def _benchmark_index(folder: Path | None) -> Document:
    """Reads benchmarks.json, which lies beside the machines' folders and alone has units and axis names."""
    if folder is None:
        return {}
    for path in (folder / "benchmarks.json", folder.resolve().parent / "benchmarks.json"):
        try:
            if path.is_file():
                return mapping(json.loads(read_text(path).content))
        except (UsageError, ValueError, RecursionError):
            continue
    return {}


def _trials(name: str, row: Document, description: Document) -> Iterator[Trial]:
    points = list(product(*row["params"]))
    results, samples = row.get("result"), row.get("samples")
    if not isinstance(results, list):  # One null stands for a failure at every point.
        results = [results] * (len(points) if results is None else 1)
    if len(results) != len(points):
        raise ValueError(f"{name} has {len(results)} results for {len(points)} combinations of parameters")
    if not isinstance(samples, list) or len(samples) != len(points):
        samples = [None] * len(points)
    axes = _axes(description, len(row["params"]))
    entries = (
        (
            f"{name}({', '.join(point)})" if point else name,
            name,
            dict(zip(axes, map(_value, point), strict=True)),
        )
        for point in points
    )
    unit = text_of(description.get("unit")) or _unit_by_name(name)
    for case, result, case_samples in zip(
        importer.cases_named(_TOOL, entries), results, samples, strict=True
    ):
        yield _trial(case, result, case_samples, unit, row)


def _axes(description: Document, count: int) -> Sequence[str]:
    names = description.get("param_names")
    if isinstance(names, list) and len(names) == len(set(map(str, names))) == count:
        return [str(name) for name in names]
    return [f"param{number + 1}" for number in range(count)]


def _value(representation: str) -> Any:
    """Unwraps the repr of a plain number or string. It evaluates nothing, because the file is not trusted."""
    quoted = re.fullmatch(r"u?'([^'\\]*)'", representation)
    return quoted[1] if quoted else importer.number_or_text(representation)


def _unit_by_name(name: str) -> str | None:
    prefix = re.match(r"[a-z]+(?=_)|PeakMem|[A-Z][a-z]+", name.rpartition(".")[2])
    return _UNIT_OF_PREFIX.get(prefix[0].lower()) if prefix else None


def _trial(case: Case, result: Any, samples: object, unit: str | None, row: Document) -> Trial:
    version = text_of(row.get("version"))
    shared: Document = {"process": ONE_PROCESS, "conditions": {"version": version} if version else {}}
    if result is None:
        return importer.failure(case, "asv recorded a failure, without its cause", **shared)
    if isinstance(result, float) and math.isnan(result):
        return Trial(case=case, status="skipped", reason="asv recorded no reason", **shared)
    if unit != "seconds":
        if not importer.is_number(result):
            return Trial(case=case, status="skipped", reason="its result is not a number", **shared)
        return Trial(case=case, metrics={"memory_bytes" if unit == "bytes" else "value": result}, **shared)
    return Trial(
        case=case,
        seconds=importer.time_of(result, case.name),
        statistic=row.get("statistic", "median"),
        samples=importer.times_or_nothing(samples),
        **shared,
    )


def _environment(document: Document) -> Document:
    machine, date_ms = mapping(document.get("params")), document.get("date")
    cores = importer.number_or_text(text_of(machine.get("num_cpu")) or "")
    has_date = isinstance(date_ms, int) and 0 <= date_ms < 1e14
    return {
        "host": text_of(machine.get("machine")),
        "os": text_of(machine.get("os")),
        "cpu": text_of(machine.get("cpu")),
        "cores": cores,
        "python": text_of(document.get("python")),
        "git_commit": text_of(document.get("commit_hash")),
        "commit_date": datetime.fromtimestamp(document["date"] // 1000, UTC).isoformat()
        if has_date
        else None,
    }


ASV = Importer(_TOOL, _has_shape, _convert)
