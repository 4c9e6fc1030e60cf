"""The gate passes only what it compared, and the headline counts every case."""

import json
from dataclasses import replace

import pytest

from benchctl import Case, Run, Trial
from benchctl.commands.compare import compare
from benchctl.common.notices import Kind
from benchctl.common.records import Metric
from benchctl.spec.criteria import Criteria
from support import BRIEF, made_trials, store

GATE = "--fail-on-regression"
STEADY, NOISY = [1, 1.002, 0.998, 1.001, 0.999], [0.2, 0.5, 1, 2, 5]


def ran(name, times=STEADY, factor=1, **fields):
    return made_trials([factor * time for time in times], fields=fields, benchmark=name)


def ended(name, status):
    return [Trial(case=ran(name)[0].case, status=status, reason="as planned")]


def gated(in_a, in_b, **fields_of_a):
    """Beside the given trials, each side has a case that is the same."""
    runs = [Run(trials=ran("steady") + in_a, **fields_of_a), Run(trials=ran("steady") + in_b)]
    return compare(runs, ["a", "b"], Criteria(fail_on_regression=True))


def test_a_benchmark_that_b_makes_skip_fails_the_gate_also_when_it_is_the_only_one(inline):
    inline.write("bench.py", "from benchctl import Skip\ndef old(): pass\ndef new(): raise Skip('gone')")
    found = inline.json("ab", "bench.py:old", "bench.py:new", *BRIEF, "repeats=1", GATE, code=1)

    assert found["counts"] == {"skipped in B": 1}
    assert [(gap["kind"], gap["reason"]) for gap in found["not_compared"]] == [("skipped in B", "gone")]
    assert "gone" in inline.benchctl("compare", "results/a", GATE, "--format=markdown", code=1).stdout
    inline.benchctl("compare", "results/a", code=2)


def test_the_headline_counts_every_case(inline):
    fates = {
        "both skip": ("skipped", "skipped"),
        "a skips": ("skipped", "ok"),
        "a fails": ("failed", "ok"),
        "added": (None, "ok"),
        "dropped": ("ok", None),
        "kept": ("ok", "ok"),
    }
    for position, folder in enumerate("ab"):
        own = {name: both[position] for name, both in fates.items() if both[position]}
        trials = [ran(name) if fate == "ok" else ended(name, fate) for name, fate in own.items()]
        store(inline.path / folder, [trial for of_case in trials for trial in of_case])
    counts = inline.json("compare", "a", "b", GATE)["counts"]

    assert counts == dict.fromkeys(["same", "failed in A", "skipped", "skipped in A", "new", "removed"], 1)
    headline = inline.benchctl("compare", "a", "b", "--format=markdown").stdout.splitlines()[0]
    assert all(f"1 {name}" in headline for name in counts)


@pytest.mark.parametrize("in_a", ["failed", "skipped"])
@pytest.mark.parametrize("in_b", ["ok", "as in A"])
@pytest.mark.parametrize(("own_failures", "fails"), [(None, 0), (["it"], 0), ([], 1), (["another"], 1)])
def test_only_a_failure_by_as_own_files_is_excused(in_a, in_b, own_failures, fails):
    compared = gated(
        ended("it", in_a), ran("it") if in_b == "ok" else ended("it", in_a), own_failures=own_failures
    )
    assert len(compared.gate_failures) == fails


@pytest.mark.parametrize(("own_failures", "code"), [([], 1), (["it"], 0)])
def test_own_failures_are_read_from_the_manifest(inline, own_failures, code):
    path = store(inline.path / "a", ran("steady") + ended("it", "failed"), seed=1) / "run.json"
    store(inline.path / "b", ran("steady") + ran("it"))
    path.write_text(json.dumps({**json.loads(path.read_text()), "own_failures": own_failures}))
    inline.benchctl("compare", "a", "b", GATE, code=code)


