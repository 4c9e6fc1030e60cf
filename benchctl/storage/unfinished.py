"""Reads a result folder in order to go on writing it. Unlike `show`, this takes only what benchctl wrote."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchctl.common.errors import UsageError
from benchctl.common.records import Trial
from benchctl.spec.validation import is_valid
from benchctl.storage.folder import JOURNAL, MANIFEST, SHARDS, SWEEP_MANIFEST, job_folders, writing_to
from benchctl.storage.journal import read_trials
from benchctl.storage.manifests import RunManifest, ShardsManifest, SweepManifest, parse_manifest


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    manifest: RunManifest
    fields: Mapping[str, Any]
    """The whole manifest is kept, since it is written again, with any fields unknown to this release."""


def stored_run(folder: Path, is_side: bool = False) -> StoredRun | None:
    """Returns None if no run has begun there. A kill may have left an empty journal all the same."""
    fields, journal = _read(folder / MANIFEST), folder / JOURNAL
    if any((folder / f"{name}.gz").exists() for name in (MANIFEST, JOURNAL, SWEEP_MANIFEST)):
        raise UsageError(f"cannot resume {folder}: its files are packed; unpack them with gunzip -r")
    if fields is None:
        if journal.exists() and journal.stat().st_size:
            raise UsageError(f"cannot resume {folder}: it has no {MANIFEST}, which says what was planned")
        return None
    manifest = parse_manifest(fields, RunManifest, folder / MANIFEST)
    if is_side and manifest.code is None:
        raise UsageError(f"cannot resume {folder.parent}: it does not say which code its sides had")
    if not is_side and manifest.sources is None:
        raise UsageError(f"cannot resume {folder}: benchctl run did not write it")
    if not journal.is_file():
        raise UsageError(f"cannot resume {folder}: its {JOURNAL} is missing")
    if manifest.seed is None or not is_valid(manifest.environment.get("devices"), list[dict[str, Any]]):
        raise UsageError(
            f"cannot resume {folder}: its {MANIFEST} is damaged, and lacks the seed or the devices"
        )
    return StoredRun(folder, manifest, fields)


def stored_sweep(folder: Path) -> SweepManifest | None:
    fields = _read(folder / SWEEP_MANIFEST)
    return None if fields is None else parse_manifest(fields, SweepManifest, folder / SWEEP_MANIFEST)


def stored_shards(folder: Path) -> ShardsManifest | None:
    fields = _read(folder / SHARDS)
    return None if fields is None else parse_manifest(fields, ShardsManifest, folder / SHARDS)


def complete_jobs(sweep: Path) -> int:
    return sum(bool((run := stored_run(job)) and run.manifest.complete) for job in job_folders(sweep))


def _read(path: Path) -> Any:
    try:
        content = path.read_bytes()
        fields = json.loads(content) if content else None
        json.dumps(fields, allow_nan=False)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from error
    except (ValueError, RecursionError):
        raise UsageError(f"cannot resume {path.parent}: its {path.name} is damaged, and not JSON") from None
    return fields


def finished_trials(stored: StoredRun) -> Iterator[Trial]:
    """Yields one trial at a time, however long the journal. A line that a kill cut short is left out."""
    path, planned = stored.folder / JOURNAL, set(stored.manifest.planned)
    with writing_to(path), path.open("rb") as journal:
        for number, line in enumerate(journal, start=1):
            for trial in _trials_in(line, path, number):
                if trial.case not in planned:
                    raise UsageError(
                        f"cannot resume {stored.folder}: line {number} of {JOURNAL} is not its own"
                    )
                yield trial


def _trials_in(line: bytes, path: Path, number: int) -> list[Trial]:
    # After a power cut, the end of a file may be zeros.
    text = line if line.endswith(b"\n") else line.rstrip(b"\0")
    return read_trials([text], str(path), [number])[0] if text else []


def mend_journal(folder: Path) -> None:
    """Makes the journal end with a whole line, so that the next one can follow it."""
    path = folder / JOURNAL
    with writing_to(path), path.open("r+b") as journal:
        start, number, last = 0, 0, b"\n"
        for last in journal:
            start, number = journal.tell() - len(last), number + 1
        if not last.endswith(b"\n"):
            kept = last.rstrip(b"\0") + b"\n" if _trials_in(last, path, number) else b""
            journal.seek(start)
            journal.write(kept)
            journal.truncate()
