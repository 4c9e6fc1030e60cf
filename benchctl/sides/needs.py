"""What a revision says of its dependencies, and on which of them the revisions disagree."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from benchctl.sides.installed import Distribution, parsed_requirements
from benchctl.sides.pins import Pin, listed_requirements, pins_in
from benchctl.sides.project_environment import ProjectEnvironment
from benchctl.sides.projects import Project

# These say what to install in ways that only another package manager can follow.
_FOREIGN_FILES = ("Pipfile.lock", "pixi.lock", "conda-lock.yml", "environment.yml", "environment.yaml")
_LISTS_IN_SETUP = re.compile(rb"install_requires\s*=\s*(\[.*?\]\s*[,)]|.*?\n(?=\S))", re.DOTALL)


@dataclass(frozen=True)
class Needs:
    pins: Mapping[str, Pin]
    required: Mapping[str, Requirement]
    listed: Mapping[str, Requirement]
    """These are in requirements.txt, which may or may not be what the environment was made from."""
    optional: Mapping[str, Requirement]
    """An extra's or a group's requirement counts only for a package that the project's environment has."""
    unread: Mapping[str, object]
    """These files may name dependencies too, and can only be told to be the same or not."""

    @property
    def demands(self) -> dict[str, Pin | Requirement]:
        return {**self.optional, **self.listed, **self.required, **self.pins}

    def statement(self, name: str) -> object:
        requirement = self.required.get(name) or self.listed.get(name) or self.optional.get(name)
        return self.pins.get(name) and str(self.pins[name]), requirement and str(requirement)


def needs_of(
    root: Path,
    places: Iterable[Path],
    projects: Sequence[Project],
    built: Mapping[str, Distribution],
    markers: Mapping[str, str],
) -> Needs:
    """A build's metadata is the authority, and without one pyproject.toml stands in.

    `places` are where the command and its benchmarks are, whose folders and their parents have a say too.
    """
    around = dict.fromkeys(folder for place in places for folder in (place, *place.parents))
    applications = [project for place in around if not (project := Project(root, place)).is_package]
    unbuilt = [project for project in projects if not (project.name in built if project.name else built)]
    folders = list(dict.fromkeys([*(root / place for place in around), *(p.folder for p in projects)]))

    declared = [requirement for distribution in built.values() for requirement in distribution.requirements()]
    declared += [r for project in (*unbuilt, *applications) for r in project.declared_requirements()]
    required = combined(r for r in declared if applies(r, markers))
    of_extras = [
        r for r in declared if applies(r, markers, re.findall(r"extra == .([\w.-]+)", str(r.marker)))
    ]
    of_groups = [r for project in (*projects, *applications) for r in project.grouped_requirements()]
    others = [*of_groups, *listed_requirements(folders, "*requirements*.txt", "requirements/*.txt")]
    return Needs(
        pins={
            name: pin for name, pin in pins_in(folders, markers).items() if _allows(required.get(name), pin)
        },
        required=required,
        listed=combined(r for r in listed_requirements(folders, "requirements.txt") if applies(r, markers)),
        optional=combined([*of_extras, *(r for r in others if applies(r, markers))]),
        unread={file.relative_to(root).as_posix(): content for file, content in _unread(folders, unbuilt)},
    )


def _allows(requirement: Requirement | None, pin: Pin) -> bool:
    """A pin that the project's own requirement rules out is stale, or is meant for something else."""
    if not requirement or pin.url:
        return True
    return not requirement.url and requirement.specifier.contains(pin.version or "0", prereleases=True)


def _unread(folders: Iterable[Path], unbuilt: Iterable[Project]) -> Iterator[tuple[Path, object]]:
    for file in (folder / name for folder in folders for name in _FOREIGN_FILES):
        if file.is_file():
            yield file, file.read_bytes()
    for file in (project.folder / name for project in unbuilt for name in ("setup.py", "setup.cfg")):
        if file.is_file() and (lists := _LISTS_IN_SETUP.findall(file.read_bytes() + b"\n.")):
            yield file, lists


def own_dependencies(
    needs: Needs, others: Sequence[Needs], project: ProjectEnvironment
) -> dict[str, Pin | Requirement]:
    """Returns those on which the revisions disagree, and which the project's environment does not satisfy."""
    wanted = {}
    for name, demand in needs.demands.items():
        installed = project.distributions.get(name)
        is_disputed = any(other.statement(name) != needs.statement(name) for other in others)
        is_used = installed or name in needs.required or name in needs.listed
        if is_disputed and is_used and not satisfies(installed, demand):
            wanted[name] = demand
    return wanted


def required_through(names: Iterable[str], project: ProjectEnvironment) -> list[Distribution]:
    """Returns the environment's distributions with these names, and all that those require."""
    reached = [project.distributions[name] for name in dict.fromkeys(names) if name in project.distributions]
    for distribution in reached:  # The list grows as it is read.
        inner = combined(r for r in distribution.requirements() if applies(r, project.markers))
        known = (project.distributions[name] for name in inner if name in project.distributions)
        reached += [other for other in known if other not in reached]
    return reached


def undeclared(needs: Needs, others: Sequence[Needs], project: ProjectEnvironment) -> list[Distribution]:
    """Returns what only other revisions depend on, though the project's environment offers it to this one."""
    names = {name for other in others for name in (*other.required, *other.listed)} - needs.demands.keys()
    if names:
        names -= {
            distribution.name for distribution in required_through([*needs.required, *needs.listed], project)
        }
    return [project.distributions[name] for name in sorted(names & project.distributions.keys())]


def applies(requirement: Requirement, markers: Mapping[str, str], extras: Iterable[str] = ()) -> bool:
    marker = requirement.marker
    return not marker or any(marker.evaluate({**markers, "extra": extra}) for extra in ("", *extras))


def combined(requirements: Iterable[Requirement]) -> dict[str, Requirement]:
    """Returns one requirement for each name, without its marker, that meets all of those with the name."""
    by_name: dict[str, Requirement] = {}
    for requirement in requirements:
        name = canonicalize_name(requirement.name)
        joint = by_name.setdefault(name, Requirement(name))
        joint.url = joint.url or requirement.url
        joint.specifier = SpecifierSet() if joint.url else joint.specifier & requirement.specifier
        joint.extras |= requirement.extras
    return by_name


def satisfies(distribution: Distribution | None, demand: Pin | Requirement) -> bool:
    """A URL says nothing of a version, so it is met only by what the installer took from there."""
    if not distribution:
        return False
    if demand.url:
        return not is_changeable(demand.url) and demand.url == distribution.source_url()
    specifier = SpecifierSet(f"=={demand.version}") if isinstance(demand, Pin) else demand.specifier
    with suppress(ValueError):
        return specifier.contains(distribution.version, prereleases=True)
    return False


def is_file(text: str) -> bool:
    return text.endswith((".whl", ".tar.gz", ".zip")) and "://" not in text


def is_changeable(text: str) -> bool:
    if re.search(r"\b(git|hg|svn|bzr)\+", text):
        return not re.search(r"@[0-9a-f]{40}\b", text)
    return "file:" in text or is_file(text) or not any(parsed_requirements([text]))
