"""The two sides of `ab`: each one's settings, interpreter, source tree and plan."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchctl.errors import UsageError
from benchctl.running import revisions, targets
from benchctl.running.origins import Origins
from benchctl.running.plan import Plan, UnloadableWorkload, make_plan
from benchctl.running.settings import Settings, Suite
from benchctl.running.workers import Crew, Home, guarded_crew

_OLDEST_PYTHON = (3, 11)


@dataclass(frozen=True)
class Wish:
    """A side as the user asked for it."""

    name: str
    settings: Settings
    revision: str | None = None
    python: str | None = None


@dataclass(frozen=True)
class Side:
    name: str
    settings: Settings
    crew: Crew
    plan: Plan = field(default_factory=Plan)
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Where its environment differs from the coordinator's."""
    origins: Origins | None = None
    """Set when revisions are compared."""
    defaults: Mapping[str, str] = field(default_factory=dict)
    """Those of the target's arguments that no axis sets, as source text."""
    has_own_code: bool = False
    """Whether its source tree differs from the other side's."""


@contextmanager
def opened_sides(
    wishes: Sequence[Wish], import_paths: Sequence[str], build: str | None, announce: Callable[[str], None]
) -> Iterator[list[Side]]:
    # Everything that can be refused at once is, before anything is built.
    pythons = [_interpreter(wish.python) for wish in wishes]
    tree = revisions.working_tree() if build or any(wish.revision for wish in wishes) else None
    commits = [revisions.commit_of(tree, w.revision) if tree and w.revision else None for w in wishes]
    trees_differ = bool(tree and revisions.differ(tree, commits))
    with ExitStack() as stack:
        scratch = Path(
            stack.enter_context(TemporaryDirectory(prefix="benchctl-", ignore_cleanup_errors=True))
        )
        copies = [scratch.resolve() / wish.name for wish in wishes]
        sides = []
        for wish, (python, facts), commit, copy in zip(wishes, pythons, commits, copies, strict=True):
            home, paths, origins = Home(python), list(import_paths), None
            settings, file = (
                wish.settings,
                targets.source_file(wish.settings.suite.target, [*paths, *_python_path()]),
            )
            if tree and (commit or build):
                file, remedy = _fill(copy, tree, commit, settings.suite.target, file)
                settings = _aimed_at(settings, file, _moved(".", tree, copy))
                home, paths = _moved_home(python, tree, copy), [_moved(path, tree, copy) for path in paths]
                origins = Origins(
                    wish.name, copy, [tree, *copies], file if remedy and not build else None, remedy
                )
                if build:
                    announce(f"building {wish.name}: {build}")
                    revisions.build(build, Path(_moved(".", tree, copy)), python, wish.name)
            elif tree:
                origins = Origins(wish.name, tree, copies, None)
            facts |= {"git_commit": commit, "git_dirty": False} if commit else {}
            crew = stack.enter_context(guarded_crew(paths, home))
            side = Side(wish.name, settings, crew, facts=facts, origins=origins, has_own_code=trees_differ)
            sides.append(replace(side, defaults=_defaults(settings.suite, file)))
        yield _planned(sides, is_one_suite=wishes[0].settings == wishes[1].settings)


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


def _fill(
    copy: Path, tree: Path, commit: str | None, target: str, file: Path | None
) -> tuple[Path | None, str]:
    """Make the side's tree. Returns its workload's file, and advice if that is not the revision's own.

    A plain function is itself the code under test. A workload class only drives that code, and must
    do so alike on both sides.
    """
    if commit:
        revisions.check_out(tree, commit, copy)
    else:
        revisions.copy_working_tree(tree, copy)
    if file is None:
        return None, ""
    if not file.is_relative_to(tree):
        return file, ", since it lies outside the repository"
    found, own = targets.definition_of(target, file), copy / file.relative_to(tree)
    if found.is_class if found else not targets.names_a_file(target):
        return revisions.lay_over(tree, copy, file), ", and the code under test belongs in another module"
    if own.is_file():
        return own, ""
    return revisions.lay_over(tree, copy, file), ", since that revision lacks it; commit it first"


def _aimed_at(settings: Settings, file: Path | None, folder: str) -> Settings:
    """A path that is absolute, or leads through a link or out of the tree, would miss the side's file."""
    if not (file and targets.names_a_file(settings.suite.target)):
        return settings
    place = file.relative_to(folder) if file.is_relative_to(folder) else file
    target = f"{place}:{targets.split_target(settings.suite.target)[1]}"
    return replace(settings, suite=replace(settings.suite, target=target))


def _defaults(suite: Suite, file: Path | None) -> dict[str, str]:
    found = targets.definition_of(suite.target, file)
    arguments = found.arguments.items() if found else ()
    return {name: text for name, text in arguments if text and suite.grid.get(name) is None}


def _python_path() -> list[str]:
    return [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]


def _moved(path: str, tree: Path, copy: Path) -> str:
    place = Path(path).resolve()
    is_source = place.is_relative_to(tree) and "site-packages" not in place.parts
    return str(copy / place.relative_to(tree) if is_source else place)


def _moved_home(python: str, tree: Path, copy: Path) -> Home:
    """The working directory moves too, so that `./program` is the revision's."""
    folder = _moved(".", tree, copy)
    os.makedirs(folder, exist_ok=True)
    moved_path = os.pathsep.join(_moved(entry, tree, copy) for entry in _python_path())
    return Home(python, folder, {"PYTHONPATH": moved_path} if moved_path else {}, scratch=str(copy))


def _planned(sides: Sequence[Side], is_one_suite: bool) -> list[Side]:
    """A side that cannot load the workload, as an old revision may not, fails the other side's cases."""
    plans: dict[str, Plan] = {}
    refusals = []
    for side in sides:
        try:
            plans[side.name] = make_plan(side.settings, side.crew)
        except UsageError as error:
            refusals.append(UsageError(f"{side.name}: {error}"))
            if not isinstance(error, UnloadableWorkload) or not is_one_suite:
                raise refusals[-1] from error
    if not plans:
        raise refusals[-1]
    borrowed = replace(next(iter(plans.values())), devices=[])
    return [replace(side, plan=plans.get(side.name, borrowed)) for side in sides]
