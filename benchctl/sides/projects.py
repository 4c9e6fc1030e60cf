"""The Python projects in a checkout, and which of them a side has to build."""

import ast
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
from benchctl.sides.syntax import parsed_module

_COMPILING = re.compile(
    r"extension|ext.modules|cython|mypyc|maturin|meson|scikit.build|cffi_modules|backend-path", re.IGNORECASE
)
# A project in such a folder is a sample or a copy of another's, even if it has an installed package's name.
_SAMPLES = re.compile("test|example|doc|vendor|fixture|template|third.party|node_modules")
_PROJECT_FILES = ("pyproject.toml", "setup.py")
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

    def _table(self, *keys: str) -> dict[str, Any]:
        """A repository may hold faulty files as samples, so whatever is no table counts as an empty one."""
        table = self.settings
        for key in keys:
            table = inner if isinstance(inner := table.get(key), dict) else {}
        return table

    @property
    def is_package(self) -> bool:
        """A pyproject.toml may hold nothing but the settings of tools, or say that there is no package."""
        if False in (
            self._table("tool", "uv").get("package"),
            self._table("tool", "poetry").get("package-mode"),
        ):
            return False
        return (
            bool(self._table("build-system") or self._table("project"))
            or (self.folder / "setup.py").is_file()
        )

    @cached_property
    def name(self) -> str | None:
        """This is None where only running setup.py would tell."""
        name = self._table("project").get("name") or self._table("tool", "poetry").get("name")
        with suppress(configparser.Error, UnicodeError):
            (config := configparser.ConfigParser()).read(self.folder / "setup.cfg", encoding="utf-8")
            name = name or config.get("metadata", "name")
        name = name or _name_in_setup(self.folder / "setup.py")
        return canonicalize_name(str(name)) if name else None

    def declared_requirements(self) -> list[Requirement]:
        """Only a build tells of those that are dynamic. An extra's requirement has a marker that says so."""
        texts = list(self._table("project").get("dependencies", ()))
        for extra, optional in self._table("project", "optional-dependencies").items():
            for requirement in parsed_requirements(optional):
                condition = f"({requirement.marker}) and " if requirement.marker else ""
                requirement.marker = None
                texts.append(f"{requirement} ; {condition}extra == '{extra}'")
        return list(parsed_requirements(texts))

    def grouped_requirements(self) -> Iterator[Requirement]:
        return parsed_requirements(
            text for group in self._table("dependency-groups").values() for text in group
        )

    def has_build_tools_in(self, environment: ProjectEnvironment) -> bool:
        installed = environment.distributions
        if "build-system" not in self.settings and {"setuptools", "wheel"} <= installed.keys():
            return True
        tools = self._table("build-system").get("requires", _DEFAULT_BUILD_TOOLS)
        return all(
            (name := canonicalize_name(tool.name)) in installed
            and tool.specifier.contains(installed[name].version, prereleases=True)
            for tool in parsed_requirements(tools)
            if not tool.marker or tool.marker.evaluate(environment.markers)
        )

    @property
    def may_compile(self) -> bool:
        setup = self.folder / "setup.py"
        texts = [
            self._table("build-system"),
            self._table("tool", "setuptools"),
            self._table("tool", "hatch", "build"),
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
    places = dict.fromkeys(file.parent for file in files if file.name in _PROJECT_FILES)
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
        required = {canonicalize_name(r.name) for r in project.declared_requirements() if not r.marker}
        wanted += [member for member in regular if member.name in required and member not in wanted]
    # Of several copies of a project, only one can be installed, and the others would replace its files.
    by_name: dict[object, Project] = {}
    closeness = {project: _closeness(project, homes, environment) for project in wanted}
    for project in sorted(closeness, key=closeness.__getitem__):
        by_name[project.name or project.place] = project
    return [project for project in closeness if project in by_name.values()]


def _closeness(project: Project, homes: Sequence[Path], environment: ProjectEnvironment) -> tuple[int, ...]:
    is_installed = project.place in environment.installed_from_repository.values()
    depth, is_home = len(project.place.parts), any(home.is_relative_to(project.place) for home in homes)
    return is_installed, is_home, depth if is_home else -depth


def _name_in_setup(setup: Path) -> object:
    with suppress(OSError, ValueError):
        module = parsed_module(setup.read_bytes())
        for call in ast.walk(module) if module else ():
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("setup"):
                for keyword in call.keywords:
                    if keyword.arg == "name":
                        return ast.literal_eval(keyword.value)
    return None


def code_folders_in(root: Path, files: Sequence[Path]) -> list[Path]:
    """Returns where the repository's projects usually have their packages, whether or not they are built."""
    places = {
        file.parent for file in files if file.name in _PROJECT_FILES and not _SAMPLES.search(str(file.parent))
    }
    return [root / place / name for place in places for name in ("", *CODE_FOLDERS)]


def _nearest(projects: Sequence[Project], folder: Path) -> Iterator[Project]:
    if around := [project for project in projects if folder.is_relative_to(project.place)]:
        yield max(around, key=lambda project: len(project.place.parts))
