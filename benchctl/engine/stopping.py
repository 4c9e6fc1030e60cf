"""Decides when a case has been measured enough.

A *look* tests a case after a set number of pairs, and may end it with a verdict (see `analysis.looks`). An
*assessment* reads the same trials, but only decides how much more time the case gets. A case is *suspect*
while its estimate is beyond the threshold and the change has not been shown to be real.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from benchctl.analysis import looks
from benchctl.analysis.outcome import Outcome
from benchctl.analysis.summary import Summary
from benchctl.common.observer import Standing
from benchctl.common.protocol import LONG_LIFE_S
from benchctl.common.records import Metric, Trial
from benchctl.engine import tuning
from benchctl.engine.matching import Match
from benchctl.spec.criteria import Criteria
from benchctl.spec.experiment import ExperimentSpec

# An assessment reads all of a case's samples, so during further time it waits for this much growth in them.
_REASSESSED_GROWTH = 1.25

Trials = dict[int, Trial]
"""Each trial of a pair stands under its side's position."""


@dataclass
class CaseProgress:
    match: Match
    """A side leaves the match when it skips the case, or once its verdict is known."""
    rounds_done: int = 0
    independent_pairs: int = 0
    spent_s: float = 0.0
    set_up_s: float = 0.0
    excused_s: float = 0.0
    """This part of `spent_s` bought no precision, so it does not count against the default time."""
    queued_s: float = 0.0
    """This part of `excused_s` went on waiting for a core."""
    has_failed: bool = False
    is_mirrored: bool = False
    never_failed: Match = field(default_factory=dict)
    """This includes the sides that have left with their verdict."""
    pairs: list[Trials] = field(default_factory=list)
    """Only a rule that looks at the trials keeps them."""
    is_suspect: bool = False
    """The estimate is beyond the threshold, though the change has not been shown to be real."""
    has_changed: bool = False
    """The latest look has shown a change to be real, though perhaps not that it is beyond the threshold."""
    is_crowded_out: bool = False
    """The case was still unclear when its ordinary time was up, on a machine that was busy."""
    is_unclear: bool = False
    """The latest assessment has left a side without a clear verdict."""
    wants_long_life: bool = False
    long_lived_pairs: int = 0
    assessed_pairs: int = 0
    latest: Trials = field(default_factory=dict)
    news: dict[int, Outcome] = field(default_factory=dict)
    """These sides have just left with a verdict, which has yet to be told."""

    def excuse(self, took_s: float, queued_s: float, long_lives: int) -> None:
        """Notes how much of a pair's time does not count against the case's default time.

        Waits for a core are excused, so that a busy machine gives as many pairs as a quiet one. So is the
        sampling of the first long-lived pair. `long_lives` is the number of long-lived sides in this pair.
        """
        life_s = 0 if self.long_lived_pairs else long_lives * LONG_LIFE_S
        self.long_lived_pairs += bool(long_lives)
        queued_s = min(queued_s, tuning.MOST_EXCUSED_SHARE * took_s)
        self.queued_s += queued_s
        self.excused_s += min(queued_s + life_s, took_s)

    def count(self, trials: Trials, took_s: float) -> None:
        """A side that fails leaves the match if two others remain, so that it does not hold them up."""
        self.rounds_done, self.latest = self.rounds_done + 1, trials
        self.spent_s += took_s
        self.set_up_s += sum(trial.conditions.get("set_up_s", 0) for trial in trials.values())
        ok = {side: trial.case for side, trial in trials.items() if trial.status == "ok"}
        tried = {side: trial.case for side, trial in trials.items() if trial.status != "skipped"}
        self.match = ok if len(ok) > 1 else tried
        earlier = ok if self.rounds_done == 1 else self.never_failed
        self.never_failed = {side: case for side, case in earlier.items() if side in ok or side not in trials}
        self.has_failed |= len(self.match) > len(ok)
        if self.has_failed and len(trials) > 1 and any(map(_is_final, trials.values())):
            self.match = {}

    @property
    def is_comparable(self) -> bool:
        return len(self.match) > 1 and not self.has_failed


