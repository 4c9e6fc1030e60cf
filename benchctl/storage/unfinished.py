"""Reads a result folder in order to go on writing it. Unlike `show`, this takes only what benchctl wrote."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from benchctl.errors import UsageError
from benchctl.records import Case, Trial
from benchctl.storage.folder import FORMAT_VERSION, JOURNAL, MANIFEST, SWEEP_MANIFEST, writing_to
from benchctl.storage.journal import read_trials


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    manifest: Mapping[str, Any]
    complete: bool
    seed: int
    overrides: Sequence[str]
    config: Mapping[str, Any]
    environment: Mapping[str, Any]
    sources: Mapping[str, str]
    cases: Sequence[Case]


@dataclass(frozen=True)
class StoredSweep:
    jobs: int | None
    overrides: list[str]


class _Case(msgspec.Struct):
    suite: str
    params: dict[str, Any]


class _Place(msgspec.Struct):
    backend: str
    device: str | None


class _Environment(msgspec.Struct):
    devices: list[_Place]


class _Resumption(msgspec.Struct):
    trials: int


class _Manifest(msgspec.Struct):
    complete: bool
    seed: Annotated[int, msgspec.Meta(ge=0)]
    overrides: list[str]
    config: dict[str, Any]
    environment: _Environment
    cases: list[_Case]
    sources: dict[str, str] | None = None
    resumed: list[_Resumption] = []


_Shape = TypeVar("_Shape")


def stored_run(folder: Path) -> StoredRun | None:
    """None if no run has begun there. A kill may have left an empty journal all the same."""
    fields, journal = _read(folder / MANIFEST), folder / JOURNAL
    if any((folder / f"{name}.gz").exists() for name in (MANIFEST, JOURNAL, SWEEP_MANIFEST)):
        raise UsageError(f"cannot resume {folder}: its files are packed; unpack them with gunzip -r")
    if fields is None:
        if journal.exists() and journal.stat().st_size:
            raise UsageError(f"cannot resume {folder}: it has no {MANIFEST}, which says what was planned")
        return None
    manifest = _shaped(fields, _Manifest, folder / MANIFEST)
    if manifest.sources is None:
        raise UsageError(f"cannot resume {folder}: benchctl run did not write it, and ab does not resume")
    if not journal.is_file():
        raise UsageError(f"cannot resume {folder}: its {JOURNAL} is missing")
    for case in manifest.cases:
        _shaped(case.params, _Place, folder / MANIFEST)
    return StoredRun(
        folder=folder,
        manifest=fields,
        complete=manifest.complete,
        seed=manifest.seed,
        overrides=manifest.overrides,
        config=manifest.config,
        environment=fields["environment"],
        sources=manifest.sources,
        cases=[Case(case.suite, case.params) for case in manifest.cases],
    )


def stored_sweep(folder: Path) -> StoredSweep | None:
    fields = _read(folder / SWEEP_MANIFEST)
    return None if fields is None else _shaped(fields, StoredSweep, folder / SWEEP_MANIFEST)


def _read(path: Path) -> dict[str, Any] | None:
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
    if content and not (isinstance(fields, dict) and fields.get("format_version") == FORMAT_VERSION):
        raise UsageError(f"cannot resume {path.parent}: its {path.name} is not of this benchctl's format")
    return fields


def _shaped(fields: object, shape: type[_Shape], path: Path) -> _Shape:
    try:
        return msgspec.convert(fields, shape)
    except msgspec.ValidationError as error:
        raise UsageError(f"cannot resume {path.parent}: its {path.name} is damaged ({error})") from None


def finished_trials(stored: StoredRun) -> Iterator[Trial]:
    """One at a time, however long the journal. A last line that a kill cut short is passed over."""
    path, planned = stored.folder / JOURNAL, set(stored.cases)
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
    """Make the journal end with a whole line, so that the next one can follow it."""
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
