"""Reads pyperf's --output, in its versions 5, 6 and "1.0"."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from benchctl.common.records import Case, Run, Trial
from benchctl.formats.tools import importer
from benchctl.formats.tools.importer import Document, Importer, mapping, text_of
from benchctl.spec.validation import validated

_TOOL = "pyperf"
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
"""A process holds a run's metadata, merged with that of its benchmark and its suite, and the run's values."""


class _File(Struct):
    version: Literal["1.0", 6, 5] = "1.0"


class _Run(Struct):
    """A run is one process. A calibration run has no values, and version 5 calls the values samples."""

    values: list[Any] = []
    samples: list[Any] = []
    metadata: Any = None


class _Benchmark(Struct):
    runs: Annotated[list[_Run], Meta(min_length=1)]
    metadata: Any = None
    common_metadata: Any = None


def _has_shape(document: Document) -> bool:
    return "runs" in importer.first_of(document.get("benchmarks"))


def _convert(document: Document, _folder: Path | None) -> Run:
    validated(document, _File, "it")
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
    environment: Document = {name: text_of(metadata.get(key)) for key, name in _ENVIRONMENT.items()}
    environment["cores"] = (
        metadata.get("cpu_count") if importer.is_number(metadata.get("cpu_count")) else None
    )
    return Run(trials=trials, environment=environment)


def _processes(record: object, suite_metadata: Document, where: str) -> list[_Process]:
    benchmark = validated(record, _Benchmark, where)
    shared = suite_metadata | mapping(benchmark.metadata or benchmark.common_metadata)
    return [(shared | mapping(run.metadata), run.samples or run.values) for run in benchmark.runs]


def _trials(case: Case, processes: Sequence[_Process], may_lack_unit: bool) -> Iterator[Trial]:
    """Yields a trial for each value, so that a case's median is that of all values, as in `pyperf stats`."""
    if not any(values for _, values in processes):
        yield Trial(case=case, status="skipped", reason="it was calibrated, and never measured")
    for number, (metadata, values) in enumerate(processes):
        unit = metadata.get("unit", "second")
        if may_lack_unit and "unit" not in metadata and any(type(value) is int for value in values):
            raise ValueError(f"the unit of {case.name} is lost, and its values do not look like seconds")
        for value in values:
            shared: Document = {"case": case, "round": number, "process": str(number)}
            if unit == "second":
                seconds = importer.time_of(value, case.name)
                yield Trial(**shared, seconds=seconds, samples=[seconds], timer="wall")
            elif importer.is_number(value):
                yield Trial(**shared, metrics={"memory_bytes" if unit == "byte" else "value": value})
            else:
                raise ValueError(f"a value of {case.name} is {value!r:.40}")


PYPERF = Importer(_TOOL, _has_shape, _convert)
