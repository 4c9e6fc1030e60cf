"""The GitHub Action's step, with a stand-in for `gh`."""

import json
import os
import shlex
import subprocess
import sys

import pytest
import yaml

from support import BRIEF, ROOT, commit

STEP = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]
GH = """#!/bin/sh
if [ "$1" = pr ]; then cat "$0.comments"; else echo "$3 $4" > "$0.request"; cat > "$0.body"; fi
"""
MARK = "<!-- benchctl: one -->\n"


@pytest.mark.parametrize(
    ("comments", "request_made"),
    [
        ([(True, "coverage fell"), (False, MARK), (True, "<!-- benchctl: two -->\n")], "POST 7/comments"),
        ([(True, MARK + "earlier"), (True, "coverage fell")], "PATCH comments/0"),
    ],
)
def test_the_gate_fails_and_edits_only_its_own_comment(project, tmp_path, comments, request_made):
    commit(project, "bench.py", "def f(): pass")
    commit(project, "bench.py", "import os\ndef f(): raise ValueError(os.environ.get('GH_TOKEN'))")
    project.write(tmp_path / "gh", GH).chmod(0o755)
    listed = [
        {"viewerDidAuthor": is_own, "body": body, "url": f"pull/7#issuecomment-{number}"}
        for number, (is_own, body) in enumerate(comments)
    ]
    project.write(tmp_path / "gh.comments", json.dumps({"comments": listed}))
    inputs = [shlex.join(["bench.py:f", *BRIEF, "repeats=1"]), "HEAD~1", "one", "7", "secret"]
    variables = {
        **dict(zip(STEP["env"], inputs, strict=True)),
        "PATH": os.pathsep.join([str(tmp_path), os.path.dirname(sys.executable), os.environ["PATH"]]),
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_REPOSITORY": "owner/repository",
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
    }
    assert subprocess.call(["bash", "-ec", STEP["run"]], cwd=project.path, env=os.environ | variables) == 1
    assert (tmp_path / "gh.request").read_text().replace(
        "repos/{owner}/{repo}/issues/", ""
    ) == request_made + "\n"
    body = json.loads((tmp_path / "gh.body").read_text())["body"]
    assert body == MARK + (tmp_path / "summary").read_text() and "ValueError: None" in body
