"""Each process counts as one observation, however many trials it ran."""

from dataclasses import replace

from benchctl import Run, Trial
from benchctl.analysis.comparison import compare
from benchctl.analysis.summary import summarise
from support import made_trials


def test_a_failed_trial_fails_the_case_and_adds_no_zero():
    good = made_trials([0.010, 0.010])
    [summary] = summarise(Run(trials=[Trial(case=good[0].case, status="failed", reason="once"), *good]))
    assert (summary.status, len(summary.good_trials), summary.value("seconds")) == ("failed", 2, 0.010)


def test_many_trials_in_one_process_earn_no_interval():
    a, b = (
        Run(trials=[replace(trial, process="one") for trial in made_trials([time, time * 1.001] * 10)])
        for time in (1, 2)
    )
    [outcome] = compare(a, b).outcomes
    assert (outcome.verdict, outcome.estimate.interval) == ("unclear", None)


def test_processes_that_disagree_leave_a_small_change_unclear():
    a, b = (
        Run(trials=made_trials([scale * time for time in (0.8, 0.9, 1, 1.1, 1.2)])) for scale in (1, 1.05)
    )
    [outcome] = compare(a, b).outcomes
    low, high = outcome.estimate.interval
    assert outcome.verdict == "unclear" and low < 1 < 1.05 < high
