"""Go's package `testing`."""

from __future__ import annotations

import hashlib
import math
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

from benchctl.common.errors import ReportedFailure, Skip, UsageError
from benchctl.common.harness_output.go import rows_in
from benchctl.worker.failures import MAX_TRACEBACK_CHARS
from benchctl.worker.harnesses import BRIEF_S, LONGEST_PIECE_S, Program, Reading, wait_beyond
from benchctl.worker.processes import FinishedProgram

TITLE = "Go's testing"
MARKS: tuple[bytes, ...] = (b"testing.(*M).Run",)
ESTIMATES_WAITS = True
_PACKAGE_FORMAT = (
    "{{.ImportPath}}\t{{.Dir}}{{range .TestGoFiles}}\t{{.}}{{end}}{{range .XTestGoFiles}}\t{{.}}{{end}}"
)
_ONCE = ("-test.run=^$", "-test.count=1", "-test.v")
# A result may lack a time, which Go leaves out if it is zero.
_COUNTED = re.compile(r"(Benchmark\S*) *\t *\d+(?:\t|$)", re.MULTILINE)
_THREADS, _UNTIMED = re.compile(r"-\d+$"), re.compile(r"--- (?:FAIL|SKIP): (Benchmark\S*)")
# On a busy machine a benchmark also runs in this many pieces, each meant to last this long.
_PIECES, _PIECE_S = 3, 0.0005
# Go collects garbage before each piece, and next after this much, so pieces would miss that cost.
_BYTES_BEFORE_COLLECTING = 2e6


def build(path: str, out: str) -> list[Program]:
    folder, pattern = (
        (os.path.dirname(path) or ".", "./...") if os.path.basename(path) == "..." else (path, ".")
    )
    if pattern == "." and not any(Path(folder).glob("*_test.go")):
        return []
    if not shutil.which("go"):
        raise UsageError("these benchmarks need Go, and there is no program go on the PATH")
    programs = []
    for line in _go(folder, "list", "-f", _PACKAGE_FORMAT, pattern).output.decode().splitlines():
        package, home, *tests = line.split("\t")
        if any(b"func Benchmark" in Path(home, name).read_bytes() for name in tests):
            name = hashlib.sha256(package.encode()).hexdigest()[:16] + (
                ".exe" if sys.platform == "win32" else ""
            )
            _go(home, "test", "-c", "-o", os.path.join(out, name))
            programs.append(Program([os.path.join(out, name)], home, f"{package}."))
    return programs


def _go(folder: str, *words: str) -> FinishedProgram:
    if (ended := Program(["go"], folder).run(*words)).code:
        raise UsageError(f"go {words[0]} failed:\n{ended.printed[-MAX_TRACEBACK_CHARS:]}")
    return ended


def names(program: Program) -> list[str]:
    """Only running each benchmark once shows its sub-benchmarks. The user's own -test.bench wins."""
    executable, *own_words = program.argv
    ended = program._replace(argv=[executable, "-test.bench=.", *own_words]).run(*_ONCE, "-test.benchtime=1x")
    # After a panic the later benchmarks have not run, and a list without them would let them pass unseen.
    if ended.code and not re.search(r"^FAIL$", ended.printed, re.MULTILINE):
        raise _failure(ended)
    timed = _COUNTED.findall(ended.printed)
    # Go adds the number of threads only to a name that has a result, and the sides' names must agree.
    endings = {match and match[0] for match in map(_THREADS.search, timed)}
    threads = (endings.pop() or "") if len(endings) == 1 else ""
    others = [name.removesuffix(threads) + threads for name in _UNTIMED.findall(ended.printed)]
    found = list(dict.fromkeys([*timed, *others]))
    parents = {name[: slash.start()] + threads for name in found for slash in re.finditer("/", name)}
    return [name for name in found if name not in parents]


def can_be_brief(program: Program) -> bool:
    return True


def measure(program: Program, name: str, is_brief: bool) -> Reading:
    ended, (fields, *_) = _run(program, name, f"-test.benchtime={BRIEF_S}s")
    counted = re.search(r"(\d+)\s+[\d.]+ ns/op", ended.printed)
    return Reading(fields["seconds"], int(counted[1]) if counted else 1, fields["metrics"], ended)


def wait_s(program: Program, name: str, reading: Reading) -> float | None:
    if not (ended := reading.ended).has_waited:
        return None if ended.has_threads else 0
    pace_s = reading.seconds * (1 - ended.off_core_s / ended.seconds)
    # Waits have cut the run short, so its garbage is reckoned for the iterations of an undisturbed one.
    garbage_bytes = reading.metrics.get("allocated_bytes", 0) * BRIEF_S / (pace_s or BRIEF_S)
    if not 0 < pace_s < LONGEST_PIECE_S or garbage_bytes > _BYTES_BEFORE_COLLECTING:
        return None
    _, pieces = _run(
        program, name, f"-test.benchtime={math.ceil(_PIECE_S / pace_s)}x", f"-test.count={_PIECES}"
    )
    return wait_beyond([piece["seconds"] for piece in pieces], reading)


def _run(program: Program, name: str, *words: str) -> tuple[FinishedProgram, list[dict[str, Any]]]:
    """Go adds the number of its threads to a name, unless that is 1, so the pattern does without that."""
    *outer, last = (re.sub(r"([\\.+*?()|\[\]{}^$])", r"\\\1", part) for part in name.split("/"))
    pattern = "/".join([*(f"^{part}$" for part in outer), f"^({last}|{_THREADS.sub('', last)})$"])
    ended = program.run(*_ONCE, f"-test.bench={pattern}", "-test.benchmem", *words)
    if ended.code:
        raise _failure(ended)
    results: dict[str, list[dict[str, Any]]] = {}
    for _, own, _, fields in rows_in(ended.printed, {}):
        results.setdefault(own, []).append(fields)
    # A job has fewer cores than the worker that made the list, so there the name ends in another number.
    alike = [own for own in results if _THREADS.sub("", name) in (own, _THREADS.sub("", own))]
    if name in results or (len(alike) == 1 and "--- SKIP" not in ended.printed):
        return ended, results.get(name) or results[alike[0]]
    if "--- SKIP" in ended.printed:
        raise Skip("the benchmark skipped itself")
    raise ReportedFailure(f"the program gave no result for {name}", ended.printed[-MAX_TRACEBACK_CHARS:])


def _failure(ended: FinishedProgram) -> ReportedFailure:
    """Go prints a benchmark's failure to standard output."""
    cause = re.search(r"^(panic: .*|fatal error: .*|\s+\S+\.go:\d+: .*)$", ended.printed, re.MULTILINE)
    reason = cause[1].strip() if cause else f"its program exited with code {ended.code}"
    return ReportedFailure(f"a Go benchmark failed: {reason}", ended.printed[-MAX_TRACEBACK_CHARS:])
