"""What `compare` and `show` say besides the verdict: warnings, advice, memory, rates, the comment."""

import shlex
from dataclasses import replace

import pytest

from benchctl import Peak, Run
from benchctl.analysis.diagnostics import diagnostics
from benchctl.analysis.summary import summarise
from support import made_trials, store

STEADY = [0.0100, 0.0101, 0.0099, 0.0100, 0.0100]
NOISY = [0.008, 0.010, 0.013, 0.009, 0.012]


def stored(inline, a, b, fields_a=None, fields_b=None):
    store(inline.path / "a", a, **(fields_a or {}))
    store(inline.path / "b", b, **(fields_b or {}))


def warnings_on(times=STEADY, samples=None, **fields):
    trials = made_trials(times, fields=fields)
    if samples:
        trials = [replace(trial, samples=samples) for trial in trials]
    run = Run(trials=trials)
    return diagnostics(run, summarise(run))


@pytest.mark.parametrize(
    ("given", "symptom", "remedy"),
    [
        ({"samples": [0.013] * 5 + [0.010] * 10}, "not settled", "raise warmup="),
        ({"samples": [0.010 + n / 1000 for n in range(15)]}, "not settled", "reset()"),
        ({"times": NOISY}, "high spread", "benchctl ab"),
        ({"conditions": {"throttled": ["power cap"]}}, "throttled", "power cap"),
        ({"conditions": {"queued_share": 0.4}}, "a busy machine", "stop other programs"),
        ({"times": [2e-7] * 5, "batch": 1, "timer_method": "perf_counter"}, "a call too short", "more work"),
        (
            {"times": [1e-5] * 5, "timer_method": "perf_counter", "device_memory": Peak(0)},
            "a call too short",
            "timer=device",
        ),
        ({"times": NOISY, "conditions": {"device_idle_share": 0.9}}, "an idle device", "timer=wall"),
        ({"timer_note": "no CUPTI"}, "a fallback", "no CUPTI"),
    ],
)
def test_each_trouble_gets_one_warning_with_its_remedy(given, symptom, remedy):
    (warning,) = warnings_on(**given)
    assert warning.startswith(symptom) and remedy in warning


def test_a_warning_names_its_cases_by_what_sets_them_apart():
    cases = [(STEADY, 1, "a"), (NOISY, 2, "b"), (NOISY, 3, "c")]
    run = Run(trials=[trial for times, x, y in cases for trial in made_trials(times, x=x, y=y)])
    assert diagnostics(run, summarise(run))[0].startswith("high spread in x=2 and 1 more: ")


def test_a_sound_run_gets_no_warning():
    calm = {"throttled": [], "queued_share": 0.01}
    assert (
        warnings_on([2e-7] * 5, [2e-7] * 30, batch=5000, timer_method="perf_counter", conditions=calm) == []
    )


def test_different_timers_are_named_and_get_no_verdict(inline):
    stored(inline, made_trials(STEADY), made_trials([t / 2 for t in STEADY], fields={"timer": "device"}))
    found = inline.json("compare", "a", "b")
    assert found["warnings"] == ["the timer differs: wall in A, device in B"]
    assert found["cases"][0]["verdict"] == "unclear"


def test_different_cache_policies_are_named(inline):
    stored(inline, made_trials(STEADY), made_trials(STEADY, fields={"cache": "flushed"}))
    assert inline.json("compare", "a", "b")["warnings"] == [
        "the cache policy differs: warm in A, flushed in B"
    ]


def test_a_change_between_runs_without_probes_comes_with_a_warning(inline):
    stored(inline, made_trials(STEADY), made_trials([2 * t for t in STEADY]))
    assert "do not allow for drift" in inline.json("compare", "a", "b")["warnings"][0]


