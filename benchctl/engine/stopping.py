"""When a case has been measured enough."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from benchctl.analysis import looks
from benchctl.analysis.summary import Summary
from benchctl.common.observer import Standing
from benchctl.common.records import Metric, Trial
from benchctl.engine import tuning
from benchctl.engine.matching import Match
from benchctl.spec.experiment import ExperimentSpec

Trials = dict[int, Trial]
"""Each trial of a pair stands under its side's position."""


@dataclass
class CaseProgress:
    match: Match
    """A side leaves the match when it skips the case, or once its verdict is known."""
    rounds_done: int = 0
    independent_pairs: int = 0
    spent_s: float = 0.0
    has_failed: bool = False
    is_mirrored: bool = False
    never_failed: Match = field(default_factory=dict)
    """This includes the sides that have left with their verdict."""
    pairs: list[Trials] = field(default_factory=list)
    """Only a rule that looks at the trials keeps them."""

    def count(self, trials: Trials, took_s: float) -> None:
        """A side that fails leaves the match if two others remain, so that it does not hold them up."""
        self.rounds_done += 1
        self.spent_s += took_s
        ok = {side: trial.case for side, trial in trials.items() if trial.status == "ok"}
        tried = {side: trial.case for side, trial in trials.items() if trial.status != "skipped"}
        self.match = ok if len(ok) > 1 else tried
        earlier = ok if self.rounds_done == 1 else self.never_failed
        self.never_failed = {side: case for side, case in earlier.items() if side in ok or side not in trials}
        self.has_failed |= len(self.match) > len(ok)

    @property
    def is_comparable(self) -> bool:
        return len(self.match) > 1 and not self.has_failed


@dataclass(frozen=True)
class StoppingRule:
    """A case gets `least_rounds`, and then more until it has had `budget_s`, whatever its times are."""

    least_rounds: int
    budget_s: float | None = None
    stops_early = False

    def allowance_s(self, cases: Sequence[CaseProgress]) -> float:
        """Returns the time that each undecided case may take in all."""
        return self.budget_s or 0

    def due(self, cases: Sequence[CaseProgress]) -> set[int]:
        allowance_s = self.allowance_s(cases)
        return {at for at, case in enumerate(cases) if case.match and self._wants_more(case, allowance_s)}

    def _wants_more(self, case: CaseProgress, allowance_s: float) -> bool:
        if case.rounds_done < self.least_rounds:
            return True
        # Another pair is due if at least half of it fits, so that the allowance is met on average.
        return case.is_comparable and case.spent_s * (1 + 0.5 / case.independent_pairs) < allowance_s

    def review(self, case: CaseProgress, trials: Trials, may_stop: bool) -> Trials:
        """Returns the trials as they are to be stored. A case may not stop between a pair and its mirror."""
        return trials

    def standing(self, cases: Sequence[CaseProgress]) -> Standing:
        undecided, allowance_s = [cases[at] for at in self.due(cases)], self.allowance_s(cases)
        rounds_s = [case.spent_s / case.rounds_done for case in cases if case.rounds_done]
        typical_round_s = sum(rounds_s) / max(len(rounds_s), 1)
        left_s = 0.0
        for case in undecided:
            round_s = case.spent_s / case.rounds_done if case.rounds_done else typical_round_s
            left_s += max(allowance_s, self.least_rounds * round_s) - case.spent_s
        return Standing(len(cases) - len(undecided), len(cases), left_s, self.stops_early)

    def stored(self) -> dict[str, object]:
        return {"least_rounds": self.least_rounds, "budget_s": self.budget_s}


@dataclass(frozen=True, kw_only=True)
class WhenKnown(StoppingRule):
    """A side leaves once its verdict is known, and the time that this saves goes to the undecided cases."""

    metric: Metric
    threshold: float
    verdict_count: int
    """This many verdicts share one chance of a false alarm."""
    max_time_s: float | None = None
    max_case_time_s: float = math.inf
    stops_early = True

    def allowance_s(self, cases: Sequence[CaseProgress]) -> float:
        # Unless the total is the user's, what a slow case's least rounds take comes on top of it.
        least_s = (case.spent_s * min(1, self.least_rounds / max(case.rounds_done, 1)) for case in cases)
        total_s = self.max_time_s or sum(max(tuning.SECONDS_PER_CASE, seconds) for seconds in least_s)
        left_s = total_s - sum(case.spent_s for case in cases if not case.is_comparable)
        # A slow case may have overrun its share, which leaves less for the others.
        spent_s = sorted(case.spent_s for case in cases if case.is_comparable)
        while len(spent_s) > 1 and spent_s[-1] > left_s / len(spent_s):
            left_s -= spent_s.pop()
        return left_s / max(len(spent_s), 1)

    def _wants_more(self, case: CaseProgress, allowance_s: float) -> bool:
        is_too_expensive = case.rounds_done <= self.least_rounds and case.spent_s > self.max_case_time_s
        return not is_too_expensive and super()._wants_more(case, allowance_s)

    def review(self, case: CaseProgress, trials: Trials, may_stop: bool) -> Trials:
        share = looks.share_at(case.independent_pairs) if may_stop and case.is_comparable else None
        decided: set[int] = set()
        if share and case.rounds_done >= self.least_rounds:
            pairs = [*case.pairs, {side: replace(trial, alpha_share=share) for side, trial in trials.items()}]
            summaries = {
                side: Summary(own_case, "ok", None, [pair[side] for pair in pairs])
                for side, own_case in case.match.items()
            }
            decided = looks.sides_done(summaries, self.metric, self.threshold, self.verdict_count)
        case.match = {side: own_case for side, own_case in case.match.items() if side not in decided}
        case.pairs = [*case.pairs, trials] if case.is_comparable else []
        return {
            side: replace(trial, alpha_share=share if side in decided else looks.END_SHARE)
            for side, trial in trials.items()
        }

    def stored(self) -> dict[str, object]:
        terms = {"metric": self.metric.name, "threshold": self.threshold, "max_time_s": self.max_time_s}
        return {**super().stored(), "when_known": terms}


def stopping_rule(spec: ExperimentSpec, case_count: int) -> StoppingRule:
    timing, least_rounds = spec.timing, max(side.keys.repeats for side in spec.sides)
    if len(spec.sides) == 1 or timing.rounds or timing.budget_s:
        return StoppingRule(timing.rounds or least_rounds, timing.budget_s)
    has_own_limit = timing.max_time_s or any("repeats" in side.chosen_keys for side in spec.sides)
    return WhenKnown(
        least_rounds,
        metric=spec.criteria.named_metric(),
        threshold=spec.criteria.threshold,
        verdict_count=case_count * (len(spec.sides) - 1) * spec.family,
        max_time_s=timing.max_time_s,
        max_case_time_s=math.inf if has_own_limit else tuning.MAX_CASE_TIME_S,
    )
