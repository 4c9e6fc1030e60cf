import os
import subprocess

import pytest

from benchctl import Peak
from support import COMMAND, QUICK, commit, git, made_trials, store


@pytest.fixture
def result(inline):
    fields = {"host_memory": Peak(2_000_000, "made up"), "metrics": {"loss": 0.5}}
    slow = made_trials([0.040, 0.041, 0.039], fields=fields, variant="slow")
    store(inline.path / "r", slow + made_trials([0.010, 0.011, 0.009], variant="fast"))
    return inline


def test_the_json_has_the_documented_fields(result):
    found = result.json("show", "r")
    expected = {
        "name": "demo[backend=cpu,device=cpu,variant=slow]",
        "params": {"backend": "cpu", "device": "cpu", "variant": "slow"},
        "status": "ok",
        "reason": None,
        "seconds": 0.040,
        "timer": "wall",
        "trials": 3,
        "peak_extra_bytes": 2_000_000,
        "metrics": {"loss": 0.5},
    }
    assert {key: found["cases"][0][key] for key in expected} == expected
    assert found["cases"][1]["peak_extra_bytes"] is None
    assert found["warnings"] == [notice["message"] for notice in found["notices"]]


def test_a_baseline_adds_speed_ups(result):
    cases = result.json("show", "r", "--baseline", "variant=slow")["cases"]
    assert [case["speedup"] for case in cases] == pytest.approx([1, 4])


@pytest.mark.parametrize(
    ("typed", "named"),
    [
        ("gone", "no result at gone"),
        (".", "choose from: r"),
        ("r --baseline slow", "AXIS=VALUE"),
        ("r --baseline kind=slow", "unknown axis 'kind'"),
        ("r --baseline variant=slwo", "choose from: slow, fast"),
        ("r --metric los", "loss"),
        ("r --format xml", "'xml'"),
    ],
)
def test_mistakes_are_named(result, typed, named):
    assert named in result.refusal("show", *typed.split())


def test_a_fault_of_our_own_exits_70(result, monkeypatch):
    monkeypatch.setattr("benchctl.cli.show.read_result", lambda *_: 1 / 0)
    assert "fault in benchctl itself" in result.benchctl("show", "r", code=70).stderr


def test_a_closed_pipe_exits_141_without_a_traceback(result):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "show", "r"], cwd=result.path, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_list_has_the_benchmarks_here_and_the_stored_results_first(inline, monkeypatch):
    monkeypatch.setattr("benchctl.cli.listing.survey_backends", list)
    commit(inline, "benchmarks/speed.py", "def bench_it(): pass")
    inline.benchctl("run", "benchmarks", "repeats=1", *QUICK)
    listed = inline.benchctl("list").stdout
    assert listed.index("benchmarks/speed.py") < listed.index("results/a") < listed.index("suite=kmeans")
    *_, folder, command, target, revision = inline.benchctl("list", "results").stdout.split()
    assert (folder, command, target) == ("results/a", "run", "benchmarks")
    assert git(inline.path, "rev-parse", "HEAD").startswith(revision.removesuffix("+"))