@pytest.mark.parametrize(
    ("in_a", "in_b", "expected"),
    [
        ({"git_commit": "a" * 40}, {"git_commit": "b" * 40}, ["--a-rev", "a" * 12, "--b-rev", "b" * 12]),
        ({"git_commit": "a" * 40}, {"git_commit": "a" * 40, "git_dirty": True}, ["--a-rev", "a" * 12]),
        ({"git_commit": "$(reboot)"}, {"git_commit": "b" * 40}, []),
    ],
)
def test_unclear_names_the_ab_command_for_the_unclear_cases_only(inline, in_a, in_b, expected):
    trials = [*made_trials(STEADY, x=1), *made_trials(NOISY, x=2), *made_trials(NOISY, x=3)]
    shared = {"config": {"suite": {"grid": {"x": [1, 2, 3]}}}, "seed": 1}
    a = {**shared, "overrides": ["suite=demo", "suite.grid.y=[4,5]", "seed=1"], "environment": in_a}
    b = {**shared, "overrides": ["suite=demo", "suite.grid.y=[4,5]", "warmup=1 s"], "environment": in_b}
    stored(inline, trials, trials, a, b)
    command = shlex.split(inline.json("compare", "a", "b")["next"])
    assert command == [
        "benchctl",
        "ab",
        "suite=demo",
        "suite.grid.y=4,5",
        "suite.grid.x=2,3",
        "--b",
        "warmup=1 s",
        *expected,
    ]


@pytest.mark.parametrize(
    ("kind", "a", "b", "verdict", "code"),
    [
        ("host_memory", 100e6, 120e6, "larger", 1),
        ("host_memory", 100e6, 105e6, "same", 0),
        ("host_memory", 120e6, 100e6, "smaller", 0),
        ("host_memory", 0, 50e6, "larger", 1),
        ("host_memory", 4096, 65536, "same", 0),
        ("device_memory", 4096, 65536, "larger", 1),
    ],
)
def test_the_memory_gate(inline, kind, a, b, verdict, code):
    stored(inline, *(made_trials(STEADY, fields={kind: Peak(int(peak))}) for peak in (a, b)))
    (case,) = inline.json("compare", "a", "b", "--memory-threshold", "10%", code=code)["cases"]
    assert (case["verdict"], case["memory"]["verdict"]) == ("same", verdict)
    inline.benchctl("compare", "a", "b", "--fail-on-regression", code=0)


def test_a_memory_gate_with_no_memory_to_judge_is_refused(inline):
    stored(inline, made_trials(STEADY), made_trials(STEADY))
    assert "peak_extra_bytes" in inline.refusal("compare", "a", "b", "--memory-threshold", "10%")


def test_rates_and_their_share_of_the_ceiling(inline):
    device = {"backend": "cpu", "device": "cpu", "ceilings": {"bytes_per_s": 40e9}}
    trials = made_trials([0.01] * 3, fields={"metrics": {"bytes": 100e6, "flops": 5e9}})
    store(inline.path / "a", trials, environment={"devices": [device]})
    rates = inline.json("show", "a")["cases"][0]["rates"]
    assert rates == pytest.approx(
        {"bytes_per_s": 10e9, "bytes_share": 0.25, "flops_per_s": 500e9, "flops_share": None}
    )
    assert "10.0 GB/s      25%  500 GFLOP/s" in inline.benchctl("show", "a").stdout


def test_the_comment_leads_with_the_answer_and_folds_what_is_the_same(inline):
    def side(slow):
        return [*made_trials([slow * t for t in STEADY], x="a|@b"), *made_trials(STEADY, x="calm")]

    stored(inline, side(1), side(2))
    comment = inline.benchctl(
        "compare", "a", "b", "--format", "markdown", "--fail-on-regression", code=1
    ).stdout
    shown, folded = comment.split("<details>")
    assert shown.startswith("### benchctl: 1 slower, 1 same")
    assert r"| a\|@&#8288;b | 10.0 ms | 20.0 ms |" in shown and "gate: " in shown
    assert "| calm |" in folded and "| calm |" not in shown