@pytest.mark.parametrize(("factor", "fails"), [(1.9, 0), (2, 1), (3, 1), (0.3, 0)])
def test_an_unclear_case_fails_from_twice_as_slow(factor, fails):
    compared = gated(ran("it", NOISY), ran("it", NOISY, factor))
    assert compared.comparison.outcomes[1].verdict == "unclear" and len(compared.gate_failures) == fails


@pytest.mark.parametrize(
    ("metric", "b", "code"), [("items_per_s", 4, 1), ("items_per_s", 0, 1), ("misses", 4, 2)]
)
def test_twice_as_slow_means_twice_as_bad(inline, metric, b, code):
    for folder, value in (("a", 10), ("b", b)):
        store(inline.path / folder, ran("it", [1], metrics={metric: value}))
    inline.benchctl("compare", "a", "b", "--metric", metric, GATE, code=code)


@pytest.mark.parametrize(("factor", "code"), [(10, 1), (1.5, 2), (1, 2)])
def test_single_processes_never_pass_the_gate(inline, factor, code):
    store(inline.path / "a", ran("it", [1])), store(inline.path / "b", ran("it", [factor]))
    inline.benchctl("compare", "a", "b", GATE, code=code)
    inline.benchctl("compare", "a", "b", code=0)


def test_a_case_that_an_interrupted_run_never_reached_fails_the_gate():
    a = Run(trials=ran("steady") + ran("it"))
    b = Run(trials=ran("steady"), cases=list(a.by_case()), complete=False)
    compared = compare([a, b], ["a", "b"], Criteria(fail_on_regression=True))
    assert [gap.kind for gap in compared.comparison.gaps] == ["not measured"] and compared.gate_failures


def test_a_case_whose_sides_cannot_be_held_against_each_other_fails_the_gate():
    assert gated(ran("it"), ran("it", timer="device")).gate_failures
    tracked = ran("it", metric="rows", metrics={"rows": 3})
    assert (
        gated(tracked, ran("it", metric="rows")).gate_failures and not gated(tracked, tracked).gate_failures
    )


def test_a_benchmark_whose_own_code_changed_fails_the_gate():
    def titled(version):
        return [replace(t, case=Case("demo", {}, "it")) for t in ran("it", conditions={"version": version})]

    steady = [replace(trial, case=Case("demo", {"n": 1}, "steady")) for trial in ran("steady")]
    runs = [Run(trials=steady + titled(version)) for version in "12"]
    compared = compare(runs, ["a", "b"], Criteria(fail_on_regression=True))
    assert [gap.kind for gap in compared.comparison.gaps] == ["not paired"] and compared.gate_failures


def test_a_side_that_skips_everything_is_not_lost_among_several():
    runs = [Run(trials=trials) for trials in (ran("it"), ran("it"), ended("it", "skipped"))]
    assert len(compare(runs, ["a", "b", "c"], Criteria(fail_on_regression=True)).gate_failures) == 1


def test_a_call_that_leaves_its_work_undone_is_not_the_same():
    lazy = ran("it", notices=[Kind.LAZY(kind="generator")])
    assert [outcome.verdict for outcome in gated(lazy, lazy).comparison.outcomes] == ["same", "unclear"]


@pytest.mark.parametrize(
    ("name", "unit", "better"),
    [
        ("stalled_warps", "", "lower"),
        ("bonus", "", "lower"),
        ("items", "", "lower"),
        ("items/s", "/s", "higher"),
        ("MB/s", "/s", "higher"),
        ("bytes/sec", "B/s", "higher"),
        ("itemsPerSecond", "/s", "higher"),
        ("ops/ms", "", "higher"),
        ("render FPS", "", "higher"),
        ("ns/op", "", "lower"),
        ("p99_ms", "s", "lower"),
        ("peak_extra_bytes", "B", "lower"),
    ],
)
def test_a_metrics_direction_goes_by_its_unit_or_by_whole_words(name, unit, better):
    assert (Metric.named(name).unit, Metric.named(name).better) == (unit, better)
