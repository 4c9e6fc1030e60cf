"""Runs and sweeps that are stopped, and then finished."""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections import Counter

import psutil
import pytest

from benchctl import Case
from benchctl.engine.schedule import orders
from support import COMMAND, QUICK, InlineProject, kinds, schema_check, strict_json

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")

WORK = """
    import benchctl
    import helper

    class Work:
        def __init__(self, x): self.x = x
        def setup(self, backend):
            with open("started.log", "a") as log:
                print(self.x, file=log)
            if self.x < 0:
                raise benchctl.Skip("negative")
        def run(self):
            from library import late
            return late.twice(self.x)
        def metrics(self, output): return {"output": output}
"""
RUN = ("run", "suite=demo", "suite.grid.x=1,2,3", "repeats=2", "isolation=round", *QUICK)
SWEEP = ("run", "-m", "suite=demo", "suite.grid.x=1,2,3", "repeats=1", *QUICK)


def write_suite(project):
    project.suite(WORK, grid={"x": 0})
    project.write("helper.py", "")
    project.write("library/__init__.py", "")
    project.write("library/late.py", "def twice(x): return 2 * x")
    project.write("library/kernel.cu", "// as it was")
    project.write("unrelated.py", "")


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    project = InlineProject(tmp_path_factory.mktemp("originals"))
    write_suite(project)
    project.benchctl(*RUN, "out=run")
    project.benchctl(*SWEEP, "out=sweep")
    (project.path / "started.log").write_text("")
    return project


@pytest.fixture
def stopped(originals, inline):
    """A run after two of its six trials and a sweep after one of its three jobs, both moved since."""
    shutil.copytree(originals.path, inline.path, dirs_exist_ok=True)
    cut(inline, "run", 2)
    cut(inline, "sweep/1", 0)
    shutil.rmtree(inline.path / "sweep/2")
    return inline


def manifest(project, folder):
    return strict_json((project.path / folder / "run.json").read_text())


def edit_manifest(project, folder, **fields):
    (project.path / folder / "run.json").write_text(json.dumps({**manifest(project, folder), **fields}))


def cut(project, folder, trials):
    journal = project.path / folder / "trials.ndjson"
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:trials]))
    edit_manifest(project, folder, complete=False)


def order(project, folder):
    return [(trial["round"], trial["params"]["x"]) for trial in project.journal(folder)]


def started(project):
    return [int(x) for x in (project.path / "started.log").read_text().split()]


def contents(project):
    return {path: path.read_bytes() for path in project.path.rglob("*") if path.is_file()}


def test_a_run_is_finished_in_its_stored_order_and_repeats_no_trial(stopped, originals):
    kept = stopped.journal("run")
    stopped.write("unrelated.py", "edited = True")
    done = stopped.benchctl("run", "resume=true", "out=run", "timeout=77")
    assert "Resuming run: 2 trials done, 4 to go" in done.stderr
    assert order(stopped, "run") == order(originals, "run")
    assert stopped.journal("run")[:2] == kept
    assert started(stopped) == [x for _, x in order(originals, "run")[2:]]
    starts = [trial["started_s"] for trial in stopped.journal("run")]
    assert starts == sorted(starts)
    schema_check(manifest(stopped, "run"), "benchctl/storage/schemas/run.schema.json")
    assert not {"mixed_machines", "run_incomplete", "cases_incomplete"} & {
        *kinds(stopped.json("show", "run"))
    }

    before = contents(stopped)
    assert "already complete" in stopped.benchctl(*RUN, "resume=true", "out=run").stderr
    assert contents(stopped) == before


@pytest.mark.parametrize(
    ("kept_bytes", "padding", "repeated"), [(40, b"", 2), (40, b"\0\0", 2), (-1, b"", 1)]
)
def test_a_last_line_that_is_cut_short_is_measured_again(stopped, originals, kept_bytes, padding, repeated):
    lines = (originals.path / "run/trials.ndjson").read_bytes().splitlines(keepends=True)
    (stopped.path / "run/trials.ndjson").write_bytes(b"".join(lines[:4]) + lines[4][:kept_bytes] + padding)
    stopped.write("run/.run.json.draft-123", "{")
    stopped.benchctl("run", "resume=true", "out=run")
    assert order(stopped, "run") == order(originals, "run")
    assert len(started(stopped)) == repeated
    assert sorted(path.name for path in (stopped.path / "run").iterdir()) == ["run.json", "trials.ndjson"]


