"""Trials that take turns, and how long the turns must be."""

import math
import random
import time
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

from benchctl.engine import tuning
from benchctl.engine.pool import Worker
from benchctl.protocol import Begin, Finished, Ready, Refusal, Request, Sample

_Reply = TypeVar("_Reply")


class OpenTrial:
    """A trial under way in a worker. Its timeout is for all its own requests together."""

    ready: Ready

    def __init__(self, worker: Worker, timeout_s: float) -> None:
        self.worker, self._timeout_s, self._used_s = worker, timeout_s, 0.0
        self.end: Finished | Refusal | None = None

    def begin(self, request: Begin) -> None:
        if ready := self.ask(request):
            self.ready = ready

    def ask(self, request: Request[_Reply]) -> _Reply | None:
        """None once the trial has ended."""
        if self.end:
            return None
        started = time.monotonic()
        reply = self.worker.ask(request, self._timeout_s, self._used_s)
        self._used_s += time.monotonic() - started
        if isinstance(reply, Finished | Refusal):
            self.end = reply
            return None
        return reply

    @property
    def has_failed(self) -> bool:
        return isinstance(self.end, Refusal) and self.end.status == "failed"


@dataclass(frozen=True)
class TurnLength:
    untimed: int = 0
    """Samples that are thrown away at the start of a turn."""
    samples: int = 1


class Turns:
    def __init__(self, trials: dict[int, OpenTrial], on_gpu: bool) -> None:
        self._trials, all_ready = trials, [trial.ready for trial in trials.values()]
        self._has_threads = any(ready.has_threads for ready in all_ready)
        self._is_slow_to_start = self._has_threads or on_gpu
        self._is_pinned = not on_gpu and all(ready.computes_alone for ready in all_ready)
        largest = max(ready.batch for ready in all_ready)
        self._batches = {
            side: largest if largest <= tuning.ALIKE_BATCHES * trial.ready.batch else trial.ready.batch
            for side, trial in trials.items()
        }
        self._sample_s = {side: trials[side].ready.call_s * batch for side, batch in self._batches.items()}
        self.longest_s = max(self._sample_s.values())

    def lengths(self, is_disturbed: bool) -> dict[int, TurnLength]:
        """Short turns cancel the most noise, so they are used unless they would change the times.

        Each side leads in by its own sample's time. All take as many samples, since neighbours are compared.
        """
        if not (self._is_slow_to_start or is_disturbed):
            return dict.fromkeys(self._trials, TurnLength())
        samples = _samples_in(tuning.LONG_TURN_S, self.longest_s, tuning.MOST_IN_A_TURN)
        return {
            side: TurnLength(
                _samples_in(tuning.LEAD_IN_S, own_s, tuning.MOST_TO_LEAD_IN)
                if own_s < tuning.LEAD_IN_S
                else 0,
                samples,
            )
            for side, own_s in self._sample_s.items()
        }

    def sample_for(self, sampling_s: float, is_disturbed: bool, rng: random.Random) -> None:
        """In mirrored blocks, such as ABC CBA, which cancel a steady drift and the effect of going first."""
        until, lengths = time.monotonic() + sampling_s, self.lengths(is_disturbed)
        while True:
            *outer, inner = rng.sample(list(self._trials), len(self._trials))
            for side in (*outer, inner, *reversed(outer)):
                self._turn(side, lengths[side].untimed, lengths[side].samples * (2 if side == inner else 1))
            if time.monotonic() >= until or any(trial.end for trial in self._trials.values()):
                return

    def disturb_each_other(self) -> bool:
        """Whether a side is slower in short turns than on its own, as when another evicts its data.

        That cost is the same however much work a call does, and falls on the side with more in the cache.
        So it would shrink a true change, or make one up.
        """
        if len(self._trials) < 2 or self._is_slow_to_start or self.longest_s >= tuning.LEAD_IN_S:
            return False
        calm_tries = dict.fromkeys(self._trials, 0)
        for _ in range(tuning.TRIES):
            for side in [side for side, calm in calm_tries.items() if calm <= tuning.CALM_TRIES_ALLOWED]:
                calm_tries[side] += not self._is_slower_in_short_turns(side)
        return min(calm_tries.values()) <= tuning.CALM_TRIES_ALLOWED

    def _is_slower_in_short_turns(self, side: int) -> bool:
        refill = _samples_in(tuning.LONG_TURN_S, self.longest_s, tuning.MOST_TO_LEAD_IN)  # Enough to tell.
        alone_s = self._turn(side, refill + tuning.COMPARED_SAMPLES)[refill:]
        in_turns_s = []
        for _ in range(tuning.COMPARED_SAMPLES):
            for other in self._trials.keys() - {side}:
                self._turn(other, 2)
            in_turns_s += self._turn(side, 1)
        has_ended = any(trial.end for trial in self._trials.values())
        return not has_ended and median(in_turns_s) > tuning.DISTURBED * median(alone_s)

    def _turn(self, side: int, untimed: int, count: int = 0) -> list[float]:
        """Returns the times of the samples that are thrown away."""
        trial = self._trials[side]
        with ExitStack() as paused:
            # Idle threads spin, and would take cores from the side whose turn it is.
            for other in self._trials.keys() - {side} if self._has_threads and not trial.end else ():
                paused.enter_context(self._trials[other].worker.paused())
            order = Sample(untimed=untimed, count=count, batch=self._batches[side], is_pinned=self._is_pinned)
            return sampled.untimed_s if (sampled := trial.ask(order)) else []


def _samples_in(seconds: float, sample_s: float, most: int) -> int:
    return min(most, math.ceil(seconds / sample_s)) if sample_s else 1
