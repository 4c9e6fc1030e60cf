"""Stopping early, in seeded simulations of the real rule and the real verdicts."""

import math
import random

import pytest

from benchctl import Case, Run, Trial
from benchctl.analysis import looks
from benchctl.analysis.comparison import compare
from benchctl.analysis.ranking import ranked
from benchctl.common.records import Metric, Turns
from benchctl.engine.stopping import CaseProgress, WhenKnown
from benchctl.spec.criteria import Criteria

PAIR_S = 0.2


def simulate(
    rng, ratios, noise, threshold=0.02, rare=1, first=1, pair_s=PAIR_S, queued_share=0, tracks_lives=False
):
    """`ratios` has each case's true times, by side. `rare` slows one of a later side's five calls.

    `first` slows whichever side is set up first.
    """
    sides = range(len(ratios[0]))
    rule = WhenKnown(
        5,
        metric=Metric("seconds"),
        criteria=Criteria(threshold=threshold),
        verdict_count=len(ratios) * (len(sides) - 1),
        max_case_time_s=300,
    )
    cases = [CaseProgress(dict.fromkeys(sides, Case("demo", {"n": n}))) for n in range(len(ratios))]
    stored = [[] for _ in sides]
    while due := rule.due(cases):
        for number, case in ((number, cases[number]) for number in due):
            case.independent_pairs += 1
            trials, is_long_lived = {}, rule.is_long_lived_next(case) if tracks_lives else None
            for side, own in case.match.items():
                time = ratios[number][side] * math.exp(rng.gauss(0, noise / math.sqrt(2)))
                turns = Turns("short", position=(side + case.independent_pairs) % len(sides))
                time *= 1 if turns.position else first
                samples = [time] if rare == 1 else [time] * 4 + [time * (rare if side else 1)]
                name = f"{number}-{case.independent_pairs}"
                trials[side] = Trial(
                    case=own,
                    pair=name,
                    process=name,
                    seconds=time,
                    samples=samples,
                    turns=turns,
                    long_lived=is_long_lived,
                )
            case.count(trials, pair_s)
            case.queued_s = case.excused_s = queued_share * case.spent_s
            case.long_lived_pairs += bool(is_long_lived)
            for side, trial in rule.review(case, trials, may_stop=True).items():
                stored[side].append(trial)
    return [Run(trials=trials) for trials in stored]


def outcomes(rng, ratio, noise, count=1, threshold=0.02, **more):
    runs = simulate(rng, [(1, ratio)] * count, noise, threshold, **more)
    return compare(*runs, Criteria(threshold=threshold)).outcomes


def test_the_looks_and_the_end_share_one_chance():
    assert 0.999 < looks.END_SHARE + sum(filter(None, map(looks.share_at, range(100_000)))) <= 1


@pytest.mark.parametrize(("ratio", "noise"), [(1, 0.01), (1, 0.05), (1.03, 0.01), (1.1, 0.05)])
@pytest.mark.thorough
def test_one_cases_interval_covers(ratio, noise):
    rng = random.Random(0)
    found = [outcomes(rng, ratio, noise)[0] for _ in range(300)]
    assert sum(not o.estimate.interval[0] <= ratio <= o.estimate.interval[1] for o in found) <= 15
    assert sum(o.verdict in ("slower", "faster") for o in found) <= 15 or ratio > 1
    assert sum(o.verdict == "slower" for o in found) >= 290 or ratio == 1


@pytest.mark.parametrize("ratio", [1, 1.03])
def test_a_cost_of_going_first_neither_hides_a_change_nor_passes_for_one(ratio):
    rng = random.Random(0)
    found = [outcomes(rng, ratio, 0.015, threshold=0.01, first=1.1)[0] for _ in range(100)]
    assert sum(not o.estimate.interval[0] <= ratio <= o.estimate.interval[1] for o in found) <= 5
    changes = sum(o.verdict in ("slower", "faster") for o in found)
    assert changes >= 95 if ratio > 1 else changes <= 5


