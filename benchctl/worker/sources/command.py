"""The source for any program, which is timed from its start to its exit."""

from __future__ import annotations

import os
import re
import shlex
import sys
from typing import TYPE_CHECKING, Any

from benchctl.common.errors import UsageError, unknown
from benchctl.common.protocol import Begin, CheckedPoints, CheckPoints, Finished, Load
from benchctl.worker.sources import UNNAMED, Benchmark, self_timed
from benchctl.worker.sources.program import ProgramWorkload, advice_on_harness

if TYPE_CHECKING:
    from benchctl.worker.sources import Benchmarks, Measure, Serve

_AXIS = "command"
_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
# This splits a command into escaped characters, quoted strings, and the unquoted text between them.
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\\'"]+|.""", re.DOTALL)
_RUNS_HARNESS = re.compile(r"^go(\.exe)? test .*-bench\b|^cargo(\.exe)? (\+\S+ )?(bench|criterion)\b")


def find(load: Load, serve: Serve) -> None:
    assert load.target
    if benchmarks := _of_harness(load, load.target):
        serve(benchmarks)
        return
    command = _Command(load.target)
    serve({UNNAMED: Benchmark(command.run, [], check=command.check)})


def _of_harness(load: Load, target: dict[str, Any]) -> Benchmarks:
    """Returns nothing unless the program times itself. Its own time would then say nothing of its work."""
    name, (text, *others) = target["harness"], target["commands"]
    if name == "none" or (target["reads"] and not name):
        return {}
    if others or _PLACEHOLDER.search(text) or target["prepare"] or target["shell"]:
        if name:
            raise UsageError("--harness takes one --cmd for each side, without {axes}, --prepare or --shell")
        return {}  # If the program times itself after all, its first call will show that.
    try:
        argv = _split(text, {})
    except UsageError:  # Checking the grid reports this.
        return {}
    if _RUNS_HARNESS.search(" ".join([os.path.basename(argv[0]), *argv[1:]])) and not name:
        raise UsageError(advice_on_harness("go" if argv[1] == "test" else "criterion"))
    return self_timed.of_program(load, argv, name, _AXIS)


class _Command:
    """The command's text is an axis of the grid, and the other axes fill its placeholders."""

    def __init__(self, target: dict[str, Any]) -> None:
        self._target, self._prepare, self._has_shell = target, target["prepare"], target["shell"]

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
        (argv, *prepare), target = self._programs(begin.point), self._target
        workload = ProgramWorkload(
            argv,
            prepare=prepare[0] if prepare else None,
            allowed_exits=target["allowed_exits"],
            reads=target["reads"],
            may_time_itself=bool(target["reads"] or target["harness"]),
        )
        # A program that prints its own figure has repeated its work itself.
        finished = measure(
            lambda: workload,
            reported_by="the program's start to its exit",
            calls_once=bool(self._target["reads"]),
        )
        finished.fields["host_memory"] = workload.peak_memory()
        return finished

    def _programs(self, point: dict[str, Any]) -> list[list[str]]:
        values = {axis: _as_typed(value) for axis, value in point.items()}
        split = _for_shell if self._has_shell else _split
        return [split(text, values) for text in (str(point[_AXIS]), self._prepare) if text is not None]


def _as_typed(value: object) -> str:
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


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
