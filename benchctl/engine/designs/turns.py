"""Takes the samples of interleaved sides, turn by turn."""

import math
import random
import time
from contextlib import ExitStack

from benchctl.common.protocol import Sample
from benchctl.common.records import TurnLength
from benchctl.engine import tuning
from benchctl.engine.designs.agreement import WITHIN_A_PAIR, AgreementTest
from benchctl.engine.launch.open_trial import OpenTrial


class Turns:
    def __init__(self, trials: dict[int, OpenTrial], seed: int) -> None:
        self._trials, self._rng = trials, random.Random(seed)
        self._short_lived, self._waited_s = set(trials), 0.0
        warmups = [trial.ready for trial in trials.values()]
        on_gpu = any(ready.on_gpu for ready in warmups)
        self._has_threads = any(ready.has_threads for ready in warmups)
        self._is_pinned = not on_gpu and all(ready.computes_alone for ready in warmups)
        self._sample_s = {side: trial.ready.call_s * trial.ready.batch for side, trial in trials.items()}
        self.longest_s = max(self._sample_s.values())
        self.must_be_long = self._has_threads or on_gpu
        """A GPU or a thread pool is always slow just after a switch."""

    def sample_for(self, sampling_s: float, turn_length: TurnLength) -> dict[int, list[float]]:
        """Waits for a core do not count as sampling, so a busy machine gives no fewer samples."""
        began, samples = time.monotonic(), {side: list[float]() for side in self._trials}
        self._waited_s = 0.0
        count = min(math.ceil(tuning.LONG_TURN_S / (self.longest_s or 1)), tuning.MOST_IN_A_TURN)
        while True:
            self._sample_block(turn_length, count, samples)
            took_s = time.monotonic() - began
            if (
                took_s - min(self._waited_s, tuning.MOST_EXCUSED_SHARE * took_s) >= sampling_s
                or self._has_ended
            ):
                return samples

    def sample_until_long_lived(self, turn_length: TurnLength) -> None:
        """Goes on until every side has made enough calls to have met a rare cost."""
        samples = {side: list[float]() for side in self._trials}
        for trial in self._trials.values():
            trial.extend_timeout(tuning.LONG_LIFE_TIMEOUT_S)
        count = min(
            math.ceil(tuning.LONG_LIVED_TURN_S / (self.longest_s or 1)), tuning.MOST_IN_A_LONG_LIVED_TURN
        )
        while self._short_lived and not self._has_ended:
            self._sample_block(turn_length, count, samples)
            # One quick sample stands for them all, so that a stall does not cut the others short.
            if any(
                self._typical_total_s(side, taken) > tuning.LONGEST_LIFE_S for side, taken in samples.items()
            ):
                return

    def _typical_total_s(self, side: int, samples: list[float]) -> float:
        return len(samples) * self._trials[side].ready.batch * min(samples[-2:], default=0)

    def _sample_block(
        self, turn_length: TurnLength, long_count: int, samples: dict[int, list[float]]
    ) -> None:
        """A mirrored block, such as ABC CBA, cancels a steady drift and the effect of going first.

        All sides take as many samples, since neighbouring samples are compared.
        """
        is_long = turn_length == "long"
        count = long_count if is_long else 1
        *outer, inner = self._rng.sample(list(self._trials), len(self._trials))
        for side in (*outer, inner, *reversed(outer)):
            lead_s = tuning.LEAD_IN_S if is_long and self._feels_a_switch(side) else 0.0
            samples[side] += self._turn(side, 2 * count if side == inner else count, lead_s, is_kept=True)

    def short_turns_agree(self) -> bool:
        """Compares a side's time in short turns with its time in a stretch of its own calls.

        A side whose data another evicts loses the same time however much work its call does. That
        would shrink a true change, or make one up.
        """
        if len(self._trials) < 2 or not all(map(self._feels_a_switch, self._trials)):
            return True
        tests = {side: AgreementTest(WITHIN_A_PAIR) for side in self._trials}
        while undecided := [side for side, test in tests.items() if test.holds is None]:
            for side in undecided:
                alone_s, interleaved_s = self._turn(side, tuning.COMPARED_SAMPLES, tuning.LONG_TURN_S), []
                for _ in range(tuning.COMPARED_SAMPLES):
                    for other in self._trials.keys() - {side}:
                        self._turn(other, 2)
                    interleaved_s += self._turn(side, 1)
                if self._has_ended:
                    return True
                tests[side].add(alone_s, interleaved_s)
        return all(test.holds for test in tests.values())

    def _feels_a_switch(self, side: int) -> bool:
        """A call that is longer than the lead-in refills the cache within a small part of itself.

        A call's preparation does not do that for it, but may make a lead-in too expensive.
        """
        preparing_s = self._trials[side].ready.preparing_s
        return self._sample_s[side] - preparing_s < tuning.LEAD_IN_S and preparing_s < tuning.MOST_LEAD_IN_S

    @property
    def _has_ended(self) -> bool:
        return any(trial.end for trial in self._trials.values())

    def _turn(self, side: int, count: int, lead_s: float = 0, is_kept: bool = False) -> list[float]:
        trial = self._trials[side]
        request = Sample(lead_s=lead_s, count=count, is_kept=is_kept, is_pinned=self._is_pinned)
        with ExitStack() as paused:
            # Idle threads spin, and would take cores from the side whose turn it is.
            if self._has_threads and not trial.end:
                for other in self._trials.keys() - {side}:
                    paused.enter_context(self._trials[other].worker.paused())
            sampled = trial.ask(request)
        if not sampled:
            return []
        self._waited_s += sampled.waited_s
        if sampled.has_lived_enough:
            self._short_lived.discard(side)
        return sampled.seconds
