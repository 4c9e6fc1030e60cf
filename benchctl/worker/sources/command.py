"""The source for any program, which is timed from its start to its exit."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from typing import TYPE_CHECKING, Any

from benchctl.common.clocks import Clock
from benchctl.common.errors import ReportedFailure, UsageError, unknown
from benchctl.common.protocol import Begin, CheckedPoints, CheckPoints, Finished, Load
from benchctl.worker.failures import MAX_TRACEBACK_CHARS
from benchctl.worker.median import median
from benchctl.worker.meters.host import host_memory
from benchctl.worker.sources import UNNAMED, Benchmark

if TYPE_CHECKING:
    from benchctl.worker.sources import Measure, Serve

_AXIS = "command"
_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
# This splits a command into escaped characters, quoted strings, and the unquoted text between them.
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\\'"]+|.""", re.DOTALL)
# A program's peak starts at the worker's, plus up to this much for starting it, so less is not its own.
_SPAWN_BYTES = 1_000_000
# Python ignores these signals, and a program would inherit that unless they are reset.
_IGNORED_SIGNALS = [getattr(signal, name) for name in ("SIGPIPE", "SIGXFSZ") if hasattr(signal, name)]


def find(load: Load, serve: Serve) -> None:
    assert load.target
    command = _Command(load.target["prepare"], load.target["shell"])
    serve({UNNAMED: Benchmark(command.run, [], check=command.check)})


class _Command:
    """The command's text is an axis of the grid, and the other axes fill its placeholders."""

    def __init__(self, prepare: str | None, has_shell: bool) -> None:
        self._prepare, self._has_shell = prepare, has_shell

    def check(self, request: CheckPoints) -> CheckedPoints:
        texts = [f"{point[_AXIS]} {self._prepare}" for point in request.points]
        placeholders = {name for text in texts for name in _PLACEHOLDER.findall(text)}
        for point in request.points:
            unused_axes = sorted(point.keys() - placeholders - {_AXIS})
            if unused_axes and not request.has_partner:  # Another side's command may use the axis.
                raise unknown("{placeholder} of the command", unused_axes[0], sorted(placeholders))
            self._programs(point)  # This refuses a command that cannot be split.
        return CheckedPoints(points=request.points, convert=False)

    def run(self, begin: Begin, measure: Measure) -> Finished:
        workload = _Workload(*self._programs(begin.point))
        finished = measure(lambda: workload, reported_by="the program's start to its exit")
        finished.fields["host_memory"] = workload.peak_memory()
        return finished

    def _programs(self, point: dict[str, Any]) -> list[list[str]]:
        values = {
            axis: str(value).lower() if isinstance(value, bool) else str(value)
            for axis, value in point.items()
        }
        split = _for_shell if self._has_shell else _split
        return [split(text, values) for text in (str(point[_AXIS]), self._prepare) if text is not None]


def _split(command: str, values: dict[str, str]) -> list[str]:
    unquoted = " ".join(part for part in _QUOTED.findall(command) if part[0] not in "\\'\"")
    if operator := re.search(r"[|&;<>`*]|\$[\w({]|^\s*\w+=", unquoted):
        raise UsageError(
            f"{operator[0]!r} in {command!r} means nothing without a shell; add --shell, or quote it"
        )
    try:
        argv = shlex.split(command.replace("\\", "\\\\") if sys.platform == "win32" else command)
    except ValueError as error:
        raise UsageError(f"cannot split {command!r} into words: {str(error).lower()}") from None
    if not argv:
        raise UsageError("the command is empty")
    return [_PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), argument) for argument in argv]


def _for_shell(command: str, values: dict[str, str]) -> list[str]:
    """Quotes each value so that it stays one argument, closing any quote around its placeholder first."""

    def filled(part: re.Match[str]) -> str:
        quote = part[0][0] if part[0][0] in "'\"" else ""
        return _PLACEHOLDER.sub(
            lambda match: quote + shlex.quote(values[match[1]]) + quote if match[1] in values else match[0],
            part[0],
        )

    return ["sh", "-c", _QUOTED.sub(filled, command)]


class _Workload:
    def __init__(self, argv: list[str], prepare: list[str] | None = None) -> None:
        self._argv, self._prepare = argv, prepare
        self._usages: list[Any] = []
        self._stderr_file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._null_device = os.open(os.devnull, os.O_RDWR)

    def setup(self, backend: object) -> None:
        self._environment = dict(os.environ)

    def reset(self) -> None:
        if self._prepare:
            self._execute(self._prepare)

    def run(self) -> float:
        seconds, usage = self._execute(self._argv)
        if usage:
            self._usages.append(usage)
        return seconds

    def _execute(self, argv: list[str]) -> tuple[float, Any]:
        if not (program := shutil.which(argv[0])):
            raise UsageError(f"there is no program {argv[0]}, or it is not executable")
        self._stderr_file.seek(0)
        self._stderr_file.truncate()
        streams = (self._null_device, self._null_device, self._stderr_file.fileno())
        actions = [
            (getattr(os, "POSIX_SPAWN_DUP2", 0), stream, number) for number, stream in enumerate(streams)
        ]
        start, usage = Clock.wall(), None
        if sys.platform == "win32":
            code = subprocess.call(
                argv, executable=program, stdin=streams[0], stdout=streams[1], stderr=streams[2]
            )
        else:
            pid = os.posix_spawn(
                program, argv, self._environment, file_actions=actions, setsigdef=_IGNORED_SIGNALS
            )
            _, status, usage = os.wait4(pid, 0)
            code = os.waitstatus_to_exitcode(status)
        seconds = Clock.wall() - start
        if code:
            self._stderr_file.seek(max(0, self._stderr_file.seek(0, os.SEEK_END) - MAX_TRACEBACK_CHARS))
            stderr = self._stderr_file.read().decode(errors="replace").strip()
            ending = f"exited with code {code}" if code > 0 else f"was killed by signal {-code}"
            last_line = f": {stderr.splitlines()[-1]}" if stderr else ""
            raise ReportedFailure(f"{shlex.join(argv)} {ending}{last_line}", stderr or None)
        return seconds, usage

    def metrics(self, output: object) -> dict[str, float]:
        warm = self._usages[1:] or self._usages  # The first call is no sample of the time either.
        return {"cpu_seconds": median([u.ru_utime + u.ru_stime for u in warm])} if warm else {}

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

    def teardown(self) -> None:
        self._stderr_file.close()
        os.close(self._null_device)
