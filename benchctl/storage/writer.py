"""Writes the manifests and the journal of a result folder."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from benchctl.common.errors import UsageError
from benchctl.common.records import Run, Trial
from benchctl.storage.folder import (
    JOURNAL,
    MANIFEST,
    SHARDS,
    SWEEP_MANIFEST,
    claim,
    drop_empty_claim,
    job_folders,
    write_whole,
    writing_to,
)
from benchctl.storage.journal import trial_line
from benchctl.storage.manifests import FORMAT_VERSION


class RunWriter:
    """Writes one run's folder, which is readable at every moment."""

    def __init__(self, folder: Path, manifest: Mapping[str, Any]) -> None:
        self.folder, self.manifest = folder, dict(manifest)
        _write_manifest(folder / MANIFEST, manifest)

    @classmethod
    def create(cls, out: Path | None, run: Run, fields: Mapping[str, Any] | None = None) -> Self:
        """`fields` are added to those that the manifest takes from `run`."""
        folder = claim(out, JOURNAL)
        manifest = {
            "complete": False,
            "started": _now(),
            "seed": run.seed,
            "overrides": list(run.overrides),
            "config": {**run.config, "out": str(folder)},
            "environment": run.environment,
            "cases": [{"suite": case.suite, "params": case.params} for case in run.cases],
        }
        return cls(folder, {**manifest, **(fields or {})})

    def append(self, trial: Trial) -> None:
        """Writes all of the line or none of it, even on a full disk."""
        path, unwritten = self.folder / JOURNAL, trial_line(trial).encode()
        with writing_to(path), path.open("ab", buffering=0) as journal:
            length = journal.tell()
            try:
                while unwritten:
                    unwritten = unwritten[journal.write(unwritten) :]
            except OSError:
                journal.truncate(length)
                raise

    def update(self, **fields: Any) -> None:
        self.manifest |= fields
        _write_manifest(self.folder / MANIFEST, self.manifest)

    def mark_complete(self, **fields: Any) -> None:
        self.update(**fields, complete=True)


def resumed_manifest(
    earlier: Mapping[str, Any], trial_count: int, environment: Mapping[str, Any]
) -> dict[str, Any]:
    """The manifest names only the machines that have added a trial, and the one that is about to."""
    if not trial_count:
        return {**earlier, "complete": False, "environment": environment, "resumed": []}
    kept = [entry for entry in earlier.get("resumed", ()) if entry["trials"] < trial_count]
    entry = {"started": _now(), "trials": trial_count, "environment": environment}
    return {**earlier, "complete": False, "resumed": [*kept, entry]}


@contextmanager
def sweep_folder(out: Path | None, manifest: Mapping[str, Any]) -> Iterator[Path]:
    """Claims a folder for a sweep's jobs. If none of them starts, no trace of it is left."""
    wanted = out or Path("results")
    absent = [path for path in (wanted, *wanted.parents) if not path.exists()]
    folder, may_be_queued = claim(out, SWEEP_MANIFEST), False
    try:
        _write_manifest(folder / SWEEP_MANIFEST, manifest)
        yield folder
    except KeyboardInterrupt:  # An interrupt stops the waiting, but not the jobs that a launcher has queued.
        may_be_queued = any(path.is_dir() for path in folder.glob(".*"))
        raise
    finally:
        if not (job_folders(folder) or may_be_queued):
            (folder / SWEEP_MANIFEST).unlink(missing_ok=True)
        jobs = [path for path in folder.glob("*") if path.name.isdecimal() and not may_be_queued]
        for path in (*jobs, *([] if out else [folder]), *absent):
            with suppress(OSError):  # Only empty folders go, so a launcher's logs stay.
                path.rmdir()


@contextmanager
def shards_folder(out: Path | None, may_resume: bool, arguments: list[str]) -> Iterator[Path]:
    """Claims a folder for an experiment's shards. If they are refused before any starts, it is freed."""
    if out and may_resume:
        drop_empty_claim(out)
    if not (out and may_resume and (out / SHARDS).exists()):
        out = claim(out, SHARDS)
        _write_manifest(out / SHARDS, {"arguments": arguments})
    try:
        yield out
    except UsageError:
        if not any(out.glob(f"*/a/{MANIFEST}")):
            (out / SHARDS).unlink(missing_ok=True)
            for path in (*out.glob("shard-*"), out):
                with suppress(OSError):  # Only empty folders go, so a launcher's logs stay.
                    path.rmdir()
        raise


def _write_manifest(path: Path, fields: Mapping[str, Any]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **fields}, indent=1, allow_nan=False)
    write_whole(path, text + "\n")


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
