"""How long the turns are, with made-up workers that share a made-up cache."""

import random
from statistics import median

import pytest

from benchctl.common.protocol import Ready, Sampled, TrialFailure
from benchctl.engine.designs.agreement import ACROSS_PROCESSES, AgreementTest
from benchctl.engine.designs.turns import Turns
from benchctl.engine.launch.open_trial import OpenTrial

CALL_S, CALLS_TO_REFILL = 1e-3, 4


class FakeWorker:
    def __init__(self, history, rng, cold_factor=1.0, noise=0.0, fails=False):
        self.history, self.cold_factor, self.noise, self.fails = history, cold_factor, noise, fails
        self.rng, self.samples, self.waited_s = rng, [], 0

    def call(self):
        is_warm = self.history[-CALLS_TO_REFILL:] == [self] * CALLS_TO_REFILL
        self.history.append(self)
        return CALL_S * (1 if is_warm else self.cold_factor) * self.rng.lognormvariate(0, self.noise)

    def tell(self, order):
        self.order = order

    def answer(self, timeout_s, used_s):
        order = self.order
        if self.fails:
            return TrialFailure(status="failed", reason="it broke")
        for _ in range(round(order.lead_s / CALL_S)):
            self.call()
        seconds = [self.call() for _ in range(order.count)]
        self.samples += seconds * order.is_kept
        return Sampled(seconds=seconds)


def taking_turns(*sides, seed=0, calls_s=(CALL_S, CALL_S), on_gpu=False):
    history, rng = [], random.Random(seed)
    workers = {side: FakeWorker(history, rng, **traits) for side, traits in enumerate(sides)}
    for worker, call_s in zip(workers.values(), calls_s, strict=True):
        worker.trial = OpenTrial(worker, 1.0)
        worker.trial.ready = Ready(
            call_s=call_s, batch=1, on_gpu=on_gpu, has_threads=False, computes_alone=True
        )
    return Turns({side: worker.trial for side, worker in workers.items()}, seed=0), workers


@pytest.mark.parametrize("cold_factors", [(1.6, 1.6), (1.6, 1), (1, 1.1), (1, 0.5)])
def test_a_side_whose_data_the_other_evicts_is_timed_as_it_runs_alone(cold_factors):
    turns, workers = taking_turns(*({"cold_factor": factor} for factor in cold_factors))
    turns.sample_for(0, "short" if turns.short_turns_agree() else "long")
    assert [median(worker.samples) for worker in workers.values()] == [CALL_S, CALL_S]


@pytest.mark.parametrize("other_s", [CALL_S, 6 * CALL_S, 50 * CALL_S])
def test_a_side_that_is_slow_to_start_is_timed_once_going_however_long_the_other_takes(other_s):
    turns, workers = taking_turns({"cold_factor": 1.2}, {}, calls_s=(CALL_S, other_s), on_gpu=True)
    assert turns.must_be_long
    turns.sample_for(0, "long")
    assert set(workers[0].samples) == {CALL_S}
    assert len(workers[0].samples) == len(workers[1].samples)
    assert workers[1].history.count(workers[1]) - len(workers[1].samples) <= (20 if other_s < 0.01 else 0)


def test_noise_alone_keeps_the_short_turns_and_noise_does_not_hide_eviction():
    def long_turns(**side):
        return sum(not taking_turns(side, side, seed=n)[0].short_turns_agree() for n in range(100))

    assert long_turns(noise=0.1) <= 2
    assert long_turns(noise=0.1, cold_factor=1.3) >= 98


def test_finding_out_stores_no_sample_and_is_brief_where_nothing_is_wrong():
    turns, workers = taking_turns({}, {})
    assert turns.short_turns_agree()
    assert [worker.samples for worker in workers.values()] == [[], []]
    assert len(workers[0].history) * CALL_S < 0.1


def test_a_side_that_fails_meanwhile_keeps_its_reason_and_the_other_is_still_measured():
    turns, workers = taking_turns({"cold_factor": 1.6}, {"fails": True})
    turns.sample_for(0, "short" if turns.short_turns_agree() else "long")
    assert (workers[0].trial.end, workers[1].trial.end.reason) == (None, "it broke")
    assert len(workers[0].samples) == 2


@pytest.mark.parametrize(
    ("ratios", "holds"),
    [([1.05], True), ([2], None), ([2, 1, 0.5], True), ([2, 1, 2, 2, 2, 2], False), ([0.5] * 5, False)],
)
def test_only_a_difference_that_keeps_its_direction_counts(ratios, holds):
    assert AgreementTest(ACROSS_PROCESSES, [(1, ratio) for ratio in ratios]).holds is holds
