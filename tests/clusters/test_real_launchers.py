"""Sweeps on a real Slurm and a real Ray, each in a network namespace that has nothing but loopback."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from support import COMMAND, QUICK, ROOT, strict_json

pytestmark = pytest.mark.slow

SWEEP = ["run", "-m", "suite=demo", "suite.grid.x=1,2,3", "repeats=4", *QUICK]
NAMESPACES = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
SYSTEM_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"

# In its third trial, a job does once what the file `upset-X` says.
UPSETTABLE = """
    import os, subprocess, time
    from pathlib import Path

    class Work:
        def __init__(self, x): self.x = x
        def setup(self, backend):
            journal, upset = Path(f"far/{self.x - 1}/trials.ndjson"), Path(f"upset-{self.x}")
            if upset.exists() and journal.exists() and len(journal.read_text().splitlines()) == 2:
                command = upset.read_text()
                upset.unlink()
                subprocess.run(command, shell=True, env={**os.environ, "COORDINATOR": str(os.getppid())})
                time.sleep(100)
        def run(self): return self.x
        def metrics(self, output):
            names = ("SLURM_JOB_ID", "SLURM_RESTART_COUNT", "OMP_NUM_THREADS")
            return {name: os.environ.get(name) for name in names}
"""


@pytest.fixture
def demo(project, monkeypatch):
    if not shutil.which("unshare") or subprocess.run([*NAMESPACES, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace, and so root")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    project.suite(UPSETTABLE, grid={"x": 0})
    return project


def launch(project, command, env, code=0):
    done = subprocess.run(command, cwd=project.path, env=env, capture_output=True, text=True, timeout=280)
    assert done.returncode == code, done.stderr
    return done


def on_slurm(project, *arguments, code=0):
    if not (shutil.which("slurmd", path=SYSTEM_PATH) and find_spec("submitit")):
        pytest.skip("needs slurm-wlm, munge and the extra 'slurm'")
    command = [ROOT / "scripts/slurm", *COMMAND, *arguments, "hydra/launcher=slurm"]
    return launch(project, command, os.environ, code)


def beside_ray(project, script):
    """Ray would otherwise call outside and cloud-metadata addresses, even with its statistics off."""
    if not (find_spec("ray") and shutil.which("ip", path=SYSTEM_PATH)):
        pytest.skip("needs iproute2 and the extra 'ray'")
    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # Short, since sockets' paths must be.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        env = {
            **os.environ,
            "PATH": SYSTEM_PATH,
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        }
        return launch(project, [*NAMESPACES, "sh", "-ec", f"ip link set lo up; {script}"], env)


def resumed_after(project, job):
    manifest = strict_json((project.path / f"far/{job}/run.json").read_text())
    return [entry["trials"] for entry in manifest.get("resumed", [])]


def metric(project, job, name):
    return [trial["metrics"][name] for trial in project.journal(f"far/{job}")]


def assert_as_a_local_sweep(project, done):
    project.benchctl(*SWEEP, "out=near")
    near, far = (project.json("show", folder) for folder in ("near", "far"))
    assert [(c["name"], c["status"], c["trials"]) for c in far["cases"]] == [
        (case["name"], "ok", 4) for case in near["cases"]
    ]
    assert len(far["cases"]) == 3
    assert not any("differs" in warning or "incomplete" in warning for warning in far["warnings"])
    assert all(
        [trial["round"] for trial in project.journal(f"far/{job}")] == [0, 1, 2, 3] for job in range(3)
    )
    assert "median of 4 trials" in done.stdout


def test_slurm_jobs_that_are_requeued_midway_go_on_where_they_stopped(demo):
    demo.write("upset-2", "scontrol requeue $SLURM_JOB_ID")
    demo.write("upset-3", "scancel --signal=USR2 $SLURM_JOB_ID")  # As before a time limit or a preemption.
    done = on_slurm(demo, *SWEEP, "out=far")
    assert [resumed_after(demo, job) for job in range(3)] == [[], [2], [2]]
    for job in (1, 2):
        assert metric(demo, job, "SLURM_RESTART_COUNT") == [None, None, "1", "1"]
    assert all(metric(demo, 0, "SLURM_JOB_ID"))
    assert_as_a_local_sweep(demo, done)


def test_the_error_of_a_slurm_job_reaches_the_terminal(demo):
    done = on_slurm(demo, "run", "-m", "suite=demo", "device=cpu,mps", "repeats=1", *QUICK, code=2)
    assert "error in job 2 of 2" in done.stderr and "runs on device=cpu only" in done.stderr
    assert [case["status"] for case in demo.json("show", "results/a")["cases"]] == ["ok"]


def test_a_submission_that_slurm_refuses_is_bad_input(demo):
    done = on_slurm(demo, *SWEEP, "hydra.launcher.partition=nowhere", code=2)
    assert "invalid partition" in done.stderr.lower() and "Traceback" not in done.stderr


def test_a_ray_job_whose_process_is_lost_goes_on_with_the_threads_of_a_local_one(demo):
    demo.write("upset-2", "kill -KILL $COORDINATOR")
    done = beside_ray(demo, shlex.join([*COMMAND, *SWEEP, "hydra/launcher=ray_local", "out=far"]))
    assert [resumed_after(demo, job) for job in range(3)] == [[], [2], []]
    assert metric(demo, 0, "OMP_NUM_THREADS") == [None] * 4
    assert_as_a_local_sweep(demo, done)


def test_a_ray_cluster_that_was_started_elsewhere_runs_jobs_in_the_submitters_folder(demo, tmp_path):
    ray = [sys.executable, "-m", "ray.scripts.scripts"]
    token = shlex.join([*ray, "get-auth-token", "--generate"])  # Into the scratch HOME.
    head = [*ray, "start", "--head", "--num-cpus=2"]
    head += ["--node-ip-address=127.0.0.1", "--include-dashboard=false", "--disable-usage-stats"]
    sweep = [*COMMAND, *SWEEP, "hydra/launcher=ray_cluster", "out=far"]
    sweep += ["+hydra.launcher.ray.init._node_ip_address=127.0.0.1"]
    (elsewhere := tmp_path / "elsewhere").mkdir()
    start = f"(cd {shlex.quote(str(elsewhere))}; {shlex.join(head)} >&2)"
    beside_ray(demo, f"{token} > /dev/null; {start}; OMP_NUM_THREADS=3 {shlex.join(sweep)}")
    assert [metric(demo, job, "OMP_NUM_THREADS") for job in range(3)] == [["3"] * 4] * 3
    assert not list(elsewhere.iterdir())


SHARDS = ["ab", "demo.py:Work", "x=1,2,3,4", "--b=extra=1", "--shards=4", "out=far", "--format=json"]
SHARDS += ["--budget=1ms", "repeats=4", *QUICK]


@pytest.fixture
def sharded(demo):
    source = UPSETTABLE.replace("far/{self.x - 1}/", "far/shard-{self.x}/b/")
    demo.write("demo.py", source.replace("(self, x)", "(self, x, extra=0)"))
    return demo


def assert_only_the_second_shard_was_resumed(project, done):
    assert [case["pairs"] for case in strict_json(done.stdout)["cases"]] == [4] * 4
    assert [resumed_after(project, f"shard-{index}/b") for index in (1, 2, 3, 4)] == [[], [2], [], []]


def test_slurm_measures_four_shards_of_which_one_is_killed_and_resumed(sharded):
    sharded.write("upset-2", "scontrol requeue $SLURM_JOB_ID")
    assert_only_the_second_shard_was_resumed(sharded, on_slurm(sharded, *SHARDS))
    assert not list(sharded.path.rglob("*.pkl"))


def test_ray_measures_four_shards_of_which_one_is_killed_and_resumed(sharded):
    sharded.write("upset-2", "kill -KILL $COORDINATOR")
    done = beside_ray(sharded, shlex.join([*COMMAND, *SHARDS, "hydra/launcher=ray_local"]))
    assert_only_the_second_shard_was_resumed(sharded, done)
