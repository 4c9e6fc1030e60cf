"""Runs a case just long enough to see what it does. None of these times is stored."""

import time
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

from benchctl.common.protocol import Finish, Sample
from benchctl.engine import tuning
from benchctl.engine.designs.design import NO_EXTRAS
from benchctl.engine.designs.pair import Pair
from benchctl.engine.designs.turns import Turns
from benchctl.engine.launch.open_trial import ask_together

_Item = TypeVar("_Item")
_PROGRESS_INTERVAL_S = 15


def with_progress(cases: Collection[_Item], say: Callable[[str], None]) -> Iterator[_Item]:
    said_at = time.monotonic()
    for done, case in enumerate(cases):
        if time.monotonic() - said_at > _PROGRESS_INTERVAL_S:
            say(f"{done} of {len(cases)} cases have run briefly")
            said_at = time.monotonic()
        yield case


def begin_briefly(pair: Pair, warmup_s: float, core: int | None = None) -> None:
    """The sides set up and make their first calls at the same time. They take any turns on `core`."""
    requests = {side: pair.request(side, warmup_s, 0, NO_EXTRAS) for side in pair.trials}
    for request in requests.values():
        request.in_turns, request.core, request.keeps_own_timeout = True, core, False
        request.timer, request.cache = "wall", "warm"
    pair.begin_together(requests)


def times_agree(pair: Pair) -> bool:
    """Tells whether two sides are roughly as fast as each other, by their quickest calls."""
    warm_s = [trial.ready.call_s for trial in pair.running.values()]
    if min(warm_s) > tuning.LONG_BRIEF_CALL_S and max(warm_s) < tuning.SINGLE_CALL_FACTOR * min(warm_s):
        return True
    samples: dict[int, list[float]] = {side: [] for side in pair.running}
    for seed in range(tuning.BRIEF_TRIES):
        for side, taken in Turns(pair.running, seed).sample_for(0, "short").items():
            samples[side] += taken
        if len(pair.running) < len(samples):
            return False
        quickest_s = list(map(min, samples.values()))
        if max(quickest_s) <= tuning.BRIEF_FACTOR * min(quickest_s) + tuning.BRIEF_SLACK_S:
            return True
    return False


def live_long(pair: Pair) -> None:
    request = Sample(lead_s=tuning.LEAST_TRACED_LIFE_S, until_long_lived=True)
    ask_together([(trial, request) for trial in pair.trials.values()])


def finish_together(pair: Pair) -> None:
    """A trial cannot finish without a sample."""
    unsampled = [t for t in pair.trials.values() if not any(isinstance(r, Sample) for r in t.requests)]
    ask_together([(trial, Sample(count=1)) for trial in unsampled])
    ask_together([(trial, Finish()) for trial in pair.trials.values()])
    pair.discard(*(side for side, trial in pair.trials.items() if trial.failure))
