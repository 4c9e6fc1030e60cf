"""The project's own workflow, and those that the manual offers."""

import shutil
import subprocess

import pytest
from manual import PAGES, blocks_of

from support import ROOT, lacking

WORKFLOWS = {
    **{path.name: path.read_text(encoding="utf-8") for path in (ROOT / ".github/workflows").glob("*.yml")},
    **{page: block.text for page in PAGES for block in blocks_of(page) if "runs-on:" in block.text},
}


@pytest.mark.parametrize("name", WORKFLOWS)
def test_a_workflow_passes_actionlint(name):
    program = shutil.which("actionlint") or lacking("actionlint")
    done = subprocess.run([program, "-"], input=WORKFLOWS[name], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
