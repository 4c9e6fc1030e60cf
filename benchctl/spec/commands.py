"""Reads `--cmd` and the flags that go with it."""

import re
from collections.abc import Mapping
from typing import Any

from benchctl.common.errors import UsageError, unknown
from benchctl.common.harness_output import HARNESS_NAMES
from benchctl.spec.targets import CommandTarget

COMMAND_FLAGS = ("cmd", "prepare", "shell", "harness", "read", "allow_exit")
_HARNESSES = (*HARNESS_NAMES, "none")
# A metric of one of these names would be hidden by benchctl's own figure.
_OWN_FIGURES = ("seconds", "wall_seconds", "first_call_seconds", "peak_extra_bytes")


def command_targets(flags: Mapping[str, Any]) -> list[CommandTarget]:
    commands, harness = flags.get("cmd") or (), flags.get("harness")
    if not commands and any(flags.get(name) for name in COMMAND_FLAGS):
        raise UsageError("--prepare, --shell, --harness, --read and --allow-exit go with --cmd")
    if harness and harness not in _HARNESSES:
        raise unknown("harness", harness, _HARNESSES)
    reads, exits = tuple(map(_checked_read, flags.get("read") or ())), _exit_codes(flags.get("allow_exit"))
    if reads and harness not in (None, "none"):
        raise UsageError("--read is for a program's own output, and --harness reads that already; choose one")
    shell = bool(flags.get("shell"))
    return [
        CommandTarget((command,), flags.get("prepare"), shell, harness, reads, exits) for command in commands
    ]


def _checked_read(text: str) -> str:
    name, _, pattern = text.partition("=")
    if not (re.fullmatch(r"[\w./-]+", name) and pattern):
        raise UsageError(f"--read takes NAME=REGEX, as in 'p99_ms=p99: ([0-9.]+) ms', and not {text!r}")
    if name in _OWN_FIGURES:
        raise UsageError(
            f"--read: benchctl has a figure called {name} already; choose a name such as run_seconds"
        )
    try:
        group_count = re.compile(pattern).groups
    except re.error as error:
        raise UsageError(f"--read {name}: cannot read the pattern {pattern!r}: {error}") from None
    if not group_count:
        raise UsageError(f"--read {name}: put brackets around the part of {pattern!r} that is the number")
    return text


def _exit_codes(given: object) -> tuple[int, ...]:
    words = given if isinstance(given, list | tuple) else str(given or "").replace(",", " ").split()
    if not all(str(word).isdecimal() for word in words):
        raise UsageError(f"--allow-exit takes exit codes, as in 1 or 1,2, and not {given!r}")
    return tuple(map(int, words))
