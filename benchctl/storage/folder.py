"""Claims a result folder and writes into it."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import count, product
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from benchctl.errors import UsageError
from benchctl.records import Run, Trial
from benchctl.storage.journal import trial_line

FORMAT_VERSION = 1
MANIFEST, JOURNAL, SWEEP_MANIFEST = "run.json", "trials.ndjson", "sweep.json"


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write to {path}: {error.strerror or error}") from error


def refuse_unusable(out: Path | None) -> None:
    """Fail early, and without creating anything, where `claim` is sure to fail."""
    folder = out or Path("results")
    with writing_to(folder):
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        if not nearest.is_dir():
            raise UsageError(f"cannot write to {folder}: {nearest} is a file; choose another out=")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise UsageError(f"cannot write to {folder}: no permission in {nearest}; choose another out=")
        if out:
            refuse_results_in(out)


def refuse_results_in(out: Path, *document_names: str) -> None:
    marks = (MANIFEST, JOURNAL, SWEEP_MANIFEST, *(f"{inner}/{MANIFEST}" for inner in "0ab"), *document_names)
    if any((out / mark).exists() for mark in marks):
        raise _taken(out)


def _taken(out: Path) -> UsageError:
    return UsageError(f"{out} already holds results, which are never overwritten; choose another out=")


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


def claim_for_sides(out: Path | None) -> Path:
    """A folder to hold `a` and `b`, which are claimed in their turn."""
    with writing_to(out or Path("results")):
        return out or _make_next_unused(Path("results"))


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
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with writing_to(path):
        try:
            draft.write_text(text, encoding="utf-8", newline="\n")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _write_manifest(path: Path, fields: Mapping[str, Any]) -> None:
    write_whole(
        path, json.dumps({"format_version": FORMAT_VERSION, **fields}, indent=1, allow_nan=False) + "\n"
    )


def write_sweep_manifest(folder: Path, job_count: int | None) -> None:
    _write_manifest(folder / SWEEP_MANIFEST, {"jobs": job_count})


@contextmanager
def sweep_folder(out: Path | None, job_count: int | None) -> Iterator[Path]:
    """A claimed folder for a sweep's jobs. If none of them starts, no trace of it is left."""
    wanted = out or Path("results")
    absent = [path for path in (wanted, *wanted.parents) if not path.exists()]
    folder = claim(out, SWEEP_MANIFEST)
    write_sweep_manifest(folder, job_count)
    try:
        yield folder
    finally:
        jobs = [path for path in folder.iterdir() if path.name.isdecimal()]
        if not any((job / JOURNAL).exists() for job in jobs):
            (folder / SWEEP_MANIFEST).unlink()
        for path in (*jobs, *([] if out else [folder]), *absent):
            with suppress(OSError):  # Only empty folders go, so a launcher's logs stay.
                path.rmdir()


class RunWriter:
    """Writes one run's folder, which is readable at every moment."""

    def __init__(self, out: Path | None, run: Run) -> None:
        self.folder = claim(out, JOURNAL)
        self._manifest = {
            "complete": False,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "seed": run.seed,
            "overrides": list(run.overrides),
            "config": {**run.config, "out": str(self.folder)},
            "environment": run.environment,
            "cases": [{"suite": case.suite, "params": case.params} for case in run.cases],
        }
        _write_manifest(self.folder / MANIFEST, self._manifest)

    def append(self, trial: Trial) -> None:
        path = self.folder / JOURNAL
        with writing_to(path), path.open("a", encoding="utf-8", newline="\n") as journal:
            journal.write(trial_line(trial))

    def mark_complete(self, **learnt: Any) -> None:
        """`learnt` replaces those parts of the manifest that the run itself has added to."""
        _write_manifest(self.folder / MANIFEST, {**self._manifest, **learnt, "complete": True})
