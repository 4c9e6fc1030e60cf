"""A side of an experiment: its settings, interpreter and source tree."""

import os
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchctl.config.catalog import Catalog
from benchctl.config.definitions import definition_of, source_file
from benchctl.config.overrides import Override
from benchctl.config.settings import Settings, parse_settings
from benchctl.errors import UsageError
from benchctl.observer import Observer
from benchctl.plugins import load_format
from benchctl.sides import revisions
from benchctl.sides.origins import Origins
from benchctl.target import Target
from benchctl.workload import Format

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
    folder: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    scratch: str | None = None
    """A folder of ours, in which Python may keep its caches."""


@dataclass(frozen=True)
class Side:
    spec: SideSpec
    target: Target
    env: WorkerEnv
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


def side_in_place(spec: SideSpec, catalog: Catalog) -> Side:
    suite, (python, environment) = spec.settings.suite, _interpreter(spec.python)
    target = Target(suite.target)
    document = load_format(suite.document, catalog.import_paths) if suite.document else None
    pickled = catalog.pickled.get(target)
    file = None if pickled else source_file(target, [*catalog.import_paths, *_python_path()])
    return Side(spec, target, WorkerEnv(python, catalog.import_paths), document, pickled, file, environment)


@contextmanager
def opened_sides(
    specs: Sequence[SideSpec], catalog: Catalog, build: str | None, observer: Observer
) -> Iterator[list[Side]]:
    # Everything that can be refused at once is, before anything is built.
    sides = [side_in_place(spec, catalog) for spec in specs]
    if not (build or any(spec.revision for spec in specs)):
        yield sides
        return
    tree = revisions.working_tree()
    commits = [spec.revision and revisions.commit_of(tree, spec.revision) for spec in specs]
    with TemporaryDirectory(prefix="benchctl-", ignore_cleanup_errors=True) as scratch:
        copies = [Path(scratch).resolve() / side.name for side in sides]
        for position, (side, commit, copy) in enumerate(zip(sides, commits, copies, strict=True)):
            if not (commit or build):
                sides[position] = replace(side, origins=Origins(side.name, tree, copies))
                continue
            file, remedy = _fill(copy, tree, commit, side)
            origins = Origins(side.name, copy, [tree, *copies], None if build else remedy, file)
            sides[position] = replace(_moved_side(side, file, tree, copy, commit), origins=origins)
            if build:
                observer.say(f"building {side.name}: {build}")
                revisions.build(build, Path(_moved(".", tree, copy)), side.env.python, side.name)
        yield sides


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


def _fill(copy: Path, tree: Path, commit: str | None, side: Side) -> tuple[Path | None, str | None]:
    """Make the side's tree. Returns its workload's file, and advice if that is not the revision's own.

    A plain function is itself the code under test. A workload class only drives that code, and must
    do so alike on both sides.
    """
    if commit:
        revisions.check_out(tree, commit, copy)
    else:
        revisions.copy_working_tree(tree, copy)
    if (file := side.file) is None:
        return None, ", since it was handed over from Python" if side.pickled else None
    if not file.is_relative_to(tree):
        return file, ", since it lies outside the repository"
    found, own = definition_of(side.target, file), copy / file.relative_to(tree)
    if found.is_class if found else not side.target.is_file:
        return revisions.lay_over(tree, copy, file), ", and the code under test belongs in another module"
    if own.is_file():
        return own, None
    return revisions.lay_over(tree, copy, file), ", since that revision lacks it; commit it first"


def _moved_side(side: Side, file: Path | None, tree: Path, copy: Path, commit: str | None) -> Side:
    """The working directory moves too, so that `./program` is the revision's."""
    folder, target = _moved(".", tree, copy), side.target
    os.makedirs(folder, exist_ok=True)
    if file and target.is_file:  # A path that is absolute, or leads through a link, would miss the file.
        target = Target(f"{file.relative_to(folder) if file.is_relative_to(folder) else file}:{target.name}")
    python_path = os.pathsep.join(_moved(entry, tree, copy) for entry in _python_path())
    paths = [_moved(path, tree, copy) for path in side.env.import_paths]
    env = WorkerEnv(
        side.env.python, paths, folder, {"PYTHONPATH": python_path} if python_path else {}, str(copy)
    )
    environment = {**side.environment, **({"git_commit": commit, "git_dirty": False} if commit else {})}
    return replace(side, target=target, env=env, file=file, environment=environment)


def _python_path() -> list[str]:
    return [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]


def _moved(path: str, tree: Path, copy: Path) -> str:
    place = Path(path).resolve()
    is_source = place.is_relative_to(tree) and "site-packages" not in place.parts
    return str(copy / place.relative_to(tree) if is_source else place)