def test_skipped_and_failed_trials_are_finished_too(stopped):
    first, second = stopped.journal("run")
    ended = [{**first, "status": "skipped", "reason": "no"}, {**second, "status": "failed", "reason": "no"}]
    stopped.write("run/trials.ndjson", "".join(json.dumps(trial) + "\n" for trial in ended))
    stopped.benchctl("run", "resume=true", "out=run", code=3)
    last = 6 - first["params"]["x"] - second["params"]["x"]
    assert Counter(started(stopped)) == {last: 2, second["params"]["x"]: 1}


@pytest.mark.parametrize(
    ("out", "typed", "named"),
    [
        ("run", "repeats=3", "repeats was 2 and is now 3"),
        ("run", "suite.grid.x=1,2", "suite.grid.x was [1,2,3] and is now [1,2]"),
        ("run", "seed=1", "and is now 1"),
        ("run", "-m", "a single run"),
        ("sweep", "suite.grid.x=1,2,4", "suite.grid.x was 1,2,3 and is now 1,2,4"),
        ("sweep", "timer=wall,device", "timer was not swept"),
        ("sweep", "cache=flushed", "cache was warm and is now flushed"),
    ],
)
def test_a_changed_key_is_refused_by_name(stopped, out, typed, named):
    before = contents(stopped)
    assert named in stopped.refusal("run", "resume=true", f"out={out}", typed)
    assert contents(stopped) == before


@pytest.mark.parametrize(
    ("out", "file", "addition", "named"),
    [
        ("run", "demo.py", "\n#", "demo.py has changed"),
        ("run", "helper.py", "#", "helper.py has changed"),
        ("run", "library/late.py", " + 1", "library/late.py has changed"),
        ("run", "library/kernel.cu", "!", "library/kernel.cu has changed"),
        ("run", "conf/suite/demo.yaml", "skip_on_oom: true", "suite.skip_on_oom was unset and is now true"),
        ("sweep", "helper.py", "#", "helper.py has changed"),
        ("run", "run/trials.ndjson", "oops\n", "line 3 is not JSON"),
        ("run", "run/run.json", "}", "run.json is damaged"),
    ],
)
def test_a_changed_file_is_refused_by_name(stopped, out, file, addition, named):
    with (stopped.path / file).open("a") as changed:
        changed.write(addition)
    before = contents(stopped)
    assert named in stopped.refusal("run", "resume=true", f"out={out}")
    assert contents(stopped) == before


def test_another_machine_is_warned_of_now_and_whenever_the_result_is_read(stopped):
    edit_manifest(stopped, "run", environment={**manifest(stopped, "run")["environment"], "host": "faraway"})
    log = stopped.benchctl("run", "resume=true", "out=run").stderr
    assert "warning: run began in other circumstances" in log and "host differs (faraway, " in log
    assert "mixed_machines" in kinds(stopped.json("show", "run"))


def test_a_device_that_this_machine_lacks_is_refused_rather_than_skipped(stopped):
    cut(stopped, "run", 0)
    path = stopped.path / "run/run.json"
    path.write_text(path.read_text().replace('"device": "cpu"', '"device": "cuda:0"'))
    assert "device=cuda:0] cannot run here" in stopped.refusal("run", "resume=true", "out=run")


def test_a_sweep_is_finished_from_its_folder_alone(stopped, originals):
    done = stopped.benchctl("run", "resume=true", "out=sweep")
    assert started(stopped) == [2, 3]
    assert stopped.journal("sweep/0") == originals.journal("sweep/0")
    assert [case["metrics"]["output"] for case in stopped.json("show", "sweep")["cases"]] == [2, 4, 6]
    assert "incomplete" not in done.stderr


def test_what_there_is_to_resume_is_named(stopped):
    (stopped.path / "results").mkdir()
    for name in ("run", "sweep", "sweep/0"):
        shutil.copytree(stopped.path / name, stopped.path / "results" / name.replace("/", ""))
    listed = "unfinished: results/run, results/sweep\n"
    assert stopped.refusal("run", "resume=true").replace("\\", "/").endswith(listed)
    assert "no run to resume in typo" in stopped.refusal("run", "resume=true", "out=typo")
    assert "unknown resume 'yes'" in stopped.refusal("run", "resume=yes", "out=run")
    assert "add resume=true" in stopped.refusal(*RUN, "out=run")


