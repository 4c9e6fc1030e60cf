"""Reads a single file, by handing the JSON in it to the format that recognises it."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from benchctl.common import limits
from benchctl.common.errors import UsageError, describe
from benchctl.common.notices import Kind
from benchctl.common.records import Run
from benchctl.common.workload import Format
from benchctl.formats.salvage import Piece, pieces_in, whole_records
from benchctl.formats.text import Text, plain_lines, read_text
from benchctl.storage.folder import JOURNAL, MANIFEST
from benchctl.storage.journal import NotJsonLines, read_trials
from benchctl.storage.nesting import TooDeep

LARGE_JOURNAL_BYTES = 16_000_000
"""The samples of a larger journal are read only when they are needed, because they would fill the memory."""
# A JSON line with one of these keys is probably from a structured log, and not a record of the result.
_LOG_KEYS = re.compile(r'"(?:msg|message|event)"\s*:')
# Reading stops after this many faults, because placing each takes a pass over the file.
_MAX_DAMAGED_PIECES = 50
# Every piece is held in memory, so their number is limited. docs/reference/results.md states the limit.
_MAX_PIECES = 1_000_000


@dataclass(frozen=True)
class SavedFile:
    path: Path
    text: Text
    pieces: Sequence[Piece]

    def documents(self) -> list[Piece]:
        """Returns the pieces that could each be a result.

        A cut-off one is closed after its last whole record.
        """
        try:
            return [
                replace(piece, text=whole_records(piece.text)) if piece.state == "cut off" else piece
                for piece in self.pieces
                if piece.state != "damaged"
            ]
        except TooDeep as error:
            raise UsageError(f"cannot read {self.path}: {error}") from error

    def refuse_damage(self) -> None:
        for piece in self.pieces:
            if piece.state == "damaged":
                raise UsageError(f"{self.path} is damaged: {piece.problem}")

    @property
    def is_cut_off(self) -> bool:
        return self.text.is_cut_off or any(piece.state == "cut off" for piece in self.pieces[-1:])


def open_saved(path: Path) -> SavedFile:
    text = read_text(path)
    pieces: list[Piece] = []
    damaged = 0
    try:
        for piece in islice(pieces_in(text.content), _MAX_PIECES + 1):
            pieces.append(piece)
            if piece.state == "damaged":
                damaged += 1
            if damaged > _MAX_DAMAGED_PIECES:
                SavedFile(path, text, pieces).refuse_damage()
    except TooDeep as error:
        raise UsageError(f"cannot read {path}: {error}") from error
    if len(pieces) > _MAX_PIECES:
        raise UsageError(f"{path} holds more than the limit of {_MAX_PIECES:,} records")
    return SavedFile(path, text, pieces)


class _Journal:
    file_name = JOURNAL

    def recognise(self, text: str) -> bool:
        first_line = text.partition("\n")[0]
        return all(f'"{key}"' in first_line for key in ("suite", "params", "status"))


def read_journal(path: Path) -> Run:
    """Reads a journal. One that is as benchctl wrote it is read line by line, so it may be very large."""
    try:
        with plain_lines(path) as lines:
            left_in = path.absolute() if path.stat().st_size > LARGE_JOURNAL_BYTES else None
            trials, notices = read_trials(lines, str(path), left_in=left_in)
    except NotJsonLines as error:
        if path.stat().st_size > limits.FILE_BYTES:
            raise UsageError(f"{error}; one this large must be as benchctl wrote it") from error
        saved = open_saved(path)
        return _read_saved_journal(saved, _records(saved, _Journal()))
    return Run(trials=trials, notices=notices, complete=not notices)


def _read_saved_journal(saved: SavedFile, records: Sequence[Piece]) -> Run:
    saved.refuse_damage()
    if not records and not saved.is_cut_off and saved.text.content.strip():
        raise UsageError(f"{saved.path} is damaged: line 1 is not JSON")
    lines, numbers = (record.text for record in records), (record.line for record in records)
    return _with_notices(Run(trials=read_trials(lines, str(saved.path), numbers)[0]), saved, saved.is_cut_off)


def read_file(path: Path, formats: Iterable[Format]) -> Run:
    """Reads a file in any format. `formats` is consumed only as far as needed, so it may load them lazily."""
    saved = open_saved(path)
    if not saved.text.content.strip():
        raise UsageError(f"{path} is {'cut off at its very start' if saved.is_cut_off else 'empty'}")
    records = _records(saved, _Journal())
    if records and _is_trial(records[0].text):
        return _read_saved_journal(saved, records)
    documents, tried = saved.documents(), list[Format]()
    for candidate in formats:
        tried.append(candidate)
        if run := _try_format(saved, documents, candidate):
            return run
    saved.refuse_damage()
    if saved.is_cut_off:
        raise _cut_too_early(saved)
    # A format may call its file .json and yet write something else, so each is offered the whole text.
    for candidate in tried:
        if _recognises(candidate, saved.text.content):
            return _with_notices(_read(candidate, saved.text.content, path), saved, False)
    raise _unrecognised(saved, tried)


def _is_trial(record: str) -> bool:
    value = json.loads(record)
    return isinstance(value, dict) and {"suite", "params", "status"} <= value.keys()


def _try_format(saved: SavedFile, documents: Sequence[Piece], candidate: Format) -> Run | None:
    if candidate.file_name.endswith((".ndjson", ".jsonl")):
        lines = "".join(f"{record.text}\n" for record in _records(saved, candidate))
        if not lines or not _recognises(candidate, lines):
            return None
        saved.refuse_damage()
        return _with_notices(_read(candidate, lines, saved.path), saved, saved.is_cut_off)
    if not candidate.file_name.endswith(".json"):
        if not _recognises(candidate, saved.text.content):
            return None
        return _with_notices(_read(candidate, saved.text.content, saved.path), saved, saved.text.is_cut_off)
    results = [document for document in documents if _recognises(candidate, document.text)]
    if not results:
        return None
    if any(len(piece.text) > len(results[0].text) for piece in saved.pieces if piece.state == "damaged"):
        # Only a damaged piece larger than the result is a fault, because smaller ones are likely log lines.
        saved.refuse_damage()
    if len(results) > 1:
        raise UsageError(
            f"{saved.path} holds {len(results)} results, of which the first two begin in lines "
            f"{results[0].line} and {results[1].line}; save each in a file of its own"
        )
    is_cut_off = results[0].state == "cut off"
    try:
        run = _read(candidate, results[0].text, saved.path)
    except UsageError as error:
        if is_cut_off:
            raise UsageError(f"{error}; the file is cut off") from error.__cause__
        raise
    if is_cut_off and not run.trials:
        raise _cut_too_early(saved)
    return _with_notices(run, saved, is_cut_off)


def _records(saved: SavedFile, candidate: Format | _Journal) -> list[Piece]:
    """Returns the file as one record a line, even if it was indented or gathered into a list."""
    whole = [piece for piece in saved.pieces if piece.state == "whole"]
    if len(saved.pieces) == 1 and saved.pieces[0].text.lstrip().startswith("["):
        whole = [
            Piece(json.dumps(item), doc.line) for doc in saved.documents() for item in json.loads(doc.text)
        ]
    lines = [
        replace(piece, text=piece.text.replace("\n", "")) if "\n" in piece.text else piece for piece in whole
    ]
    return [line for line in lines if not _LOG_KEYS.search(line.text) or _recognises(candidate, line.text)]


def _recognises(candidate: Format | _Journal, text: str) -> bool:
    try:
        return candidate.recognise(text)
    except MemoryError:
        raise
    # A plugin that fails on another format's file must not keep that file from being read.
    except Exception:
        return False


def _read(candidate: Format, text: str, path: Path) -> Run:
    try:
        read_beside = getattr(candidate, "read_beside", None)
        run: Run = read_beside(text, path.parent) if read_beside else candidate.read(text)
    except MemoryError:
        raise
    # Any error from a plugin is reported as a fault in the file, since damage is the usual cause.
    except Exception as error:
        cause = error if isinstance(error, ValueError | UsageError) else describe(error)
        raise UsageError(f"cannot read {path} as {_name(candidate)}: {cause}") from error
    notices = [Kind.FORMAT_NOTE(note=sentence) for sentence in run.warnings]
    return replace(run, warnings=(), notices=[*run.notices, *notices])


def _name(candidate: Format) -> str:
    return str(getattr(candidate, "tool", candidate.file_name))


def _with_notices(run: Run, saved: SavedFile, is_cut_off: bool) -> Run:
    notices = list(saved.text.notices)
    if is_cut_off:
        kind, case = (Kind.CUT_OFF, run.trials[-1].case.name) if run.trials else (Kind.LAST_TRIAL_LOST, None)
        notices.insert(0, kind(path=saved.path, line=_last_line(saved), case=case))
    return replace(run, notices=[*notices, *run.notices], complete=run.complete and not is_cut_off)


def _last_line(saved: SavedFile) -> int:
    last = saved.pieces[-1] if saved.pieces else Piece(saved.text.content, 1)
    return last.line + last.text.rstrip().count("\n")


def _cut_too_early(saved: SavedFile) -> UsageError:
    return UsageError(f"{saved.path} is cut off in line {_last_line(saved)}, before its first whole result")


def _unrecognised(saved: SavedFile, tried: Iterable[Format]) -> UsageError:
    if len(saved.pieces) == 1 and all(
        f'"{key}"' in saved.text.content for key in ("format_version", "cases")
    ):
        return UsageError(f"{saved.path} is a run's {MANIFEST}, which holds no trials; name the run's folder")
    if "name,iterations,real_time" in saved.text.content:
        return UsageError(
            f"{saved.path} is Google Benchmark's CSV; save with --benchmark_out_format=json instead"
        )
    names = ", ".join(dict.fromkeys(chain([JOURNAL], map(_name, tried))))
    cause = "" if saved.pieces else "holds no JSON, and "
    return UsageError(f"{saved.path} {cause}is in no format that benchctl reads; those are: {names}")
