"""Claims a result folder and writes into it."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import count, product
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from benchctl.common.errors import UsageError
from benchctl.common.records import Run, Trial
from benchctl.storage.journal import trial_line
from benchctl.storage.manifests import FORMAT_VERSION

MANIFEST, JOURNAL, SWEEP_MANIFEST = "run.json", "trials.ndjson", "sweep.json"
_WRITER_LOCK = ".writing"
_RENAME_TRIES, _RENAME_PAUSE_S = 20, 0.02
PROFILES, HISTORY = "profiles.ndjson", "history.json"


class CannotWrite(UsageError):
    """The disk is full, say. Whatever would be measured next could not be stored either."""


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotWrite(f"cannot write to {path}: {error.strerror or error}") from error


def refuse_unusable(out: Path | None, may_hold_results: bool = False) -> None:
    """Fail early, and without creating anything, where `claim` is sure to fail."""
    folder = out or Path("results")
    with writing_to(folder):
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        if not nearest.is_dir():
            raise UsageError(f"cannot write to {folder}: {nearest} is a file; choose another out=")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise UsageError(f"cannot write to {folder}: no permission in {nearest}; choose another out=")
        if out and not may_hold_results:
            refuse_results_in(out)


def refuse_results_in(out: Path, *document_names: str) -> None:
    marks = (
        MANIFEST,
        JOURNAL,
        SWEEP_MANIFEST,
        HISTORY,
        *(f"{inner}/{MANIFEST}" for inner in "0ab"),
        *document_names,
    )
    if any((out / mark).exists() for mark in marks) or job_folders(out):
        raise _taken(out)


def side_names() -> Iterator[str]:
    """A, B, ..., Z, AA, AB, ..."""
    return ("".join(letters) for length in count(1) for letters in product(ascii_uppercase, repeat=length))


def job_folders(sweep: Path) -> list[Path]:
    """Those of the jobs that have started, in their order."""
    started = (path.parent for path in sweep.glob(f"[0-9]*/{JOURNAL}"))
    return sorted((job for job in started if job.name.isdecimal()), key=lambda job: int(job.name))


def _taken(out: Path) -> UsageError:
    return UsageError(
        f"{out} already holds results, which are never overwritten; choose another out=, "
        "or add resume=true to finish them"
    )


def drop_empty_claim(folder: Path) -> None:
    """A kill may fall between `claim` and the first manifest."""
    with writing_to(folder):
        for path in (folder / JOURNAL, folder / SWEEP_MANIFEST):
            if path.is_file() and not path.stat().st_size:
                path.unlink()
        drop_drafts(folder)


def drop_drafts(folder: Path) -> None:
    """Those that a kill left in the middle of `write_whole`."""
    for draft in folder.glob(".*.draft-[0-9]*"):
        with suppress(OSError):
            draft.unlink()


@contextmanager
def sole_writer(folder: Path, announce: Callable[[str], None]) -> Iterator[None]:
    """A resumed run must not join one that is still alive, perhaps on another node."""
    from filelock import FileLock, Timeout  # Commands that only read need not wait for this import.

    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
    # A lock that is only a file's existence would outlive a job that was killed on another node.
    lock = FileLock(folder / _WRITER_LOCK, fallback_to_soft=False)
    with suppress(OSError):  # Some clusters' file systems have no locks.
        try:
            lock.acquire(blocking=False)
        except Timeout:
            announce(f"waiting for {folder}, which another run is writing")
            lock.acquire(poll_interval=0.5)
    try:
        yield
    finally:
        with suppress(OSError):  # While it is held: a waiter notices, and locks a new file.
            (folder / _WRITER_LOCK).unlink()
        lock.release()


def claim(out: Path | None, first_file: str) -> Path:
    """Make the folder ours by creating `first_file`, atomically, so that two runs never share one."""
    with writing_to(out or Path("results")):
        if out is None:
            out = _make_next_unused(Path("results"))
        out.mkdir(parents=True, exist_ok=True)
        refuse_results_in(out)
        try:
            (out / first_file).touch(exist_ok=False)
        except FileExistsError:
            raise _taken(out) from None
    return out


def next_unused() -> Path:
    with writing_to(Path("results")):
        return _make_next_unused(Path("results"))


def _make_next_unused(parent: Path) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    names = ("".join(letters) for length in count(1) for letters in product(ascii_lowercase, repeat=length))
    while True:
        folder = parent / next(names)
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder


def write_whole(path: Path, text: str) -> None:
    """A reader, or a kill, finds either the old file or the new one."""
    draft = path.with_name(f".{path.name}.draft-{os.getpid()}")
    with writing_to(path):
        try:
            with draft.open("w", encoding="utf-8", newline="\n") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())  # Or a power cut may leave the new name on an empty file.
            _replace(path, draft)
        finally:
            draft.unlink(missing_ok=True)


def _replace(path: Path, draft: Path) -> None:
    """Windows renames nothing over a file that is open. A reader that stays is written under."""
    for _ in range(_RENAME_TRIES):
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(_RENAME_PAUSE_S)
    path.write_bytes(draft.read_bytes())


def _write_manifest(path: Path, fields: Mapping[str, Any]) -> None:
    write_whole(
        path, json.dumps({"format_version": FORMAT_VERSION, **fields}, indent=1, allow_nan=False) + "\n"
    )


def write_sweep_manifest(folder: Path, job_count: int | None, overrides: Sequence[str] = ()) -> None:
    _write_manifest(folder / SWEEP_MANIFEST, {"jobs": job_count, "overrides": list(overrides)})


@contextmanager
def sweep_folder(out: Path | None, job_count: int | None, overrides: Sequence[str] = ()) -> Iterator[Path]:
    """A claimed folder for a sweep's jobs. If none of them starts, no trace of it is left."""
    wanted = out or Path("results")
    absent = [path for path in (wanted, *wanted.parents) if not path.exists()]
    folder, may_be_queued = claim(out, SWEEP_MANIFEST), False
    try:
        write_sweep_manifest(folder, job_count, overrides)
        yield folder
    except KeyboardInterrupt:  # That stops the waiting, but not the jobs that a launcher has queued.
        may_be_queued = any(path.is_dir() for path in folder.glob(".*"))
        raise
    finally:
        if not (job_folders(folder) or may_be_queued):
            (folder / SWEEP_MANIFEST).unlink(missing_ok=True)
        jobs = [path for path in folder.glob("*") if path.name.isdecimal() and not may_be_queued]
        for path in (*jobs, *([] if out else [folder]), *absent):
            with suppress(OSError):  # Only empty folders go, so a launcher's logs stay.
                path.rmdir()


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _first_manifest(run: Run, folder: Path) -> dict[str, Any]:
    return {
        "complete": False,
        "started": _now(),
        "seed": run.seed,
        "overrides": list(run.overrides),
        "config": {**run.config, "out": str(folder)},
        "environment": run.environment,
        "cases": [{"suite": case.suite, "params": case.params} for case in run.cases],
    }


