import pytest

from benchctl import Run, Trial
from benchctl.analysis.baseline import speedups
from benchctl.analysis.summary import summarise
from support import made_trials


def timed(seconds, **params):
    return made_trials([seconds * wobble for wobble in (0.99, 1, 1.01)], **params)


def ratios(trials, axis, value, metric="seconds"):
    summaries = summarise(Run(trials=trials))
    found = speedups(summaries, axis, value, metric)
    return [found[summary.case].ratio if summary.case in found else None for summary in summaries]


def test_each_case_meets_the_baseline_that_shares_its_other_axes():
    trials = (
        timed(4, v="old", n=1) + timed(2, v="new", n=1) + timed(90, v="old", n=2) + timed(30, v="new", n=2)
    )
    assert ratios(trials + timed(1, v="new", n=3), "v", "old") == [1, 2, 1, 3, None]


@pytest.mark.parametrize("typed", ["1000", "1e3", "1000.0"])
def test_a_number_may_be_spelled_any_way(typed):
    assert ratios(timed(1, n=1000) + timed(2, n=2000), "n", typed) == [1, 0.5]


def test_a_backend_brings_its_device_but_the_same_device_is_preferred():
    gpu = timed(1, backend="cupy", device="cuda:0")
    assert ratios(timed(50, backend="numpy") + gpu, "backend", "numpy") == [1, 50]
    both = timed(40, backend="torch") + timed(2, backend="torch", device="cuda:0")
    assert ratios(both + gpu, "backend", "torch") == [1, 1, 2]


def test_a_case_that_failed_gets_no_speed_up():
    wrong = timed(1, v="new")
    trials = [*timed(4, v="old"), *wrong, Trial(case=wrong[0].case, status="failed", reason="wrong result")]
    assert ratios(trials, "v", "old") == [1, None]
