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


def notices_on(times=STEADY, samples=None, **fields):
    trials = made_trials(times, fields=fields)
    if samples:
        trials = [replace(trial, samples=samples) for trial in trials]
    run = Run(trials=trials)
    return diagnostics(run, summarise(run))


@pytest.mark.parametrize(
    ("given", "kind", "remedy"),
    [
        ({"samples": [0.013] * 5 + [0.010] * 10}, "getting_faster", "raise warmup="),
        ({"samples": [0.010 + n / 1000 for n in range(15)]}, "getting_slower", "reset()"),
        ({"times": NOISY}, "high_spread", "benchctl ab"),
        ({"conditions": {"throttled": ["power cap"]}}, "throttled", "power cap"),
        ({"conditions": {"queued_share": 0.4}}, "busy", "stop other programs"),
        ({"times": [2e-7] * 5, "batch": 1, "timer_method": "perf_counter"}, "short_alone", "more work"),
        (
            {"times": [1e-5] * 5, "timer_method": "perf_counter", "device_memory": Peak(0)},
            "short_on_gpu",
            "timer=device",
        ),
        ({"times": NOISY, "conditions": {"device_idle_share": 0.9}}, "idle_device", "timer=wall"),
        ({"timer_note": "no CUPTI"}, "fallback", "no CUPTI"),
    ],
)
def test_each_trouble_gets_one_warning_with_its_remedy(given, kind, remedy):
    (notice,) = notices_on(**given)
    assert (notice.kind, notice.cases) == (kind, ("demo[backend=cpu,device=cpu]",))
    assert remedy in notice.message


def test_a_warning_names_its_cases_by_what_sets_them_apart():
    cases = [(STEADY, 1, "a"), (NOISY, 2, "b"), (NOISY, 3, "c")]
    run = Run(trials=[trial for times, x, y in cases for trial in made_trials(times, x=x, y=y)])
    (notice,) = diagnostics(run, summarise(run))
    assert notice.message.count(" in x=2 and 1 more,") == 1
    assert notice.cases == tuple(summary.case.name for summary in summarise(run)[1:])


def test_a_caveat_is_given_once_with_all_its_cases():
    fields = {"metrics": {"caveat": "emulated"}}
    trials = [
        *made_trials(STEADY, x=1),
        *made_trials(STEADY, x=2, fields=fields),
        *made_trials(STEADY, x=3, fields=fields),
    ]
    summaries = summarise(run := Run(trials=trials))
    (notice,) = diagnostics(run, summaries)
    assert (notice.kind, notice.message) == ("caveat", "emulated")
    assert notice.cases == tuple(summary.case.name for summary in summaries[1:])


def test_a_steady_run_gets_no_warning():
    conditions = {"throttled": [], "queued_share": 0.01}
    assert (
        notices_on([2e-7] * 5, [2e-7] * 30, batch=5000, timer_method="perf_counter", conditions=conditions)
        == []
    )


def test_different_timers_are_named_and_get_no_verdict(inline):
    stored(inline, made_trials(STEADY), made_trials([t / 2 for t in STEADY], fields={"timer": "device"}))
    found = inline.json("compare", "a", "b")
    (notice,) = found["notices"]
    assert (notice["kind"], notice["cases"]) == ("differs", [found["cases"][0]["name"]])
    assert "wall in A, device in B" in notice["message"] and found["warnings"] == [notice["message"]]
    assert found["cases"][0]["verdict"] == "unclear"


def test_different_cache_policies_are_named(inline):
    stored(inline, made_trials(STEADY), made_trials(STEADY, fields={"cache": "flushed"}))
    (notice,) = inline.json("compare", "a", "b")["notices"]
    assert notice["kind"] == "differs" and "warm in A, flushed in B" in notice["message"]


def test_a_change_between_runs_without_probes_comes_with_a_warning(inline):
    stored(inline, made_trials(STEADY), made_trials([2 * t for t in STEADY]))
    assert [notice["kind"] for notice in inline.json("compare", "a", "b")["notices"]] == ["no_probes"]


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
        return [*made_trials([slow * t for t in STEADY], x="a|@b"), *made_trials(STEADY, x="steady")]

    stored(inline, side(1), side(2))
    comment = inline.benchctl(
        "compare", "a", "b", "--format", "markdown", "--fail-on-regression", code=1
    ).stdout
    shown, folded = comment.split("<details>")
    assert shown.startswith("### benchctl: 1 slower, 1 same")
    assert r"| a\|@&#8288;b | 10.0 ms | 20.0 ms |" in shown and "gate: " in shown
    assert "| steady |" in folded and "| steady |" not in shown


@pytest.mark.parametrize(
    ("number_type", "flops", "share"),
    [
        ("bfloat16", 4e9, 0.5),
        ("float32", 4e8, 0.8),
        (None, 4e8, 0.8),
        ("float16", 4e8, None),
        ("float32", 4e9, None),
    ],
)
def test_o6_operations_are_held_against_the_ceiling_of_their_own_type(inline, number_type, flops, share):
    ceilings = {"flops_per_s": 50e9, "bfloat16_flops_per_s": 800e9}
    trials = made_trials([0.01] * 3, fields={"metrics": {"flops": flops}, "number_type": number_type})
    devices = [{"backend": "cpu", "device": "cpu", "ceilings": ceilings}]
    store(inline.path / "a", trials, environment={"devices": devices})
    assert inline.json("show", "a")["cases"][0]["rates"]["flops_share"] == pytest.approx(share)
