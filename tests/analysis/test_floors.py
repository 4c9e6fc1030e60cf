"""Runs made apart, on a made-up core that flips between a fast state and a slow one."""

import random

import pytest

from benchctl import Case, Run, Trial
from benchctl.analysis.comparison import compare
from benchctl.common.records import Rss
from benchctl.spec.criteria import Criteria


def run(seed, scale=1, slow_share=0.5, speed=1, floats=1, resident=15e6, has_floors=True):
    rng, trials = random.Random(seed), []
    for process in range(5):
        states = [speed * (1.6 if rng.random() < slow_share else 1) for _ in range(100)]
        samples = sorted(scale * state * rng.uniform(1, 1.02) for state in states)
        conditions = {"cpu_share": 1.0, "probes": {"interpreter": float(sorted(states)[50])}}
        if has_floors:
            conditions["probe_floors"] = {
                "interpreter": float(min(states)),
                "floats": float(min(states) * floats),
            }
        fields = {"samples": samples, "seconds": samples[50], "rss": [Rss(100, 0, resident, 0, 0)]}
        trials.append(Trial(case=Case("demo", {}), process=str(process), conditions=conditions, **fields))
    return Run(trials=trials)


@pytest.mark.parametrize(
    ("later", "verdict", "statistic"),
    [
        ({}, "same", "floor"),
        ({"scale": 1.25}, "slower", "floor"),
        ({"speed": 1.05}, "same", "floor"),
        ({"slow_share": 1}, "unclear", "typical"),
        ({"floats": 0.5}, "unclear", "typical"),
        ({"resident": 200e6}, "unclear", "typical"),
        ({"has_floors": False}, "unclear", "typical"),
    ],
)
def test_floors_decide_only_where_the_probes_vouch_for_them(later, verdict, statistic):
    (outcome,) = compare(
        run(0, slow_share=0.2), run(1, **{"slow_share": 0.8, **later}), Criteria(threshold=0.1)
    ).outcomes
    assert (outcome.verdict, outcome.statistic) == (verdict, statistic)


def test_a_steady_machine_still_goes_by_the_typical_call():
    (outcome,) = compare(run(0, slow_share=0), run(1, 1.03, slow_share=0)).outcomes
    assert (outcome.verdict, outcome.statistic) == ("slower", "typical")
