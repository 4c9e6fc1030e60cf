"""A side of an experiment: its settings, interpreter and source tree."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchctl.common.errors import UsageError
from benchctl.common.notices import Notice
from benchctl.common.observer import Observer
from benchctl.common.workload import Format
from benchctl.sides.builds import Builder
from benchctl.sides.origins import Origins
from benchctl.spec.catalog import Catalog
from benchctl.spec.definitions import source_file
from benchctl.spec.experiment import SideSpec
from benchctl.spec.keys import RunKeys
from benchctl.spec.plugins import load_format
from benchctl.spec.secrets import Secrets
from benchctl.spec.suite import Suite
from benchctl.spec.targets import CallableTarget, PathsTarget, Target
from benchctl.storage.environment import stored_variables

_OLDEST_PYTHON = (3, 11)


@dataclass(frozen=True)
class WorkerEnv:
    python: str = sys.executable
    import_paths: Sequence[str] = ()
    first_paths: Sequence[str] = ()
    folder: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    scratch: str | None = None
    """A folder of ours, in which Python may keep its caches."""

    @property
    def python_path(self) -> list[str]:
        return self._entries("PYTHONPATH")

    def with_first(
        self, modules: Sequence[str], programs: Sequence[str], replacing: bool = False
    ) -> "WorkerEnv":
        """In variables, so that child processes find the same code."""
        paths = {
            "PYTHONPATH": [*modules, *(() if replacing else self.python_path)],
            "PATH": [*programs, *self._entries("PATH")],
        }
        return replace(
            self, variables={**self.variables, **{k: os.pathsep.join(v) for k, v in paths.items()}}
        )

    def _entries(self, variable: str) -> list[str]:
        return list(
            filter(None, self.variables.get(variable, os.environ.get(variable, "")).split(os.pathsep))
        )


@dataclass(frozen=True)
class Side:
    spec: SideSpec
    secrets: Secrets
    target: Target
    env: WorkerEnv
    document: Format | None = None
    file: Path | None = None
    """This file defines the target, if that is known."""
    environment: Mapping[str, Any] = field(default_factory=dict)
    """These facts about the side's environment differ from those about this process."""
    origins: Origins | None = None
    known_notices: list[Notice] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def keys(self) -> RunKeys:
        return self.spec.keys

    @property
    def suite(self) -> Suite:
        return self.spec.suite

    @property
    def paths(self) -> Sequence[str]:
        return self.target.paths if isinstance(self.target, PathsTarget) else ()

    @property
    def search_paths(self) -> list[str]:
        return [*self.env.import_paths, *self.env.python_path]

    def notices(self) -> list[Notice]:
        return [*(self.origins.notices() if self.origins else ()), *self.known_notices]

    def builder(self, observer: Observer) -> Builder:
        version = str(self.environment.get("python", sys.version))
        return Builder(self.name or "the revision", self.env.python, version, self.spec.variables, observer)


def side_in_place(spec: SideSpec, secrets: Secrets, catalog: Catalog) -> Side:
    python, environment = _interpreter(spec.python)
    target, env = spec.target, WorkerEnv(python, catalog.import_paths, variables=spec.variables)
    document = load_format(spec.suite.document, catalog.import_paths) if spec.suite.document else None
    file = None
    if isinstance(target, CallableTarget) and not target.is_handed_over:
        file = source_file(target, [*env.import_paths, *env.python_path])
    if spec.variables:
        environment["variables"] = stored_variables({**os.environ, **spec.variables})
    return Side(spec, secrets, target, env, document, file, environment)


def _interpreter(given: str | None) -> tuple[str, dict[str, Any]]:
    if given is None:
        return sys.executable, {}
    if not (found := shutil.which(os.path.expanduser(given))):
        raise UsageError(f"there is no interpreter at {given}")
    python = os.path.abspath(found)  # Links stay unresolved: a virtual environment's python is one.
    code = "import platform; print(platform.python_implementation() + ' ' + platform.python_version())"
    try:
        said = subprocess.run([python, "-I", "-c", code], capture_output=True, text=True, timeout=60).stdout
        kind, version = said.split()[-2:]
        is_old = tuple(map(int, version.split(".")[:2])) < _OLDEST_PYTHON
    except (OSError, ValueError, subprocess.SubprocessError):
        raise UsageError(f"{given} does not run as a Python interpreter") from None
    if is_old:
        raise UsageError(f"{given} is Python {version}, and workers need 3.11 or later")
    return python, {"python": f"{kind} {version}"}
