"""Reads any result, a folder or a file, into a Run."""

import gc
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind, Notice
from benchctl.common.records import Run
from benchctl.common.workload import Format
from benchctl.formats.files import read_file, read_journal
from benchctl.formats.folders import read_folder, side_by_side, side_folders, stored_file
from benchctl.formats.repeats import read_repeats, repeat_files
from benchctl.formats.shards import read_shards
from benchctl.formats.tools.criterion import read_criterion
from benchctl.spec.experiment import side_names
from benchctl.storage.folder import JOURNAL, MANIFEST, SWEEP_MANIFEST


def read_result(path: Path, formats: Iterable[Format]) -> Run:
    """Reads a folder or a file. `formats` is consumed only as far as needed, so it may load them lazily."""
    try:
        if not path.exists():
            raise UsageError(f"there is no result at {path}")
        with _collector_paused():
            run = _read(path, formats)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from error
    except MemoryError:
        # The error is raised later, because from here its traceback would keep hold of all that was read.
        run = None
    if run is None:
        raise UsageError(f"{path} is too large for the memory that this process may use")
    if not run.trials:
        raise UsageError(
            "; ".join([f"{path} holds no finished trial", *(notice.message for notice in run.notices[:1])])
        )
    return run


def _read(path: Path, formats: Iterable[Format]) -> Run:
    if path.is_dir():
        if not side_folders(path) and (sides := read_shards(path)):
            return side_by_side({name.lower(): run for name, run in zip(side_names(), sides, strict=False)})
        if run := read_criterion(path):
            return run
        files = repeat_files(path)
        return read_repeats(files, list(formats)) if files else read_folder(path)
    name = path.name.removesuffix(".gz")
    if name in (MANIFEST, JOURNAL, SWEEP_MANIFEST) and _is_in_result_folder(path):
        return read_folder(path.parent)
    run = read_journal(path) if name == JOURNAL and path.is_file() else read_file(path, formats)
    return replace(run, notices=[*run.notices, *_look_alikes(run)])


def _is_in_result_folder(path: Path) -> bool:
    """Tells whether benchctl wrote the file's folder. Another tool's file may be called run.json too."""
    if path.name.startswith(SWEEP_MANIFEST):
        return (path.parent / "0").is_dir() or b'"format_version"' in path.read_bytes()[:100]
    return bool(stored_file(path.parent, MANIFEST) and stored_file(path.parent, JOURNAL))


def _look_alikes(run: Run) -> list[Notice]:
    """Warns of names that differ only in spelling, because an edit by hand can split one case into two."""
    spellings: dict[str, dict[str, None]] = {}
    for case in run.by_case():
        if case.title is None:
            folded = unicodedata.normalize("NFKC", case.name).casefold().replace(" ", "")
            for end in ",[]":
                folded = folded.replace(f".{end}", end)
            spellings.setdefault(folded, {})[case.name] = None
    return [
        Kind.LOOK_ALIKES(names, names=" and ".join(map(ascii, names)))
        for names in spellings.values()
        if len(names) > 1
    ]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pauses the garbage collector, which would walk millions of new objects and find no cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
