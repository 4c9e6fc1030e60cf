"""Reads Google Benchmark's --benchmark_out and --benchmark_format=json, from 2016 on."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from benchctl.common.harness_output.google import figures_of
from benchctl.common.notices import Kind
from benchctl.common.records import Case, Run, Trial
from benchctl.formats.tools import importer
from benchctl.formats.tools.importer import ONE_PROCESS, Document, Importer, text_of
from benchctl.spec.validation import Time, validated

_TOOL = "Google Benchmark"
_OLD_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv)", re.DOTALL)
_SETTINGS = ("min_time", "min_warmup_time", "iterations", "repeats")


class _Named(Struct):
    name: str


class _Timed(Struct):
    time_unit: Literal["ns", "us", "ms", "s"]
    real_time: Time


def _has_shape(document: Document) -> bool:
    has_rows = isinstance(document.get("benchmarks"), list)
    return has_rows and ("context" in document or "real_time" in importer.first_of(document["benchmarks"]))


def _convert(document: Document, _folder: Path | None) -> Run:
    rows = list(_named_rows(document["benchmarks"]))
    names = list(dict.fromkeys(name for name, _, _ in rows))
    cases = dict(zip(names, importer.cases_named(_TOOL, map(_entry, names)), strict=True))
    trials = [_trial(cases[name], row, None) for name, aggregate, row in rows if aggregate is None]
    repeated = {trial.case for trial in trials if trial.status == "ok"}
    summaries = {(name, aggregate): row for name, aggregate, row in rows if aggregate}
    for name, case in cases.items():
        statistic = next(
            (aggregate for aggregate in ("median", "mean") if (name, aggregate) in summaries), None
        )
        if statistic and case not in repeated:
            trials.append(_trial(case, summaries[name, statistic], statistic))
    context = importer.mapping(document.get("context"))
    # mhz_per_cpu is left out, because it is the clock at that moment, and reads 24 on an M1.
    environment = {
        "host": text_of(context.get("host_name")),
        "cores": context.get("num_cpus") if importer.is_number(context.get("num_cpus")) else None,
        "date": text_of(context.get("date")),
        "executable": text_of(context.get("executable")),
        "tool_version": text_of(context.get("library_version")),
        "tool_build": text_of(context.get("library_build_type")),
    }
    notices = [Kind.FREQUENCY_SCALING()] if context.get("cpu_scaling_enabled") else []
    return Run(trials=trials, cases=list(cases.values()), environment=environment, notices=notices)


def _named_rows(rows: Sequence[Any]) -> Iterator[tuple[str, str | None, Document]]:
    """Yields each row with its case's name, and the aggregate that it holds, if any."""
    names = [validated(row, _Named, f"row {number}").name for number, row in enumerate(rows, start=1)]
    known = set(names)
    for name, row in zip(names, rows, strict=True):
        if "real_time" not in row and row.keys() & {"big_o", "rms", "real_coefficient"}:
            continue
        if "run_type" in row:
            aggregate = str(row.get("aggregate_name")) if row["run_type"] == "aggregate" else None
            yield text_of(row.get("run_name")) or name, aggregate, row
        # In old files only a suffix marks an aggregate. A benchmark may itself be called BM_mean, but
        # aggregates never come without a standard deviation unless the repetitions are there too.
        elif (old := _OLD_AGGREGATE.fullmatch(name)) and _has_aggregates(old[1], known):
            yield old[1], old[2], row
        else:
            yield name, None, row


def _has_aggregates(name: str, known: set[str]) -> bool:
    return f"{name}_mean" in known and (f"{name}_stddev" in known or name in known)


def _entry(name: str) -> tuple[str, str, Document]:
    """`BM_sort/1024/threads:2` has the parameters arg1=1024 and threads=2."""
    family, *parts = name.split("/")
    params: Document = {}
    for part in parts:
        axis, colon, text = part.partition(":")
        if isinstance(value := importer.number_or_text(part), int):
            params[f"arg{len(params) + 1}"] = value
        elif colon and axis not in _SETTINGS and isinstance(value := importer.number_or_text(text), int):
            params[axis] = value
        else:
            family += f"/{part}"
    return name, family, params


def _trial(case: Case, row: Document, statistic: str | None) -> Trial:
    if row.get("error_occurred"):
        return importer.failure(case, text_of(row.get("error_message")) or "an error occurred")
    if row.get("skipped"):
        return Trial(
            case=case, status="skipped", reason=text_of(row.get("skip_message")) or "no reason given"
        )
    if isinstance(row.get("real_time"), float) and math.isnan(row["real_time"]):
        return importer.failure(case, "its time is not a finite number")
    validated(row, _Timed, case.name)
    seconds, metrics = figures_of(row)
    return Trial(
        case=case,
        round=row["repetition_index"] if type(row.get("repetition_index")) is int else 0,
        process=ONE_PROCESS,
        seconds=seconds,
        statistic=statistic or "mean",
        timer="manual" if "manual_time" in case.name.split("/") else "wall",
        samples=() if statistic else [seconds],
        metrics=importer.numbers_in(metrics),
    )


GOOGLE_BENCHMARK = Importer(_TOOL, _has_shape, _convert)
