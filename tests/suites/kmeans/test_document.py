import json
import subprocess
import sys

import pytest

from benchctl import Peak, Run
from benchctl_suites.kmeans.document import KMeansDocument
from support import QUICK, InlineProject, made_trials, outside_sample, schema_check, store, strict_json

DOCUMENT = KMeansDocument()
ROW = {
    "task": "k100-d32",
    "backend": "torch",
    "variant": "current",
    "repeat": 0,
    "seconds": 0.5,
    "peak_extra_bytes": 1024,
    "inertia": 3.5,
    "n_iter": 12,
}


def is_valid(times=(0.5,), **params):
    fields = {"metrics": {"inertia": 3.5, "n_iter": 12}, "host_memory": Peak(1024)}
    return made_trials(times, "kmeans", fields, **{"backend": "torch", "variant": "current", **params})


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = InlineProject(tmp_path_factory.mktemp("project"))
    typed = ["suite=kmeans", "backend=numpy", "suite.grid.task=k100-d32", "suite.grid.n=1000,500"]
    project.benchctl("run", *typed, "suite.grid.variant=current,portable-tuned", "repeats=2", *QUICK)
    return project


def test_a_run_writes_sorted_rows_that_fit_the_schema(ran):
    text = (ran.path / "results/a/kmeans.json").read_text()
    rows = strict_json(text)
    schema_check(rows, "suites/kmeans/document.schema.json")
    assert text == json.dumps(rows, indent=1) + "\n"
    assert [list(row) for row in rows] == [list(ROW)] * 8
    assert [(row["task"], row["variant"], row["repeat"]) for row in rows] == [
        (f"k100-d32-n{n}", variant, repeat)
        for n in (1000, 500)
        for variant in ("current", "portable-tuned")
        for repeat in (0, 1)
    ]


def test_the_document_reads_back_as_the_run_it_came_from(ran):
    for metric in ("seconds", "inertia"):
        found = ran.json("compare", "results/a", "results/a/kmeans.json", "--metric", metric)
        assert [case["ratio"] for case in found["cases"]] == [1] * 4


def test_the_reference_checker_accepts_it(ran):
    subprocess.run(
        [sys.executable, outside_sample("reference/check"), ran.path / "results/a/kmeans.json"], check=True
    )


def test_the_reference_document_is_written_back_unchanged():
    text = outside_sample("reference/kmeans.json").read_text()
    assert DOCUMENT.write(DOCUMENT.read(text)).strip() == text.strip()


@pytest.mark.parametrize(
    ("params", "label"),
    [
        ({"task": "k100-d32", "n": 1_500_000}, "k100-d32"),
        ({"task": "k100-d32", "n": 20_000}, "k100-d32-n20000"),
        ({"task": "k550-d6", "n": 900, "k": 7}, "k550-d6-k7-n900"),
        ({"data": "runs/a-k3-n4.npy", "k": 10}, "runs/a-k3-n4.npy-k10"),
    ],
)
def test_the_task_label_keeps_different_work_apart(params, label):
    text = DOCUMENT.write(Run(trials=is_valid(**params)))
    assert json.loads(text) == [{**ROW, "task": label}]
    [trial] = DOCUMENT.read(text).trials
    assert trial.case.params == {**params, "variant": "current", "backend": "torch", "device": None}


def test_whole_numbers_may_have_a_point_and_the_peak_may_be_unknown():
    rows = [
        {**ROW, "repeat": 0.0, "peak_extra_bytes": 1024.0},
        {**ROW, "repeat": 1, "peak_extra_bytes": None},
    ]
    trials = DOCUMENT.read(json.dumps(rows)).trials
    assert repr([(trial.round, trial.peak.peak_extra_bytes) for trial in trials]) == "[(0, 1024), (1, None)]"


def test_one_backend_on_two_devices_stays_two_cases():
    trials = [trial for device in ("cpu", "cuda:0") for trial in is_valid(task="k100-d32", device=device)]
    read = DOCUMENT.read(DOCUMENT.write(Run(trials=trials)))
    assert [case.params["device"] for case in read.by_case()] == ["cpu", "cuda:0"]


def test_a_peer_stays_out():
    trials = [*is_valid(task="k100-d32"), *is_valid(task="k100-d32", backend="cpu", variant="scikit-learn")]
    assert json.loads(DOCUMENT.write(Run(trials=trials))) == [ROW]


def test_a_document_pairs_with_a_run_of_its_size_and_with_no_other(inline):
    inline.write("kmeans.json", json.dumps([ROW]))
    store(inline.path / "full", is_valid([0.25], task="k100-d32", n=1_500_000, device="cuda:0"))
    store(inline.path / "small", is_valid([0.01], task="k100-d32", n=20_000))
    assert inline.json("compare", "kmeans.json", "full")["geomean"] == 0.5
    assert "no case ran on both sides" in inline.refusal("compare", "kmeans.json", "small")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (json.dumps([ROW, ROW]), "repeat 0 of kmeans["),
        (json.dumps([ROW, {"task": "k100-d32"}]), "row 2 has no backend"),
        (json.dumps([{**ROW, "variant": ""}]), "row 1 has no variant"),
        (json.dumps([ROW, 3]), "row 2 has no task"),
        (json.dumps([{**ROW, "seconds": "0,5"}]), "row 1 has '0,5' as its seconds"),
        (json.dumps([{**ROW, "seconds": -1}]), "row 1 has -1 as its seconds"),
        (json.dumps([{**ROW, "seconds": float("nan")}]), "as its seconds"),
        (json.dumps([ROW])[:-5], "line 1"),
    ],
    ids=["repeated", "short", "blank", "no object", "text", "negative", "NaN", "cut off"],
)
def test_a_damaged_document_is_refused_with_the_place(inline, text, named):
    assert named in inline.refusal("show", inline.write("kmeans.json", text))
