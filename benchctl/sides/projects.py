"""The Python projects in a checkout, and which of them a side has to build."""

import configparser
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchctl.sides.installed import parsed_requirements
from benchctl.sides.project_environment import ProjectEnvironment

_COMPILING = re.compile(
    r"extension|ext.modules|cython|mypyc|maturin|meson|scikit.build|cffi_modules|backend-path", re.IGNORECASE
)
# A project in such a folder is a sample or a copy of another's, even if it has an installed package's name.
_SAMPLES = re.compile("test|example|doc|vendor|fixture|template|third.party|node_modules")
CODE_FOLDERS = ("src", "python", "lib")
_DEFAULT_BUILD_TOOLS = ["setuptools>=70.1"]


@dataclass(frozen=True)
class Project:
    root: Path
    place: Path
    """The project's folder is relative to the root of its checkout."""

    @property
    def folder(self) -> Path:
        return self.root / self.place

    @cached_property
    def settings(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return tomllib.loads((self.folder / "pyproject.toml").read_text(encoding="utf-8-sig"))
        return {}

    @property
    def is_package(self) -> bool:
        """A pyproject.toml may hold nothing but the settings of tools, or say that there is no package."""
        tools = self.settings.get("tool", {})
        if (
            tools.get("uv", {}).get("package") is False
            or tools.get("poetry", {}).get("package-mode") is False
        ):
            return False
        return (
            bool(self.settings.keys() & {"build-system", "project"}) or (self.folder / "setup.py").is_file()
        )

    @cached_property
    def name(self) -> str | None:
        """This is None where only running setup.py would tell."""
        tables = (self.settings.get("project", {}), self.settings.get("tool", {}).get("poetry", {}))
        name = next((table["name"] for table in tables if "name" in table), None)
        with suppress(configparser.Error, UnicodeError):
            (config := configparser.ConfigParser()).read(self.folder / "setup.cfg", encoding="utf-8")
            name = name or config.get("metadata", "name")
        return canonicalize_name(str(name)) if name else None

    def declared_requirements(self) -> list[Requirement] | None:
        """Returns None where only a build would tell. An extra's requirement has a marker that says so."""
        table = self.settings.get("project")
        if table is None or "dependencies" in table.get("dynamic", ()):
            return None
        texts = list(table.get("dependencies", ()))
        for extra, optional in table.get("optional-dependencies", {}).items():
            for requirement in parsed_requirements(optional):
                condition = f"({requirement.marker}) and " if requirement.marker else ""
                requirement.marker = None
                texts.append(f"{requirement} ; {condition}extra == '{extra}'")
        return list(parsed_requirements(texts))

    def has_build_tools_in(self, environment: ProjectEnvironment) -> bool:
        installed = environment.distributions
        if "build-system" not in self.settings and {"setuptools", "wheel"} <= installed.keys():
            return True
        tools = self.settings.get("build-system", {}).get("requires", _DEFAULT_BUILD_TOOLS)
        return all(
            (name := canonicalize_name(tool.name)) in installed
            and tool.specifier.contains(installed[name].version, prereleases=True)
            for tool in parsed_requirements(tools)
            if not tool.marker or tool.marker.evaluate(environment.markers)
        )

    @property
    def may_compile(self) -> bool:
        tools, setup = self.settings.get("tool", {}), self.folder / "setup.py"
        texts = [
            self.settings.get("build-system"),
            tools.get("setuptools"),
            tools.get("hatch", {}).get("build"),
        ]
        return bool(_COMPILING.search(str([*texts, setup.read_bytes() if setup.is_file() else ""])))

    @property
    def unbuilt_code_folder(self) -> Path:
        """Without a build nobody knows where the packages lie, so this goes by the usual layouts."""
        inner = (self.folder / name for name in CODE_FOLDERS)
        return next((folder for folder in inner if any(folder.glob("*/__init__.py"))), self.folder)


def projects_to_build(
    root: Path, files: Sequence[Path], homes: Sequence[Path], environment: ProjectEnvironment
) -> list[Project]:
    """Returns the repository's distributions that the environment uses, and those of the benchmarks.

    `files` are those of the checkout, and `homes` are folders of it whose own project is always wanted.
    """
    places = dict.fromkeys(file.parent for file in files if file.name in ("pyproject.toml", "setup.py"))
    every = [project for place in sorted(places) if (project := Project(root, place)).is_package]
    regular = [project for project in every if not _SAMPLES.search(project.place.as_posix())]
    from_repository = environment.installed_from_repository
    wanted = [project for project in regular if project.name in environment.distributions]
    wanted += [p for p in every if p.name in from_repository and p.name not in {w.name for w in wanted}]
    wanted += [project for project in every if project.place in from_repository.values()]
    for folder in (*homes, *environment.editable_folders):
        wanted += _nearest(every, folder)
    if not wanted:
        wanted = [project for project in regular if any(map(project.place.is_relative_to, homes))]
    for project in wanted:  # The list grows by the members of a workspace that its projects require.
        required = {canonicalize_name(r.name) for r in project.declared_requirements() or () if not r.marker}
        wanted += [member for member in regular if member.name in required and member not in wanted]
    return list(dict.fromkeys(wanted))


def _nearest(projects: Sequence[Project], folder: Path) -> Iterator[Project]:
    if around := [project for project in projects if folder.is_relative_to(project.place)]:
        yield max(around, key=lambda project: len(project.place.parts))
