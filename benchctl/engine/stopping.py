"""When a case has been measured enough."""

from dataclasses import dataclass
from typing import Protocol

from benchctl.records import Case, Trial

# Each by its side's position. A case that has no partner is measured alone.
Match = dict[int, Case]
Trials = dict[int, Trial]


@dataclass
class CaseProgress:
    match: Match
    """Less the sides that have skipped it."""
    rounds_done: int = 0
    spent_s: float = 0.0
    has_failed: bool = False
    is_mirrored: bool = False

    def count(self, trials: Trials, took_s: float) -> None:
        self.rounds_done += 1
        self.spent_s += took_s
        self.match = {side: trial.case for side, trial in trials.items() if trial.status != "skipped"}
        self.has_failed |= any(trial.status == "failed" for trial in trials.values())

    @property
    def is_sound(self) -> bool:
        return len(self.match) > 1 and not self.has_failed


class StoppingRule(Protocol):
    """Stored with the result, because it decides which interval is valid."""

    @property
    def least_rounds(self) -> int: ...

    @property
    def budget_s(self) -> float | None:
        """For each case."""

    def is_done(self, case: CaseProgress) -> bool: ...


@dataclass(frozen=True)
class FixedRounds:
    least_rounds: int
    budget_s: None = None

    def is_done(self, case: CaseProgress) -> bool:
        return case.rounds_done >= self.least_rounds


@dataclass(frozen=True)
class TimeBudget:
    least_rounds: int
    budget_s: float

    def is_done(self, case: CaseProgress) -> bool:
        """This never depends on the times measured: stopping at a lucky moment would bias the verdict."""
        if case.rounds_done < self.least_rounds:
            return False
        half_a_replicate_s = case.spent_s / case.rounds_done * (1 if case.is_mirrored else 0.5)
        return not case.is_sound or case.spent_s + half_a_replicate_s >= self.budget_s
