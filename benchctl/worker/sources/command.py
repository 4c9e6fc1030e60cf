"""Any program, from its start to its exit."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from typing import Any

from benchctl.common.clocks import Clock
from benchctl.common.errors import ReportedFailure, UsageError, unknown
from benchctl.common.protocol import Begin, CheckedPoints, CheckPoints, Finished, Load
from benchctl.worker.meters.conditions import middle
from benchctl.worker.meters.host import host_memory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from benchctl.worker.sources import Measure

_AXIS = "command"
_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\\'"]+|.""", re.DOTALL)
_ERROR_BYTES = 2000
# Python ignores these, and a program would inherit that.
_IGNORED = [getattr(signal, name) for name in ("SIGPIPE", "SIGXFSZ") if hasattr(signal, name)]


class CommandSource:
    def __init__(self, load: Load) -> None:
        assert load.target
        self._prepare, self._has_shell = load.target["prepare"], load.target["shell"]

    def check(self, request: CheckPoints) -> CheckedPoints:
        named = {name for p in request.points for name in _PLACEHOLDER.findall(f"{p[_AXIS]} {self._prepare}")}
        for point in request.points:
            for axis in point.keys() - named - {_AXIS} if not request.has_partner else ():
                raise unknown("{placeholder} of the command", axis, sorted(named))
            self._programs(point)
        return CheckedPoints(points=request.points, convert=False)

    def host(self, begin: Begin, measure: "Measure") -> Finished:
        return measure(lambda: _Workload(*self._programs(begin.point)))

    def _programs(self, point: dict[str, Any]) -> list[list[str]]:
        values = {
            axis: str(value).lower() if isinstance(value, bool) else str(value)
            for axis, value in point.items()
        }
        split = _for_shell if self._has_shell else _words
        return [split(text, values) for text in (str(point[_AXIS]), self._prepare) if text is not None]


def _words(command: str, values: dict[str, str]) -> list[str]:
    unquoted = " ".join(part for part in _QUOTED.findall(command) if part[0] not in "\\'\"")
    if operator := re.search(r"[|&;<>`*]|\$[\w({]|^\s*\w+=", unquoted):
        raise UsageError(
            f"{operator[0]!r} in {command!r} means nothing without a shell; add --shell, or quote it"
        )
    try:
        words = shlex.split(command.replace("\\", "\\\\") if sys.platform == "win32" else command)
    except ValueError as error:
        raise UsageError(f"cannot split {command!r} into words: {str(error).lower()}") from None
    if not words:
        raise UsageError("the command is empty")
    return [_PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), word) for word in words]


def _for_shell(command: str, values: dict[str, str]) -> list[str]:
    """A value is quoted, and a quote around its placeholder is closed for it."""

    def filled(part: re.Match[str]) -> str:
        quote = part[0][0] if part[0][0] in "'\"" else ""
        return _PLACEHOLDER.sub(
            lambda found: quote + shlex.quote(values[found[1]]) + quote if found[1] in values else found[0],
            part[0],
        )

    return ["sh", "-c", _QUOTED.sub(filled, command)]


class _Workload:
    own_timer = "the program's start to its exit"

    def __init__(self, words: list[str], prepare: list[str] | None = None) -> None:
        self._words, self._prepare = words, prepare
        self._usages: list[Any] = []
        self._errors = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._nothing = os.open(os.devnull, os.O_RDWR)

    def setup(self, backend: object) -> None:
        self._environment = dict(os.environ)

    def reset(self) -> None:
        if self._prepare:
            self._execute(self._prepare)

    def run(self) -> float:
        seconds, usage = self._execute(self._words)
        self._usages += [usage] if usage else []
        return seconds

    def _execute(self, words: list[str]) -> tuple[float, Any]:
        if not (program := shutil.which(words[0])):
            raise UsageError(f"there is no program {words[0]}, or it is not executable")
        self._errors.seek(0)
        self._errors.truncate()
        streams = (self._nothing, self._nothing, self._errors.fileno())
        actions = [(getattr(os, "POSIX_SPAWN_DUP2", 0), ours, theirs) for theirs, ours in enumerate(streams)]
        start, usage = Clock.wall(), None
        if sys.platform == "win32":
            code = subprocess.call(
                words, executable=program, stdin=streams[0], stdout=streams[1], stderr=streams[2]
            )
        else:
            pid = os.posix_spawn(program, words, self._environment, file_actions=actions, setsigdef=_IGNORED)
            _, status, usage = os.wait4(pid, 0)
            code = os.waitstatus_to_exitcode(status)
        seconds = Clock.wall() - start
        if code:
            self._errors.seek(max(0, self._errors.seek(0, os.SEEK_END) - _ERROR_BYTES))
            said = self._errors.read().decode(errors="replace").strip()
            ending = f"exited with code {code}" if code > 0 else f"was killed by signal {-code}"
            last = f": {said.splitlines()[-1]}" if said else ""
            raise ReportedFailure(f"{shlex.join(words)} {ending}{last}", said or None)
        return seconds, usage

    def metrics(self, output: object) -> dict[str, float]:
        warm = self._usages[1:] or self._usages  # The first call is no sample of the time either.
        return {"cpu_seconds": middle([u.ru_utime + u.ru_stime for u in warm])} if warm else {}

    def own_memory(self) -> dict[str, Any]:
        """A program starts with its parent's peak, so it is seen only above that."""
        if not self._usages:
            return {"peak_extra_bytes": None, "reason": "a program's peak is not read on Windows"}
        peaks = [usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) for usage in self._usages]
        return {
            "peak_extra_bytes": int(middle(peaks)),
            "method": "the program's peak RSS",
            "later_call_bytes": max(peaks),
            "resolution_bytes": (host_memory.read()[1] or 0) + 1_000_000,
        }

    def teardown(self) -> None:
        self._errors.close()
        os.close(self._nothing)
