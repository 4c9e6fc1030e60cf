"""The workload of any program, which is timed from its start to its exit or prints a figure of its own."""

from __future__ import annotations

import math
import os
import re
import shlex
import sys
from typing import Any

from benchctl.common.errors import ReportedFailure
from benchctl.worker.median import median
from benchctl.worker.meters.host import host_memory
from benchctl.worker.processes import Ended, execute

# A program's peak starts at the worker's, plus up to this much for starting it, so less is not its own.
_SPAWN_BYTES = 1_000_000
# These show a harness that was started by a script or a shell, where its program cannot be recognised.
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


class ProgramWorkload:
    def __init__(self, target: dict[str, Any], argv: list[str], prepare: list[str] | None = None) -> None:
        self._argv, self._prepare, self._allowed_exits = argv, prepare, target["allowed_exits"]
        self._patterns = dict(text.split("=", 1) for text in target["reads"])
        self._may_time_itself = bool(self._patterns or target["harness"])
        self._usages: list[Any] = []
        self._figures: dict[str, float] = {}

    def setup(self, backend: object) -> None:
        self._environment = dict(os.environ)

    def reset(self) -> None:
        if self._prepare:  # A server that this starts must not lose its output when the pipe is closed.
            execute(self._prepare, self._environment, keeps_output=False).require_success()

    def run(self) -> float:
        ended = execute(self._argv, self._environment)
        ended.require_success(self._allowed_exits)
        if not (self._may_time_itself or self._usages):
            self._refuse_harness(ended)
        self._figures = {name: self._read(name, ended) for name in self._patterns}
        self._usages += [ended.usage] if ended.usage else []
        return ended.seconds

    def _refuse_harness(self, ended: Ended) -> None:
        for name, pattern in _HARNESS_OUTPUTS.items():
            if pattern.search(ended.printed):
                raise ReportedFailure(advice_on_harness(name), None)

    def _read(self, name: str, ended: Ended) -> float:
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
        warm = self._usages[1:] or self._usages  # The first call is no sample of the time either.
        cpu = {"cpu_seconds": median([u.ru_utime + u.ru_stime for u in warm])} if warm else {}
        return cpu | self._figures

    def peak_memory(self) -> dict[str, Any]:
        """A program inherits the worker's peak, so its own can be seen only where it is higher."""
        if not self._usages:
            return {"peak_extra_bytes": None, "reason": "a program's peak is not read on Windows"}
        peaks = [usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) for usage in self._usages]
        return {
            "peak_extra_bytes": int(median(peaks)),
            "method": "the program's peak RSS",
            "later_call_bytes": max(peaks),
            "resolution_bytes": (host_memory.read()[1] or 0) + _SPAWN_BYTES,
        }
