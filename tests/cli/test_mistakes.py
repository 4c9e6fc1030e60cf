"""Bad input gets a line that names it, exit code 2, and no folder."""

import os

import pytest

from support import PLAIN_WORK


@pytest.fixture
def demo(inline):
    inline.suite(PLAIN_WORK, grid={"x": [1, 2]}, backends=["cpu", "numpy"], default_backends="cpu")
    return inline


@pytest.mark.parametrize(
    ("typed", "named"),
    [
        ("", ["suite=NAME", "demo", "kmeans"]),
        ("demo", ["'demo' is not KEY=VALUE"]),
        ("suite=dmo", ["'dmo'", "demo", "kmeans"]),
        ("suite.grid.x=1", ["suite=NAME"]),
        ("suite=demo,kmeans", ["one suite", "-m suite=demo,kmeans"]),
        ("suite=[demo,kmeans]", ["one suite", "-m suite=demo,kmeans"]),
        ("suite=demo +suite=kmeans", ["one suite", "-m suite=demo,kmeans"]),
        ("suite=demo backend=tourch", ["'tourch'", "numpy", "torch"]),
        ("suite=demo backend=torch", ["does not run on backend torch", "cpu, numpy"]),
        ("suite=demo suite.grid.y=1", ["unknown axis 'y'; choose from: x"]),
        ("suite=demo suite.x=1", ["suite.grid.x"]),
        ("suite=demo repeat=1", ["'repeat'", "repeats", "timeout"]),
        ("suite=demo repeats=0", ["repeats", "at least 1"]),
        ("suite=demo repeats=1,2", ["repeats", "-m"]),
        ("suite=demo isolation=none", ["'none'", "trial, round"]),
        ("suite=demo timeout=soon", ["timeout", "'soon'"]),
        ("suite=demo +note=nan", ["strict JSON"]),
        ("suite=demo suite.grid.x=[1", ["brackets"]),
        ("suite=demo suite.grid.x=${nowhere}", ["suite.grid.x", "nowhere"]),
        ("suite=demo suite.grid.x.y=1", ["inside a list"]),
        ("suite=demo suite.grid.x=1.5", ["the axis x takes int", "1.5"]),
        ("suite=demo device=cuda", ["cpu only"]),
        ("suite=demo hydra/launcher=basic", ["hydra/launcher=basic", "add -m"]),
        ("suite=demo hydra.job.chdir=true", ["hydra.job.chdir", "out="]),
        ("suite=demo hydra.run.dir=elsewhere", ["hydra.run.dir", "out="]),
        ("suite=demo out=", ["out= needs a folder"]),
        ("suite=demo --bogus", ["--bogus", "benchctl run --help"]),
        ("suite=demo --config-dir nowhere", ["nowhere is not a folder"]),
        ("-m suite=demo hydra/launcher=nope", ["'nope'", "basic"]),
        ("suite=demo suite.grid.x=range(1000000000)", ["more than 100,000 values"]),
        ("-m suite=demo suite.grid.x=range(1000) seed=range(1000)", ["the sweep has 1,000,000"]),
        ("-m suite=demo,dmo", ["'dmo'"]),
        ("-m suite=glob(*)", ["list the values"]),
        ("-m suite=demo suite.grid.x=range(3,3)", ["has no values"]),
        ("-m suite=demo suite.grid.x=interval(1,3)", ["list values"]),
        ("-m suite=demo backend=cpu,tourch", ["'tourch'"]),
        ("-m suite=demo suite.grid.x=1,two", ["the axis x takes int", "'two'"]),
    ],
)
def test_a_mistyped_run_is_named_in_one_line(demo, typed, named):
    message = demo.refusal("run", *typed.split())
    assert len(message.splitlines()) == 1
    assert [words for words in named if words not in message] == [], message


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("grid: [", "is not valid UTF-8 YAML"),
        ("- a list", "must be a mapping"),
        ("", "needs a _target_"),
        ("{_target_: demo.Work, gird: {}}", "unknown suite key 'gird'"),
        ("{_target_: demo.Work, grid: {device: 1}}", "device is a reserved axis name"),
        ("{_target_: demo.Work, grid: {x: []}}", "the axis x has no values"),
        ("{_target_: demo.Work, exclude: [{y: 1}]}", "unknown axis in exclude 'y'"),
        ("{_target_: demo.Work, exclude: [{backend: cpu}]}", "excludes every case"),
        ("{_target_: demo.Wrok}", "has no Wrok"),
        ("{_target_: absent.Work}", "No module named 'absent'"),
        ("{_target_: demo.Work, document: absent.Format}", "cannot load the format absent.Format"),
    ],
)
def test_a_faulty_suite_file_is_explained(demo, text, named):
    demo.write("conf/suite/demo.yaml", text)
    assert named in demo.refusal("run", "suite=demo")


@pytest.mark.parametrize("misplaced", ["suite/mine.yml", "suites/mine.yaml"])
def test_a_misplaced_suite_file_is_pointed_out(inline, misplaced):
    inline.write(f"conf/{misplaced}", "name: mine")
    assert f"move {misplaced} to suite/mine.yaml" in inline.refusal("run", "suite=mine")


def test_a_mistyped_command_gets_the_choices(inline):
    assert "unknown command 'shwo'; choose from: ab, run" in inline.refusal("shwo")


@pytest.mark.parametrize("flags", [[], ["-m"]])
def test_an_out_below_a_file_is_refused_before_the_workload_is_even_imported(inline, flags):
    inline.suite("open('imported', 'w')")
    inline.write("notes", "mine")
    assert "notes is a file" in inline.refusal("run", *flags, "suite=demo", "out=notes/run")


def test_an_out_without_permission_is_refused(demo, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # A folder's mode would not stop root.
    assert "no permission" in demo.refusal("run", "suite=demo", "out=closed")


@pytest.mark.parametrize("held", ["run.json", "trials.ndjson", "sweep.json", "0/run.json", "kmeans.json"])
def test_results_are_never_overwritten(inline, held):
    kept = inline.write(f"old/{held}", "precious")
    assert "already holds results" in inline.refusal("run", "suite=kmeans", "out=old")
    assert kept.read_text() == "precious"
