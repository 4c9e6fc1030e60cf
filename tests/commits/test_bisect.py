"""`bisect`. On real repositories it goes by a tracked value, so that no test hangs on a time."""

import math
import random

import pytest

from benchctl.analysis.bisection import Belief
from support import QUICK, commit, git

TRACKED = ("benchmarks.py", "repeats=3", *QUICK)


def line_of(project, costs):
    """A cost of None does not import."""
    project.write("benchmarks.py", "import library\ndef track_cost(): return library.COST")
    for number, cost in enumerate(costs):
        commit(project, "library.py", f"COST = {cost or '('}  # {number}")
    return git(project.path, "rev-list", "--reverse", "main").split()


def test_the_belief_finds_a_step_in_noise_although_its_first_measurement_misleads():
    rng, rights = random.Random(0), 0
    for _ in range(200):
        culprit, belief, is_first = rng.randrange(1, 64), Belief(64, math.log(1.1), 0.04), True
        while belief.most_probable_span()[2] < 0.99:
            at = belief.next_position()
            belief.observe(
                at, [rng.gauss(math.log(1.1) * ((at >= culprit) != is_first), 0.04) for _ in range(3)]
            )
            is_first = False
        rights += belief.most_probable_span()[1] == culprit
    assert rights >= 190


def test_it_steps_over_a_broken_commit_and_leaves_the_repository_alone(inline):
    commits = line_of(inline, [10, 10, None, 10, 20])
    git(inline.path, "bisect", "start")
    before = {path: path.read_bytes() for path in inline.path.rglob("*") if path.is_file()}
    found = inline.json("bisect", *TRACKED, "main~4..main")
    assert (found["commit"], found["ratio"], found["skipped"]) == (commits[4], pytest.approx(2), [commits[2]])
    assert found["probability"] >= 0.99 and found["notices"] == []
    assert {path: path.read_bytes() for path in inline.path.rglob("*") if path.is_file()} == before


def test_a_step_behind_a_broken_commit_is_not_pinned_on_its_successor(inline):
    commits = line_of(inline, [10, None, 20])
    found = inline.json("bisect", *TRACKED, "main~2..main")
    assert found["probability"] == 0.5 and commits[1][:8] in found["warnings"][0]


def test_a_second_step_is_named(inline):
    commits = line_of(inline, [10, 14, 30])
    found = inline.json("bisect", *TRACKED, "main~2..main")
    assert found["commit"] == commits[2]
    assert (
        f"more than one step: {commits[0][:12]}..{commits[1][:12]} changes it by 1.400x"
        in found["warnings"][0]
    )


def test_it_goes_into_a_merged_branch(inline):
    (first,) = line_of(inline, [10])
    git(inline.path, "checkout", "-qb", "topic")
    commit(inline, "library.py", "COST = 5")
    commit(inline, "notes", "")
    git(inline.path, "checkout", "-q", "main")
    commit(inline, "README", "")
    git(inline.path, "merge", "-q", "topic", "-m", "merge")
    printed = inline.benchctl("bisect", *TRACKED, f"{first}..").stdout
    assert printed.splitlines()[-1].startswith(f"faster since {git(inline.path, 'rev-parse', 'topic~')[:12]}")


def test_ends_that_agree_give_no_commit_and_bad_ranges_are_refused(inline):
    line_of(inline, [None, 10, 10])
    assert inline.json("bisect", *TRACKED, "main~..main")["commit"] is None
    assert "not an ancestor" in inline.refusal("bisect", *TRACKED, "main..main~")
    assert "name one range" in inline.refusal("bisect", *TRACKED)
    assert "two dots" in inline.refusal("bisect", *TRACKED, "main~...main")
    assert "SyntaxError" in inline.benchctl("bisect", *TRACKED, "main~2..main", code=2).stderr


def test_a_timeout_counts_as_slower(inline):
    inline.write("benchmarks.py", "import library, time\ndef time_nap(): time.sleep(library.SECONDS)")
    for number, seconds in enumerate([0.001, 0.001, 600]):
        commit(inline, "library.py", f"SECONDS = {seconds}  # {number}")
    found = inline.json(
        "bisect",
        "benchmarks.py",
        "main~2..main",
        "timeout=2",
        "repeats=2",
        *QUICK,
        "--threshold=500%",
        "--max-time=1ms",
    )
    assert (found["commit"], found["ends"]["verdict"]) == (
        git(inline.path, "rev-parse", "main").strip(),
        "slower",
    )
