"""Runs that go well."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support import COMMAND, PLAIN_WORK, QUICK, InlineProject, Project, schema_check, strict_json

AWKWARD = """
    import os
    from dataclasses import dataclass

    import numpy as np

    import helper

    @dataclass
    class Work:
        def setup(self, backend):
            self.input = np.ones(50_000_000, np.uint8)
            with open("data.txt") as file:
                self.text = file.read()
            os.write(1, b"by descriptor\\n")
            print("by print")

        def run(self):
            return self.input + 1

        def metrics(self, output):
            return {
                "text": self.text, "helper": helper.VALUE, "nan": float("nan"), "inf": np.float32("inf"),
                "half": np.float32(0.5), "count": np.int64(3), "flag": np.True_, "pair": np.arange(2),
                "threads": os.environ["OMP_NUM_THREADS"], "token_length": len(os.environ["MY_TOKEN"]),
            }
"""


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """One run of the real command, looked at from several sides."""
    project, library = Project(tmp_path_factory.mktemp("project")), tmp_path_factory.mktemp("library")
    (library / "helper.py").write_text("VALUE = 7")
    project.suite(AWKWARD)
    project.write("data.txt", "from the working directory")
    before = project.files()
    env = {"OMP_NUM_THREADS": "3", "PYTHONPATH": str(library), "MY_TOKEN": "hunter2-secret"}
    env["PYTHONDONTWRITEBYTECODE"] = ""  # Or a stray __pycache__ could never show.
    return project, project.benchctl("run", "suite=demo", "repeats=1", *QUICK, env=env), before


def test_a_workload_reads_the_working_directory_and_only_the_result_is_new(awkward):
    project, _, before = awkward
    assert project.journal()[0]["metrics"]["text"] == "from the working directory"
    assert project.files() - before == {
        "results",
        "results/a",
        "results/a/run.json",
        "results/a/trials.ndjson",
    }


def test_the_worker_sees_the_environment_and_only_known_variables_are_stored(awkward):
    project, _, _ = awkward
    metrics = project.journal()[0]["metrics"]
    assert (metrics["threads"], metrics["helper"], metrics["token_length"]) == ("3", 7, 14)
    manifest = strict_json((project.path / "results/a/run.json").read_text())
    assert manifest["environment"]["variables"]["OMP_NUM_THREADS"] == "3"
    assert not any("hunter2" in file.read_text() for file in (project.path / "results/a").iterdir())


def test_what_a_workload_prints_goes_to_standard_error(awkward):
    project, done, _ = awkward
    assert "by descriptor" in done.stderr and "by print" in done.stderr
    assert done.stdout == InlineProject(project.path).benchctl("show", "results/a").stdout


def test_metrics_are_stored_as_plain_strict_json(awkward):
    metrics = awkward[0].journal()[0]["metrics"]
    expected = {"nan": None, "inf": None, "half": 0.5, "count": 3, "flag": True, "pair": [0, 1]}
    assert repr({name: metrics[name] for name in expected}) == repr(expected)


def test_large_inputs_and_outputs_stay_out_of_the_folder(awkward):
    assert sum(file.stat().st_size for file in (awkward[0].path / "results/a").iterdir()) < 20_000


def test_a_run_ends_with_its_folder_and_the_next_command(inline):
    inline.suite(PLAIN_WORK, grid={"x": [1, 2]})
    first, second = (inline.benchctl("run", "suite=demo", "repeats=2", *QUICK) for _ in range(2))
    a, b = Path("results/a"), Path("results/b")
    assert first.stderr.endswith(f"Saved in {a}\nNext: benchctl show {a}\n")
    assert second.stderr.endswith(f"Saved in {b}\nNext: benchctl compare {a} {b}\n")
    cases = inline.json("compare", "results/a", "results/b")["cases"]
    assert sorted(case["params"]["x"] for case in cases) == [1, 2]
    assert all(case["interval"][0] <= case["ratio"] <= case["interval"][1] for case in cases)


@pytest.mark.parametrize("flags", [[], ["-m"]])
def test_out_is_written_as_typed(inline, flags):
    inline.suite(PLAIN_WORK)
    out = "my runs/a=b #1 [x,y] ${z} 结果"
    before = inline.files()
    done = inline.benchctl("run", *flags, "suite=demo", "repeats=1", f"out={out}", *QUICK)
    quote = '"' if sys.platform == "win32" else "'"
    assert f"Next: benchctl show {quote}{Path(out)}{quote}" in done.stderr
    assert all(new.startswith(out) for new in inline.files() - before - {"my runs"})
    assert inline.json("show", out)["cases"][0]["trials"] == 1


def test_two_runs_that_start_together_give_two_whole_results(inline):
    inline.suite(PLAIN_WORK, grid={"x": 0})
    command = [*COMMAND, "run", "suite=demo", "repeats=2", *QUICK]
    runs = [subprocess.Popen([*command, f"suite.grid.x={x}"], cwd=inline.path) for x in (1, 2)]
    assert [run.wait(120) for run in runs] == [0, 0]
    found = [[trial["params"]["x"] for trial in inline.journal(f"results/{name}")] for name in "ab"]
    assert sorted(found) == [[1, 1], [2, 2]]


def test_every_file_of_a_run_fits_its_schema(inline):
    source = """
        import benchctl

        class Work:
            def __init__(self, fate): self.fate = fate
            def setup(self, backend): pass
            def run(self):
                if self.fate != "ok":
                    raise {"skipped": benchctl.Skip, "failed": KeyError}[self.fate]("as planned")
    """
    inline.suite(source, grid={"fate": ["ok", "skipped", "failed"]})
    inline.benchctl("run", "suite=demo", "repeats=1", *QUICK, code=3)
    manifest = strict_json((inline.path / "results/a/run.json").read_text())
    schema_check(manifest, "benchctl/storage/schemas/run.schema.json")
    assert manifest["complete"] is True
    assert len(inline.journal()) == 3
    for trial in inline.journal():
        schema_check(trial, "benchctl/storage/schemas/trial.schema.json")
        assert trial["status"] == trial["params"]["fate"]


def test_cfg_prints_the_config_with_the_suites_defaults_and_runs_nothing(inline):
    inline.suite(PLAIN_WORK, grid={"x": 1}, isolation="round", warmup="50ms")
    printed = inline.benchctl("run", "suite=demo", "suite.grid.x=3,4", "--cfg", "job", "--resolve").stdout
    config = yaml.safe_load(printed)
    assert (config["isolation"], config["warmup"], config["repeats"]) == ("round", "50ms", 5)
    assert config["suite"]["grid"] == {"x": [3, 4]}
    assert "results" not in inline.files()


def test_cfg_of_a_sweep_is_that_of_its_first_job(inline):
    inline.suite(PLAIN_WORK, grid={"x": 1})
    done = inline.benchctl("run", "suite=demo", "-m", "suite.grid.x=3,4", "-c", "job", "-p", "suite.grid")
    assert yaml.safe_load(done.stdout) == {"x": 3}


def test_help_needs_no_suite_and_shows_a_named_ones_grid(inline):
    assert "repeats=5" in inline.benchctl("run", "--help").stdout
    assert "portable-tuned" in inline.benchctl("run", "suite=kmeans", "--help").stdout


def test_the_coordinator_and_the_worker_keep_to_their_own_imports(project):
    source = """
        import sys

        class Work:
            def setup(self, backend): pass
            def run(self): pass
            def metrics(self, output):
                return {"loaded": sorted({"hydra", "omegaconf", "rich"} & {*sys.modules})}
    """
    project.suite(source)
    script = (
        "import sys; from benchctl.cli.main import main; main(sys.argv[1:]); "
        "print(sorted({'demo', 'torch', 'cupy', 'numba', 'wgpu'} & {*sys.modules}))"
    )
    command = [sys.executable, "-c", script, "run", "suite=demo", "repeats=1", *QUICK]
    done = subprocess.run(command, cwd=project.path, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "[]"
    assert project.journal()[0]["metrics"] == {"loaded": []}