def _is_final(trial: Trial) -> bool:
    """Another round would take the whole timeout again, or verify a side that has already failed."""
    return bool(trial.timeout_s) or (trial.status == "failed" and trial.checked_calls is not None)


@dataclass(frozen=True)
class StoppingRule:
    """A case gets `least_rounds`, and then more until it has had `budget_s`, whatever its times are."""

    least_rounds: int
    budget_s: float | None = None
    begins_long_lived: bool = False
    """This rule cannot know which cases will turn out the same, so each has a long-lived first trial."""
    stops_early = False

    def is_long_lived_next(self, case: CaseProgress) -> bool:
        return self.begins_long_lived and not case.rounds_done

    def pairs_ahead(self, case: CaseProgress) -> int:
        """Returns how many more pairs the case will get, counting the present one, unless its time ends."""
        return tuning.MOST_FORK_SERVERS if self.budget_s else self.least_rounds - case.rounds_done

    def allowance_s(self, cases: Sequence[CaseProgress]) -> float:
        """Returns the time that each undecided case may take in all."""
        return self.budget_s or 0

    def due(self, cases: Sequence[CaseProgress]) -> set[int]:
        allowance_s = self.allowance_s(cases)
        return {at for at, case in enumerate(cases) if case.match and self._wants_more(case, allowance_s)}

    def _wants_more(self, case: CaseProgress, allowance_s: float) -> bool:
        if case.rounds_done < self.least_rounds:
            return True
        return case.is_comparable and self._has_time(case, self._limit_s(case, allowance_s))

    def has_time_left(self, case: CaseProgress, cases: Sequence[CaseProgress]) -> bool:
        return self._has_time(case, self._limit_s(case, self.allowance_s(cases)))

    def _has_time(self, case: CaseProgress, limit_s: float) -> bool:
        """Another pair is due if at least half of it fits, so that the limit is met on average."""
        return self._used_s(case) * (1 + 0.5 / case.independent_pairs) < limit_s

    def _used_s(self, case: CaseProgress) -> float:
        return case.spent_s

    def _limit_s(self, case: CaseProgress, allowance_s: float) -> float:
        return allowance_s

    def review(self, case: CaseProgress, trials: Trials, may_stop: bool) -> Trials:
        """Returns the trials as they are to be stored. A case may not stop between a pair and its mirror."""
        if case.match or not case.has_failed:
            return trials
        # An `alpha_share` marks these trials as the last of a case that a failure has ended early.
        return {side: replace(trial, alpha_share=1.0) for side, trial in trials.items()}

    def standing(self, cases: Sequence[CaseProgress]) -> Standing:
        due, allowance_s = self.due(cases), self.allowance_s(cases)
        done = [case for at, case in enumerate(cases) if at not in due]
        rounds_s = [case.spent_s / case.rounds_done for case in cases if case.rounds_done]
        typical_round_s = sum(rounds_s) / max(len(rounds_s), 1)
        left_s = 0.0
        for case in (cases[at] for at in due):
            round_s = case.spent_s / case.rounds_done if case.rounds_done else typical_round_s
            least_left_s = max(self.least_rounds - case.rounds_done, 1) * round_s
            most_left_s = self._limit_s(case, allowance_s) - self._used_s(case)
            # A case that may stop early is expected to need as long again as it has had by then.
            likely_left_s = least_left_s + max(case.spent_s, self.least_rounds * round_s)
            left_s += max(min(most_left_s, likely_left_s if self.stops_early else math.inf), least_left_s)
        return Standing(len(done), len(cases), left_s, self.stops_early, sum(c.is_unclear for c in done))

    def stored(self) -> dict[str, object]:
        return {"least_rounds": self.least_rounds, "budget_s": self.budget_s}


