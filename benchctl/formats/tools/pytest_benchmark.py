"""Reads pytest-benchmark's --benchmark-json, --benchmark-save and --benchmark-autosave."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from benchctl.common.notices import Kind
from benchctl.common.records import Case, Run, Trial
from benchctl.formats.tools import importer
from benchctl.formats.tools.importer import ONE_PROCESS, Document, Importer, mapping, text_of
from benchctl.spec.validation import Time, validated

_TOOL = "pytest-benchmark"
# A longer parameter is the test's input more than a label, so the test's id names the case instead.
_MAX_PARAMETER_CHARACTERS = 40


class _Named(Struct):
    fullname: str


class _Stats(Struct):
    median: Time
    rounds: Any = None
    data: Any = None


def _has_shape(document: Document) -> bool:
    has_rows = isinstance(document.get("benchmarks"), list)
    return has_rows and (
        "machine_info" in document or {"stats", "fullname"} <= {*importer.first_of(document["benchmarks"])}
    )


def _convert(document: Document, _folder: Path | None) -> Run:
    rows = document["benchmarks"]
    cases = importer.cases_named(_TOOL, (_entry(row, number) for number, row in enumerate(rows, start=1)))
    trials = [_trial(case, row) for case, row in zip(cases, rows, strict=True)]
    notices = [
        Kind.DAMAGED_SAMPLES([trial.case.name], case=trial.case.name)
        for trial, row in zip(trials, rows, strict=True)
        if row["stats"].get("data") and not trial.samples
    ]
    return Run(trials=trials, environment=_environment(document), notices=notices)


def _entry(row: Any, number: int) -> tuple[str, str, Document]:
    name = validated(row, _Named, f"benchmark {number}").fullname
    params, test_id = mapping(row.get("params")), text_of(row.get("param"))
    family = name.removesuffix(f"[{test_id}]")
    if not params or not all(map(_is_plain, params.values())):
        params = {} if family == name else {"id": test_id}
    return name, family, params


def _is_plain(value: object) -> bool:
    """Tells whether a parameter can identify a case.

    An object cannot, because it is saved as its repr, whose address differs in every run.
    """
    if isinstance(value, str):
        return len(value) <= _MAX_PARAMETER_CHARACTERS and not value.startswith("UNSERIALIZABLE[")
    return value is None or isinstance(value, bool) or importer.is_number(value)


def _trial(case: Case, row: Document) -> Trial:
    stats = validated(row.get("stats"), _Stats, case.name)
    samples = importer.times_or_nothing(stats.data)
    clock = text_of(mapping(row.get("options")).get("timer"))
    return Trial(
        case=case,
        process=ONE_PROCESS,
        seconds=stats.median,
        statistic="median",
        timer="cpu" if clock in ("process_time", "thread_time") else "wall",
        timer_method=clock,
        samples=samples if len(samples) == stats.rounds else (),
        metrics=importer.numbers_in(row.get("extra_info"), without=case.params),
    )


def _environment(document: Document) -> Document:
    machine = mapping(document.get("machine_info"))
    cpu, commit = mapping(machine.get("cpu")), text_of(mapping(document.get("commit_info")).get("id"))

    def joined(*keys: str) -> str:
        return " ".join(filter(None, (text_of(machine.get(key)) for key in keys)))

    # hz_actual is left out, because it is the clock at that moment and would differ in every run.
    return {
        "tool_version": text_of(document.get("version")),
        "host": text_of(machine.get("node")),
        "os": joined("system", "release", "machine"),
        "cpu": text_of(cpu.get("brand_raw") or cpu.get("brand")),
        "cores": cpu.get("count") if importer.is_number(cpu.get("count")) else None,
        "python": joined("python_implementation", "python_version"),
        "git_commit": None if commit in ("unversioned", "unknown") else commit,
        "date": text_of(document.get("datetime")),
    }


PYTEST_BENCHMARK = Importer(_TOOL, _has_shape, _convert)
