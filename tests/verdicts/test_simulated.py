"""Coverage, false alarms and power, on made-up machines whose truth is known."""

import math
import random

import pytest
from scipy.stats import ttest_ind

from benchctl import Case, Run, Trial
from benchctl.analysis.comparison import compare
from benchctl.analysis.interval import mean_of
from benchctl.spec.criteria import Criteria

TRIES = 200


def trial(case, process, samples, **fields):
    seconds = sorted(samples)[len(samples) // 2]
    return Trial(case=case, process=process, samples=samples, seconds=seconds, timer="wall", **fields)


def in_turns(chance, ratio=1.0, cases=1, pairs=25, tenth_call=1.0):
    """The machine's speed wanders by 20%, each process keeps an offset, and some samples are interrupted."""
    sides = [], []
    for case in (Case("demo", {"x": x}) for x in range(cases)):
        for pair in range(pairs):
            speed = math.exp(chance.gauss(0, 0.2))
            for side, factor, spike in zip(sides, (1, ratio), (1, tenth_call), strict=True):
                base = 1e-3 * speed * factor * math.exp(chance.gauss(0, 0.02))
                noise = [math.exp(chance.gauss(0, 0.03)) + (chance.random() < 0.01) for _ in range(20)]
                samples = [base * n * (spike if call % 10 == 0 else 1) for call, n in enumerate(noise)]
                side.append(trial(case, f"p{pair}", samples, pair=f"{case.name}{pair}"))
    return [Run(trials=side) for side in sides]


def apart(chance, ratio=1.0, drift=0.0, cpu_share=1.0, felt=1.0):
    """Each run meets a machine of another speed, which the probe feels fully and the workload by `felt`."""
    runs = []
    for factor in (1, ratio):
        speed, trials = chance.gauss(0, drift), []
        for process in range(5):
            seconds = 1e-3 * factor * math.exp(felt * speed + chance.gauss(0, 0.005))
            probes = {"interpreter": 1e-4 * math.exp(speed + chance.gauss(0, 0.002))}
            conditions = {"probes": probes, "cpu_share": cpu_share}
            trials.append(trial(Case("demo", {}), f"p{process}", [seconds], conditions=conditions))
        runs.append(Run(trials=trials))
    return runs


def flipping(chance, ratio=1.0, felt=1.0, own_spread=0.03, processes=5):
    """Each process meets a core in one of two states, as when its sibling thread comes and goes."""
    runs = []
    for factor in (1, ratio):
        crowding, trials = chance.uniform(0.3, 0.9), []
        for process in range(processes):
            speed = math.log(1.6) * (chance.random() < crowding)
            seconds = 1e-3 * factor * math.exp(felt * speed + chance.gauss(0, own_spread))
            conditions = {"probes": {"interpreter": 1e-4 * math.exp(speed + chance.gauss(0, 0.02))}}
            trials.append(trial(Case("demo", {}), f"p{process}", [seconds], conditions=conditions))
        runs.append(Run(trials=trials))
    return runs


def outcomes(make, threshold=0.01, tries=TRIES, **keys):
    chance = random.Random(0)
    return [compare(*make(chance, **keys), Criteria(threshold=threshold)).outcomes[0] for _ in range(tries)]


def share(found, *verdicts):
    return sum(outcome.verdict in verdicts for outcome in found) / len(found)


def coverage(found, truth):
    return sum(o.estimate.interval[0] <= truth <= o.estimate.interval[1] for o in found) / len(found)


def test_interleaved_sides_show_three_percent_and_cover_it_about_95_times_in_100():
    found = outcomes(in_turns, ratio=1.03)
    assert share(found, "slower") >= 0.95
    assert 0.91 <= coverage(found, 1.03) <= 0.985


def test_interleaved_unchanged_code_raises_few_alarms_even_with_no_threshold():
    assert share(outcomes(in_turns, threshold=0), "slower", "faster") <= 0.07


def test_many_cases_raise_no_more_alarms_than_one():
    chance = random.Random(0)
    comparisons = [compare(*in_turns(chance, cases=20, pairs=5), Criteria(threshold=0)) for _ in range(50)]
    # Without Holm's correction, 32 of the 50 comparisons would raise a false alarm.
    assert sum(share(found.outcomes, "slower", "faster") > 0 for found in comparisons) <= 6


def test_a_slow_tenth_call_is_caught_by_the_mean():
    found = outcomes(in_turns, threshold=0.02, tenth_call=1.5, tries=50)
    assert share(found, "slower") >= 0.9
    by_mean = [outcome for outcome in found if outcome.statistic == "mean"]
    assert len(by_mean) >= 40
    assert sum(outcome.estimate.ratio for outcome in by_mean) / len(by_mean) == pytest.approx(1.05, abs=0.005)


def with_slow_processes(chance, ratio=1.0, slow_in_a=0.0, slow_in_b=0.0):
    def slowed(run, share):
        factors = [1.8 if chance.random() < share else 1 for _ in run.trials]
        trials = zip(run.trials, factors, strict=True)
        return Run(
            trials=[trial(t.case, t.process, [f * s for s in t.samples], pair=t.pair) for t, f in trials]
        )

    return map(slowed, in_turns(chance, ratio), (slow_in_a, slow_in_b))


def test_a_rare_slow_process_does_not_hide_a_change():
    found = outcomes(with_slow_processes, ratio=1.03, slow_in_a=0.02, slow_in_b=0.02, tries=100)
    assert share(found, "slower") >= 0.9
    assert coverage(found, 1.03) >= 0.9


def test_a_change_that_slows_some_processes_is_never_called_the_same():
    found = outcomes(with_slow_processes, threshold=0.02, slow_in_b=0.3, tries=50)
    assert share(found, "same", "faster") == 0


def test_a_trimmed_mean_has_yuens_interval():
    logs = [0.9, -0.02, 0.01, 0.03, 0.0, 0.05, 0.02, 0.04, -0.4, 0.06, 0.01]
    found, by_scipy = mean_of(logs, 0.1), ttest_ind(logs, [0] * 11, equal_var=False, trim=0.1)
    assert (found.log / found.standard_error, found.freedom) == pytest.approx(
        (by_scipy.statistic, by_scipy.df)
    )


def test_four_times_the_pairs_halve_the_interval():
    def width(pairs):
        return sum(
            math.log(o.estimate.interval[1] / o.estimate.interval[0])
            for o in outcomes(in_turns, pairs=pairs, tries=20)
        )

    assert width(80) / width(20) == pytest.approx(0.47, abs=0.06)


def test_swapping_interleaved_sides_gives_the_reciprocal():
    a, b = in_turns(random.Random(1), ratio=1.1)
    forth, back = compare(a, b).outcomes[0], compare(b, a).outcomes[0]
    assert (forth.verdict, back.verdict) == ("slower", "faster")
    assert forth.estimate.interval == pytest.approx([1 / bound for bound in back.estimate.interval[::-1]])


def test_twin_pairs_count_once_and_cancel_what_they_swap():
    def side(times):
        case = Case("demo", {})
        return Run(trials=[trial(case, f"p{n}", [t], pair=f"{n // 2}/{n % 2}") for n, t in enumerate(times)])

    a, b = side([1.0, 1.1] * 3), side([1.1 * 1.02, 1.02, 1.1 * 1.03, 1.03, 1.1 * 1.04, 1.04])
    # The three independent pairs give 1.02, 1.03 and 1.04, so Student's t is 4.303.
    assert compare(a, b).outcomes[0].estimate.interval == pytest.approx((1.0054, 1.0551), abs=1e-4)


def test_a_side_of_one_ab_is_not_paired_with_a_side_of_another():
    a, b = in_turns(random.Random(1))
    strangers = Run(trials=[trial(t.case, t.process, t.samples, pair=f"other-{t.pair}") for t in b.trials])
    assert compare(a, strangers).outcomes[0].pair_count == 0


@pytest.mark.parametrize("felt", [0.3, 1.0, 1.4])
def test_drift_between_runs_raises_no_alarms_and_the_interval_still_covers(felt):
    found = outcomes(apart, drift=0.2, felt=felt)
    assert share(found, "slower", "faster") <= 0.02
    assert coverage(found, 1.0) >= 0.95


def test_a_doubling_shows_through_drift():
    assert share(outcomes(apart, drift=0.15, ratio=2.0), "slower") >= 0.95


@pytest.mark.parametrize("processes", [2, 4, 10])
@pytest.mark.parametrize(("felt", "own_spread"), [(0, 0.2), (0.5, 0.03), (1, 0.03), (1.4, 0.03), (1, 0.2)])
def test_cores_that_flip_raise_no_alarms_and_the_interval_still_covers(felt, own_spread, processes):
    found = outcomes(flipping, felt=felt, own_spread=own_spread, processes=processes)
    assert share(found, "slower", "faster") <= 0.04
    assert coverage(found, 1.0) >= 0.95


def test_a_doubling_shows_through_cores_that_flip():
    assert share(outcomes(flipping, ratio=2.0), "slower") >= 0.97


def test_spread_that_the_probe_explains_is_not_counted_as_chance():
    def run(factor, slowdowns):
        return Run(
            trials=[
                trial(Case("demo", {}), f"p{n}", [factor * s], conditions={"probes": {"interpreter": s}})
                for n, s in enumerate(slowdowns)
            ]
        )

    a, b = run(1.0, [1.0, 1.6, 1.0, 1.6, 1.6]), run(1.05, [1.6, 1.6, 1.6, 1.0, 1.0])
    assert compare(a, b).outcomes[0].estimate.interval == pytest.approx((1.05, 1.05))


def test_swapping_runs_made_apart_gives_the_reciprocal():
    a, b = flipping(random.Random(1), ratio=2.0)
    forth, back = compare(a, b).outcomes[0], compare(b, a).outcomes[0]
    assert forth.estimate.interval == pytest.approx([1 / bound for bound in back.estimate.interval[::-1]])


def test_on_a_steady_machine_small_changes_get_a_verdict():
    assert share(outcomes(apart, threshold=0.02, ratio=1.03), "slower") >= 0.95
    assert share(outcomes(apart, threshold=0.02), "same") >= 0.95


def test_a_workload_that_only_waits_is_not_blamed_on_the_machine():
    assert share(outcomes(apart, drift=0.2, ratio=1.1, cpu_share=0.005, felt=0), "slower") >= 0.95


def test_drift_widens_the_interval_and_leaves_the_ratio_alone():
    def run(seconds, probe_s):
        conditions = {"probes": {"memory": probe_s}, "cpu_share": 1.0}
        return Run(
            trials=[trial(Case("demo", {}), f"p{n}", [seconds], conditions=conditions) for n in range(5)]
        )

    (outcome,) = compare(run(0.010, 1.0), run(0.012, 1.2)).outcomes
    assert outcome.estimate.ratio == pytest.approx(1.2)
    assert outcome.estimate.interval[0] < 1 and outcome.estimate.interval[1] >= 1.2
    assert (outcome.verdict, outcome.reason) == ("unclear", "the machine's own speed moved between the runs")


def by_the_luck_of_each_process(chance):
    """Each process is fast or slow by a factor of its own, and the last two pairs are long-lived."""
    case, sides = Case("demo", {}), ([], [])
    for pair in range(30):
        for side in sides:
            base = 1e-3 * math.exp(chance.gauss(0, 0.5))
            samples = [base * math.exp(chance.gauss(0, 0.001)) for _ in range(40)]
            side.append(trial(case, f"p{pair}", samples, pair=str(pair), long_lived=pair >= 28))
    return [Run(trials=side) for side in sides]


def test_long_lived_pairs_that_rest_on_one_uncertain_ratio_do_not_confirm_it():
    assert share(outcomes(by_the_luck_of_each_process), "slower", "faster") <= 0.06