@dataclass(frozen=True, kw_only=True)
class WhenKnown(StoppingRule):
    """A side leaves once its verdict is known, and the time that this saves goes to the undecided cases.

    A suspect case, whose estimate is beyond the threshold, gets several times as much of it as another.
    """

    metric: Metric
    criteria: Criteria
    verdict_count: int
    """This many verdicts share one chance of a false alarm."""
    max_time_s: float | None = None
    max_case_time_s: float = math.inf
    stops_early = True

    def is_long_lived_next(self, case: CaseProgress) -> bool:
        return case.wants_long_life

    def pairs_ahead(self, case: CaseProgress) -> int:
        least = case.independent_pairs + max(self.least_rounds - case.rounds_done - 1, 0)
        return looks.next_look(least) - case.independent_pairs + 1

    def allowance_s(self, cases: Sequence[CaseProgress]) -> float:
        total_s = self.max_time_s or sum(map(self._own_share_s, cases))
        left_s = total_s - sum(self._used_s(case) for case in cases if not case.is_comparable)
        # A slow case may have overrun its share, which leaves less for the others.
        undecided = sorted(
            ((self._used_s(case), _shares_of(case)) for case in cases if case.is_comparable),
            key=lambda entry: entry[0] / entry[1],
        )
        shares = sum(count for _, count in undecided)
        while len(undecided) > 1 and undecided[-1][0] / undecided[-1][1] > left_s / shares:
            used_s, count = undecided.pop()
            left_s, shares = left_s - used_s, shares - count
        return min(left_s / max(shares, 1), math.inf if self.max_time_s else tuning.LONGEST_SHARE_S)

    def _least_rounds_s(self, case: CaseProgress) -> float:
        return self._used_s(case) * min(1, self.least_rounds / max(case.rounds_done, 1))

    def _own_share_s(self, case: CaseProgress) -> float:
        """Unless the total is the user's, what a slow case's least rounds take comes on top of it."""
        return max(tuning.SECONDS_PER_CASE, self._least_rounds_s(case))

    def _used_s(self, case: CaseProgress) -> float:
        return case.spent_s if self.max_time_s else case.spent_s - case.excused_s

    def _limit_s(self, case: CaseProgress, allowance_s: float) -> float:
        if self.max_time_s:
            return _shares_of(case) * allowance_s
        limit_s = _shares_of(case) * max(allowance_s, tuning.SECONDS_PER_CASE)
        if not case.is_suspect:
            return limit_s
        is_mostly_set_up = 2 * case.set_up_s > case.spent_s
        factor = tuning.SET_UP_SUSPECT_FACTOR if is_mostly_set_up else tuning.SLOW_SUSPECT_FACTOR
        longer_s = factor * min(self._least_rounds_s(case), self.max_case_time_s)
        return max(limit_s, longer_s)

    def due(self, cases: Sequence[CaseProgress]) -> set[int]:
        """A case whose ordinary time is up is assessed first, since its estimate may earn it more."""
        allowance_s = self.allowance_s(cases)
        for case in cases:
            if self._needs_assessing(case, allowance_s):
                self._assess(case, self._outcomes(case, looks.END_SHARE), is_ending=True)
        return super().due(cases)

    def _needs_assessing(self, case: CaseProgress, allowance_s: float) -> bool:
        if not case.is_comparable or len(case.pairs) <= case.assessed_pairs:
            return False
        if case.spent_s > self.max_case_time_s or not self._has_time(case, self._limit_s(case, allowance_s)):
            return True
        has_grown = len(case.pairs) >= _REASSESSED_GROWTH * case.assessed_pairs
        return has_grown and not self._has_time(case, allowance_s)

    def _wants_more(self, case: CaseProgress, allowance_s: float) -> bool:
        if case.is_comparable and case.wants_long_life and not case.long_lived_pairs:
            return True
        most_s = self.max_case_time_s * (tuning.SLOW_SUSPECT_FACTOR if case.is_suspect else 1)
        is_too_expensive = case.rounds_done <= self.least_rounds and case.spent_s > most_s
        return not is_too_expensive and super()._wants_more(case, allowance_s)

    def review(self, case: CaseProgress, trials: Trials, may_stop: bool) -> Trials:
        case.pairs = [*case.pairs, trials] if case.is_comparable else []
        share = looks.share_at(case.independent_pairs) if may_stop and case.is_comparable else None
        decided: set[int] = set()
        if share:
            outcomes = self._outcomes(case, share)
            if case.rounds_done >= self.least_rounds:
                decided = looks.sides_done(outcomes)
            case.news = {side: outcomes[0, side] for side in decided if (0, side) in outcomes}
            case.match = {side: own_case for side, own_case in case.match.items() if side not in decided}
            left = {sides: outcome for sides, outcome in outcomes.items() if decided.isdisjoint(sides)}
            verdicts = {outcome.verdict for outcome in self._beyond_threshold(left)}
            case.has_changed = bool(verdicts) and "unclear" not in verdicts
            self._assess(case, left, is_ending=False)
            case.is_unclear |= any(outcome.is_too_busy for outcome in case.news.values())
        elif may_stop and case.is_comparable and case.wants_long_life:
            self._assess(case, self._outcomes(case, looks.END_SHARE), is_ending=False)
        if not case.is_comparable:
            case.pairs = []
        return {
            side: replace(trial, alpha_share=share if side in decided else looks.END_SHARE)
            for side, trial in trials.items()
        }

    def _outcomes(self, case: CaseProgress, share: float) -> looks.Outcomes:
        *earlier, last = case.pairs
        summaries = {
            side: Summary(
                own_case,
                "ok",
                None,
                [*(pair[side] for pair in earlier), replace(last[side], alpha_share=share)],
            )
            for side, own_case in case.match.items()
        }
        return looks.outcomes_between(summaries, self.metric, self.criteria.threshold_of, self.verdict_count)

    def _beyond_threshold(self, outcomes: looks.Outcomes) -> list[Outcome]:
        return [o for sides, o in outcomes.items() if 0 in sides and looks.is_beyond(o)]

    def _assess(self, case: CaseProgress, outcomes: looks.Outcomes, is_ending: bool) -> None:
        """Updates what the case is known to need: more time as a suspect, or a long-lived pair.

        This never ends a case by its verdict. That would be one more look, and one more chance of an error.
        """
        outcomes = looks.that_matter(outcomes)
        case.is_suspect = bool(self._beyond_threshold(outcomes)) and not case.has_changed
        case.wants_long_life = any(looks.needs_long_life(outcome) for outcome in outcomes.values())
        case.is_unclear = any(o.verdict == "unclear" for sides, o in outcomes.items() if 0 in sides)
        if is_ending:
            case.assessed_pairs = len(case.pairs)
            # This is never taken back, since to stop at the first verdict would be to look at every pair.
            case.is_crowded_out |= case.queued_s > tuning.BUSY_SHARE * case.spent_s and any(
                o.verdict == "unclear" and not o.awaits_long_life for o in outcomes.values()
            )
            # A case that ends unclear for other reasons has no use for a long-lived pair.
            useful = [
                o for sides, o in outcomes.items() if o.awaits_long_life or (case.is_suspect and 0 in sides)
            ]
            case.wants_long_life = any(map(looks.needs_long_life, useful))

    def stored(self) -> dict[str, object]:
        terms = {
            "metric": self.metric.name,
            "threshold": self.criteria.threshold,
            "max_time_s": self.max_time_s,
        }
        return {**super().stored(), "when_known": terms}


def _shares_of(case: CaseProgress) -> int:
    if case.is_suspect:
        return tuning.SUSPECT_SHARES
    return tuning.CROWDED_SHARES if case.is_crowded_out else 1


def stopping_rule(spec: ExperimentSpec, case_count: int) -> StoppingRule:
    timing, least_rounds = spec.timing, max(side.keys.repeats for side in spec.sides)
    if len(spec.sides) == 1 or timing.rounds or timing.budget_s:
        has_own_pace = timing.rounds or any("sampling" in side.chosen_keys for side in spec.sides)
        return StoppingRule(
            timing.rounds or least_rounds, timing.budget_s, begins_long_lived=not has_own_pace
        )
    has_own_limit = timing.max_time_s or any("repeats" in side.chosen_keys for side in spec.sides)
    needs_least_rounds = has_own_limit or spec.verifies  # The checks of outputs are spread over those.
    return WhenKnown(
        least_rounds,
        metric=spec.criteria.named_metric(),
        criteria=spec.criteria,
        verdict_count=case_count * (len(spec.sides) - 1) * spec.family,
        max_time_s=timing.max_time_s,
        max_case_time_s=math.inf if needs_least_rounds else tuning.MAX_CASE_TIME_S,
    )
