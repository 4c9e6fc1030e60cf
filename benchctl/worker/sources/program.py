"""The workload of any program, which is timed from its start to its exit or prints a figure of its own."""

from __future__ import annotations

import math
import os
import re
import shlex
from collections.abc import Collection, Sequence
from typing import Any

from benchctl.common.errors import ReportedFailure
from benchctl.worker.harnesses.known import harness_at_work
from benchctl.worker.median import median
from benchctl.worker.meters import children
from benchctl.worker.meters.host import host_memory
from benchctl.worker.processes import FinishedProgram, execute

# A program's peak starts at the worker's, plus up to this much for starting it, so less is not its own.
_SPAWN_BYTES = 1_000_000
# These show a harness that was started by a script or a shell, also where its process cannot be seen.
_HARNESS_OUTPUTS = {
    "go": re.compile(r"^Benchmark\S*\s+\d+\s+[\d.]+ ns/op", re.MULTILINE),
    "google": re.compile(r"^Run on \(\d+ X [\d.]+ MHz CPU|\"mhz_per_cpu\":", re.MULTILINE),
    "criterion": re.compile(r"^Benchmarking .*: Warming up for ", re.MULTILINE),
}
_INSTEAD = {
    "go": "name the packages, as in: benchctl ab ./... -k Parse",
    "google": "name the program itself in --cmd, or add --harness google",
    "criterion": "name the crate's folder, as in: benchctl ab . -k parse",
}
_SHOWN_CHARACTERS = 2000


def advice_on_harness(name: str) -> str:
    return (
        f"this command times itself for a set time, so its own time says nothing; {_INSTEAD[name]}\n"
        "  To time it as a whole all the same, add --harness none"
    )


def _harness_that_printed(ended: FinishedProgram) -> str | None:
    return next((name for name, pattern in _HARNESS_OUTPUTS.items() if pattern.search(ended.printed)), None)


class ProgramWorkload:
    def __init__(
        self,
        argv: list[str],
        *,
        prepare: list[str] | None = None,
        allowed_exits: Collection[int] = (),
        reads: Sequence[str] = (),
        may_time_itself: bool,
    ) -> None:
        self._argv, self._prepare, self._allowed_exits = argv, prepare, allowed_exits
        self._patterns = dict(text.split("=", 1) for text in reads)
        self._needs_harness_check = not may_time_itself
        self._cpu_times_s: list[float] = []
        self._peaks_bytes: list[float] = []
        self._figures: dict[str, float] = {}

    def setup(self, backend: object) -> None:
        self._environment = dict(os.environ)

    def reset(self) -> None:
        if self._prepare:  # A server that this starts must not lose its output when the pipe is closed.
            execute(self._prepare, self._environment, keeps_output=False).require_success()

    def run(self) -> float:
        started = set[tuple[str, tuple[str, ...]]]()
        watch = (lambda: started.update(children.commands())) if self._needs_harness_check else None
        ended = execute(self._argv, self._environment, watch=watch)
        ended.require_success(self._allowed_exits)
        if self._needs_harness_check and (name := _harness_that_printed(ended) or harness_at_work(started)):
            raise ReportedFailure(advice_on_harness(name), None)
        self._needs_harness_check = False
        self._figures = {name: self._read(name, ended) for name in self._patterns}
        if ended.cpu_s is not None:
            self._cpu_times_s.append(ended.cpu_s)
            self._peaks_bytes.append(ended.peak_bytes)
        return ended.seconds

    def _read(self, name: str, ended: FinishedProgram) -> float:
        shown, pattern = ended.printed[-_SHOWN_CHARACTERS:] or None, self._patterns[name]
        if not (match := re.search(pattern, ended.printed, re.MULTILINE)):
            raise ReportedFailure(
                f"--read {name}: {pattern!r} matches nothing that {shlex.join(self._argv)} printed", shown
            )
        try:
            value = float(match[1] or "")
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise ReportedFailure(
                f"--read {name}: the pattern's group holds {match[1]!r}, which is no number", shown
            )
        return value

    def metrics(self, output: object) -> dict[str, float]:
        warm = self._cpu_times_s[1:] or self._cpu_times_s  # The first call is no sample of the time either.
        cpu = {"cpu_seconds": median(warm)} if warm else {}
        return cpu | self._figures

    def peak_memory(self) -> dict[str, Any]:
        """A program inherits the worker's peak, so its own can be seen only where it is higher."""
        if not (peaks := self._peaks_bytes):
            return {"peak_extra_bytes": None, "reason": "a program's peak is not read on Windows"}
        return {
            "peak_extra_bytes": int(median(peaks)),
            "method": "the program's peak RSS",
            "later_call_bytes": max(peaks),
            "resolution_bytes": (host_memory.read()[1] or 0) + _SPAWN_BYTES,
        }
