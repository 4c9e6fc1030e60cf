"""The harnesses that benchctl drives, and how to tell which of them a program uses."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress

from benchctl.worker.harnesses import Harness, criterion, go, google

HARNESSES: dict[str, Harness] = {"go": go, "google": google, "criterion": criterion}
_PIECE_BYTES, _OVERLAP_BYTES = 1 << 16, 100


def harness_in(program: str) -> str | None:
    """The file is read in pieces, since the worker's peak of memory is the floor of a program's."""
    with suppress(OSError), open(shutil.which(program) or program, "rb") as file:
        if (text := file.read(2)) == b"#!":  # A script may mention a harness without being its program.
            return None
        while piece := file.read(_PIECE_BYTES):
            text = text[-_OVERLAP_BYTES:] + piece
            for name, harness in HARNESSES.items():
                if any(mark in text for mark in harness.MARKS):
                    return name
    return None


def harness_at_work(processes: Collection[tuple[str, Sequence[str]]]) -> str | None:
    """Takes each process's program and arguments. Go's and Rust's programs may only be running tests."""
    found = {program: harness_in(program) for program in {program for program, _ in processes}}
    for program, argv in processes:
        flags = {word.partition("=")[0] for word in argv}
        if "-test.bench" in flags:  # `go test` has deleted its program by now, so only the flag shows it.
            return "go"
        if found[program] == "google" or (found[program] == "criterion" and "--bench" in flags):
            return found[program]
    return None
