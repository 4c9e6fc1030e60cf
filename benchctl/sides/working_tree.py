"""What the working tree says of an experiment: its harness, and what the project's environment lacks."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

import benchctl
from benchctl.common import shell
from benchctl.common.errors import UsageError
from benchctl.common.protocol import TrialFailure
from benchctl.sides import cache
from benchctl.sides.checkouts import visible_files
from benchctl.sides.harness import Harness, Listing, harness_of, without_code_under_test
from benchctl.sides.interpreters import shown_path
from benchctl.sides.preparation import Preparation
from benchctl.sides.projects import Project, projects_to_build
from benchctl.sides.side import Side
from benchctl.spec.asv_config import find_asv_config
from benchctl.spec.definitions import definition_of
from benchctl.spec.selection import selector
from benchctl.spec.targets import CallableTarget, PathsTarget


class WorkingTree:
    def __init__(self, preparation: Preparation) -> None:
        assert preparation.tree
        self.root, self._preparation = preparation.tree, preparation
        self.files = visible_files(self.root)
        self.working_place = Path.cwd().resolve().relative_to(self.root)

    @cached_property
    def state(self) -> object:
        """This changes with any edit, and is quicker to find than a digest."""
        statuses = ((file, (self.root / file).lstat()) for file in self.files)
        return self.root, [(str(file), status.st_size, status.st_mtime_ns) for file, status in statuses]

    def places_of(self, side: Side) -> list[Path]:
        """Returns the target's files and folders that lie in the repository, relative to it."""
        paths = [Path(path).resolve() for path in (*side.paths, *([str(side.file)] if side.file else []))]
        return [path.relative_to(self.root) for path in paths if path.is_relative_to(self.root)]

    def homes_of(self, side: Side) -> list[Path]:
        """Returns the folders whose project is built, whether or not the environment has it."""
        config = find_asv_config(side.paths)
        if config and config.repo_subdir:
            return [config.repo_subdir, *self.places_of(side)]
        return [self.working_place, *self.places_of(side)]

    def projects_of(self, side: Side) -> list[Project]:
        environment = self._preparation.project_environment(side)
        return projects_to_build(self.root, self.files, self.homes_of(side), environment)

    def shares_harness(self, side: Side) -> bool:
        """A plain function is itself the code under test, which spares starting a worker to hear that."""
        if side.spec.benchmarks_from == "revision":
            return False
        if isinstance(side.target, CallableTarget) and not (side.target.is_handed_over or side.target.inputs):
            definition = definition_of(side.target, side.file)
            return not definition or definition.is_class
        return isinstance(side.target, PathsTarget)

    def listing_in_place(self, side: Side) -> Listing:
        """This needs no build, but fails where the code does not run unbuilt."""
        installed = self._preparation.project_environment(side).distributions
        uninstalled = [str(p.unbuilt_code_folder) for p in self.projects_of(side) if p.name not in installed]
        side = replace(side, env=replace(side.env, import_paths=[*side.env.import_paths, *uninstalled]))
        return self.listing(side, self.root, self.state)

    def listing(self, side: Side, root: Path, state: object) -> Listing:
        """Asks a worker for the target's benchmarks, unless the cache has its answer for this `state`."""

        def make(folder: Path) -> None:
            reply = self._preparation.engine.list_harness(side)
            if isinstance(reply, TrialFailure):
                listing = Listing(error=reply.reason)
            else:
                inside = {
                    name: [Path(f) for f in files if Path(f).is_relative_to(root)]
                    for name, files in reply.files.items()
                }
                relative = {
                    name: [f.relative_to(root).as_posix() for f in files] for name, files in inside.items()
                }
                listing = Listing(relative, reply.failures)
            hidden = asdict(listing) | side.secrets.hide(
                {"failures": listing.failures, "error": listing.error}
            )
            (folder / "listing.json").write_text(json.dumps(hidden))

        spec, environment = side.spec, self._preparation.project_environment(side)
        request = (spec.target, self.working_place, spec.variables, spec.requirements, spec.build_command)
        with cache.cached((benchctl.__version__, state, request, environment.fingerprint), make) as folder:
            listing = Listing(**json.loads((folder / "listing.json").read_text()))
            # What failed or went unselected may hang on something that the key lacks, such as a variable.
            if listing.error or not _selected(listing, side):
                cache.forget(folder)
        return listing

    def harness(self, side: Side, listing: Listing) -> Harness:
        if side.spec.benchmarks_from == "revision":
            return Harness()
        driving = [Path(file) for files in listing.files.values() for file in files]
        if side.inputs_file and side.inputs_file != side.file and side.inputs_file.is_relative_to(self.root):
            driving.append(side.inputs_file.relative_to(self.root))
        if isinstance(side.target, PathsTarget):
            driving += [
                place for place in self.places_of(side) if listing.error or (self.root / place).is_dir()
            ]
        elif side.spec.benchmarks_from == "tree" or listing.error:
            driving += self.places_of(side)
        config = find_asv_config(side.paths)
        declared = (
            [config.benchmark_folder] if config and config.benchmark_folder.is_relative_to(self.root) else []
        )
        folders = [folder.relative_to(self.root) for folder in declared]
        harness = harness_of(driving, folders, self.root, self.files, self.projects_of(side))
        harness = replace(harness, uses_pytest=any("::" in name for name in listing.files))
        if isinstance(side.target, PathsTarget) and side.spec.benchmarks_from != "tree":
            return without_code_under_test(harness, self.root, self.files)
        return harness

    def refuse_unselected(self, side: Side, listing: Listing) -> None:
        if side.spec.select and listing.files and not (listing.failures or _selected(listing, side)):
            raise UsageError(f"no benchmark is selected; benchctl list {shell.join(side.paths)} names them")

    def refuse_missing_modules(self, side: Side, listing: Listing) -> None:
        """A module that the repository does not have either can only come from the environment."""
        reasons = [listing.error] if listing.error else list(listing.failures.values())
        if _selected(listing, side) or not reasons:
            return
        in_repository = {part.partition(".")[0] for file in self.files for part in file.parts}
        missing = []
        for reason in reasons:
            match = re.search(r"No module named '(\w+)'|need (pytest)", reason)
            if not match or (module := match[1] or match[2]) in in_repository:
                return
            missing.append(module)
        raise lacking_error(side, list(dict.fromkeys(missing)), "the benchmarks import")


def lacking_error(side: Side, names: Sequence[str], who_needs: str) -> UsageError:
    interpreter = side.interpreter
    python = shown_path(interpreter.path)
    command = (
        ["uv", "pip", "install", "--python", python]
        if interpreter.is_made_by_uv
        else [python, "-m", "pip", "install"]
    )
    return UsageError(
        f"{who_needs} {', '.join(names)}, which {interpreter} lacks\n"
        "  Activate the project's environment or name it with --python, "
        f"or run: {shell.join([*command, *names])}"
    )


def _selected(listing: Listing, side: Side) -> list[str]:
    return list(filter(selector(side.spec.select), listing.benchmarks))