@pytest.mark.parametrize(("flags", "claim"), [([], "trials.ndjson"), (["-m"], "sweep.json")])
def test_a_run_that_was_killed_before_its_first_manifest_starts_afresh(stopped, flags, claim):
    stopped.write(f"new/{claim}", "")
    done = stopped.benchctl("run", *flags, "suite=demo", "repeats=1", *QUICK, "resume=true", "out=new")
    assert "nothing to resume in new" in done.stderr
    assert started(stopped) == [0]


@posix_only
@pytest.mark.parametrize("flags", [[], ["-m"]])
def test_a_full_disk_stops_the_run_with_whole_lines_and_it_resumes(inline, flags):
    import resource

    source = WORK.replace('{"output": output}', '{"padding": [900 * "x"] * 4}')
    write_suite(inline)
    inline.suite(source, grid={"x": 0})
    done = subprocess.run(
        [*COMMAND, "run", *flags, "suite=demo", "suite.grid.x=1,2", "repeats=3", *QUICK, "out=run"],
        cwd=inline.path,
        capture_output=True,
        text=True,
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},  # Python would keep a cache that it cut off.
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (11_000, 11_000)),
    )
    folder = "run/0" if flags else "run"
    assert done.returncode == 2
    assert done.stderr.partition("\n")[2] == (
        f"error: cannot write to {folder}/trials.ndjson: File too large\n"
        "  The finished trials are kept. To finish: benchctl run resume=true out=run\n"
    )
    assert (len(inline.journal(folder)), len(started(inline))) == (2, 3)
    inline.benchctl("run", "resume=true", "out=run")
    assert [case["trials"] for case in inline.json("show", "run")["cases"]] == [3, 3]


def processes_in(project):
    found = []
    for process in psutil.process_iter(["cwd", "status"]):
        if process.info["cwd"] == str(project.path) and process.info["status"] != psutil.STATUS_ZOMBIE:
            found.append(process)
    return found


SPAWNING = """
    import subprocess, time

    class Work:
        def __init__(self, x): self.x = x
        def setup(self, backend):
            subprocess.Popen(["sleep", "300"], start_new_session=True)
        def run(self): time.sleep(0.01)
"""


@posix_only
@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["-m"]], ids=["run", "sweep"])
def test_killed_at_30_seeded_moments_a_run_ends_with_every_trial_once(inline, flags):
    kills, repeats, chance = 30, 21, random.Random(8)
    inline.suite(SPAWNING, grid={"x": 0})
    command = [*COMMAND, "run", *flags, "suite=demo", "suite.grid.x=1,2,3", f"repeats={repeats}", *QUICK]
    command += ["seed=5", "resume=true", "out=run"]
    journals = [inline.path / "run" / job / "trials.ndjson" for job in ("012" if flags else [""])]

    def stored():
        return b"".join(journal.read_bytes() for journal in journals if journal.exists())

    start_up_s, snapshots = 0.5, []
    for number in range(kills):
        # Every third falls while the run starts, plans or mends its folder. The others fall within a trial.
        is_early, before, began = number % 3 == 1, stored().count(b"\n"), time.monotonic()
        latest = began + (chance.uniform(0.3, 1) * start_up_s if is_early else 60)
        with subprocess.Popen(command, cwd=inline.path, stderr=subprocess.DEVNULL) as runner:
            while stored().count(b"\n") == before and time.monotonic() < latest:
                time.sleep(0.005)
            if not is_early:
                start_up_s = time.monotonic() - began
                time.sleep(chance.random() * min(strict_json(t)["duration_s"] for t in stored().splitlines()))
            runner.kill()
        assert runner.returncode == -9
        snapshots.append(stored())
        deadline = time.monotonic() + 30
        while left := processes_in(inline):
            assert time.monotonic() < deadline, left
            time.sleep(0.02)
    inline.benchctl(*command[len(COMMAND) :])
    assert len(set(snapshots)) >= kills / 2 and all(map(stored().startswith, snapshots))
    for job, journal in enumerate(journals):
        cases = [Case("demo", {"x": x}) for x in ([job + 1] if flags else [1, 2, 3])]
        planned = [
            (n, cases[at].params["x"])
            for n, one in zip(range(repeats), orders(len(cases), 5), strict=False)
            for at in one
        ]
        assert order(inline, journal.parent) == planned
        assert {trial["status"] for trial in inline.journal(journal.parent)} == {"ok"}
    assert not processes_in(inline)
