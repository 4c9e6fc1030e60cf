"""Reads benchctl's own folders: a run's, a sweep's, or that of several sides."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar

from benchctl.analysis.environment_diff import devices_in, differences_within, listed
from benchctl.common import limits
from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind
from benchctl.common.records import Case, Run, Shard, Trial, value_key
from benchctl.formats.files import open_saved, read_journal
from benchctl.spec.experiment import side_names
from benchctl.spec.overrides import parsed
from benchctl.spec.stored import decode_side
from benchctl.spec.targets import first_read
from benchctl.storage.folder import HISTORY, JOURNAL, MANIFEST, PROFILES, SWEEP_MANIFEST
from benchctl.storage.history import History
from benchctl.storage.manifests import RunManifest, SweepManifest, parse_manifest
from benchctl.storage.nesting import check_nesting

# Whatever these keys vary is in a case's identity already, or says nothing about it.
_NOT_SWEPT_AXES = ("suite", "suite.grid", "backend", "device", "out")
_Shape = TypeVar("_Shape")


@dataclass(frozen=True)
class _Job:
    run: Run
    environments: Sequence[Mapping[str, Any]] = ()
    """A job has an environment for its start, and one for each time that it was resumed."""
    sources: Mapping[str, str] = field(default_factory=dict)


def stored_file(folder: Path, name: str) -> Path | None:
    """Returns the file as it was written, or as `gzip -r` leaves it."""
    return next(filter(Path.exists, (folder / name, folder / f"{name}.gz")), None)


def read_folder(folder: Path) -> Run:
    if stored_file(folder, JOURNAL) or stored_file(folder, MANIFEST):
        job = _read_job(folder)
        return _with_circumstances(job.run, [job], folder)
    jobs = [path for path in folder.iterdir() if path.name.isdecimal() and stored_file(path, JOURNAL)]
    if jobs:
        return _read_sweep(folder, sorted(jobs, key=lambda path: int(path.name)))
    if stored_file(folder, SWEEP_MANIFEST):
        raise UsageError(f"{folder} is a sweep in which no job has started")
    if stored_file(folder, HISTORY):
        raise UsageError(f"{folder} is a history, which only show and report read, and by itself")
    if sides := side_folders(folder):
        return side_by_side({side.name: read_folder(side) for side in sides})
    inner = sorted(
        str(path.parent) for mark in (JOURNAL, SWEEP_MANIFEST) for path in folder.glob(f"*/{mark}")
    )
    hint = f"; choose from: {', '.join(inner)}" if inner else f": it has no {JOURNAL}"
    raise UsageError(f"{folder} is not a result folder{hint}")


def read_history(path: Path) -> History | None:
    """Returns None unless `path` is a history's folder or its file."""
    if not (file := stored_file(path if path.is_dir() else path.parent, HISTORY)) or not (
        path.is_dir() or path == file
    ):
        return None
    history = _read_manifest(file, History)
    known = {entry.commit for entry in history.commits}
    named = {step.after for series in history.cases for step in series.steps}
    is_anchored = all(0 <= series.anchor < len(series.points) for series in history.cases)
    if not (history.cases and known and named <= known and is_anchored):
        raise UsageError(f"{file} is damaged: it lacks its cases, or some of their commits")
    return history


def side_folders(folder: Path) -> list[Path]:
    """Returns nothing unless `ab` wrote `folder`. Lone runs in results/a and results/b have digests."""

    def is_side(side: Path) -> bool:
        return bool(
            (path := stored_file(side, MANIFEST)) and _read_manifest(path, RunManifest).sources is None
        )

    sides = list(takewhile(is_side, (folder / name.lower() for name in side_names())))
    return sides if len(sides) > 1 else []


def shard_of(folder: Path) -> Shard | None:
    sides = side_folders(folder)
    return _side_manifest(sides[0]).shard if sides else None


def is_complete(folder: Path) -> bool:
    """`ab` wrote this folder."""
    return all(_side_manifest(side).complete for side in side_folders(folder))


def _side_manifest(side: Path) -> RunManifest:
    return _read_manifest(stored_file(side, MANIFEST) or side / MANIFEST, RunManifest)


def planned_cases(folder: Path) -> list[Case]:
    """This is quick, since the journal stays unread. Whatever is no readable result has no cases."""
    try:
        paths = [*folder.glob(MANIFEST), *folder.glob(f"[0-9]*/{MANIFEST}")]
        return [case for path in paths for case in _read_manifest(path, RunManifest).planned]
    except (UsageError, OSError):
        return []


def _metric_read_in(manifest: RunManifest) -> str | None:
    """A stored experiment that is damaged stops a run from being resumed, but not from being read."""
    try:
        return first_read(
            decode_side(manifest.stored_experiment.get("side"), manifest.overrides).named_target
        )
    except UsageError:
        return None


