"""One side on its way from a commit to a snapshot that is built, with an environment of its own."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from msgspec import structs

from benchctl.common.notices import Kind
from benchctl.sides import git
from benchctl.sides.builds import build
from benchctl.sides.checkouts import make_snapshot
from benchctl.sides.dependencies import DependencyInstaller
from benchctl.sides.environments import create_environment
from benchctl.sides.installed import Distribution, distributions_in
from benchctl.sides.installer import BuildFailed
from benchctl.sides.needs import Needs, needs_of, own_dependencies, undeclared
from benchctl.sides.preparation import Preparation
from benchctl.sides.projects import projects_to_build
from benchctl.sides.side import Side
from benchctl.spec.targets import CallableTarget, PathsTarget

NO_BUILD = "true"


class Revision:
    """Making one checks it out. `build` and `complete_environment` follow, in that order."""

    def __init__(
        self,
        side: Side,
        commit: str | None,
        folder_name: str,
        homes: Sequence[Path],
        preparation: Preparation,
    ) -> None:
        assert preparation.tree
        self.side, self.commit, self._tree, self._preparation = side, commit, preparation.tree, preparation
        self._installer, self._homes = preparation.installer(side), homes
        self.project_environment = self._installer.project
        self.snapshot = make_snapshot(self._tree, commit, preparation.scratch / folder_name)
        self.projects = projects_to_build(
            self.snapshot.source, self.snapshot.files, homes, self.project_environment
        )
        self.notices = [
            Kind.NO_SUBMODULE(path=path, side=side.title) for path in self.snapshot.empty_submodules
        ]
        self.failure: BuildFailed | None = None
        self.built: dict[str, Distribution] = {}
        self.own_dependencies: dict[str, Distribution] = {}
        self.undeclared: list[Distribution] = []
        self.code_folders: list[Path] = []
        side.secrets.add(f"{self.snapshot.source}{os.sep}", "")
        side.secrets.add(str(preparation.scratch), "<cache>")

    @property
    def own_names(self) -> set[str]:
        """No side may take these distributions from the project's environment."""
        declared = {project.name for project in self.projects if project.name}
        return declared | self.built.keys() | self.project_environment.installed_from_repository.keys()

    def build(self, harness: Collection[Path]) -> None:
        """A build that fails leaves the reason in `failure`, and the snapshot as it was checked out."""
        command, snapshot = self.side.spec.build_command, self.snapshot
        if command != NO_BUILD and (command or self.projects):
            layer = self._preparation.layers.without(self.own_names, self.project_environment)
            try:
                self.code_folders = build(snapshot, command, self.projects, self._installer, layer, harness)
            except BuildFailed as failure:
                self.failure = failure
        if not snapshot.environment.folder.exists():
            create_environment(snapshot.environment.folder, self.side.interpreter)
        self.built = distributions_in([snapshot.environment.site_packages])
        if command or self.failure:
            self.code_folders = [p.unbuilt_code_folder for p in self.projects if p.name not in self.built]
        editable = (snapshot.source / folder for folder in self.project_environment.editable_folders)
        self.code_folders = list(dict.fromkeys([*self.code_folders, *filter(Path.is_dir, editable)]))

    @cached_property
    def _declared_needs(self) -> Needs:
        return needs_of(
            self.snapshot.source, self._homes, self.projects, {}, self.project_environment.markers
        )

    @cached_property
    def _built_needs(self) -> Needs:
        markers = self.project_environment.markers
        return needs_of(self.snapshot.source, self._homes, self.projects, self.built, markers)

    def needs(self) -> Needs:
        return self._built_needs if self.built else self._declared_needs

    def complete_environment(self, others: Sequence[Needs], hidden: Collection[str]) -> None:
        """Installs the dependencies that are this side's own, and moves the side into its snapshot."""
        needs, environment, project = self.needs(), self.snapshot.environment, self.project_environment
        dependencies = DependencyInstaller(self._installer, environment, needs.pins, {*hidden, *self.built})
        dependencies.install(
            self.side.spec.requirements, disputed := own_dependencies(needs, others, project)
        )
        if disputed:
            dependencies.replace_dependents([*needs.required, *needs.listed])
        self.own_dependencies = dependencies.installed
        self.undeclared = [other for other in undeclared(needs, others, project) if other.name not in hidden]
        environment.add_scripts(self.side.interpreter.scripts, self.side.interpreter)
        layer = self._preparation.layers.without({*hidden, *dependencies.installed}, project)
        side = self._moved_side()
        self.side = replace(side, env=side.env.within(environment, layer, self.code_folders))

    def version_of(self, name: str) -> str:
        distribution = self.own_dependencies.get(name) or self.project_environment.distributions.get(name)
        return distribution.version if distribution else "absent"

    def _moved_side(self) -> Side:
        """The working directory moves too, so that `./program` is the revision's."""
        side, folder = self.side, self._moved(".")
        target, file = side.target, side.file and self._moved(side.file)
        if isinstance(target, PathsTarget):
            target = structs.replace(
                target, paths=tuple(os.path.relpath(self._moved(p), folder) for p in target.paths)
            )
        if isinstance(target, CallableTarget):
            target = target.with_each(lambda part: self._moved_callable(part, folder))
        variables = dict(side.env.variables)
        for name in ("PYTHONPATH", "PATH"):
            if entries := list(filter(None, {**os.environ, **variables}.get(name, "").split(os.pathsep))):
                variables[name] = os.pathsep.join(str(self._moved(entry)) for entry in entries)
        env = replace(
            side.env,
            import_paths=[str(self._moved(path)) for path in side.env.import_paths],
            folder=str(folder),
            variables=variables,
            scratch=str(self.snapshot.folder),
        )
        facts = {"git_commit": self.commit, "git_dirty": False} if self.commit else {}
        side = replace(side, checkout=self.commit or git.state_of_tracked_files(self._tree))
        return replace(side, target=target, env=env, file=file, environment={**side.environment, **facts})

    def _moved_callable(self, target: CallableTarget, folder: Path) -> CallableTarget:
        """A path that is absolute, or that leads through a link, would miss the snapshot's file."""
        if not (target.is_file and Path(target.place).is_file()):
            return target
        file = self._moved(Path(target.place).resolve())
        place = file.relative_to(folder) if file.is_relative_to(folder) else file
        return CallableTarget(f"{place}:{target.name}")

    def _moved(self, path: str | Path) -> Path:
        place = Path(path).resolve()
        if not self.project_environment.is_repository_code(place):
            return Path(path).absolute()
        return self.snapshot.source / place.relative_to(self._tree)
