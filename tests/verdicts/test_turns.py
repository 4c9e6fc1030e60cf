"""How long the turns are, with made-up workers that share a made-up cache."""

import random
from statistics import median

import pytest

from benchctl.running.turns import Rhythm, Turns, rhythms_for

CALL_S, CALLS_TO_REFILL = 1e-3, 4


class FakeWorker:
    def __init__(self, history, chance, cold_factor=1.0, noise=0.0, fails=False):
        self.history, self.cold_factor, self.noise, self.fails = history, cold_factor, noise, fails
        self.chance, self.samples = chance, []

    def call(self):
        is_warm = self.history[-CALLS_TO_REFILL:] == [self] * CALLS_TO_REFILL
        self.history.append(self)
        return CALL_S * (1 if is_warm else self.cold_factor) * self.chance.lognormvariate(0, self.noise)

    def ask(self, request, timeout_s, untimed, samples):
        if self.fails:
            return {"status": "failed", "reason": "it broke"}
        untimed_s = [self.call() for _ in range(untimed)]
        self.samples += [self.call() for _ in range(samples)]
        return {"status": "ok", "untimed_s": untimed_s}


def taking_turns(*sides, seed=0):
    history, chance = [], random.Random(seed)
    workers = {at: FakeWorker(history, chance, **side) for at, side in enumerate(sides)}
    return Turns(workers, dict.fromkeys(workers, 1.0), has_threads=False), workers


def chosen_rhythm(turns):
    return rhythms_for({0: CALL_S, 1: CALL_S}, False, lambda: turns.disturb_each_other(CALL_S))


@pytest.mark.parametrize("cold_factors", [(1.6, 1.6), (1.6, 1), (1, 1.1)])
def test_a_side_whose_data_the_other_evicts_is_timed_as_it_runs_alone(cold_factors):
    turns, workers = taking_turns(*({"cold_factor": factor} for factor in cold_factors))
    turns.sample_for(0, chosen_rhythm(turns), random.Random(0))
    assert [median(worker.samples) for worker in workers.values()] == [CALL_S, CALL_S]


@pytest.mark.parametrize("other_s", [CALL_S, 6 * CALL_S, 50 * CALL_S])
def test_a_side_that_is_slow_to_start_is_timed_once_going_however_long_the_other_takes(other_s):
    turns, workers = taking_turns({"cold_factor": 1.2}, {})
    rhythms = rhythms_for({0: CALL_S, 1: other_s}, True, lambda: False)
    turns.sample_for(0, rhythms, random.Random(0))
    assert set(workers[0].samples) == {CALL_S}
    assert len(workers[0].samples) == len(workers[1].samples)
    assert rhythms[1].untimed * other_s < 0.02


def test_noise_alone_keeps_the_short_turns_and_noise_does_not_hide_eviction():
    def long_turns(**side):
        return sum(chosen_rhythm(taking_turns(side, side, seed=n)[0])[0] != Rhythm() for n in range(100))

    assert long_turns(noise=0.1) <= 2
    assert long_turns(noise=0.1, cold_factor=1.3) >= 98


def test_finding_out_stores_no_sample_and_is_brief_where_nothing_is_wrong():
    turns, workers = taking_turns({}, {})
    assert not turns.disturb_each_other(CALL_S)
    assert [worker.samples for worker in workers.values()] == [[], []]
    assert len(workers[0].history) * CALL_S < 0.1


def test_a_side_that_fails_meanwhile_keeps_its_reason_and_the_other_is_still_measured():
    turns, workers = taking_turns({"cold_factor": 1.6}, {"fails": True})
    turns.sample_for(0, chosen_rhythm(turns), random.Random(0))
    assert turns.ended == {1: {"status": "failed", "reason": "it broke"}}
    assert len(workers[0].samples) == 2
