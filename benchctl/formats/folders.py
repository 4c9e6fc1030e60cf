"""Reads benchctl's own results: a run's folder, a sweep's folder, or a journal by itself."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchctl.analysis.circumstances import differences_within, listed
from benchctl.errors import UsageError
from benchctl.formats.files import open_saved, read_journal
from benchctl.records import Case, Run, value_key
from benchctl.storage.folder import FORMAT_VERSION, JOURNAL, MANIFEST, SWEEP_MANIFEST
from benchctl.storage.journal import case_from_record

# Whatever these keys vary is in a case's identity already, or says nothing about it.
_NOT_SWEPT_AXES = ("suite", "suite.grid", "backend", "device", "out")


@dataclass(frozen=True)
class _Job:
    run: Run
    environments: Sequence[Mapping[str, Any]] = ()
    """Its first, and one for each time that it was resumed."""
    sources: Mapping[str, Any] = field(default_factory=dict)


def own_file(folder: Path, name: str) -> Path | None:
    """As written, or as `gzip -r` leaves it."""
    return next(filter(Path.exists, (folder / name, folder / f"{name}.gz")), None)


def read_folder(folder: Path) -> Run:
    if own_file(folder, JOURNAL) or own_file(folder, MANIFEST):
        job = _read_job(folder)
        return _with_circumstances(job.run, [job], folder)
    jobs = [path for path in folder.iterdir() if path.name.isdecimal() and own_file(path, JOURNAL)]
    if jobs:
        return _read_sweep(folder, sorted(jobs, key=lambda path: int(path.name)))
    if own_file(folder, SWEEP_MANIFEST):
        raise UsageError(f"{folder} is a sweep in which no job has started")
    inner = sorted(
        str(path.parent) for mark in (JOURNAL, SWEEP_MANIFEST) for path in folder.glob(f"*/{mark}")
    )
    hint = f"; choose from: {', '.join(inner)}" if inner else f": it has no {JOURNAL}"
    raise UsageError(f"{folder} is not a result folder{hint}")


def planned_cases(folder: Path) -> list[Case]:
    """A quick look that leaves the journal unread. Whatever is not a sound result has no cases."""
    try:
        paths = [*folder.glob(MANIFEST), *folder.glob(f"[0-9]*/{MANIFEST}")]
        return [case for path in paths for case in _cases_in(_read_manifest(path, {"cases": list}), path)]
    except (UsageError, OSError):
        return []


def _cases_in(manifest: dict[str, Any], path: Path) -> list[Case]:
    try:
        return [case_from_record(record) for record in manifest["cases"]]
    except (ValueError, TypeError, KeyError) as error:
        raise UsageError(f"{path} is damaged: its cases are not readable") from error


def _read_job(folder: Path) -> _Job:
    journal, manifest_path = own_file(folder, JOURNAL) or folder / JOURNAL, own_file(folder, MANIFEST)
    if not manifest_path:
        run = read_journal(journal)
        warning = f"{folder} has no {MANIFEST}, so its environment is unknown and it may be incomplete"
        return _Job(replace(run, warnings=[*run.warnings, warning]))
    types = {"complete": bool, "config": dict, "environment": dict, "overrides": list, "cases": list}
    manifest = _read_manifest(manifest_path, types)
    cases = _cases_in(manifest, manifest_path)
    run = read_journal(journal)
    short = _cases_short_of_trials(run, cases, manifest["config"])
    complete = manifest["complete"] and run.complete and not short
    incomplete = f"the run in {folder} is incomplete: it holds {len(run.trials)} finished trials"
    if short:
        incomplete += f", and {short} of its {len(cases)} cases lack some or all of theirs"
    run = replace(
        run,
        cases=cases,
        config=manifest["config"],
        overrides=[str(override) for override in manifest["overrides"]],
        environment=manifest["environment"],
        seed=manifest.get("seed"),
        complete=complete,
        warnings=[*run.warnings, *([] if complete else [incomplete])],
    )
    resumed, sources = manifest.get("resumed"), manifest.get("sources")
    later = (
        [e.get("environment") for e in resumed if isinstance(e, dict)] if isinstance(resumed, list) else []
    )
    environments = [found for found in (run.environment, *later) if isinstance(found, dict)]
    return _Job(run, environments, sources if isinstance(sources, dict) else {})


def _with_circumstances(run: Run, jobs: Sequence[_Job], folder: Path) -> Run:
    """One table must not hide that its figures come from different machines, or from different code."""
    environments, warnings = [found for job in jobs for found in job.environments], list(run.warnings)
    if differing := differences_within(environments):
        warnings.append(f"within {folder}, {differing}; a difference in time may come from that")
    digests: dict[str, set[str]] = {}
    for name, digest in (item for job in jobs for item in job.sources.items()):
        digests.setdefault(name, set()).add(str(digest))
    if changed := [name for name, found in digests.items() if len(found) > 1]:
        warnings.append(f"the jobs in {folder} ran different code: {listed(changed)} changed between them")
    hosts = sorted({str(found["host"]) for found in environments if found.get("host")})
    environment = {**run.environment, "host": ", ".join(hosts)} if len(hosts) > 1 else run.environment
    return replace(run, environment=environment, warnings=warnings, sources=jobs[0].sources)


def _cases_short_of_trials(run: Run, cases: Sequence[Case], config: dict[str, Any]) -> int:
    """Whole lines may be missing, as from a copy that broke off."""
    found, repeats = run.by_case(), config.get("repeats")
    if not isinstance(repeats, int):
        return 0
    return sum(
        case not in found or (len(found[case]) < repeats and found[case][-1].status != "skipped")
        for case in cases
    )


def _read_manifest(path: Path, types: dict[str, Any]) -> dict[str, Any]:
    saved = open_saved(path)
    whole = [piece.text for piece in saved.pieces if piece.state == "whole"]
    ours = [text for text in whole if '"format_version"' in text]
    if not ours:
        saved.refuse_damage()
    if not whole:
        raise UsageError(f"{path} is damaged: it is {'cut off, and ' if saved.is_cut_off else ''}not JSON")
    manifest = json.loads((ours or whole)[0], parse_constant=lambda _: None)
    version = manifest.get("format_version") if isinstance(manifest, dict) else None
    if not isinstance(version, int):
        raise UsageError(f"{path} is not benchctl's: it has no format_version")
    if version > FORMAT_VERSION:
        raise UsageError(
            f"{path} has format version {version}, and this benchctl reads up to {FORMAT_VERSION}; upgrade it"
        )
    for key, kind in types.items():
        if not isinstance(manifest.get(key), kind):
            raise UsageError(f"{path} is damaged: {key} is missing or has the wrong type")
    return dict(manifest)


def _read_sweep(folder: Path, job_folders: Sequence[Path]) -> Run:
    read = [_read_job(job) for job in job_folders]
    jobs = [job.run for job in read]
    planned = None
    if manifest_path := own_file(folder, SWEEP_MANIFEST):
        planned = _read_manifest(manifest_path, {"jobs": int | None}).get("jobs")
    warnings = [warning for job in jobs for warning in job.warnings]
    if lacks_jobs := len(jobs) < (planned or 0):
        warnings.append(f"the sweep in {folder} is incomplete: it holds {len(jobs)} of {planned} jobs")
    swept = _swept_keys(jobs)
    jobs = [_with_params(job, {key: _config_value(job, key) for key in swept}) for job in jobs]
    devices = {value_key(found): found for job in jobs for found in _devices(job)}
    merged = Run(
        trials=[trial for job in jobs for trial in job.trials],
        cases=list(dict.fromkeys(case for job in jobs for case in job.cases)),
        config=jobs[0].config,
        overrides=[override for override in jobs[0].overrides if all(override in j.overrides for j in jobs)],
        environment={**jobs[0].environment, "devices": list(devices.values())},
        complete=not lacks_jobs and all(job.complete for job in jobs),
        warnings=warnings,
    )
    return _with_circumstances(merged, read, folder)


def _devices(job: Run) -> list[Any]:
    devices = job.environment.get("devices")
    return devices if isinstance(devices, list) else []


def _swept_keys(jobs: Sequence[Run]) -> list[str]:
    keys = dict.fromkeys(text.partition("=")[0].lstrip("+~") for job in jobs for text in job.overrides)
    return [
        key
        for key in keys
        if key not in _NOT_SWEPT_AXES
        and not key.startswith("suite.grid.")
        and len({value_key(_config_value(job, key)) for job in jobs}) > 1
    ]


def _config_value(job: Run, dotted_key: str) -> Any:
    value: Any = job.config
    for key in dotted_key.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _with_params(job: Run, swept: dict[str, Any]) -> Run:
    def widened(case: Case) -> Case:
        # A grid may have an axis of its own called size or seed.
        extra = {f"run.{key}" if key in case.params else key: value for key, value in swept.items()}
        return Case(case.suite, {**case.params, **extra})

    cases = {case: widened(case) for case in (*job.cases, *job.by_case())}
    trials = [replace(trial, case=cases[trial.case]) for trial in job.trials]
    return replace(job, trials=trials, cases=list(cases.values()))
