"""The design for sides whose inputs benchctl makes. A side is timed only while its outputs are right."""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from benchctl.common.errors import is_out_of_memory
from benchctl.common.judging import Draw, Inputs
from benchctl.common.notices import Kind
from benchctl.common.protocol import Begin, Finished, TrialFailure
from benchctl.common.records import Case, Trial
from benchctl.engine import tuning
from benchctl.engine.designs import pacing
from benchctl.engine.designs.design import NO_EXTRAS, Extras, PairResult, Placement
from benchctl.engine.designs.pair import Pair
from benchctl.engine.designs.turns import Turns
from benchctl.engine.launch.open_trial import OpenTrial
from benchctl.engine.matching import Match
from benchctl.engine.outputs.evidence import Evidence
from benchctl.engine.outputs.judge import Judge, ReferenceFailed
from benchctl.engine.outputs.verification import Verification
from benchctl.engine.round_workers import RoundWorkers
from benchctl.spec.criteria import Criteria

if TYPE_CHECKING:
    from benchctl.common.protocol import InputTerms

# Each trial's calls count up from a seed below this, and every generator takes the sum.
_SEED_BITS = 30


class Verified:
    """Measures the sides in long turns, while a judge checks their outputs against the reference's.

    This design has no interference check. Sides that do not fit into the memory together are measured one
    at a time.
    """

    def __init__(
        self, workers: RoundWorkers, reference: Case, criteria: Criteria, least_rounds: int, seed: int
    ) -> None:
        self._workers, self._reference, self._criteria = workers, reference, criteria
        self._calls_per_trial = math.ceil(tuning.CHECKED_CALLS / least_rounds)
        self._rng = random.Random(seed)
        self._evidence: dict[int, Evidence] = defaultdict(Evidence)
        self._inputs: Inputs | None = None
        self._unusable: dict[str, None] = {}
        self._fit_together = True

    def count_earlier_checks(self, latest: Mapping[int, Trial]) -> None:
        """A comparison that is resumed has had some of its timed calls checked."""
        for side, trial in latest.items():
            self._evidence[side].timed_calls = trial.checked_calls or 0

    def measure(self, match: Match, placement: Placement, extras: Extras = NO_EXTRAS) -> PairResult:
        seed, trials = self._rng.getrandbits(_SEED_BITS), dict[int, OpenTrial]()
        lacking: list[int] = []
        if self._fit_together:
            trials = self._measure(match, placement.order, placement, extras, seed)
            lacking = [side for side, trial in trials.items() if self._lacked_memory(side, trial)]
        if is_one_at_a_time := bool(lacking) or not self._fit_together:
            seed = self._rng.getrandbits(_SEED_BITS)
            self._evidence.update({side: Evidence() for side in lacking})
            for side in placement.order:
                if side in lacking or not (side in trials and trials[side].failure):
                    trials |= self._measure(match, [side], placement, extras, seed)
            # A side that lacks memory even alone has failed, and says nothing of whether the others fit.
            self._fit_together &= all(self._lacked_memory(side, trials[side]) for side in lacking)
        findings = {side: self._fields(side, trial) for side, trial in trials.items()}
        return PairResult(trials, "whole" if is_one_at_a_time else "long", findings)

    def _lacked_memory(self, side: int, trial: OpenTrial) -> bool:
        return self._evidence[side].lacked_memory or is_out_of_memory(trial.failure or "")

    def _fields(self, side: int, trial: OpenTrial) -> dict[str, Any]:
        evidence = self._evidence[side]
        if not side:
            notices = list(trial.end.fields.get("notices", ())) if isinstance(trial.end, Finished) else []
            if self._unusable:
                notices.append(asdict(Kind.INPUTS_UNUSABLE(changes=" or ".join(self._unusable))))
            return {"checked_calls": evidence.timed_calls, "notices": notices or None}
        if trial.failure and not evidence.fault:
            return {"outputs": "unknown", "outputs_reason": "a trial failed", "checked_calls": 0}
        return evidence.fields()

    def _measure(
        self, match: Match, sides: Sequence[int], placement: Placement, extras: Extras, seed: int
    ) -> dict[int, OpenTrial]:
        judge = self._new_judge()
        pair = Pair(self._workers, match, sides, is_interleaved=True)
        try:
            self._inputs = inputs = self._inputs or judge.inputs()
            self._begin(pair, judge, placement, extras, seed, inputs)
            # Many sides sample no longer in all than two would, since their checks need samples enough.
            sampling_share, start_s = min(len(sides), 2) / len(match), pair.age_s
            verification = Verification(pair, judge, self._evidence)
            self._unusable |= dict.fromkeys(verification.screen(self._unusual_draws(inputs)))
            self._sample(pair, judge, verification, placement, start_s, sampling_share)
        except ReferenceFailed as failed:
            for side, trial in pair.running.items():
                trial.end = _for_want_of_reference(failed.failure) if side else failed.failure
                self._evidence[side] = Evidence()  # What such a reference has found of it says nothing.
        judge.worker.hang_up()
        pair.finish(*sides)
        pair.discard(*sides)
        judge.worker.close()
        return pair.trials

    def _new_judge(self) -> Judge:
        plan = self._workers.plans[0]
        begin = Begin(
            point=plan.point_of(self._reference),
            convert=self._reference in plan.needing_conversion,
            inputs=self._terms(0, 0),
        )
        return Judge(self._workers, self._reference, begin, self._criteria)

    def _terms(self, side: int, seed: int) -> InputTerms:
        return {
            "first_seed": seed,
            "may_scale": not self._criteria.inputs_as_given,
            "kept_calls": self._calls_per_trial,
            "changed_arguments": self._inputs.changed_arguments if self._inputs else [],
            "constant_outputs": self._inputs.constant_outputs if self._inputs else [],
            "adopts_weights": self._evidence[side].adopts_weights,
        }

    def _begin(
        self, pair: Pair, judge: Judge, placement: Placement, extras: Extras, seed: int, inputs: Inputs
    ) -> None:
        sides = list(pair.trials)
        wave_size = max(int(tuning.MOST_BYTES_SET_UP_TOGETHER / (inputs.size_bytes + 1)), 1)
        for start in range(0, len(sides), wave_size):
            requests = {s: pair.interleaved_request(s, placement, extras) for s in sides[start:][:wave_size]}
            for side, request in requests.items():
                # However slow a call is, it takes turns, since so many of its timed calls must be checked.
                request.inputs, request.slow_s = self._terms(side, seed), math.inf
            pair.set_up_together(requests)
        judge.await_set_up()
        for side in sides:
            pair.warm_up(side)
            if pair.trials[side].end:
                pair.discard(side)

    def _unusual_draws(self, inputs: Inputs) -> Iterator[Draw]:
        places = [] if self._criteria.inputs_as_given else inputs.float_arguments
        changes: list[tuple[float, str | None]] = [
            (f, None) for f in tuning.INPUT_FACTORS if places or f == 1
        ]
        changes += [(-1, place) for place in places[: tuning.MOST_NEGATED_ALONE] if len(places) > 1]
        for factor, place in changes * tuning.SEEDS_PER_FACTOR:
            yield self._rng.getrandbits(_SEED_BITS), factor, place

    def _sample(
        self,
        pair: Pair,
        judge: Judge,
        verification: Verification,
        placement: Placement,
        start_s: float,
        share: float,
    ) -> None:
        """Takes further turns until each side has had its share of timed calls checked."""
        wanted = {
            side: min(self._evidence[side].timed_calls + self._calls_per_trial, tuning.CHECKED_CALLS)
            for side in pair.running
        }
        if not pair.running or (len(pair.trials) > 1 and list(pair.running) == [0]):
            pair.sample_briefly()
            return
        with judge.paused():
            turns = Turns(pair.running, placement.turn_seed)
            turns.sample_for(
                share * pacing.sampling_s(self._workers, start_s, turns.longest_s, placement), "long"
            )
            if placement.is_long_lived:
                turns.sample_until_long_lived("long")
        verification.check_timed_calls()
        while any(self._evidence[side].timed_calls < wanted[side] for side in pair.running if side):
            with judge.paused():
                Turns(pair.running, self._rng.getrandbits(_SEED_BITS)).sample_for(0, "long")
            verification.check_timed_calls()


def _for_want_of_reference(failure: TrialFailure) -> TrialFailure:
    """A lack of memory keeps its own words, by which it is known."""
    is_plain = failure.status == "skipped" or is_out_of_memory(failure.reason)
    reason = failure.reason if is_plain else "its output cannot be checked, since the reference has failed"
    return TrialFailure(status=failure.status, reason=reason)
