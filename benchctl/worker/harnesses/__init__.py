"""A harness is a library with which a compiled program times its own benchmarks. Each has a module here."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from benchctl.worker.processes import FinishedProgram, execute

BRIEF_S = 0.01
"""A harness measures for this long at a time, so that the sides can take many turns."""
LONGEST_PIECE_S = 0.002
"""A busy machine takes the core away about this often, so a longer piece of a run always holds a wait."""


class Program(NamedTuple):
    argv: Sequence[str]
    folder: str = ""
    prefix: str = ""
    """This goes before the name of each of its benchmarks."""

    def run(self, *words: str, variables: Mapping[str, str] | None = None) -> FinishedProgram:
        return execute([*self.argv, *words], {**os.environ, **(variables or {})}, self.folder)


class Reading(NamedTuple):
    seconds: float
    """One iteration has taken this long."""
    iterations: int
    metrics: Mapping[str, float]
    ended: FinishedProgram
    pieces_s: Sequence[float] = ()
    """If the harness has timed the run in pieces, each has the time of one of its iterations here."""


def wait_beyond(pieces_s: Sequence[float], whole: Reading) -> float:
    """Estimates how long one iteration of a run has waited for a core.

    Most pieces of a run are too short to lose their core, so the quicker ones show the pace without waits.
    The estimate is never more than the time that the program has spent off the cores.
    """
    pace_s = sorted(pieces_s)[len(pieces_s) // 4]
    return min(max(whole.seconds - pace_s, 0), whole.ended.off_core_s / whole.iterations)


class Harness(Protocol):
    TITLE: str
    MARKS: tuple[bytes, ...]
    """A program that uses the harness holds one of these."""
    ESTIMATES_WAITS: bool
    """The harness reads no CPU time, so a wait is what a run takes beyond the pace of its quick pieces."""

    def build(self, path: str, out: str) -> list[Program]:
        """Builds a folder's programs, if it has any for this harness. `out` is the side's own."""

    def names(self, program: Program) -> list[str]: ...

    def can_be_brief(self, program: Program) -> bool: ...

    def measure(self, program: Program, name: str, is_brief: bool) -> Reading:
        """Runs one benchmark, with the harness' own warm-up and threads."""

    def wait_s(self, program: Program, name: str, reading: Reading) -> float | None:
        """Returns how long an iteration of that run has waited for a core, or None if nobody knows."""
