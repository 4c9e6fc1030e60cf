"""The experiment is stored with its result, and whatever comes later starts from there."""

import json

import pytest

import benchctl
from support import BRIEF, QUICK, kinds, schema_check

TRACKED = "import os\ndef track_cost(): return int(os.environ['COST'])"
SIDES = ("--a-env", "COST=100", "--b-env", "COST=105")


def manifest(project, folder):
    return json.loads((project.path / folder / "run.json").read_text())


def test_compare_gives_what_ab_gave_with_its_threshold_warnings_and_suggestion(inline):
    inline.write("bench.py", "def old(n=1): return n\ndef new(n=2): return n")
    typed = ("bench.py:old", "bench.py:new", *BRIEF, "--threshold", "0.001%", "--metric", "wall_seconds")
    measured = inline.json("ab", *typed)

    assert (measured["threshold"], measured["metric"]) == (pytest.approx(1e-5), "wall_seconds")
    assert {"unlike_defaults", "outputs_differ"} <= {*kinds(measured)}
    assert inline.json("compare", "results/a") == measured
    assert benchctl.compare(inline.path / "results/a").to_dict() == measured
    schema_check(manifest(inline, "results/a/b"), "benchctl/storage/schemas/run.schema.json")


def test_a_flag_of_compare_wins_over_the_stored_one_and_a_gate_must_be_asked_for(inline):
    inline.write("benchmarks.py", TRACKED)
    inline.benchctl(
        "ab", "benchmarks.py", *SIDES, *BRIEF, "--threshold", "3%", "--fail-on-regression", code=1
    )

    assert inline.json("compare", "results/a")["cases"][0]["verdict"] == "slower"
    assert inline.json("compare", "results/a", "--threshold", "10%")["cases"][0]["verdict"] == "same"
    inline.benchctl("compare", "results/a", "--fail-on-regression", code=1)


def test_a_case_that_an_interruption_left_unfinished_is_never_the_same(inline):
    inline.write("benchmarks.py", TRACKED)
    (case,) = inline.json("ab", "benchmarks.py", *SIDES, *QUICK, "--threshold", "10%")["cases"]
    assert (case["verdict"], case["pairs"]) == ("same", 5)

    def verdict_after(pairs):
        for side in ("results/a/a", "results/a/b"):
            inline.write(f"{side}/run.json", json.dumps({**manifest(inline, side), "complete": False}))
            trials = inline.journal(side)[:pairs]
            inline.write(f"{side}/trials.ndjson", "".join(json.dumps(trial) + "\n" for trial in trials))
        return inline.json("compare", "results/a")["cases"][0]["verdict"]

    assert (verdict_after(5), verdict_after(3)) == ("same", "unclear")


def test_the_command_line_and_python_store_the_same_experiment(inline, monkeypatch):
    inline.write("bench.py", "def f(n): pass")
    monkeypatch.chdir(inline.path)
    inline.benchctl("ab", "bench.py:f", "n=1", *SIDES, *BRIEF, "--threshold", "5%", "out=typed")
    sides = {"a_env": {"COST": 100}, "b_env": {"COST": 105}}
    keys = {"repeats": 3, "warmup": 0, "sampling": 0, "out": "called"}
    benchctl.ab("bench.py:f", grid={"n": 1}, budget="1ms", threshold=0.05, **sides, **keys)

    typed, called = (manifest(inline, f"{name}/b")["experiment"] for name in ("typed", "called"))
    assert typed["side"]["named_target"]["reference"] == "bench.py:f"
    assert typed | {"arguments": []} == called
