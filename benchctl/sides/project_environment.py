"""The environment that the user works in, which benchctl only reads."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.markers import default_environment

from benchctl.sides.installed import Distribution, distributions_in, path_lines
from benchctl.sides.interpreters import Interpreter


@dataclass(frozen=True)
class ProjectEnvironment:
    interpreter: Interpreter
    tree: Path | None
    """The repository's own code is told from the dependencies only where sides are revisions."""

    def is_repository_code(self, path: Path) -> bool:
        """An environment often lies in the repository, and what it holds is not the repository's code."""
        if not (self.tree and path.is_relative_to(self.tree)):
            return False
        prefix = self.interpreter.prefix.resolve()
        is_in_environment = path.is_relative_to(prefix) and not self.tree.is_relative_to(prefix)
        return not is_in_environment and "site-packages" not in path.relative_to(self.tree).parts

    @cached_property
    def distributions(self) -> dict[str, Distribution]:
        folders = self.interpreter.import_folders
        return distributions_in(folder for folder in folders if not self.is_repository_code(folder.resolve()))

    @cached_property
    def installed_from_repository(self) -> dict[str, Path]:
        """Each of these distributions has its project's folder, relative to the repository."""
        sources = {name: distribution.source_folder() for name, distribution in self.distributions.items()}
        return {
            name: folder.relative_to(self.tree)
            for name, folder in sources.items()
            if self.tree and folder and self.is_repository_code(folder)
        }

    @cached_property
    def editable_folders(self) -> list[Path]:
        """The environment's .pth files put these folders of the repository on the import path."""
        files = [file for folder in self.interpreter.site_folders for file in sorted(folder.glob("*.pth"))]
        folders = dict.fromkeys(folder for file in files for folder in path_lines(file).values())
        return [f.relative_to(self.tree) for f in folders if self.tree and f and self.is_repository_code(f)]

    @cached_property
    def markers(self) -> dict[str, str]:
        """A requirement's marker is held against these."""
        version, implementation = self.interpreter.version, self.interpreter.implementation
        return {name: str(value) for name, value in default_environment().items()} | {
            "python_full_version": version,
            "python_version": ".".join(version.split(".")[:2]),
            "implementation_version": version,
            "implementation_name": implementation.lower(),
            "platform_python_implementation": implementation,
        }

    @cached_property
    def fingerprint(self) -> object:
        """The repository's own distributions are left out, since their versions may follow the commit."""
        others = self.distributions.keys() - self.installed_from_repository.keys()
        versions = sorted((name, self.distributions[name].version) for name in others)
        return self.interpreter.path, self.interpreter.version, versions
