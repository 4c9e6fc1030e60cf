"""The GitHub Action's step, with a stand-in for `gh`."""

import json
import os
import shlex
import subprocess
import sys

import pytest
import yaml

from projects import Environment, wheel
from support import BRIEF, ROOT, commit, git

(STEP,) = (s for s in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"] if "run" in s)
GH = """#!/bin/sh
echo "$GH_HOST $GH_ENTERPRISE_TOKEN" > "$0.login"
if [ "$1" = pr ]; then cat "$0.comments"; else echo "$3 $4" > "$0.request"; cat > "$0.body"; fi
"""
MARK = "<!-- benchctl: one -->\n"
ARGUMENTS = shlex.join(["bench.py:f", *BRIEF, "repeats=1"])


def pull_request(project, text):
    """Leaves the merge commit checked out, and returns the event's entry."""
    commit(project, "bench.py", "def f(): pass")
    git(project.path, "checkout", "-qb", "feature")
    commit(project, "bench.py", text)
    commit(project, "README", "")
    git(project.path, "checkout", "-q", "--detach", "main")
    git(project.path, "merge", "-q", "--no-ff", "-m", "merge", "feature")
    base, head = git(project.path, "rev-parse", "main", "feature").split()
    return {"number": 7, "base": {"sha": base}, "head": {"sha": head}}


def run_step(project, folder, event, comments=(), job_python=sys.executable, is_installed=True):
    project.write(folder / "gh", GH).chmod(0o755)
    listed = [
        {"viewerDidAuthor": is_own, "body": body, "url": f"pull/7#issuecomment-{number}"}
        for number, (is_own, body) in enumerate(comments)
    ]
    project.write(folder / "gh.comments", json.dumps({"comments": listed}))
    if is_installed:  # As by an earlier step of the job.
        (folder / "benchctl").symlink_to(sys.prefix)
    variables = {
        **dict(zip(STEP["env"], [ARGUMENTS, "", "one", "secret"], strict=True)),
        "PATH": os.pathsep.join([str(folder), os.path.dirname(job_python), os.environ["PATH"]]),
        "RUNNER_TEMP": str(folder),
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_EVENT_PATH": str(project.write(folder / "event.json", json.dumps({"pull_request": event}))),
        "GITHUB_REPOSITORY": "owner/repository",
        "GITHUB_SERVER_URL": "https://github.example.invalid",
        "GITHUB_STEP_SUMMARY": str(folder / "summary"),
    }
    command = ["bash", "-ec", STEP["run"]]
    return subprocess.run(
        command, cwd=project.path, env=os.environ | variables, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("checkout", "comments", "request_made"),
    [
        ("HEAD", [(True, "coverage"), (False, MARK), (True, "<!-- benchctl: two -->\n")], "POST 7/comments"),
        ("feature", [(True, MARK + "earlier"), (True, "coverage fell")], "PATCH comments/0"),
    ],
)
def test_the_gate_fails_and_edits_only_its_own_comment(project, tmp_path, checkout, comments, request_made):
    event = pull_request(project, "import os\ndef f(): raise ValueError(os.environ.get('GH_TOKEN'))")
    git(project.path, "checkout", "-q", checkout)
    done = run_step(project, tmp_path, event, comments)
    assert (
        done.returncode == 1
        and "fails only in B" in done.stdout + done.stderr + (tmp_path / "summary").read_text()
    )
    request = (tmp_path / "gh.request").read_text().replace("repos/{owner}/{repo}/issues/", "")
    assert request == request_made + "\n"
    assert (tmp_path / "gh.login").read_text() == "github.example.invalid secret\n"
    body = json.loads((tmp_path / "gh.body").read_text())["body"]
    assert body == MARK + (tmp_path / "summary").read_text() and "ValueError: None" in body


def test_a_checkout_of_the_base_is_refused(project, tmp_path):
    event = pull_request(project, "def f(): return 1")
    git(project.path, "checkout", "-q", "main")
    done = run_step(project, tmp_path, event)
    assert done.returncode == 2 and "check out refs/pull/7/merge" in done.stderr
    assert "no verdict" in (tmp_path / "summary").read_text()


def test_the_action_leaves_the_jobs_environment_as_it_was(project, tmp_path):
    """The environment has no pip, and a NumPy that benchctl itself could not use."""
    event = pull_request(project, "import numpy\ndef f(): raise ValueError(numpy.VERSION)")
    environment = Environment(tmp_path / "job", "uv", has_tools=False)
    environment.install(wheel(tmp_path / "wheels", "numpy", "1.26", "VERSION = '1.26'"))
    before = environment.contents()
    done = run_step(project, tmp_path, event, job_python=environment.python, is_installed=False)
    assert done.returncode == 1, done.stderr
    assert "ValueError: 1.26" in (tmp_path / "summary").read_text()
    assert environment.contents() == before