def test_a_hundred_cases_cover_and_raise_one_false_alarm_in_twenty_at_most():
    rng = random.Random(1)
    experiments = [outcomes(rng, 1, 0.02, count=100, threshold=0.005) for _ in range(20)]
    assert sum(any(o.verdict in ("slower", "faster") for o in found) for found in experiments) <= 1
    missed = [not o.estimate.interval[0] <= 1 <= o.estimate.interval[1] for own in experiments for o in own]
    assert sum(missed) <= 0.05 * len(missed)


def test_the_time_that_plain_cases_save_goes_to_the_undecided():
    runs = simulate(random.Random(2), [(1, 2), (1, 1), (1, 1.02)], noise=0.001)
    found = {o.b.case.params["n"]: (o.verdict, o.pair_count) for o in compare(*runs).outcomes}
    assert (found[0], found[1], found[2][1]) == (("slower", 5), ("same", 5), 15 / PAIR_S - 10)


def test_a_change_in_rare_calls_is_not_cut_short_as_the_same():
    rng = random.Random(3)
    assert {outcomes(rng, 1, 0.005, rare=1.25)[0].verdict for _ in range(30)} == {"slower"}


def test_losers_leave_early_and_the_true_best_stays():
    rng, held = random.Random(4), 0
    for _ in range(20):
        first, *later = simulate(rng, [(1.06, 1.5, 1, 1.03, 1.001)], noise=0.01)
        each = {name: compare(first, run, family=4) for name, run in zip("bcde", later, strict=True)}
        held += sorted(ranked("a", each).ranking[0].best) == ["c", "e"]
        assert len(later[0].trials) == 5 < len(later[1].trials)
    assert held >= 19


def test_a_case_beyond_the_threshold_gets_more_than_its_share_before_it_ends_unclear():
    def progress(is_suspect):
        return CaseProgress({0: None, 1: None}, 5, 5, spent_s=1, is_suspect=is_suspect)

    cases = [progress(True), progress(False), progress(False)]
    rule = WhenKnown(
        5, metric=Metric("seconds"), criteria=Criteria(threshold=0.02), verdict_count=3, max_time_s=30
    )
    while due := rule.due(cases):
        for case in (cases[at] for at in due):
            case.spent_s, case.independent_pairs = case.spent_s + 1, case.independent_pairs + 1
    assert [case.spent_s for case in cases] == [20, 5, 5]


def test_a_noisy_regression_is_measured_until_it_shows():
    rng = random.Random(5)
    found = [outcomes(rng, 1.1, noise=0.2)[0] for _ in range(30)]
    # In its ordinary 25 pairs, a change of this size is found about half of the time.
    assert sum(outcome.verdict == "slower" for outcome in found) >= 27
    assert max(outcome.pair_count for outcome in found) == 100


@pytest.mark.parametrize("queued_share", [0, 0.5])
@pytest.mark.thorough
def test_the_further_time_raises_no_more_false_alarms(queued_share):
    rng = random.Random(6)
    found = [outcomes(rng, 1, noise=0.1, queued_share=queued_share)[0] for _ in range(100)]
    assert sum(not o.estimate.interval[0] <= 1 <= o.estimate.interval[1] for o in found) <= 5


def test_a_busy_machine_gets_as_many_pairs_and_more_where_it_would_end_unclear():
    quiet, busy = (
        outcomes(random.Random(7), 1, 0.2, threshold=0.07, queued_share=share)[0] for share in (0, 0.5)
    )
    assert (quiet.pair_count, busy.pair_count) == (25, 100)


@pytest.mark.parametrize(("ratio", "pairs", "verdict"), [(3, 2, "slower"), (1, 1, "unclear")])
def test_a_very_slow_case_gets_a_second_pair_if_it_looks_changed(ratio, pairs, verdict):
    (outcome,) = outcomes(random.Random(8), ratio, noise=0.001, pair_s=320)
    assert (len(outcome.a.good_trials), outcome.verdict) == (pairs, verdict)


def test_one_pair_is_long_lived_if_the_case_is_heading_for_the_same():
    for ratio, verdict, count in ((1, "same", 1), (2, "slower", 0)):
        (outcome,) = outcomes(random.Random(9), ratio, noise=0.001, tracks_lives=True)
        assert (outcome.verdict, outcome.pair_count) == (verdict, 5)
        assert sum(trial.long_lived for trial in outcome.a.good_trials) == count
