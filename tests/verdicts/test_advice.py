"""The commands that benchctl suggests, and the remedies in its warnings."""

import shlex
from dataclasses import replace

import pytest

from benchctl.cli.parsers import Parser
from benchctl.spec.arguments import SWITCHES, without
from support import BRIEF, commit, kinds, made_trials, store

NOISY = [0.5, 1, 2]


def test_o4_runs_that_differ_in_nothing_get_no_command(inline):
    for name in "ab":
        store(inline.path / name, made_trials(NOISY), overrides=["suite=demo"])
    document = inline.json("compare", "a", "b")
    assert (document["counts"], document["next"]) == ({"unclear": 1}, None)


def test_o4_equal_sides_are_pointed_out_before_anything_is_measured(inline):
    inline.write("bench.py", "def f(): raise ValueError('it has run')")
    said = inline.benchctl("ab", "bench.py:f", *BRIEF, code=3).stderr
    assert said.index("only the machine's noise") < said.index("it has run")


@pytest.mark.parametrize(("unclear_count", "named_count"), [(2, 2), (30, 0)])
def test_o4_a_suggestion_names_few_cases_or_none(inline, unclear_count, named_count):
    trials = [
        trial
        for n in range(40)
        for trial in made_trials(NOISY if n < unclear_count else [1, 1.001, 1], benchmark=f"test_number_{n}")
    ]
    for name in "ab":
        store(inline.path / name, trials, overrides=["suite=demo"], environment={"git_commit": name * 40})
    words = shlex.split(inline.json("compare", "a", "b")["next"])
    assert "--a-rev" in words and sum(word.startswith("--case") for word in words) == named_count


def test_o4_a_flags_value_is_never_taken_for_the_folder():
    flags = Parser("ab").flags
    assert {flag for flag, action in flags.items() if action.nargs == 0} == {*SWITCHES, "-h", "--help"}
    for flag in flags.keys() - {*SWITCHES, "-h", "--help"}:
        for value in ("out", "out=1"):
            assert without([flag, value, "--all", "out=there", "resume=true"]) == [flag, value, "--all"]
    assert without(["--budget", "1s", "--case=x", "-kout", "n=1"], "--budget", "--case") == ["-kout", "n=1"]


@pytest.mark.thorough
def test_o4_more_time_is_not_suggested_where_the_sides_ran_the_same_code(inline):
    commit(inline, "benchmarks/bench_it.py", "def bench_it(): pass")
    inline.write("benchmarks/bench_it.py", "def bench_it(): return 1")
    document = inline.json("ab", "benchmarks", "--a-rev=HEAD", "--all", "--threshold=1000%", *BRIEF)
    assert "nothing_imported" in kinds(document)
    assert (document["counts"], document["next"]) == ({"unclear": 1}, None)


def message_of(inline, trials):
    (notice,) = inline.json("show", store(inline.path / "a", trials))["notices"]
    return notice["message"]


@pytest.mark.parametrize("pair", [None, "pair"])
def test_o6_only_a_run_is_told_to_use_ab(inline, pair):
    trials = made_trials([1, 1], fields={"conditions": {"throttled": ["heat"]}, "pair": pair})
    assert ("benchctl ab" in message_of(inline, trials)) == (pair is None)


@pytest.mark.parametrize(
    ("params", "remedy"),
    [({}, "reset()"), ({"benchmark": "a.Suite.time_it"}, "asv's setup"), ({"command": "sort"}, "--prepare")],
)
def test_o6_each_kind_of_benchmark_is_told_its_own_way_to_restore_the_input(inline, params, remedy):
    trials = [replace(trial, samples=[1, 1, 2, 2, 4, 4]) for trial in made_trials([2, 2], **params)]
    message = message_of(inline, trials)
    assert remedy in message and ("reset()" in message) == (not params)


@pytest.mark.thorough
def test_o6_the_start_of_scikit_learn_is_not_taken_for_the_work(inline):
    inline.write(
        "bench.py",
        """
        import numpy
        from sklearn.metrics import pairwise_distances_argmin
        POINTS = numpy.random.default_rng(0).random((200, 5))
        def nearest(): return pairwise_distances_argmin(POINTS, POINTS[:5])
        """,
    )
    inline.benchctl("run", "bench.py:nearest", "repeats=3", "warmup=0", "sampling=0.02")
    assert "first_call_only" not in kinds(inline.json("show", "results/a"))