def _read_job(folder: Path) -> _Job:
    journal, manifest_path = stored_file(folder, JOURNAL) or folder / JOURNAL, stored_file(folder, MANIFEST)
    if not manifest_path:
        run = read_journal(journal)
        return _Job(replace(run, notices=[*run.notices, Kind.NO_MANIFEST(folder=folder)]))
    manifest, run = _read_manifest(manifest_path, RunManifest), read_journal(journal)
    short = _cases_short_of_trials(run, cases := manifest.planned, manifest.config)
    complete = manifest.complete and run.complete and not short
    kind = Kind.CASES_INCOMPLETE if short else Kind.RUN_INCOMPLETE
    incomplete = kind(folder=folder, trials=len(run.trials), short=short, planned=len(cases))
    edited = Kind.EDITED(files=listed(manifest.edited), folder=folder)
    run = replace(
        run,
        cases=cases,
        config=manifest.config,
        overrides=manifest.overrides,
        environment=manifest.environment,
        seed=manifest.seed,
        started=manifest.started,
        label=manifest.label,
        metric=_metric_read_in(manifest),
        shard=manifest.shard,
        own_failures=manifest.own_failures,
        experiment=manifest.stored_experiment,
        profiles=read_journal(path).trials if (path := stored_file(folder, PROFILES)) else (),
        complete=complete,
        notices=[
            *manifest.stored_notices,
            *run.notices,
            *([] if complete else [incomplete]),
            *([edited] if manifest.edited else []),
        ],
    )
    return _Job(
        run, [run.environment, *(later.environment for later in manifest.resumed)], manifest.sources or {}
    )


def _with_circumstances(run: Run, jobs: Sequence[_Job], folder: Path) -> Run:
    """One table must not hide that its figures come from different machines, or from different code."""
    environments, notices = [entry for job in jobs for entry in job.environments], list(run.notices)
    if differing := differences_within(environments):
        notices.append(Kind.MIXED_MACHINES(folder=folder, differences=differing))
    digests: dict[str, set[str]] = {}
    for name, digest in (item for job in jobs for item in job.sources.items()):
        digests.setdefault(name, set()).add(digest)
    if changed := [name for name, seen in digests.items() if len(seen) > 1]:
        notices.append(Kind.MIXED_CODE(folder=folder, files=listed(changed)))
    hosts = sorted({str(entry["host"]) for entry in environments if entry.get("host")})
    environment = {**run.environment, "host": ", ".join(hosts)} if len(hosts) > 1 else run.environment
    return replace(run, environment=environment, notices=notices)


def _cases_short_of_trials(run: Run, cases: Sequence[Case], config: dict[str, Any]) -> int:
    """Whole lines may be missing, as from a copy that broke off."""
    trials, repeats = run.by_case(), config.get("repeats")
    if not isinstance(repeats, int):
        return 0
    return sum(
        case not in trials or (len(trials[case]) < repeats and not _is_last(trials[case][-1]))
        for case in cases
    )


def _is_last(trial: Trial) -> bool:
    """A case may end short of its repeats with a failure, a skip or an early verdict."""
    return trial.status != "ok" or trial.alpha_share is not None


def _read_manifest(path: Path, shape: type[_Shape]) -> _Shape:
    return parse_manifest(json.loads(_manifest_text(path), parse_constant=lambda _: None), shape, path)


def _manifest_text(path: Path) -> str:
    with suppress(OSError, ValueError, RecursionError):  # A file as benchctl wrote it needs no salvaging.
        if path.stat().st_size < limits.FILE_BYTES and json.loads(text := path.read_text(encoding="ascii")):
            check_nesting(text)
            return text
    saved = open_saved(path)
    whole = [piece.text for piece in saved.pieces if piece.state == "whole"]
    if not (manifests := [text for text in whole if '"format_version"' in text]):
        saved.refuse_damage()
    if not whole:
        raise UsageError(f"{path} is damaged: it is {'cut off, and ' if saved.is_cut_off else ''}not JSON")
    return (manifests or whole)[0]


def _read_sweep(folder: Path, job_folders: Sequence[Path]) -> Run:
    read = [_read_job(job) for job in job_folders]
    jobs, manifest_path = [job.run for job in read], stored_file(folder, SWEEP_MANIFEST)
    swept = _swept_keys(jobs)
    whole = merged([_with_params(job, {key: _config_value(job, key) for key in swept}) for job in jobs])
    if manifest_path and len(jobs) < (planned := _read_manifest(manifest_path, SweepManifest).jobs or 0):
        lacking = Kind.SWEEP_INCOMPLETE(folder=folder, jobs=len(jobs), planned=planned)
        whole = replace(whole, complete=False, notices=[*whole.notices, lacking])
    return _with_circumstances(whole, read, folder)


def side_by_side(sides: Mapping[str, Run]) -> Run:
    """The sides become values of the axis `side`. A trial is then no partner of another side's."""
    runs = [_with_params(run, {"side": name}) for name, run in sides.items()]
    for position, (name, run) in enumerate(zip(sides, runs, strict=True)):
        runs[position] = replace(
            run, trials=[replace(t, pair=t.pair and f"{name}-{t.pair}") for t in run.trials]
        )
    return merged(runs)


def merged(runs: Sequence[Run]) -> Run:
    devices = {value_key(info): info for run in runs for info in devices_in(run.environment)}
    return Run(
        trials=[trial for run in runs for trial in run.trials],
        cases=list(dict.fromkeys(case for run in runs for case in run.cases)),
        config=runs[0].config,
        overrides=[override for override in runs[0].overrides if all(override in r.overrides for r in runs)],
        started=runs[0].started,
        experiment=runs[0].experiment,
        metric=runs[0].metric,
        environment={**runs[0].environment, "devices": list(devices.values())},
        complete=all(run.complete for run in runs),
        notices=list(dict.fromkeys(notice for run in runs for notice in run.notices)),
    )


def _swept_keys(jobs: Sequence[Run]) -> list[str]:
    keys = dict.fromkeys(o.key for job in jobs for o in parsed(job.overrides) if not o.axis)
    varied = (key for key in keys if len({value_key(_config_value(job, key)) for job in jobs}) > 1)
    return [key for key in varied if key not in _NOT_SWEPT_AXES]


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
