"""Growth exponents along a numeric axis."""

import math
import random

import pytest
from scipy.stats import linregress, t

from benchctl import Run
from benchctl.analysis.scaling import growth
from benchctl.analysis.summary import summarise
from benchctl.common.records import Peak
from support import made_trials, store

SIZES = (1_000, 10_000, 100_000, 1_000_000)


def fitted(trials, metric="seconds"):
    return growth(summarise(Run(trials=trials)), [metric])


def along(times, axis="n", **params):
    return [trial for n, time in times.items() for trial in made_trials([time], **{axis: n}, **params)]


def test_the_fit_and_its_interval_agree_with_scipy():
    times = dict(zip(SIZES, (1.0e-3, 1.3e-2, 1.5e-1, 2.2), strict=True))
    exponent = fitted(along(times))[0].exponents["seconds"]
    line = linregress([*map(math.log, times)], [*map(math.log, times.values())])
    margin = t.ppf(0.975, 2) * line.stderr
    assert exponent.value == pytest.approx(line.slope)
    assert exponent.interval == pytest.approx((line.slope - margin, line.slope + margin))


@pytest.mark.parametrize(("between_jobs", "between_processes"), [(0, 0.05), (0.2, 0.02)])
def test_the_interval_covers_the_truth_also_where_the_machine_drifts_between_jobs(
    between_jobs, between_processes
):
    chance, covered = random.Random(0), 0
    for _ in range(400):
        trials = []
        for n in SIZES:
            typical = n**1.5 * chance.lognormvariate(0, between_jobs)
            trials += made_trials(
                [typical * chance.lognormvariate(0, between_processes) for _ in range(5)], n=n
            )
        low, high = fitted(trials)[0].exponents["seconds"].interval
        covered += low <= 1.5 <= high
        assert high - low < 1
    assert covered >= 370


def test_noisy_cases_that_happen_to_lie_on_a_line_get_no_narrow_interval():
    trials = [trial for n in (1, 2, 4) for trial in made_trials([0.5 * n, n, 2 * n], n=n)]
    low, high = fitted(trials)[0].exponents["seconds"].interval
    assert low < 0.5 and high > 1.5


@pytest.mark.parametrize(
    "trials",
    [
        along({1: 1, 2: 2}),
        along({1: 1, 2: 2, 3: 3}, axis="seed"),
        along({"a": 1, "b": 2, "c": 3}),
        along({-1: 1, 0: 1, 1: 2, 2: 3}),
        along({1: 1, 2: 2}) + along({3: 3}, fields={"timer": "device"}),
        along({1: 1, 2: 2, 3: 3}) + along({3: None}, fields={"status": "failed"}),
    ],
)
def test_there_is_no_exponent_without_three_usable_amounts(trials):
    assert fitted(trials) == []


def with_memory(n, time, peak, **params):
    return made_trials([time] * 2, fields={"host_memory": Peak(peak)}, n=n, **params)


def test_show_gives_time_and_memory_for_each_series(inline):
    sizes = (10, 100_000, 1_000_000, 10_000_000)
    trials = [trial for n in sizes for trial in with_memory(n, 1e-9 * n, 16 * n, method="scan")]
    trials += [trial for n in sizes for trial in with_memory(n, 1e-12 * n**2, 4096, method="pairs")]
    store(inline.path / "result", trials)
    found = {(g["params"]["method"], g["metric"]): g for g in inline.json("show", "result")["growth"]}
    assert {key: entry["exponent"] for key, entry in found.items()} == {
        ("scan", "seconds"): pytest.approx(1),
        ("scan", "peak_extra_bytes"): pytest.approx(1),
        ("pairs", "seconds"): pytest.approx(2),
        ("pairs", "peak_extra_bytes"): None,
    }
    assert found["scan", "peak_extra_bytes"]["axis_values"] == list(sizes[1:])
    table = inline.benchctl("show", "result").stdout.partition("growth as a power of n")[2]
    rows = [" ".join(line.split()) for line in table.splitlines()]
    assert "scan 1.00 [1.00, 1.00] 1.00 [1.00, 1.00]" in rows and "pairs 2.00 [2.00, 2.00] - -" in rows
    assert "memory is fitted in part: n from 100000 to 10000000" in table


def test_a_fixed_overhead_that_flattens_the_line_is_pointed_out(inline):
    store(inline.path / "result", along({n: 1e-3 + 1e-12 * n**2 for n in SIZES}))
    assert (
        "time follows no single power: 1.96 from n=100000 to 1000000"
        in inline.benchctl("show", "result").stdout
    )
