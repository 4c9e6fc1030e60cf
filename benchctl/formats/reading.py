"""Reads any result, a folder or a file, into a Run."""

import re
from collections.abc import Iterable
from pathlib import Path

from benchctl.errors import UsageError, describe
from benchctl.formats.folders import read_folder, read_journal
from benchctl.formats.text import read_text
from benchctl.records import Run
from benchctl.storage.folder import JOURNAL, MANIFEST, SWEEP_MANIFEST
from benchctl.workload import Format


def read_result(path: Path, formats: Iterable[Format]) -> Run:
    """`formats` is consumed only as far as needed, so that it can load them lazily."""
    if not path.exists():
        raise UsageError(f"there is no result at {path}")
    run = read_folder(path) if path.is_dir() else _read_file(path, formats)
    if not run.trials:
        raise UsageError(f"{path} holds no finished trial")
    return run


def _read_file(path: Path, formats: Iterable[Format]) -> Run:
    if path.name in (MANIFEST, JOURNAL, SWEEP_MANIFEST) and path.with_name(MANIFEST).exists():
        return read_folder(path.parent)
    text = read_text(path)
    if not text.strip():
        raise UsageError(f"{path} is empty")
    if path.name == SWEEP_MANIFEST and '"format_version"' in text:
        return read_folder(path.parent)
    if re.match(r'\s*\{(?=.*"suite")(?=.*"params")(?=.*"status")', text):
        return read_journal(path)
    tried = [JOURNAL]
    for candidate in formats:
        try:
            if candidate.recognise(text):
                return candidate.read(text)
        except Exception as error:  # A plugin's surprise at a damaged file is still about the file.
            cause = error if isinstance(error, ValueError) else describe(error)
            raise UsageError(f"cannot read {path} as {candidate.file_name}: {cause}") from error
        tried.append(candidate.file_name)
    raise UsageError(f"{path} is in no format that benchctl reads; those are: {', '.join(tried)}")
