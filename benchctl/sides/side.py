"""A side of an experiment, ready to run: its spec, its interpreter and where its code lies."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchctl.common.notices import Notice
from benchctl.common.workload import Format
from benchctl.sides.environments import VirtualEnvironment
from benchctl.sides.interpreters import Interpreter, interpreter_at
from benchctl.sides.origins import Origins
from benchctl.spec.catalog import Catalog
from benchctl.spec.definitions import source_file
from benchctl.spec.experiment import SideSpec
from benchctl.spec.keys import RunKeys
from benchctl.spec.overrides import last_value
from benchctl.spec.plugins import load_format
from benchctl.spec.secrets import Secrets
from benchctl.spec.suite import Suite
from benchctl.spec.targets import CallableTarget, PathsTarget, Target, inputs_of
from benchctl.storage.environment import stored_variables


@dataclass(frozen=True)
class WorkerEnv:
    python: str = sys.executable
    import_paths: Sequence[str] = ()
    first_paths: Sequence[str] = ()
    folder: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    scratch: str | None = None
    """Python may keep its caches in this folder, which is benchctl's own."""
    layer_python: str | None = None
    """This is the Python of the layer below the side's own environment. Its fork servers run in that."""
    site_paths: Sequence[str] = ()
    """The side's own environment adds these to the layer's import path. The first is its site-packages."""
    secrets: Secrets = field(default_factory=Secrets, compare=False, repr=False)
    """These are kept out of whatever a worker prints."""

    @property
    def python_path(self) -> list[str]:
        entries = self.variables.get("PYTHONPATH", os.environ.get("PYTHONPATH", ""))
        return list(filter(None, entries.split(os.pathsep)))

    def within(
        self, environment: VirtualEnvironment, layer: VirtualEnvironment, code_folders: Sequence[Path] = ()
    ) -> "WorkerEnv":
        """Lays the environment on its layer, and returns this with workers and their children inside it."""
        environment.lay_on(layer, code_folders)
        return replace(
            self,
            python=environment.python,
            variables={**self.variables, **environment.variables({**os.environ, **self.variables})},
            layer_python=layer.python,
            site_paths=[str(path) for path in (environment.site_packages, *code_folders)],
        )


@dataclass(frozen=True)
class Side:
    spec: SideSpec
    secrets: Secrets
    target: Target
    """The paths in this target are those of the side's own code."""
    env: WorkerEnv
    interpreter: Interpreter
    """This is the interpreter of the project's environment, on which any of the side's own is made."""
    document: Format | None = None
    file: Path | None = None
    """This file defines the target, if that is known."""
    environment: Mapping[str, Any] = field(default_factory=dict)
    """These facts about the side's environment differ from those about this process."""
    checkout: str | None = None
    """A side in a snapshot has its commit here, with a digest of any changes to the files that git tracks."""
    origins: Origins | None = None
    known_notices: list[Notice] = field(default_factory=list)
    incomparable: Mapping[str, str] = field(default_factory=dict)
    """The side has each of these benchmarks only in another version than the other sides, for this reason."""
    own_failures: Sequence[str] | None = None
    """If one of these benchmarks fails on this side, the working tree's benchmark files are not to blame.

    None means that the side runs its own files, so that every failure is its own.
    """

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def title(self) -> str:
        return self.name or "the revision"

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
    def inputs_file(self) -> Path | None:
        inputs = inputs_of(self.target)
        return source_file(inputs, self.search_paths) if inputs and not inputs.is_handed_over else None

    @property
    def search_paths(self) -> list[str]:
        return [*self.env.import_paths, *self.env.python_path, *self.env.site_paths]

    def notices(self) -> list[Notice]:
        return [*(self.origins.notices() if self.origins else ()), *self.known_notices]


def side_in_place(spec: SideSpec, secrets: Secrets, catalog: Catalog) -> Side:
    """Returns the side as it runs in the working tree, with the project's environment as it is."""
    is_projects_own = spec.named_target or catalog.is_users_suite(last_value(spec.overrides, "suite") or "")
    python = spec.python or (catalog.project_python if is_projects_own else None) or sys.executable
    interpreter, variables = interpreter_at(python), dict(spec.variables)
    if not interpreter.is_own:  # A command's `python` and its scripts should be the project's.
        search_path = variables.get("PATH", os.environ.get("PATH", ""))
        variables["PATH"] = os.pathsep.join([os.path.dirname(interpreter.path), search_path])
    env = WorkerEnv(interpreter.path, catalog.import_paths, variables=variables, secrets=secrets)
    document = load_format(spec.suite.document, catalog.import_paths) if spec.suite.document else None
    file = None
    if isinstance(spec.target, CallableTarget) and not spec.target.is_handed_over:
        file = source_file(spec.target, [*env.import_paths, *env.python_path])
    environment = {
        "python": f"{interpreter.implementation} {interpreter.version}",
        "variables": stored_variables({**os.environ, **spec.variables}),
    }
    return Side(spec, secrets, spec.target, env, interpreter, document, file, environment)


def interpreters_of(sides: Sequence[Side]) -> str:
    if len({side.interpreter.path for side in sides}) == 1:
        return f"Using {sides[0].interpreter}"
    return "Using " + ", and ".join(f"{side.interpreter} for {side.name}" for side in sides)
