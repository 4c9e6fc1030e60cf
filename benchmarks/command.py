"""Runs benchctl as a user would, with this folder's suites."""

import json
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
TARGETS = HERE / "targets"


def benchctl(
    command, *arguments, cwd=None, env=None, config_dir=HERE / "conf", python=sys.executable, codes=()
):
    """Returns the standard output. The exit codes in `codes` are no failure."""
    words = [python, "-P", "-m", "benchctl", command, "--config-dir", config_dir, *arguments]
    done = subprocess.run(list(map(str, words)), cwd=cwd, env=env, capture_output=True, text=True)
    if done.returncode not in (0, *codes):
        sys.exit(done.stderr)
    return done.stdout


def cases(command, *arguments, **options):
    return json.loads(benchctl(command, *arguments, "--format", "json", **options))["cases"]
