"""Two workers taking turns, and how long the turns must be."""

import math
import random
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import median
from typing import Any

from benchctl.running.workers import Reply, Worker

_LONG_TURN_S, _MOST_IN_A_TURN = 0.005, 5
# A cache of 32 MB took this long to hold a side's data again. Half of it left a doubling at 1.8x.
# A GPU or a thread pool is slow after a switch too: on an H100, the second call of 1.5 ms still by 12%.
_LEAD_IN_S, _MOST_TO_LEAD_IN = 0.01, 20
# A side is disturbed if short turns slow it by this much in nearly every one of so many tries.
_DISTURBED, _TRIES, _CALM_TRIES_ALLOWED = 1.05, 7, 1
_COMPARED_SAMPLES = 3


@dataclass(frozen=True)
class Rhythm:
    untimed: int = 0
    """Samples that are thrown away at the start of a turn."""
    samples: int = 1


def _samples_in(seconds: float, sample_s: float, most: int) -> int:
    return min(most, math.ceil(seconds / sample_s)) if sample_s else 1


def rhythms_for(
    sample_s: dict[int, float], is_slow_to_start: bool, is_disturbed: Callable[[], bool]
) -> dict[int, Rhythm]:
    """Short turns cancel the most noise, so they are used unless they would change the times.

    Each side leads in by its own sample's time. Both take as many samples, since neighbours are compared.
    """
    longest_s = max(sample_s.values())
    if not (is_slow_to_start or (longest_s < _LEAD_IN_S and is_disturbed())):
        return dict.fromkeys(sample_s, Rhythm())
    samples = _samples_in(_LONG_TURN_S, longest_s, _MOST_IN_A_TURN)
    return {
        at: Rhythm(_samples_in(_LEAD_IN_S, own_s, _MOST_TO_LEAD_IN) if own_s < _LEAD_IN_S else 0, samples)
        for at, own_s in sample_s.items()
    }


class Turns:
    """Gives orders to the sides whose trials are still going, and keeps the last reply of each."""

    def __init__(self, workers: dict[int, Worker], timeouts_s: dict[int, float], has_threads: bool) -> None:
        self._workers, self._timeouts_s, self._has_threads = workers, timeouts_s, has_threads
        self.ended: dict[int, Reply] = {}

    def order(self, at: int, **order: Any) -> Reply:
        if at not in self.ended:
            reply = self._workers[at].ask("turn", self._timeouts_s[at], **order)
            if reply["status"] == "ok" and not order.get("finish"):
                return reply
            self.ended[at] = reply
        return self.ended[at]

    def sample_for(self, sampling_s: float, rhythms: dict[int, Rhythm], chance: random.Random) -> None:
        """In blocks of ABBA or BAAB, which cancel a steady drift and the effect of going first."""
        until, blocks = time.monotonic() + sampling_s, 0
        while len(self.ended) < len(self._workers) and (not blocks or time.monotonic() < until):
            first, *second = chance.sample(list(self._workers), len(self._workers))
            for at, length in ((first, 1), *((other, 2) for other in second), (first, 1)):
                self._turn(at, rhythms[at].untimed, length * rhythms[at].samples)
            blocks += 1

    def disturb_each_other(self, sample_s: float) -> bool:
        """Whether a side is slower in short turns than on its own, as when the other evicts its data.

        That cost is the same however much work a call does, and falls on the side with more in the cache.
        So it would shrink a true change, or make one up.
        """
        if len(self._workers) < 2:
            return False
        calm_tries = dict.fromkeys(self._workers, 0)
        for _ in range(_TRIES):
            for at in [at for at, calm in calm_tries.items() if calm <= _CALM_TRIES_ALLOWED]:
                calm_tries[at] += not self._is_slower_in_short_turns(at, sample_s)
        return min(calm_tries.values()) <= _CALM_TRIES_ALLOWED

    def _is_slower_in_short_turns(self, at: int, sample_s: float) -> bool:
        refill = _samples_in(_LONG_TURN_S, sample_s, _MOST_TO_LEAD_IN)  # Enough to tell.
        alone_s = self._turn(at, refill + _COMPARED_SAMPLES)[refill:]
        in_turns_s = []
        for _ in range(_COMPARED_SAMPLES):
            for other in self._workers.keys() - {at}:
                self._turn(other, 2)
            in_turns_s += self._turn(at, 1)
        return not self.ended and median(in_turns_s) > _DISTURBED * median(alone_s)

    def _turn(self, at: int, untimed: int, samples: int = 0) -> list[float]:
        """Returns the times of the samples that are thrown away."""
        with ExitStack() as paused:
            # Idle threads spin, and would take cores from the side whose turn it is.
            for other in self._workers.keys() - {at} if self._has_threads and at not in self.ended else ():
                paused.enter_context(self._workers[other].paused())
            return list(self.order(at, untimed=untimed, samples=samples).get("untimed_s", ()))
