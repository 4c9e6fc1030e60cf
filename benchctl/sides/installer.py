"""Runs pip, uv or --build for a side. Nothing is ever installed into the project's environment."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

from benchctl.common import reaper
from benchctl.common.errors import UsageError
from benchctl.common.heartbeat import heartbeat
from benchctl.common.observer import Observer
from benchctl.sides import git
from benchctl.sides.environments import VirtualEnvironment
from benchctl.sides.project_environment import ProjectEnvironment
from benchctl.spec.secrets import Secrets

# A failure shows this many of the log's last lines, which is where compilers and installers put the cause.
_LOG_LINES = 20


class BuildFailed(UsageError):
    pass


@dataclass(frozen=True)
class Installer:
    side_name: str
    project: ProjectEnvironment
    variables: Mapping[str, str]
    secrets: Secrets
    observer: Observer
    cpu_lock: Callable[[], AbstractContextManager[object]]

    @contextmanager
    def working(self, activity: str) -> Iterator[None]:
        """A build takes its turn with other commands' measurements, which it would disturb."""
        with self.cpu_lock():
            self.observer.say(shown := self.secrets.hide(activity))
            with heartbeat(self.observer.say, lambda: shown[:1].lower() + shown[1:]):
                yield

    def run_build(self, command: str, folder: Path, environment: VirtualEnvironment) -> None:
        self._run(command, folder, "--build", environment)

    def install_project(self, folder: Path, environment: VirtualEnvironment, has_tools: bool) -> None:
        """The build tools that are at hand are tried first if they will do, which works offline too."""
        command = [*self._install_command(environment.python), "."]
        failures = []
        if has_tools:
            try:
                what = "the build with the tools at hand"
                return self._run([*command, "--no-build-isolation"], folder, what, environment)
            except BuildFailed as failure:  # Offline, only this first failure shows a fault in the code.
                failures.append(str(failure))
        try:
            self._run(command, folder, "the build with new tools", environment)
        except BuildFailed as failure:
            raise BuildFailed("\n".join([*failures, str(failure)])) from None

    def install_alone(self, requirement: str, options: Sequence[str], target: Path) -> None:
        """Installs one distribution into a folder, without its dependencies."""
        command = self._install_command(self.project.interpreter.path)
        command += ["--target", str(target), *options, "--", requirement]
        self._run(command, Path.cwd(), f"installing {requirement}")

    @property
    def uv(self) -> str | None:
        """uv and pip each have their own settings for the package index, so a project's own tool is used."""
        tree = self.project.tree
        is_used = self.project.interpreter.is_made_by_uv or (tree and (tree / "uv.lock").exists())
        return shutil.which("uv") if is_used else None

    def _install_command(self, python: str) -> list[str]:
        if self.uv:
            return [self.uv, "pip", "install", "--python", python, "--no-deps", "--link-mode=copy"]
        # The pip is benchctl's own, since the project's environment may have none.
        options = ["--disable-pip-version-check", "--no-input", "--retries=1", "--no-compile", "--no-deps"]
        return [
            sys.executable,
            "-P",
            "-m",
            "pip",
            "--python",
            python,
            "install",
            "--ignore-installed",
            *options,
        ]

    def _run(
        self, command: str | list[str], folder: Path, what: str, environment: VirtualEnvironment | None = None
    ) -> None:
        variables = {**git.environment_for_copies(), **self.variables}
        variables |= environment.variables(variables) if environment else {}
        with reaper.guarding() as mark, TemporaryFile() as log:
            try:
                code = subprocess.call(
                    command,
                    shell=isinstance(command, str),
                    cwd=folder,
                    env={**variables, reaper.MARK_VARIABLE: mark},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
            except KeyboardInterrupt:
                reaper.kill_marked(mark)  # The build must end before its folder is removed from under it.
                raise
            log.seek(0)
            lines = [f"  {line}" for line in os.fsdecode(log.read()).splitlines() if line.strip()]
        if code:
            heading = f"{what} failed for {self.side_name} with exit code {code}"
            raise BuildFailed(self.secrets.hide("\n".join([heading, *lines[-_LOG_LINES:]])))
