"""The interference check, which chooses a case's design before its sides are measured.

Background threads, shared files and ports, child processes and timers can each make a side's time when
interleaved other than its time alone. Rather than look for each, the check compares the two times.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any, Literal

from benchctl.common.protocol import Begin, Ready, Sample, WarmUp
from benchctl.engine import tuning
from benchctl.engine.designs import pacing
from benchctl.engine.designs.agreement import ACROSS_PROCESSES, AgreementTest
from benchctl.engine.designs.design import NO_EXTRAS, Design, Extras, PairResult, Placement
from benchctl.engine.designs.interleaved import Interleaved, end_without_turns
from benchctl.engine.designs.one_at_a_time import OneAtATime
from benchctl.engine.designs.pair import Pair
from benchctl.engine.designs.turns import Turns
from benchctl.engine.launch.open_trial import OpenTrial
from benchctl.engine.matching import Match
from benchctl.engine.round_workers import RoundWorkers

Interference = dict[int, dict[str, Any]]
"""Each side that showed interference has the fields of `records.Turns` that say how."""


@dataclass(frozen=True)
class DesignChoice:
    design: Design
    interference: Interference = field(default_factory=dict)
    result: PairResult | None = None
    """The check's own pair is a result if it failed or was skipped, or is too slow to throw away."""
    warmups: Sequence[Ready] = ()
    start_s: float = 0
    """Sides that can be interleaved took this long to start, set up and warm up."""


@dataclass(frozen=True)
class _Try:
    result: PairResult
    alone_s: dict[int, list[float]]
    interleaved_s: dict[int, list[float]] = field(default_factory=dict)
    start_s: float = 0


@dataclass(frozen=True)
class InterferenceCheck:
    workers: RoundWorkers
    match: Match
    placement: Placement

    def choose_design(self, extras: Extras) -> DesignChoice:
        """Times the sides alone and in turns until it is clear whether the two times agree.

        Only the first try does the `extras`, such as saving the outputs.
        """
        tests = {side: AgreementTest(ACROSS_PROCESSES) for side in self.match}
        tried = self._try(None, extras)
        while tried.result.is_ok:
            turn_length = tried.result.turn_length
            if turn_length == "whole":
                return DesignChoice(OneAtATime(self.workers), result=tried.result)
            for side, test in tests.items():
                if test.holds is None:
                    test.add(tried.alone_s[side], tried.interleaved_s[side])
            if disturbed := {
                side: _median_times(test) for side, test in tests.items() if test.holds is False
            }:
                return DesignChoice(OneAtATime(self.workers), disturbed)
            if all(test.holds for test in tests.values()):
                warmups = [trial.ready for trial in tried.result.trials.values()]
                return DesignChoice(
                    Interleaved(self.workers, turn_length), warmups=warmups, start_s=tried.start_s
                )
            tried = self._try(turn_length, NO_EXTRAS)
        design = Interleaved(self.workers, "long" if tried.result.turn_length == "long" else "short")
        failed_by_itself = not tried.alone_s[self.placement.order[0]]
        if not failed_by_itself and (failures := self.failures_from_interleaving(design, tried.result)):
            return DesignChoice(OneAtATime(self.workers), failures)
        return DesignChoice(design, result=tried.result)

    def failures_from_interleaving(self, design: Design, result: PairResult) -> Interference:
        """A failure is put down to interleaving only if it goes away without that, and comes back with it."""
        failures = result.failures
        if not failures or any(self._fails_alone(side, result.trials[side]) for side in failures):
            return {}
        if not design.measure(self.match, self.placement).failures:
            return {}
        return {side: {"failure": failure} for side, failure in failures.items()}

    def _try(self, turn_length: Literal["short", "long"] | None, extras: Extras) -> _Try:
        """Times every side of one pair both alone and in turns.

        The first side is timed alone before the others are set up. Each of the others is timed alone after
        the turns, once the sides before it have finished.
        """
        first, *others = self.placement.order
        pair = Pair(self.workers, self.match, self.placement.order, is_interleaved=True)
        pair.begin_interleaved(first, self.placement, extras)
        start_s = pair.age_s
        alone_s = {first: self._time_alone(first, pair.trials[first])}
        start_s -= pair.age_s  # With the addition below, this leaves the timing alone out of the start.
        for side in others:
            pair.begin_interleaved(side, self.placement, extras)
        if not pair.can_take_turns:
            return _Try(end_without_turns(pair), alone_s)
        start_s += pair.age_s
        turn_length, interleaved_s = self._time_interleaved(pair, start_s, turn_length)
        for side in self.placement.order:
            if side != first:
                alone_s[side] = self._time_alone(side, pair.trials[side])
            pair.finish(side)
            pair.release(side)
        return _Try(PairResult(pair.trials, turn_length), alone_s, interleaved_s, start_s)

    def _time_interleaved(
        self, pair: Pair, start_s: float, turn_length: Literal["short", "long"] | None
    ) -> tuple[Literal["short", "long"], dict[int, list[float]]]:
        """Without a `turn_length`, this finds the shortest that will do."""
        turns = Turns(pair.running, self.placement.turn_seed)
        sampling_s = pacing.sampling_s(self.workers, start_s, turns.longest_s, self.placement)
        if all(trial.ready.computes_alone for trial in pair.running.values()):
            sampling_s = min(sampling_s, len(pair.running) * tuning.SHORT_ALONE_SAMPLING_S)
        if turn_length != "long" and not turns.must_be_long:
            samples = turns.sample_for(sampling_s, "short")
            if turn_length == "short" or turns.short_turns_agree():
                return "short", samples
        return "long", turns.sample_for(sampling_s, "long")

    def _time_alone(self, side: int, trial: OpenTrial) -> list[float]:
        """The side is not pinned to a core meanwhile, since a pin may itself be what slows it."""
        if trial.end:
            return []
        keys, ready = self.workers.plans[side].side.keys, trial.ready
        warmup_s, sampling_s = tuning.ALONE_WARMUP_S, tuning.ALONE_SAMPLING_S
        if ready.computes_alone and not (ready.has_python_threads or ready.on_gpu):
            warmup_s, sampling_s = tuning.SHORT_ALONE_WARMUP_S, tuning.SHORT_ALONE_SAMPLING_S
        sample_s = ready.call_s * ready.batch
        least_count = tuning.COMPARED_SAMPLES if sample_s < tuning.ALONE_WARMUP_S else 1
        count = max(int(min(keys.sampling_s, sampling_s) / max(sample_s, 1e-3)), least_count)
        sampled = trial.ask(Sample(lead_s=min(keys.warmup_s, warmup_s), count=count, is_kept=False))
        return sampled.seconds if sampled else []

    def _fails_alone(self, side: int, failed: OpenTrial) -> bool:
        """The side gets the same requests again, since a failure may come only after so many calls."""
        if not failed.requests:
            return True
        begin, *later_requests = failed.requests
        assert isinstance(begin, Begin)
        begin.output_folder, begin.pauses_after_set_up = None, False
        pair = Pair(self.workers, self.match, [side], is_interleaved=True)
        pair.begin(side, begin)
        for request in (*(r for r in later_requests if not isinstance(r, WarmUp)), Sample(count=1)):
            pair.trials[side].ask(request)
        pair.finish(side)
        pair.discard(side)
        return bool(pair.trials[side].failure)


def _median_times(test: AgreementTest) -> dict[str, Any]:
    alone_s, interleaved_s = zip(*test.tries, strict=True)
    return {"alone_s": median(alone_s), "in_turns_s": median(interleaved_s)}
