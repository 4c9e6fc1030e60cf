"""A harness is a library with which a compiled program times its own benchmarks. Each has a module here."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from benchctl.worker.processes import Ended, execute

BRIEF_S = 0.01
"""A harness measures for this long at a time, so that the sides can take many turns."""


class Program(NamedTuple):
    argv: Sequence[str]
    folder: str = ""
    prefix: str = ""
    """This goes before the name of each of its benchmarks."""

    def run(self, *words: str, variables: Mapping[str, str] | None = None) -> Ended:
        return execute([*self.argv, *words], {**os.environ, **(variables or {})}, self.folder)


class Reading(NamedTuple):
    seconds: float
    """One iteration has taken this long."""
    iterations: int
    metrics: Mapping[str, float]


class Harness(Protocol):
    TITLE: str
    MARKS: tuple[bytes, ...]
    """A program that uses the harness holds one of these."""

    def build(self, path: str, out: str) -> list[Program]:
        """Builds a folder's programs, if it has any for this harness. `out` is the side's own."""

    def names(self, program: Program) -> list[str]: ...

    def can_be_brief(self, program: Program) -> bool: ...

    def measure(self, program: Program, name: str, is_brief: bool) -> Reading:
        """Runs one benchmark, with the harness' own warm-up and threads."""
