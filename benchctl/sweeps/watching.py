"""Says how far the jobs have come that a launcher runs elsewhere."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchctl.common.errors import UsageError
from benchctl.common.observer import Observer
from benchctl.views.units import counted

_WATCH_INTERVAL_S = 5

Counts = Callable[[], tuple[int, int]]
"""This returns how many jobs have started, and how many of those are complete."""


@contextmanager
def watched(
    folder: Path, launcher: str | None, job_count: int | None, counts: Counts, observer: Observer
) -> Iterator[None]:
    """Jobs that run elsewhere print elsewhere, so their progress is read from their folders."""
    if not launcher:
        yield
        return
    has_logs = "slurm" in launcher or "submitit" in launcher
    logs = f"; their logs will be in {folder / '.submitit'}" if has_logs else ""
    observer.say(f"Handing {counted(job_count, 'job') if job_count else 'the jobs'} to {launcher}{logs}")
    is_over = threading.Event()
    watcher = threading.Thread(target=_watch, args=[counts, job_count, is_over, observer], daemon=True)
    watcher.start()
    try:
        yield
    except (KeyboardInterrupt, UsageError):
        if "slurm" in launcher and any(folder.glob(".submitit/*/*_submitted.pkl")):
            observer.say("Jobs that Slurm still holds go on; squeue --me lists them, and scancel ends them")
        raise
    finally:
        is_over.set()
        watcher.join()


def _watch(counts: Counts, job_count: int | None, is_over: threading.Event, observer: Observer) -> None:
    reported = (0, 0)
    while not is_over.wait(_WATCH_INTERVAL_S):
        with suppress(UsageError, OSError):
            if (now := counts()) != reported:
                started, complete = reported = now
                observer.say(
                    f"{started}{f' of {job_count}' if job_count else ''} jobs started, {complete} complete"
                )
