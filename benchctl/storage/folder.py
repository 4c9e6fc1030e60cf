"""Claims a result folder, so that no two commands write into one and no result is overwritten."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchctl.common.errors import UsageError
from benchctl.spec.experiment import side_names

MANIFEST, JOURNAL, SWEEP_MANIFEST = "run.json", "trials.ndjson", "sweep.json"
_WRITER_LOCK = ".writing"
_RENAME_TRIES, _RENAME_PAUSE_S = 20, 0.02
PROFILES, HISTORY, SHARDS = "profiles.ndjson", "history.json", "shards.json"


class CannotWrite(UsageError):
    """The disk is full, say. Whatever would be measured next could not be stored either."""


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotWrite(f"cannot write to {path}: {error.strerror or error}") from error


def refuse_unusable(out: Path | None, may_hold_results: bool = False) -> None:
    """Fails early, and without creating anything, where `claim` is sure to fail."""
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
        SHARDS,
        *(f"{inner}/{MANIFEST}" for inner in "0ab"),
        *document_names,
    )
    if any((out / mark).exists() for mark in marks) or job_folders(out):
        raise _already_holds_results(out)


def job_folders(sweep: Path) -> list[Path]:
    """Returns the folders of the jobs that have started, in their order."""
    started = (path.parent for path in sweep.glob(f"[0-9]*/{JOURNAL}"))
    return sorted((job for job in started if job.name.isdecimal()), key=lambda job: int(job.name))


def _already_holds_results(out: Path) -> UsageError:
    return UsageError(
        f"{out} already holds results, which are never overwritten; choose another out=, "
        "or add resume=true to finish them"
    )


def drop_empty_claim(folder: Path) -> None:
    """A kill may fall between `claim` and the first manifest."""
    with writing_to(folder):
        for path in (folder / JOURNAL, folder / SWEEP_MANIFEST, folder / SHARDS):
            if path.is_file() and not path.stat().st_size:
                path.unlink()
        drop_drafts(folder)


def drop_drafts(folder: Path) -> None:
    """Removes the files that a kill has left in the middle of `write_whole`."""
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
        with suppress(OSError):  # The file goes while it is held, so a waiter notices and locks a new one.
            (folder / _WRITER_LOCK).unlink()
        lock.release()


def claim(out: Path | None, first_file: str) -> Path:
    """Makes the folder ours by creating `first_file`, atomically, so that two runs never share one."""
    with writing_to(out or Path("results")):
        if out is None:
            out = _make_next_unused(Path("results"))
        out.mkdir(parents=True, exist_ok=True)
        refuse_results_in(out)
        try:
            (out / first_file).touch(exist_ok=False)
        except FileExistsError:
            raise _already_holds_results(out) from None
    return out


def next_unused() -> Path:
    with writing_to(Path("results")):
        return _make_next_unused(Path("results"))


def _make_next_unused(parent: Path) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    names = side_names()
    while True:
        folder = parent / next(names).lower()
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
                os.fsync(file.fileno())  # Otherwise a power cut may leave the new name on an empty file.
            _replace(path, draft)
        finally:
            draft.unlink(missing_ok=True)


def _replace(path: Path, draft: Path) -> None:
    """Windows renames nothing over a file that is open, so in the end such a file is overwritten."""
    for _ in range(_RENAME_TRIES):
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(_RENAME_PAUSE_S)
    path.write_bytes(draft.read_bytes())
