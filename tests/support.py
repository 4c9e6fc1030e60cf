"""What the tests share: a throwaway project to run the real command in, and made-up results."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from benchctl import Case, Run, Trial
from benchctl.storage.folder import RunWriter

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-P", "-m", "benchctl"]
QUICK = ("warmup=0", "sampling=0")
"""Overrides for tests that care about what runs, and not about its time."""


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not strict JSON"))


def outside_sample(name):
    """A file that is not the project's to ship. Tests that read one skip where it is absent."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"{name} is not here")
    return path


def lacking(what):
    """For what CI installs: skip on a developer's machine, and fail there."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@dataclass
class Project:
    """A user's working directory."""

    path: Path

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text), encoding="utf-8")
        return file

    def suite(self, source, name="demo", **keys):
        """A suite whose workload is the class `Work` in `source`."""
        self.write(f"{name}.py", source)
        config = {"name": name, "_target_": f"{name}.Work", **keys}
        self.write(f"conf/suite/{name}.yaml", yaml.safe_dump(config, sort_keys=False))

    def benchctl(self, *arguments, code=0, env=None):
        """Runs the real command, and holds its exit code against `code` unless that is None."""
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)],
            cwd=self.path,
            env={**os.environ, "COLUMNS": "200", **(env or {})},
            capture_output=True,
            encoding="utf-8",
            timeout=280,
        )
        assert code in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, *arguments, code=0):
        return strict_json(self.benchctl(*arguments, "--format", "json", code=code).stdout)

    def journal(self, folder="results/a"):
        lines = (self.path / folder / "trials.ndjson").read_text(encoding="utf-8").splitlines()
        return [strict_json(line) for line in lines]


def made_trials(times, suite="demo", fields=None, **params):
    """A trial for each time, each from a process of its own."""
    case = Case(suite, {"backend": "cpu", "device": "cpu", **params})
    known = {"timer": "wall", "cache": "warm", **(fields or {})}
    return [
        Trial(case=case, round=number, process=f"p{number}", seconds=time, samples=[time], **known)
        for number, time in enumerate(times)
    ]


def store(folder, trials, **run_fields):
    writer = RunWriter(folder, Run(trials=(), **run_fields))
    for trial in trials:
        writer.append(trial)
    writer.mark_complete()
    return folder
