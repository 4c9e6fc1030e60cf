"""When a case has been measured enough."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from benchctl.analysis import looks
from benchctl.analysis.summary import Summary
from benchctl.common.observer import Standing
from benchctl.common.records import Case, Metric, Trial
from benchctl.engine import tuning

# Each by its side's position. A case that has no partner is measured alone.
Match = dict[int, Case]
Trials = dict[int, Trial]


@dataclass
class CaseProgress:
    match: Match
    """Less the sides that have skipped it, or have left."""
    rounds_done: int = 0
    replicates: int = 0
    spent_s: float = 0.0
    has_failed: bool = False
    is_mirrored: bool = False
    sound: Match = field(default_factory=dict)
    """The sides that have never failed, with those that have left."""
    kept: list[Trials] = field(default_factory=list)
    """Only by a rule that looks at them."""

    def count(self, trials: Trials, took_s: float) -> None:
        """One side's failure does not hold up two others."""
        self.rounds_done += 1
        self.spent_s += took_s
        good = {side: trial.case for side, trial in trials.items() if trial.status == "ok"}
        tried = {side: trial.case for side, trial in trials.items() if trial.status != "skipped"}
        self.match = good if len(good) > 1 else tried
        earlier = good if self.rounds_done == 1 else self.sound
        self.sound = {side: case for side, case in earlier.items() if side in good or side not in trials}
        self.has_failed |= len(self.match) > len(good)

    @property
    def is_sound(self) -> bool:
        return len(self.match) > 1 and not self.has_failed


@dataclass(frozen=True)
class StoppingRule:
    """So many rounds, and then for `budget_s` a case, whatever the times are."""

    least_rounds: int
    budget_s: float | None = None
    stops_early = False

    def allowance_s(self, cases: Sequence[CaseProgress]) -> float:
        """For each case that is still open."""
        return self.budget_s or 0

    def due(self, cases: Sequence[CaseProgress]) -> set[int]:
        allowance_s = self.allowance_s(cases)
        return {at for at, case in enumerate(cases) if case.match and self._wants_more(case, allowance_s)}

    def _wants_more(self, case: CaseProgress, allowance_s: float) -> bool:
        if case.rounds_done < self.least_rounds:
            return True
        return case.is_sound and case.spent_s * (1 + 0.5 / case.replicates) < allowance_s

    def review(self, case: CaseProgress, trials: Trials, ends_replicate: bool, tests: int) -> Trials:
        """The trials as they are to be stored. `tests` is how many verdicts the experiment will give."""
        return trials

    def standing(self, cases: Sequence[CaseProgress]) -> Standing:
        going, allowance_s = [cases[at] for at in self.due(cases)], self.allowance_s(cases)
        seen = [case.spent_s / case.rounds_done for case in cases if case.rounds_done]
        typical_s = sum(seen) / max(len(seen), 1)
        least_s = (
            self.least_rounds * (c.spent_s / c.rounds_done if c.rounds_done else typical_s) for c in going
        )
        left_s = sum(
            max(allowance_s, least) - case.spent_s for case, least in zip(going, least_s, strict=True)
        )
        return Standing(len(cases) - len(going), len(cases), left_s, self.stops_early)

    def stored(self) -> dict[str, object]:
        return {"least_rounds": self.least_rounds, "budget_s": self.budget_s}


@dataclass(frozen=True, kw_only=True)
class WhenKnown(StoppingRule):
    """A side leaves once its verdict is known, and the time that this saves goes to the undecided cases."""

    metric: Metric
    threshold: float
    max_time_s: float | None = None
    patience_s: float = math.inf
    family: int = 1
    """How many such experiments share one chance of a false alarm."""
    stops_early = True

    def allowance_s(self, cases: Sequence[CaseProgress]) -> float:
        # Unless the total is the user's, what a slow case's least rounds take comes on top of it.
        least_s = (c.spent_s * min(1, self.least_rounds / max(c.rounds_done, 1)) for c in cases)
        total_s = self.max_time_s or sum(max(tuning.SECONDS_PER_CASE, seconds) for seconds in least_s)
        left_s = total_s - sum(case.spent_s for case in cases if not case.is_sound)
        # A slow case may have overrun its share, which leaves less for the others.
        spent = sorted(case.spent_s for case in cases if case.is_sound)
        while len(spent) > 1 and spent[-1] > left_s / len(spent):
            left_s -= spent.pop()
        return left_s / max(len(spent), 1)

    def _wants_more(self, case: CaseProgress, allowance_s: float) -> bool:
        is_dear = case.rounds_done <= self.least_rounds and case.spent_s > self.patience_s
        return not is_dear and super()._wants_more(case, allowance_s)

    def review(self, case: CaseProgress, trials: Trials, ends_replicate: bool, tests: int) -> Trials:
        share = looks.share_at(case.replicates) if ends_replicate and case.is_sound else None
        done: set[int] = set()
        if share and case.rounds_done >= self.least_rounds:
            so_far = [*case.kept, {side: replace(trial, alpha_share=share) for side, trial in trials.items()}]
            sides = {
                s: Summary(own, "ok", None, [pair[s] for pair in so_far]) for s, own in case.match.items()
            }
            done = looks.sides_done(sides, self.metric, self.threshold, tests * self.family)
        case.match = {side: own for side, own in case.match.items() if side not in done}
        case.kept = [*case.kept, trials] if case.is_sound else []
        return {s: replace(t, alpha_share=share if s in done else looks.END_SHARE) for s, t in trials.items()}

    def stored(self) -> dict[str, object]:
        terms = {"metric": self.metric.name, "threshold": self.threshold, "max_time_s": self.max_time_s}
        return {**super().stored(), "when_known": terms}
