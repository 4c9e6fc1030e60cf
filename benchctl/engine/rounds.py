"""The one loop: round after round, each in a new order, until no case is due."""

import os
import random
import statistics
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from benchctl.common.observer import Standing
from benchctl.common.protocol import TrialFailure
from benchctl.common.records import Trial
from benchctl.engine import probe, tuning
from benchctl.engine.rehearsal import Rehearsal, failures_from_turns, rehearse
from benchctl.engine.resume import Finished
from benchctl.engine.round import Ended, Placement, Round
from benchctl.engine.stopping import CaseProgress, Match, StoppingRule, Trials
from benchctl.storage.journal import trial_from_fields


def orders(case_count: int, seed: int) -> Iterator[list[int]]:
    """Of each round. Nothing else draws from this, so that the seed fixes them whatever the clock says."""
    rng = random.Random(seed)
    while True:
        yield rng.sample(range(case_count), case_count)


class Rounds:
    def __init__(self, current: Round, rule: StoppingRule, finished: Finished, checks_outputs: bool) -> None:
        self._round, self._rule, self._finished, self._checks_outputs = (
            current,
            rule,
            finished,
            checks_outputs,
        )
        self._settings = [plan.side.settings for plan in current.plans]
        self._is_lone = len(current.plans) == 1
        self._probe = probe.MemoryProbe() if self._is_lone else None  # Pairs cancel what it would show.
        self._began = time.monotonic() - finished.elapsed_s
        self._cases: list[CaseProgress] = []
        self._rehearsals: dict[int, Rehearsal] = {}
        self._replicates = (f"{mark}-{serial}" for mark in [os.urandom(4).hex()] for serial in count())

    def run(self, matches: Sequence[Match], seed: int) -> Generator[Trials, None, None]:
        """Yield the trials of each match as they end, but for those that a resumed run has finished."""
        cases, plans = self._cases, self._round.plans
        for match in matches:
            reasons = {
                side: why for side, case in match.items() if (why := plans[side].unavailable.get(case))
            }
            cases.append(CaseProgress({side: case for side, case in match.items() if side not in reasons}))
            if reasons:
                yield {s: Trial(case=match[s], status="skipped", reason=why) for s, why in reasons.items()}
        for number, order in enumerate(orders(len(cases), seed)):
            if not (due := list(filter(self._rule.due(cases).__contains__, order))):
                return
            with self._round:
                for position, case in ((position, cases[position]) for position in due):
                    if all(self._finished.has(own, number) for own in case.match.values()):
                        case.rounds_done = case.replicates = case.rounds_done + 1
                        continue
                    placement = _draw_placement(case.match, f"{seed}/{position}", number)
                    is_brisk = not self._rule.budget_s and case.replicates < tuning.BRISK_REPLICATES
                    placement = replace(placement, is_brisk=is_brisk)
                    for trials in self._replicate(position, case, placement):
                        yield trials
                        if any(
                            t.status == "failed" and self._settings[s].fail_fast for s, t in trials.items()
                        ):
                            return
                closing_began = time.monotonic()
            self._round.pool.parents.end_round()
            for position in due:
                cases[position].spent_s += (time.monotonic() - closing_began) / len(due)

    def profile(self, seed: int) -> Iterator[Trials]:
        """In pairs of their own, once the verdicts' are over."""
        cases = {at: CaseProgress(case.sound) for at, case in enumerate(self._cases)}
        for number in range(tuning.PROFILED_PAIRS):
            with self._round:
                for position, case in ((at, case) for at, case in cases.items() if case.is_sound):
                    placement = replace(
                        _draw_placement(case.match, f"{seed}/profile", number), is_profiled=True
                    )
                    yield self._measure(case, placement, self._rehearsals[position], next(self._replicates))
            self._round.pool.parents.end_round()

    def standing(self) -> Standing:
        return self._rule.standing(self._cases)

    def _replicate(self, position: int, case: CaseProgress, placement: Placement) -> Iterator[Trials]:
        """One pair, and where that pays its mirror: a second straight after it, and placed like it.

        Some pages of memory are faster than others, and a system hands out first those that were freed
        last. So the mirror's sides get each other's pages, and the difference cancels between the two.
        """
        case.replicates += 1
        self._round.pool.parents.prepare()
        if self._is_lone:
            yield self._measure(case, placement, Rehearsal("whole"), None)
            return
        name, tests = next(self._replicates), len(self._cases) * (len(self._settings) - 1)
        while True:
            if position not in self._rehearsals and len(case.match) > 1:
                self._rehearsals[position] = rehearse(
                    self._round, case.match, placement, self._checks_outputs
                )
                self._round.pool.parents.prepare()
            rehearsal = self._rehearsals.get(position, Rehearsal("whole"))
            was_cut_short = rehearsal.is_cut_short
            trials = self._measure(case, placement, rehearsal, f"{name}/0")
            placement = replace(placement, order=[side for side in placement.order if side in case.match])
            if not (was_cut_short and case.is_sound):
                break
            del self._rehearsals[position]  # The sides that are left start afresh.
            case.rounds_done = 0
            yield {side: trial for side, trial in trials.items() if side not in case.match}
        if case.rounds_done == 1:
            case.is_mirrored = self._pays_to_mirror(case, trials)
        if case.is_mirrored and case.is_sound:
            yield self._rule.review(case, trials, False, tests)
            trials = self._measure(case, placement, rehearsal, f"{name}/1")
        yield self._rule.review(case, trials, True, tests)

    def _pays_to_mirror(self, case: CaseProgress, trials: Trials) -> bool:
        resident_bytes = max((rss.after or 0 for trial in trials.values() for rss in trial.rss), default=0)
        return (
            all(settings.isolation == "trial" for settings in self._settings)
            and resident_bytes >= tuning.LEAST_BYTES_TO_MIRROR
            and tuning.FEWEST_PAIRS_TO_MIRROR * case.spent_s < self._rule.allowance_s(self._cases)
        )

    def _measure(
        self, case: CaseProgress, placement: Placement, rehearsal: Rehearsal, pair: str | None
    ) -> Trials:
        for _ in range(tuning.MOST_TAKES):
            started = time.monotonic()
            ended = self._take(case.match, placement, rehearsal)
            if not sum(trial.worker.was_suspended() for trial in ended.trials.values()):
                break
        fields = {side: self._fields(ended, side, rehearsal) for side in case.match}
        took_s = max(time.monotonic() - started, ended.called_s)
        shared = {
            "round": case.rounds_done,
            "pair": pair,
            "started_s": started - self._began,
            "duration_s": took_s,
        }
        trials = {side: trial_from_fields(own, fields[side] | shared) for side, own in case.match.items()}
        case.count(trials, took_s)
        return trials

    def _take(self, match: Match, placement: Placement, rehearsal: Rehearsal) -> Ended:
        if ended := rehearsal.results:
            rehearsal.results = None
            return ended
        if rehearsal.length != "whole":
            ended = self._round.in_turns(match, placement, rehearsal.length)
            if not (causes := failures_from_turns(self._round, match, placement, ended)):
                return ended
            rehearsal.length, rehearsal.causes = "whole", causes
        return self._round.one_by_one(match, placement)

    def _fields(self, ended: Ended, side: int, rehearsal: Rehearsal) -> dict[str, Any]:
        trial = ended.trials[side]
        assert trial.end
        if isinstance(trial.end, TrialFailure):
            return {**vars(trial.end), "process": trial.worker.name}
        fields = {**trial.end.fields, "status": "ok", "process": trial.worker.name}
        if self._probe:
            fields["conditions"]["probes"][probe.NAME] = self._probe.seconds()
        if len(ended.trials) > 1:
            position = list(ended.trials).index(side)
            fields["turns"] = {"length": ended.length, "position": position, **rehearsal.causes.get(side, {})}
        if found := rehearsal.outputs.get(side):
            fields |= {"outputs": found.outputs, "outputs_reason": found.reason}
        return {**fields, "seconds": statistics.median(fields["samples"])}


def _draw_placement(match: Match, seed: str, number: int) -> Placement:
    """Every second order is the one before in reverse, so that no side is first more often than another."""
    order = random.Random(f"{seed}/order/{number // 2}").sample(list(match), len(match))
    rng = random.Random(f"{seed}/{number}")
    core = rng.choice(sorted(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else None
    return Placement(order[::-1] if number % 2 else order, core, rng.getrandbits(32))
