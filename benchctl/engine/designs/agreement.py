"""Tests whether a side's time when interleaved is its time alone."""

from collections import Counter
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple


class Strictness(NamedTuple):
    tolerance: float
    disagreements: int
    """The times differ if they are beyond the tolerance, in the same direction, in this many tries."""
    agreements: int
    """They agree after this many tries within it, or after two if a try has been beyond it."""


# Between neighbouring samples a try takes milliseconds, so it can be repeated often and be strict.
WITHIN_A_PAIR = Strictness(tolerance=1.05, disagreements=6, agreements=2)
# With no other side alive a try takes a pair of processes, and the machine's speed has time to move.
ACROSS_PROCESSES = Strictness(tolerance=1.12, disagreements=5, agreements=1)


@dataclass
class AgreementTest:
    """Noise goes either way and a disturbance one way, so only a repeated difference counts."""

    strictness: Strictness
    tries: list[tuple[float, float]] = field(default_factory=list)
    """Each try has the time alone and the time when interleaved."""

    def add(self, alone_s: list[float], interleaved_s: list[float]) -> None:
        self.tries.append((median(alone_s), median(interleaved_s)))

    @property
    def holds(self) -> bool | None:
        """This is None while it takes another try to tell."""
        limit = self.strictness.tolerance
        signs = Counter((turns > limit * alone) - (alone > limit * turns) for alone, turns in self.tries)
        disagreeing = max(signs[1], signs[-1])
        if disagreeing >= self.strictness.disagreements:
            return False
        needed = 2 if disagreeing else self.strictness.agreements
        return True if len(self.tries) - disagreeing >= needed else None
