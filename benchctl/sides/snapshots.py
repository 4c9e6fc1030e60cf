"""Moves the sides into snapshots of their revisions, all made in the same way."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from benchctl.common.kinds import kinds_in, python_files
from benchctl.common.notices import Kind
from benchctl.common.observer import Observer
from benchctl.sides import builds, git
from benchctl.sides.origins import Origins
from benchctl.sides.side import Side
from benchctl.spec.definitions import definition_of
from benchctl.spec.targets import CallableTarget, CommandTarget, PathsTarget

_SET_APART = re.compile(
    r"(asv_|micro|py)?(bench(es|marks?|marking)?|perf(ormance)?|tests?)(_suite)?", re.IGNORECASE
)


@dataclass(frozen=True)
class Making:
    build: str | None = None
    benchmarks_from: Literal["tree", "revision"] | None = None
    must_build: bool = False


def in_snapshots(sides: Sequence[Side], scratch: Path, making: Making, observer: Observer) -> list[Side]:
    tree = git.working_tree()
    commits = [side.spec.revision and git.commit_of(tree, side.spec.revision) for side in sides]
    copies = [scratch / (side.name or "side") for side in sides]
    shared = [_shared_files(side, tree, making) for side in sides]
    for commit, copy in zip(commits, copies, strict=True):
        for path in (
            git.check_out(tree, commit, copy)
            if commit
            else git.copy_working_tree(tree, copy, scratch.parents[1])
        ):
            observer.warn(Kind.NO_SUBMODULE(path=path, side=copy.name))
        os.makedirs(_moved(".", tree, copy), exist_ok=True)
    projects = _built(sides, tree, copies, shared, making, observer)
    return [
        _moved_side(
            side, tree, copies, position, commits[position], projects[position], shared[position], making
        )
        for position, side in enumerate(sides)
    ]


def _shared_files(side: Side, tree: Path, making: Making) -> list[Path]:
    """Those of the working tree that every side gets, so that all run the same benchmark.

    A plain function is itself the code under test. A workload class only drives that code.
    """
    if making.benchmarks_from == "revision":
        return []
    if paths := [Path(path).resolve() for path in side.paths]:
        return [file for path in paths if path.is_relative_to(tree) for file in _benchmark_files(path, tree)]
    if not (isinstance(side.target, CallableTarget) and side.file and side.file.is_relative_to(tree)):
        return []
    found = definition_of(side.target, side.file)
    only_drives = found.is_class if found else not side.target.is_file
    return [side.file] if only_drives or making.benchmarks_from == "tree" else []


def _benchmark_files(path: Path, tree: Path) -> list[Path]:
    """All of a folder that is there for benchmarks or tests. Any other may hold the code under test too."""
    if path.is_file():
        return [path]
    if not any(map(_SET_APART.fullmatch, path.relative_to(tree).parts)):
        return [Path(file) for kind in kinds_in(list(python_files([str(path)]))) for file in kind]
    return [
        file
        for file in git.visible_files(tree, tree / "results")
        if file.is_relative_to(path) and file.is_file()
    ]


def _built(
    sides: Sequence[Side],
    tree: Path,
    copies: Sequence[Path],
    shared: Sequence[Sequence[Path]],
    making: Making,
    observer: Observer,
) -> list[list[Path]]:
    """Each side's projects. Pure Python may go unbuilt, as it must offline."""
    here = [Path(_moved(".", tree, copy)) for copy in copies]
    projects = [builds.projects_in(copy, folder) for copy, folder in zip(copies, here, strict=True)]
    command = making.build
    try:
        for side, copy, folder, own, files in zip(sides, copies, here, projects, shared, strict=True):
            if command or own:
                left_out = [copy / file.relative_to(tree) for file in files if file.suffix == ".py"]
                side.builder(observer).build(copy, command, [folder] if command else own, left_out)
    except builds.BuildFailed as failure:
        if command:
            raise
        is_compiled = any(map(builds.has_extensions, copies))  # On the other side.
        if making.must_build or is_compiled or any(builds.compiles(p) for own in projects for p in own):
            remedy = (
                "Mend that, or say how to build with --build CMD; --build true uses the files as they are"
            )
            raise builds.BuildFailed(f"{failure}\n{remedy}") from None
        observer.warn(Kind.UNBUILT(side=side.name or "the revision"))
    return projects


def _moved_side(
    side: Side,
    tree: Path,
    copies: Sequence[Path],
    position: int,
    commit: str | None,
    projects: Sequence[Path],
    shared: Sequence[Path],
    making: Making,
) -> Side:
    """The working directory moves too, so that `./program` is the revision's."""
    copy, target, file = copies[position], side.target, side.file
    folder, remedy = _moved(".", tree, copy), _remedy(side, tree, shared)
    if file and file.is_relative_to(tree):
        if not (shared or (copy / file.relative_to(tree)).is_file()):
            shared, remedy = [file], ", since that revision lacks it; commit it first"
        file = copy / file.relative_to(tree)
    laid_over = git.lay_over(tree, copy, shared, [Path(path).resolve() for path in side.paths])
    if (
        file and isinstance(target, CallableTarget) and target.is_file
    ):  # A path that is absolute, or leads through a link, would miss the file.
        target = CallableTarget(
            f"{file.relative_to(folder) if file.is_relative_to(folder) else file}:{target.name}"
        )
    if isinstance(target, PathsTarget):
        paths = tuple(os.path.relpath(_moved(path, tree, copy), folder) for path in side.paths)
        target = PathsTarget(paths, target.pytest_arguments)
    side.secrets.add(f"{copy}{os.sep}", "")
    given = [_moved(entry, tree, copy) for entry in side.env.python_path]
    own = [str(path) for project in projects for path in builds.import_folders(project)]
    env = replace(
        side.env.with_first([*given, *own], [os.path.join(path, "bin") for path in own[-1:]], replacing=True),
        import_paths=[_moved(path, tree, copy) for path in side.env.import_paths],
        folder=folder,
        scratch=str(copy),
    )
    origins = Origins(
        side.name, copy, [tree, *copies], None if making.build or not commit else remedy, laid_over, file
    )
    return replace(
        side,
        target=target,
        env=env,
        file=file,
        environment={**side.environment, **({"git_commit": commit, "git_dirty": False} if commit else {})},
        origins=origins,
    )


def _remedy(side: Side, tree: Path, shared: Sequence[Path]) -> str | None:
    """None where the target is itself the revision's own code."""
    if isinstance(side.target, CallableTarget) and side.target.is_handed_over:
        return ", since it was handed over from Python"
    if side.file and not side.file.is_relative_to(tree):
        return ", since it lies outside the repository"
    if isinstance(side.target, CommandTarget):
        return "; name a program of the repository's, as in ./program"
    return ", and the code under test belongs in another module" if shared or not side.file else None


def _moved(path: str, tree: Path, copy: Path) -> str:
    place = Path(path).resolve()
    is_source = place.is_relative_to(tree) and "site-packages" not in place.parts
    return str(copy / place.relative_to(tree) if is_source else place)
