"""A side of an experiment: its settings, interpreter and source tree."""

import os
import shutil
import subprocess
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from benchctl.common.errors import UsageError
from benchctl.common.observer import Observer
from benchctl.common.target import Target
from benchctl.common.workload import Format
from benchctl.sides.builds import Builder
from benchctl.sides.origins import Origins
from benchctl.spec.catalog import Catalog
from benchctl.spec.definitions import source_file
from benchctl.spec.overrides import Override
from benchctl.spec.plugins import load_format
from benchctl.spec.settings import Settings, parse_settings
from benchctl.storage.environment import stored_variables

_OLDEST_PYTHON = (3, 11)


@dataclass(frozen=True)
class SideSpec:
    """A side as the user asked for it."""

    config: Mapping[str, Any]
    overrides: Sequence[Override] = ()
    name: str = ""
    """A lone side needs none."""
    revision: str | None = None
    python: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    requirements: Sequence[str] = ()
    label: str | None = None

    @cached_property
    def settings(self) -> Settings:
        return parse_settings(self.config)

    @property
    def chosen_keys(self) -> Collection[str]:
        """Those that the user or the suite set, as against those left at benchctl's default."""
        return {*self.config["suite"], *(override.key for override in self.overrides)}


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
    target: Target
    env: WorkerEnv
    benchmarks: Sequence[str] = ()
    document: Format | None = None
    pickled: bytes | None = None
    file: Path | None = None
    """The one that defines the target, if that is known."""
    environment: Mapping[str, Any] = field(default_factory=dict)
    """Where its environment differs from this process's."""
    origins: Origins | None = None
    """Set when revisions are compared."""

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def settings(self) -> Settings:
        return self.spec.settings

    @property
    def search_paths(self) -> list[str]:
        return [*self.env.import_paths, *self.env.python_path]

    def builder(self, observer: Observer) -> Builder:
        version = str(self.environment.get("python", sys.version))
        return Builder(self.name or "the revision", self.env.python, version, self.spec.variables, observer)


def side_in_place(spec: SideSpec, catalog: Catalog) -> Side:
    suite, (python, environment) = spec.settings.suite, _interpreter(spec.python)
    target, env = Target(suite.target), WorkerEnv(python, catalog.import_paths, variables=spec.variables)
    document = load_format(suite.document, catalog.import_paths) if suite.document else None
    pickled = catalog.pickled.get(target)
    file = None if pickled else source_file(target, [*env.import_paths, *env.python_path])
    if spec.variables:
        environment["variables"] = stored_variables({**os.environ, **spec.variables})
    return Side(spec, target, env, suite.benchmarks, document, pickled, file, environment)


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
