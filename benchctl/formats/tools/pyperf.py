"""pyperf's --output, in its versions 5, 6 and "1.0"."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchctl.formats.tools import importer
from benchctl.formats.tools.importer import Document, Importer, mapping, required, text_of
from benchctl.records import Case, Run, Trial

_TOOL = "pyperf"
_VERSIONS = ("1.0", 6, 5)
_ENVIRONMENT = {
    "perf_version": "tool_version",
    "hostname": "host",
    "platform": "os",
    "cpu_model_name": "cpu",
    "python_version": "python",
    "commit_id": "git_commit",
    "date": "date",
}
_Process = tuple[Document, list[Any]]
"""A run's metadata, with that of its benchmark and its suite, and its values."""


def _has_shape(document: Document) -> bool:
    return "runs" in importer.first_of(document.get("benchmarks"))


def _convert(document: Document, _folder: Path | None) -> Run:
    if document.get("version", _VERSIONS[0]) not in _VERSIONS:
        raise ValueError(f"its version is {document['version']!r:.40}, and benchctl reads 5, 6 and '1.0'")
    benchmarks = [
        _processes(benchmark, mapping(document.get("metadata")), f"benchmark {number}")
        for number, benchmark in enumerate(document["benchmarks"], start=1)
    ]
    names = [
        text_of(runs[0][0].get("name")) or f"benchmark {n}" for n, runs in enumerate(benchmarks, start=1)
    ]
    cases = importer.cases_named(_TOOL, ((name, name, {}) for name in names))
    # The suite's metadata and the version come last, so a cut-off file may have lost its unit.
    may_lack_unit = "version" not in document
    trials = [
        t for case, runs in zip(cases, benchmarks, strict=True) for t in _trials(case, runs, may_lack_unit)
    ]
    metadata = benchmarks[0][0][0]
    environment: Document = {ours: text_of(metadata.get(theirs)) for theirs, ours in _ENVIRONMENT.items()}
    environment["cores"] = (
        metadata.get("cpu_count") if importer.is_number(metadata.get("cpu_count")) else None
    )
    return Run(trials=trials, environment=environment)


def _processes(benchmark: Any, suite_metadata: Document, where: str) -> list[_Process]:
    runs = required(benchmark, "runs", list, where)
    if not runs:
        raise ValueError(f"{where} has no runs")
    shared = suite_metadata | mapping(benchmark.get("metadata") or benchmark.get("common_metadata"))
    processes = []
    for run in runs:
        if not isinstance(run, dict):
            raise ValueError(f"{where} has {run!r:.40} as a run")
        key = "samples" if "samples" in run else "values"
        values = required(run, key, list, f"a run of {where}") if key in run else []  # Calibration has none.
        processes.append((shared | mapping(run.get("metadata")), values))
    return processes


def _trials(case: Case, processes: Sequence[_Process], may_lack_unit: bool) -> Iterator[Trial]:
    """A trial for each value, so that a case's median is that of all values, as in `pyperf stats`."""
    if not any(values for _, values in processes):
        yield Trial(case=case, status="skipped", reason="it was calibrated, and never measured")
    for number, (metadata, values) in enumerate(processes):
        unit = metadata.get("unit", "second")
        if may_lack_unit and "unit" not in metadata and any(type(value) is int for value in values):
            raise ValueError(f"the unit of {case.name} is lost, and its values do not look like seconds")
        for value in values:
            shared: Document = {"case": case, "round": number, "process": str(number)}
            if unit == "second":
                seconds = importer.time_of(value, f"a value of {case.name}")
                yield Trial(**shared, seconds=seconds, samples=[seconds], timer="wall")
            elif importer.is_number(value):
                yield Trial(**shared, metrics={"memory_bytes" if unit == "byte" else "value": value})
            else:
                raise ValueError(f"a value of {case.name} is {value!r:.40}")


PYPERF = Importer(_TOOL, _has_shape, _convert)