def resumed_manifest(
    earlier: Mapping[str, Any], trials: int, environment: Mapping[str, Any]
) -> dict[str, Any]:
    """It names only the machines that have added a trial, and the one that is about to."""
    if not trials:
        return {**earlier, "complete": False, "environment": environment, "resumed": []}
    fruitful = [entry for entry in earlier.get("resumed", ()) if entry["trials"] < trials]
    entry = {"started": _now(), "trials": trials, "environment": environment}
    return {**earlier, "complete": False, "resumed": [*fruitful, entry]}


class RunWriter:
    """Writes one run's folder, which is readable at every moment."""

    def __init__(self, out: Path | None, run: Run | None, fields: Mapping[str, Any] | None = None) -> None:
        """`fields` are added to the run's manifest. Without a run, they are that of one to be added to."""
        self.folder = out if out and not run else claim(out, JOURNAL)
        self.manifest = {**(_first_manifest(run, self.folder) if run else {}), **(fields or {})}
        _write_manifest(self.folder / MANIFEST, self.manifest)

    def append(self, trial: Trial) -> None:
        """All of the line or none of it, even on a full disk."""
        path, unwritten = self.folder / JOURNAL, trial_line(trial).encode()
        with writing_to(path), path.open("ab", buffering=0) as journal:
            length = journal.tell()
            try:
                while unwritten:
                    unwritten = unwritten[journal.write(unwritten) :]
            except OSError:
                journal.truncate(length)
                raise

    def update(self, **learnt: Any) -> None:
        """`learnt` replaces those parts of the manifest that the run itself has added to."""
        self.manifest |= learnt
        _write_manifest(self.folder / MANIFEST, self.manifest)

    def mark_complete(self, **learnt: Any) -> None:
        self.update(**learnt, complete=True)
