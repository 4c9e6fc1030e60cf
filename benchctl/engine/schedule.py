"""Which case is due: round after round, each in a new order, until the stopping rule wants no more."""

import math
import os
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from benchctl.common.observer import Standing
from benchctl.common.records import Trial
from benchctl.engine import tuning
from benchctl.engine.designs.design import Placement
from benchctl.engine.matching import Match
from benchctl.engine.plan import Plan
from benchctl.engine.replay import replay
from benchctl.engine.resume import EarlierTrials
from benchctl.engine.stopping import CaseProgress, StoppingRule, stopping_rule
from benchctl.spec.experiment import ExperimentSpec


@dataclass(frozen=True)
class Visit:
    """A case is to get one more independent pair."""

    position: int
    case: CaseProgress
    placement: Placement

    @property
    def case_name(self) -> str:
        return next((case.name for case in self.case.match.values()), "a case")


class Schedule:
    def __init__(
        self,
        matches: Sequence[Match],
        rule: StoppingRule,
        earlier: EarlierTrials,
        seed: int,
        scopes: Sequence[tuple[str, ...]],
    ) -> None:
        """`scopes` has the scopes of each case's fixtures, so that cases that share some can run in a row."""
        self._scopes = scopes
        self.cases = [CaseProgress(match) for match in matches]
        self.first_cases = {position: match[0] for position, match in enumerate(matches) if 0 in match}
        """The first side's cases are kept here, since that side may leave a match before the others do."""
        self.rule, self._earlier, self.seed = rule, earlier, seed

    def rounds(self) -> Iterator[list[Visit]]:
        """What is due in a round is decided when that round is asked for."""
        replayed = max((case.independent_pairs for case in self.cases), default=0)
        for number, order in islice(enumerate(orders(len(self.cases), self.seed)), replayed, None):
            if not (due := self.rule.due(self.cases)):
                return
            visits = []
            for position in filter(due.__contains__, _by_scope(order, self._scopes)):
                case = self.cases[position]
                if all(self._earlier.has(own_case, number) for own_case in case.match.values()):
                    case.rounds_done = case.independent_pairs = case.rounds_done + 1
                    continue
                visits.append(self.visit_to(position))
            yield visits

    def visit_to(self, position: int) -> Visit:
        case = self.cases[position]
        placement = replace(self.placements(position, 1)[0], is_long_lived=self.rule.is_long_lived_next(case))
        return Visit(position, case, placement)

    def placements(self, position: int, count: int, first: int | None = None) -> list[Placement]:
        """Returns those of a case's next pairs, or of its pairs from the number `first` on."""
        case, placements = self.cases[position], []
        first = case.independent_pairs if first is None else first
        for number in range(first, first + count):
            is_short = not self.rule.budget_s and number < tuning.SHORT_PAIRS
            per_start = tuning.SHORT_SAMPLING_PER_START if is_short else tuning.SAMPLING_PER_START
            placements.append(_draw_placement(case.match, f"{self.seed}/{position}", number, per_start))
        return placements

    def profiled_rounds(self) -> Iterator[list[Visit]]:
        """Profiles have pairs of their own, which play no part in the verdicts and sample in full."""
        cases = [CaseProgress(case.never_failed) for case in self.cases]
        for number in range(tuning.PROFILED_PAIRS):
            yield [
                Visit(position, case, _draw_placement(case.match, f"{self.seed}/profile", number, math.inf))
                for position, case in enumerate(cases)
                if case.is_comparable
            ]

    def standing(self) -> Standing:
        return self.rule.standing(self.cases)


def comparison_schedule(
    spec: ExperimentSpec,
    plans: Sequence[Plan],
    matches: Sequence[Match],
    case_count: int,
    seed: int,
    earlier: Sequence[Sequence[Trial]],
) -> Schedule:
    """Each case goes on from its `earlier` pairs. `case_count` share one chance of a false alarm."""
    schedule = Schedule(
        matches, stopping_rule(spec, case_count), EarlierTrials(), seed, scopes_of(matches, plans)
    )
    replay(schedule.cases, earlier)
    return schedule


def scopes_of(matches: Sequence[Match], plans: Sequence[Plan]) -> list[tuple[str, ...]]:
    return [plans[min(match)].scopes_of(match[min(match)]) for match in matches]


def orders(case_count: int, seed: int) -> Iterator[list[int]]:
    """Nothing else draws from this generator, so the seed fixes each order whatever the clock says."""
    rng = random.Random(seed)
    while True:
        yield rng.sample(range(case_count), case_count)


def _by_scope(order: list[int], scopes: Sequence[tuple[str, ...]]) -> list[int]:
    """Draws together the cases that share fixtures, so that a process sets each of those up once."""
    if not any(scopes):
        return order
    ranks: dict[tuple[str, ...], int] = {}
    keys = {}
    for rank, at in enumerate(order):
        prefixes = (scopes[at][: depth + 1] for depth in range(len(scopes[at])))
        keys[at] = [*(ranks.setdefault(prefix, rank) for prefix in prefixes), rank]
    return sorted(order, key=keys.__getitem__)


def _draw_placement(match: Match, seed: str, number: int, sampling_per_start: float) -> Placement:
    """Every second order is the one before in reverse, so that no side is first more often than another."""
    order = random.Random(f"{seed}/order/{number // 2}").sample(list(match), len(match))
    rng = random.Random(f"{seed}/{number}")
    core = rng.choice(sorted(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else None
    return Placement(order[::-1] if number % 2 else order, core, rng.getrandbits(32), sampling_per_start)
