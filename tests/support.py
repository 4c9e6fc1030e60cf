"""What the tests share: a throwaway project to run the real command in, and made-up results."""

import io
import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from benchctl import Case, Run, Trial
from benchctl.common.protocol import Begin, Finish, Ready, Sample
from benchctl.storage.writer import RunWriter
from benchctl.worker import trial as phases

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-P", "-m", "benchctl"]
QUICK = ("warmup=0", "sampling=0")
"""Overrides for tests that care about what runs, and not about its time."""
BRIEF = ("--budget", "1ms", "repeats=3", *QUICK)
"""The same for ab."""

PLAIN_WORK = """
    from dataclasses import dataclass

    @dataclass
    class Work:
        x: int = 1

        def setup(self, backend): pass
        def run(self): return self.x
        def metrics(self, output): return {"output": output}
"""


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not strict JSON"))


def outside_sample(name):
    """A file that is not the project's to ship. Tests that read one skip where it is absent."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"{name} is not here")
    return path


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def lacking(what):
    """For what CI installs: skip on a developer's machine, and fail there."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def needs_posix(what):
    return pytest.mark.skipif(sys.platform == "win32", reason=f"needs {what}, which Windows lacks")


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

    def refusal(self, *arguments):
        """The message for bad input, which is brief, exits 2 and leaves nothing behind."""
        before = self.files()
        done = self.benchctl(*arguments, code=2)
        assert done.stdout == ""
        assert done.stderr.startswith("error: ") and len(done.stderr.splitlines()) <= 3, done.stderr
        assert self.files() == before
        return done.stderr

    def files(self):
        return {path.relative_to(self.path).as_posix() for path in self.path.rglob("*")}

    def json(self, *arguments, code=0):
        return strict_json(self.benchctl(*arguments, "--format", "json", code=code).stdout)

    def journal(self, folder="results/a"):
        lines = (self.path / folder / "trials.ndjson").read_text(encoding="utf-8").splitlines()
        return [strict_json(line) for line in lines]


class InlineProject(Project):
    """Runs the command in this process, which saves Hydra's import. Its workers are still real."""

    def benchctl(self, *arguments, code=0, env=None):
        from benchctl.cli.main import main

        out, err = io.StringIO(), io.StringIO()
        with (
            chdir(self.path),
            redirect_stdout(out),
            redirect_stderr(err),
            pytest.MonkeyPatch.context() as patch,
        ):
            for name, value in {"COLUMNS": "200", **(env or {})}.items():
                patch.setenv(name, value)
            try:
                returned = main([*map(str, arguments)])
            except SystemExit as stop:  # After --help.
                returned = stop.code
            finally:
                self._forget_own_modules()
        assert code in (None, returned), f"exit {returned}\n{out.getvalue()}\n{err.getvalue()}"
        return subprocess.CompletedProcess(arguments, returned, out.getvalue(), err.getvalue())

    def _forget_own_modules(self):
        for name in (file.stem for file in self.path.glob("*.py")):
            if str(getattr(sys.modules.get(name), "__file__", "")).startswith(str(self.path)):
                del sys.modules[name]


def kinds(document):
    """The kinds of the warnings in a command's JSON."""
    return [notice["kind"] for notice in document["notices"]]


def outputs(project, folder="results/a"):
    return [{trial["metrics"]["output"] for trial in project.journal(f"{folder}/{side}")} for side in "ab"]


def run_trial(build, backend, warmup_s, sampling_s, clock=time.perf_counter, **terms):
    """The fields of a lone trial, made in this process."""
    begin = Begin(point={}, warmup_s=warmup_s, sampling_s=sampling_s, **terms)
    return phases.run_trial(
        build, backend, begin, lambda reply: Sample() if isinstance(reply, Ready) else Finish(), clock=clock
    ).fields


def git(folder, *arguments):
    if not shutil.which("git"):
        lacking("git")
    identity = [
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "protocol.file.allow=always",
    ]
    return subprocess.run(
        ["git", "-C", folder, *identity, *arguments], check=True, capture_output=True, text=True
    ).stdout


def commit(project, name, text):
    project.write(name, text)
    if not (project.path / ".git").exists():
        git(project.path, "init", "-q", "-b", "main")
    git(project.path, "add", name)
    git(project.path, "commit", "-qm", name)


def schema_check(document, schema_file):
    """Holds a document against a JSON Schema of the checkout."""
    jsonschema = pytest.importorskip("jsonschema")
    jsonschema.validate(document, json.loads((ROOT / schema_file).read_text(encoding="utf-8")))


def made_trials(times, suite="demo", fields=None, **params):
    """A trial for each time, each from a process of its own."""
    case = Case(suite, {"backend": "cpu", "device": "cpu", **params})
    known = {"timer": "wall", "cache": "warm", **(fields or {})}
    return [
        Trial(case=case, round=number, process=f"p{number}", seconds=time, samples=[time], **known)
        for number, time in enumerate(times)
    ]


def store(folder, trials, **run_fields):
    writer = RunWriter.create(folder, Run(trials=(), **run_fields))
    for trial in trials:
        writer.append(trial)
    writer.mark_complete()
    return folder


def by_side(document):
    """The cases of a ranking among functions, by the name of each side's function."""
    return {case["side"].rpartition(":")[2]: case for case in document["cases"]}
