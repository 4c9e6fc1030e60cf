"""What jobs on different nodes leave behind, and what is said where there is no cluster."""

import os
import sys

import pytest

from benchctl import Run
from benchctl.common.errors import UsageError
from benchctl.storage.writer import RunWriter
from benchctl.sweeps.launchers import as_submitted, this_submitter
from benchctl.views.progress import Terminal
from support import PLAIN_WORK, made_trials


def sweep_on(project, name, *environments, digests=("same", "same")):
    for job, (environment, digest) in enumerate(zip(environments, digests, strict=True)):
        run = Run(trials=(), environment=environment)
        writer = RunWriter.create(project.path / name / str(job), run, {"sources": {"demo.py": digest}})
        for trial in made_trials([1.0, 1.01], x=job):
            writer.append(trial)
        writer.mark_complete()


def node(host, visible="0", model="Card"):
    devices = [{"backend": "torch", "device": "cuda:0", "model": model}]
    return {"host": host, "variables": {"CUDA_VISIBLE_DEVICES": visible}, "devices": devices}


def test_show_and_compare_warn_when_hosts_differ_and_only_then(inline):
    sweep_on(inline, "mixed", node("n1"), node("n2", model="Other"))
    sweep_on(inline, "one", node("n1"), node("n1", visible="3"))
    sweep_on(inline, "two", node("n2"), node("n2"))
    [warning] = inline.json("show", "mixed")["warnings"]
    assert warning.startswith("within mixed, the host differs (n1, n2); the GPU differs (Card, Other)")
    assert inline.json("show", "one")["warnings"] == inline.json("compare", "one", "one")["warnings"] == []
    assert inline.json("compare", "one", "two")["warnings"] == ["the host differs: n1 in A, n2 in B"]
    assert "the host differs: n1 in A, n1, n2 in B" in inline.json("compare", "one", "mixed")["warnings"]


def test_an_edit_while_jobs_were_queued_is_warned_of(inline):
    sweep_on(inline, "sweep", node("n1"), node("n1"), digests=("old", "new"))
    [warning] = inline.json("show", "sweep")["warnings"]
    assert warning == "the jobs in sweep ran different code: demo.py changed between them"


@pytest.mark.parametrize(
    ("launcher", "extra"), [("slurm", "slurm"), ("submitit_slurm", "slurm"), ("ray_local", "ray")]
)
def test_a_missing_launcher_names_its_extra(inline, monkeypatch, launcher, extra):
    inline.suite(PLAIN_WORK)
    monkeypatch.setitem(sys.modules, "hydra_plugins", None)
    message = inline.refusal("run", "-m", "suite=demo", f"hydra/launcher={launcher}")
    assert f"needs the extra '{extra}': pip install" in message


def test_a_job_gets_the_submitters_folder_and_threads_unless_they_were_set_for_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("MKL_NUM_THREADS", "4")
    submitter, names = this_submitter(), ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
    monkeypatch.chdir(tmp_path.parent)
    for name in names:
        monkeypatch.setenv(name, "1")
    with as_submitted(submitter, "plugin.RayLauncher", ["NUMBA_NUM_THREADS"], Terminal()):
        assert [*map(os.environ.get, names), os.getcwd()] == [None, "4", "1", str(tmp_path)]
    assert [*map(os.environ.get, names)] == ["1"] * 3
    tmp_path.rmdir()
    with (
        pytest.raises(UsageError, match="file system that they share"),
        as_submitted(submitter, "", [], Terminal()),
    ):
        pass
