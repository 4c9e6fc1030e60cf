"""Means, first calls and long-lived processes count in `ab` and in `compare` alike."""

import math
import random
from statistics import median

import pytest

from benchctl import Case, Run, Trial
from benchctl.analysis.comparison import compare
from benchctl.spec.criteria import Criteria
from benchctl.worker.lifetime import Lifetime
from support import QUICK

both_ways = pytest.mark.parametrize("is_paired", [True, False])


def side(
    rng, is_paired, cost=lambda call: 1, counts=(50, 50, 1000, 50, 50, 50), noise=0.01, first=1, **fields
):
    """`cost` gives each call's time in milliseconds by its number, and `counts` each process's calls."""
    trials = []
    for number, count in enumerate(counts):
        samples = [1e-3 * cost(call) * rng.lognormvariate(0, noise) for call in range(1, count + 1)]
        times = dict.fromkeys(["seconds", "wall_seconds"], median(samples))
        trials.append(
            Trial(
                case=Case("demo", {}),
                process=str(number),
                pair=str(number) if is_paired else None,
                samples=samples,
                long_lived=count >= 1000,
                first_call_seconds=1e-3 * first * rng.lognormvariate(0, 0.01),
                **{"conditions": {"has_compiler": False}, **times, **fields},
            )
        )
    return Run(trials=trials)


def outcome_of(is_paired, in_a=None, in_b=None, seed=0, **in_both):
    rng = random.Random(seed)
    runs = [side(rng, is_paired, **in_both, **(own or {})) for own in (in_a, in_b)]
    return compare(*runs, Criteria(threshold=0.05)).outcomes[0]


@both_ways
def test_a_slow_fifth_call_is_slower_by_the_mean(is_paired):
    outcome = outcome_of(is_paired, in_b={"cost": lambda call: 1 if call % 5 else 20})
    assert (outcome.verdict, outcome.statistic) == ("slower", "mean")
    assert outcome.estimate.ratio == pytest.approx(4.8, rel=0.02)


@both_ways
@pytest.mark.parametrize(("first_in_b", "verdict"), [(500, "slower"), (50, "same"), (20, "faster")])
def test_first_calls_are_compared_where_they_are_the_work(is_paired, first_in_b, verdict):
    outcome = outcome_of(is_paired, {"first": 50}, {"first": first_in_b})
    assert outcome.verdict == verdict and outcome.estimate.ratio == pytest.approx(first_in_b / 50, rel=0.03)


@both_ways
def test_a_first_call_that_compiles_is_not_the_work(is_paired):
    assert (
        outcome_of(is_paired, {"first": 50}, {"first": 500}, conditions={"has_compiler": True}).verdict
        == "same"
    )


@both_ways
def test_same_needs_a_long_lived_process_on_each_side(is_paired):
    assert outcome_of(is_paired).verdict == "same"
    outcome = outcome_of(is_paired, counts=[50] * 6)
    assert (outcome.verdict, outcome.awaits_long_life) == ("unclear", True)


@both_ways
def test_a_stall_that_only_the_long_lived_process_meets_is_not_the_same(is_paired):
    outcome = outcome_of(is_paired, in_b={"cost": lambda call: 1 if call % 1000 else 4000})
    assert outcome.verdict == "unclear" and outcome.estimate.ratio == pytest.approx(5, rel=0.02)


def test_a_stall_that_further_long_lived_pairs_repeat_is_slower():
    stalling = {"cost": lambda call: 1 if call % 1000 else 200}
    assert outcome_of(True, in_b=stalling, counts=[50] * 20 + [1000] * 3).verdict == "slower"


def test_calls_that_slow_down_with_age_are_not_the_same():
    assert (
        outcome_of(True, in_b={"cost": lambda call: 1 + call / 3000}, counts=[50] * 20 + [1000]).verdict
        != "same"
    )


def test_noisy_samples_alone_seldom_cast_doubt_on_a_long_lived_pair():
    found = [outcome_of(True, seed=seed, noise=0.8, counts=[20] * 3 + [1000]) for seed in range(40)]
    assert sum(outcome.statistic == "long_lived" for outcome in found) <= 1


def test_work_that_is_handed_to_a_server_is_not_taken_for_a_wait():
    outcome = outcome_of(True, {"core_wait_seconds": 1e-3}, {"core_wait_seconds": 3e-3})
    assert (outcome.verdict, outcome.statistic) == ("slower", "elapsed")
    assert outcome.estimate.ratio == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize(("call_s", "calls"), [(1e-5, 1000), (1.2e-3, 1000), (0.021, 48), (3, 1)])
def test_a_long_life_is_a_thousand_calls_or_a_seconds_worth(call_s, calls):
    lifetime = Lifetime()
    while not lifetime.is_enough:
        lifetime.add(1, call_s)
    assert lifetime.is_long and math.isclose(lifetime.seconds, calls * call_s)


def test_a_run_has_one_long_lived_trial_unless_its_sampling_is_set(inline):
    inline.write("bench.py", "import time\ndef nap(): time.sleep(0.01)")
    inline.benchctl("run", "bench.py:nap", "repeats=2", "warmup=0")
    inline.benchctl("run", "bench.py:nap", "repeats=1", *QUICK)
    lives = [[trial["long_lived"] for trial in inline.journal(f"results/{name}")] for name in "ab"]
    assert lives[0][0] and lives[1] == [False] and len(inline.journal()[1]["samples"]) <= 21


STORE = """
import functools, itertools, time
calls = itertools.count(1)
def put(): time.sleep(0.0005)
def put_and_flush(): time.sleep(0.0005 if next(calls) % 1000 else 2)
@functools.cache
def _compiled(seconds): time.sleep(seconds)
def match(seconds): _compiled(seconds)
"""


@pytest.mark.thorough
def test_ab_meets_a_flush_after_a_thousand_calls(inline):
    inline.write("bench.py", STORE)
    typed = (
        "bench.py:put",
        "bench.py:put_and_flush",
        "--threshold=100%",
        "--max-time=1ms",
        *QUICK,
    )
    (case,) = inline.json("ab", *typed)["cases"]
    assert case["verdict"] != "same" and case["statistic"] in ("long_lived", "mean")


def test_ab_compares_first_calls_in_processes_that_nothing_has_warmed(inline):
    inline.write("bench.py", STORE)
    typed = ("bench.py:match", "--a=seconds=0.01", "--b=seconds=0.15", "isolation=round", "--budget=1ms")
    (case,) = inline.json(
        "ab", *typed, "repeats=6", *QUICK, "--threshold=100%", "--fail-on-regression", code=1
    )["cases"]
    assert case["statistic"] == "first_call" and case["b"] >= 0.14
