"""Decides which dependencies a side cannot take from the project's environment, and installs those."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from benchctl.sides import cache
from benchctl.sides.environments import VirtualEnvironment
from benchctl.sides.installed import Distribution, distributions_in, parsed_requirements
from benchctl.sides.installer import BuildFailed, Installer
from benchctl.sides.pins import Pin
from benchctl.sides.project_environment import ProjectEnvironment


@dataclass(frozen=True)
class Needs:
    """This is what one revision says of its dependencies."""

    pins: Mapping[str, Pin] = field(default_factory=dict)
    required: Mapping[str, Requirement] = field(default_factory=dict)
    optional: Mapping[str, Requirement] = field(default_factory=dict)
    """An extra's requirement counts only for a package that the project's environment has."""

    @classmethod
    def of(
        cls, pins: Mapping[str, Pin], requirements: Sequence[Requirement], markers: Mapping[str, str]
    ) -> "Needs":
        required = [r for r in requirements if _applies(r, markers)]
        optional = [
            r
            for r in requirements
            if r not in required and _applies(r, markers, re.findall(r"extra == .([\w.-]+)", str(r.marker)))
        ]
        return cls(pins, _combined(required), _combined(optional))

    def statement(self, name: str) -> object:
        pin, requirement = self.pins.get(name), self.required.get(name) or self.optional.get(name)
        return (str(pin), requirement.specifier, requirement.url) if requirement else (str(pin),)


def own_dependencies(
    needs: Needs, others: Sequence[Needs], project: ProjectEnvironment
) -> dict[str, Pin | Requirement]:
    """Returns those on which the revisions disagree, and which the project's environment does not satisfy."""
    wanted: dict[str, Pin | Requirement] = {}
    demands: dict[str, Pin | Requirement] = {**needs.optional, **needs.required, **needs.pins}
    for name, demand in demands.items():
        installed = project.distributions.get(name)
        is_disputed = any(other.statement(name) != needs.statement(name) for other in others)
        if is_disputed and (installed or name in needs.required) and not _satisfies(installed, demand):
            wanted[name] = demand
    return wanted


@dataclass
class DependencyInstaller:
    """Installs into a side's environment, one distribution at a time, so that each is cached by itself."""

    installer: Installer
    environment: VirtualEnvironment
    pins: Mapping[str, Pin] = field(default_factory=dict)
    built: Collection[str] = ()
    """The repository's own distributions satisfy any requirement."""
    installed: dict[str, Distribution] = field(default_factory=dict)

    def install(self, named: Sequence[str], wanted: Mapping[str, Pin | Requirement]) -> None:
        """`named` are those of --a-with, which win over `wanted`. What they lack is installed too."""
        extras: dict[str, set[str]] = {}
        for text in named:
            requirement = None if _is_file(text) else next(parsed_requirements([text]), None)
            name: str = canonicalize_name(requirement.name) if requirement else ""
            if not (
                requirement and name not in self.built and _satisfies(self._available(name), requirement)
            ):
                name = self._add(text)
            extras[name] = set(re.findall(r"[\w.-]+", "".join(re.findall(r"\[(.*?)\]", text))))
        for name, demand in wanted.items():
            if name not in extras and name not in self.built:
                self._add(demand)
                extras[name] = demand.extras if isinstance(demand, Requirement) else set()
        while lacking := self._lacking(extras):
            for name, requirement in lacking.items():
                if name in self.installed:
                    raise BuildFailed(
                        f"the packages of {self.installer.side_name} do not go together: one of them needs "
                        f"{requirement}, and another {name} {self.installed[name].version}"
                    )
                pin = self.pins.get(name)
                self._add(
                    pin if pin and requirement.specifier.contains(pin.version or "0", True) else requirement
                )
                extras[name] = requirement.extras

    def _available(self, name: str) -> Distribution | None:
        return self.installed.get(name) or self.installer.project.distributions.get(name)

    def _lacking(self, extras: Mapping[str, Collection[str]]) -> dict[str, Requirement]:
        markers, requirements = self.installer.project.markers, []
        for name, distribution in self.installed.items():
            requirements += [
                r for r in distribution.requirements() if _applies(r, markers, extras.get(name, ()))
            ]
        return {
            name: requirement
            for name, requirement in _combined(requirements).items()
            if name not in self.built
            and not (requirement.url and name in self.installed)
            and not _satisfies(self._available(name), requirement)
        }

    def _add(self, demand: str | Pin | Requirement) -> str:
        text, options = str(demand), demand.index_options if isinstance(demand, Pin) else ()
        installer, interpreter = self.installer, self.installer.project.interpreter
        # A folder or a branch may have changed since it was last installed, and only building it again tells.
        is_changeable = _is_changeable(text)

        def make(target: Path) -> None:
            with installer.working(f"installing for {installer.side_name}: {text}"):
                refresh = ["--refresh"] if is_changeable and installer.uv else []
                installer.install_alone(text, [*options, *refresh], target)

        index = sorted(
            item for item in os.environ.items() if re.fullmatch("(PIP|UV)_.*(INDEX|LINKS).*", item[0])
        )
        key = (text, index, interpreter.path, interpreter.version, installer.variables)
        with cache.cached(key, make, keeps=not is_changeable) as folder:
            (name,) = distributions_in([folder])
            site = self.environment.site_packages
            ignore = shutil.ignore_patterns("bin", ".lock")
            shutil.copytree(
                folder,
                site,
                ignore=lambda parent, names: ignore(parent, names) if Path(parent) == folder else (),
                copy_function=_link_or_copy,
                dirs_exist_ok=True,
            )
            for script in (folder / "bin").glob("*"):
                (self.environment.scripts / script.name).unlink(missing_ok=True)
            self.environment.add_scripts(folder / "bin", interpreter, may_link=False)
            self.installed[name] = distributions_in([folder])[name].moved_to(site)
        return name


def _applies(requirement: Requirement, markers: Mapping[str, str], extras: Iterable[str] = ()) -> bool:
    marker = requirement.marker
    return not marker or any(marker.evaluate({**markers, "extra": extra}) for extra in ("", *extras))


def _combined(requirements: Iterable[Requirement]) -> dict[str, Requirement]:
    """Returns one requirement for each name, without its marker, that meets all of those with the name."""
    combined: dict[str, Requirement] = {}
    for requirement in requirements:
        name = canonicalize_name(requirement.name)
        joint = combined.setdefault(name, Requirement(name))
        joint.url = joint.url or requirement.url
        joint.specifier = SpecifierSet() if joint.url else joint.specifier & requirement.specifier
        joint.extras |= requirement.extras
    return combined


def _satisfies(distribution: Distribution | None, demand: Pin | Requirement) -> bool:
    """A URL says nothing of a version, so it is met only by what the installer took from there."""
    if not distribution:
        return False
    if demand.url:
        return not _is_changeable(demand.url) and demand.url == distribution.source_url()
    specifier = SpecifierSet(f"=={demand.version}") if isinstance(demand, Pin) else demand.specifier
    with suppress(ValueError):
        return specifier.contains(distribution.version, prereleases=True)
    return False


def _is_file(text: str) -> bool:
    return text.endswith((".whl", ".tar.gz", ".zip")) and "://" not in text


def _is_changeable(text: str) -> bool:
    if re.search(r"\b(git|hg|svn|bzr)\+", text):
        return not re.search(r"@[0-9a-f]{40}\b", text)
    return "file:" in text or _is_file(text) or not any(parsed_requirements([text]))


def _link_or_copy(source: str, target: str) -> None:
    Path(target).unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
