"""Trials that take turns, and the test of whether that changes their times."""

import math
import random
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import median

from benchctl.common.protocol import Sample
from benchctl.engine import tuning
from benchctl.engine.launch.open_trial import OpenTrial
from benchctl.engine.tuning import Scrutiny


@dataclass
class Agreement:
    """Whether a side's time in turns is its time alone. Noise goes either way, and a disturbance one way."""

    scrutiny: Scrutiny
    tries: list[tuple[float, float]] = field(default_factory=list)

    def add(self, alone_s: list[float], in_turns_s: list[float]) -> None:
        """By the medians or the lower quartiles, whichever are nearer: a core's slow spells move only one."""
        both = [
            (pick(alone_s), pick(in_turns_s))
            for pick in (median, lambda times: sorted(times)[len(times) // 4])
        ]
        self.tries.append(min(both, key=lambda times: max(times) / max(min(times), 1e-12)))

    @property
    def holds(self) -> bool | None:
        """None while it takes another try to tell."""
        limit = self.scrutiny.tolerance
        signs = Counter((turns > limit * alone) - (alone > limit * turns) for alone, turns in self.tries)
        suspect = max(signs[1], signs[-1])
        if suspect >= self.scrutiny.tries:
            return False
        is_calm = len(self.tries) - suspect >= (2 if suspect else self.scrutiny.calm_at_once)
        return True if is_calm else None


class Turns:
    def __init__(self, trials: dict[int, OpenTrial]) -> None:
        self._trials, all_ready = trials, [trial.ready for trial in trials.values()]
        on_gpu = any(ready.on_gpu for ready in all_ready)
        self._has_threads = any(ready.has_threads for ready in all_ready)
        self._is_pinned = not on_gpu and all(ready.computes_alone for ready in all_ready)
        largest = max(ready.batch for ready in all_ready)
        self._batches = {
            side: largest if largest <= tuning.ALIKE_BATCHES * trial.ready.batch else trial.ready.batch
            for side, trial in trials.items()
        }
        self._sample_s = {side: trials[side].ready.call_s * batch for side, batch in self._batches.items()}
        self.longest_s = max(self._sample_s.values())
        self.must_be_long = self._has_threads or on_gpu
        """A GPU or a thread pool is always slow just after a switch."""

    def sample_for(self, sampling_s: float, is_long: bool, rng: random.Random) -> dict[int, list[float]]:
        """In mirrored blocks, such as ABC CBA, which cancel a steady drift and the effect of going first.

        Each side leads in by its own time. All take as many samples, since neighbours are compared.
        """
        until, taken = time.monotonic() + sampling_s, {side: list[float]() for side in self._trials}
        wanted = math.ceil(tuning.LONG_TURN_S / self.longest_s) if is_long and self.longest_s else 1
        count = min(wanted, tuning.MOST_IN_A_TURN)
        while True:
            *outer, inner = rng.sample(list(self._trials), len(self._trials))
            for side in (*outer, inner, *reversed(outer)):
                lead_s = tuning.LEAD_IN_S if is_long and self._sample_s[side] < tuning.LEAD_IN_S else 0
                taken[side] += self._turn(side, count * (2 if side == inner else 1), lead_s, is_kept=True)
            if time.monotonic() >= until or self._has_ended:
                return taken

    def short_turns_agree(self) -> bool:
        """With a stretch of the side's own calls, try after try, which shows even a few percent.

        A side whose data another evicts loses the same time however much work its call does. That
        would shrink a true change, or make one up.
        """
        if len(self._trials) < 2 or self.longest_s >= tuning.LEAD_IN_S:
            return True
        agreements = {side: Agreement(tuning.CLOSE_SCRUTINY) for side in self._trials}
        while open_sides := [side for side, agreement in agreements.items() if agreement.holds is None]:
            for side in open_sides:
                alone_s, in_turns_s = self._turn(side, tuning.COMPARED_SAMPLES, tuning.LONG_TURN_S), []
                for _ in range(tuning.COMPARED_SAMPLES):
                    for other in self._trials.keys() - {side}:
                        self._turn(other, 2)
                    in_turns_s += self._turn(side, 1)
                if self._has_ended:
                    return True
                agreements[side].add(alone_s, in_turns_s)
        return all(agreement.holds for agreement in agreements.values())

    @property
    def _has_ended(self) -> bool:
        return any(trial.end for trial in self._trials.values())

    def _turn(self, side: int, count: int, lead_s: float = 0, is_kept: bool = False) -> list[float]:
        trial, batch = self._trials[side], self._batches[side]
        with ExitStack() as paused:
            # Idle threads spin, and would take cores from the side whose turn it is.
            for other in self._trials.keys() - {side} if self._has_threads and not trial.end else ():
                paused.enter_context(self._trials[other].worker.paused())
            order = Sample(
                lead_s=lead_s, count=count, is_kept=is_kept, batch=batch, is_pinned=self._is_pinned
            )
            return sampled.seconds if (sampled := trial.ask(order)) else []
