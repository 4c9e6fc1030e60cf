"""`history`, by a tracked value, so that no test hangs on a time."""

import shlex

import pytest

from benchctl.commands import history
from benchctl.storage.history import Point
from support import QUICK, commit, git, kinds

TYPED = ("history", "benchmarks.py", "repeats=3", *QUICK, "out=trend")
BENCHMARKS = "import library\ndef track_cost(): return library.COST\ndef track_later(): return library.LATER"


def points(found):
    return {
        c["params"]["benchmark"].rpartition("_")[2]: [round(p["ratio"], 6) for p in c["points"]]
        for c in found["cases"]
    }


def test_it_goes_on_after_an_interrupt_adds_what_is_new_and_confirms_each_step(inline, monkeypatch):
    inline.write("benchmarks.py", BENCHMARKS)
    for text in ("COST = 10", "(", "COST, LATER = 10, 4", "COST, LATER = 20, 4"):
        commit(inline, "library.py", text)
    first = git(inline.path, "rev-parse", "main~3").strip()

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(history, "_confirm_suspects", interrupt)
        inline.benchctl(*TYPED, f"{first}..main", code=130)
    assert "run its command again" in inline.benchctl("show", "trend").stderr
    commit(inline, "library.py", "COST, LATER = 20, 2")
    assert "1 commit to measure" in inline.benchctl(*TYPED, "main~2..main").stderr
    found, commits = inline.json("show", "trend"), git(inline.path, "rev-list", "--reverse", "main").split()
    assert found["commits"] == commits and points(found) == {"cost": [1, 1, 2, 2], "later": [1, 1, 0.5]}
    steps = sorted(
        (step for case in found["cases"] for step in case["steps"]), key=lambda step: -step["ratio"]
    )
    assert [(s["before"], s["after"], s["ratio"]) for s in steps] == [
        (commits[2], commits[3], pytest.approx(2)),
        (commits[3], commits[4], pytest.approx(0.5)),
    ]
    assert kinds(found) == ["case_dropped", "commit_skipped"] and commits[1][:8] in found["warnings"][1]
    assert f"track_later,backend=cpu,device=cpu] was left out at {commits[0][:8]}" in found["warnings"][0]
    assert inline.json(*shlex.split(steps[1]["bisect"])[1:])["commit"] == commits[4]
    assert len(inline.benchctl("show", "trend", "--format", "csv").stdout.splitlines()) == 8
    assert "a history of something else" in inline.refusal(*TYPED, "-k", "cost", "main~..main")
    assert "is a history" in inline.refusal("compare", "trend", "trend")


def test_steps_spaces_the_commits_evenly(inline):
    inline.write("benchmarks.py", BENCHMARKS)
    for number in range(5):
        commit(inline, "library.py", f"COST = LATER = 1  # {number}")
    found = inline.json(*TYPED, "main~4..main", "--steps", "3")
    assert found["commits"] == git(inline.path, "rev-list", "--reverse", "main").split()[::2]


def test_a_case_goes_on_when_its_first_commit_no_longer_runs_it(inline):
    inline.write("benchmarks.py", "import library\ndef track_cost(): return library.OLD")
    for text in ("OLD = 1", "OLD = 2"):
        commit(inline, "library.py", text)
    inline.benchctl(*TYPED, "main~..main")
    inline.write("benchmarks.py", "import library\ndef track_cost(): return library.NEW")
    for text in ("NEW = 2", "NEW = 6"):
        commit(inline, "library.py", text)
    found = inline.json(*TYPED, "main~3..main")
    assert points(found) == {"cost": [1, 2, 2, 6]} and len(found["cases"][0]["steps"]) == 2
    assert kinds(found)[0] == "history_unlinked"


def test_a_commit_that_refuses_the_arguments_is_skipped(inline):
    for text in ("def f(): pass", "def f(n): pass", "def f(n): pass  # Again."):
        commit(inline, "bench.py", text)
    found = inline.json(
        "history", "bench.py:f", "n=5", "main~2..main", "repeats=2", "--threshold=1000%", *QUICK
    )
    assert len(found["cases"][0]["points"]) == 2 and kinds(found)[0] == "commit_skipped"


LOW, HIGH, BLURRED = (1.0, (0.98, 1.02)), (1.11, (1.09, 1.13)), (1.08, (0.9, 1.3))


@pytest.mark.parametrize(
    ("levels", "suspects"),
    [
        ([LOW, LOW, BLURRED, HIGH], ["bc", "cd"]),
        ([HIGH, BLURRED, BLURRED, LOW], ["ab", "bc", "cd"]),
        ([LOW, BLURRED, HIGH, HIGH], []),
        ([LOW, BLURRED, LOW], []),
        ([LOW, LOW, HIGH], []),
    ],
)
def test_a_noisy_commit_does_not_hide_the_step_beside_it(levels, suspects):
    line = [Point(name, *level) for name, level in zip("abcd", levels, strict=False)]
    assert list(map("".join, history.blurred_step(line, 0.02))) == suspects
