"""The order of trials, and what they share."""

from itertools import islice
from statistics import geometric_mean, median

import pytest

from benchctl import Case, Trial
from benchctl.engine.schedule import orders
from benchctl.views.progress import RunProgress
from support import QUICK, strict_json

CASES = [Case("demo", {"x": x}) for x in range(6)]
LEAKY = """
    import os

    polluted = False

    class Work:
        def __init__(self, x): self.x = x
        def setup(self, backend): self.found_polluted = polluted
        def run(self):
            global polluted
            polluted = True
        def metrics(self, output): return {"polluted": self.found_polluted, "pid": os.getpid()}
"""


def rounds(cases, repeats, seed):
    return [[cases[at] for at in order] for order in islice(orders(len(cases), seed), repeats)]


def test_each_round_has_each_case_once_in_an_order_that_the_seed_fixes():
    drawn = list(rounds(CASES, 5, seed=1))
    assert all(sorted(order, key=CASES.index) == CASES for order in drawn)
    assert len(set(map(tuple, drawn))) == 5
    assert drawn == list(rounds(CASES, 5, seed=1)) != list(rounds(CASES, 5, seed=2))


def test_a_clock_that_slows_with_every_trial_favours_neither_of_two_equal_cases():
    def ratio(seed):
        order = [case for one_round in rounds(CASES[:2], 5, seed) for case in one_round]
        first, second = (median(1.01**i for i, ran in enumerate(order) if ran == case) for case in CASES[:2])
        return second / first

    ratios = [ratio(seed) for seed in range(400)]
    # One case after the other would give 1.05, and a fixed order within rounds always 1.01.
    assert ratios == pytest.approx([1] * 400, abs=0.011)
    assert geometric_mean(ratios) == pytest.approx(1, abs=0.002)


def test_by_default_no_trial_sees_anothers_globals(inline):
    inline.suite(LEAKY, grid={"x": [1, 2]})
    inline.benchctl("run", "suite=demo", "repeats=2", *QUICK)
    assert [trial["metrics"]["polluted"] for trial in inline.journal()] == [False] * 4
    assert len({trial["process"] for trial in inline.journal()}) == 4


def test_a_round_shares_a_process_and_the_stored_seed_repeats_its_order(inline):
    inline.suite(LEAKY, grid={"x": [1, 2, 3, 4]}, isolation="round")
    inline.benchctl("run", "suite=demo", "repeats=2", *QUICK)
    seed = strict_json((inline.path / "results/a/run.json").read_text())["seed"]
    inline.benchctl("run", "suite=demo", "repeats=2", f"seed={seed}", *QUICK)
    first, again = inline.journal(), inline.journal("results/b")
    assert [trial["params"] for trial in first] == [trial["params"] for trial in again]
    assert [trial["metrics"]["polluted"] for trial in first] == [False, True, True, True] * 2
    assert len({(trial["round"], trial["process"], trial["metrics"]["pid"]) for trial in first}) == 2


def test_the_time_left_expects_each_case_to_take_as_long_as_it_last_did():
    slow, quick, skipped, unseen = CASES[:4]
    progress = RunProgress("demo", {slow: 3, quick: 2, skipped: 3, unseen: 1})
    for case, duration_s in ((slow, 50), (slow, 10), (quick, 2)):
        progress.record(Trial(case=case, duration_s=duration_s))
    progress.record(Trial(case=skipped, status="skipped"))
    assert progress.seconds_left() == pytest.approx(10 + 2 + (10 + 2) / 2)
