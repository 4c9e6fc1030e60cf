"""Installs the dependencies that a side cannot take from the project's environment."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchctl.sides import cache
from benchctl.sides.environments import VirtualEnvironment
from benchctl.sides.installed import Distribution, distributions_in, parsed_requirements
from benchctl.sides.installer import BuildFailed, Installer
from benchctl.sides.needs import applies, combined, is_changeable, is_file, required_through, satisfies
from benchctl.sides.pins import Pin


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
            requirement = None if is_file(text) else next(parsed_requirements([text]), None)
            name: str = canonicalize_name(requirement.name) if requirement else ""
            if not (requirement and name not in self.built and satisfies(self._available(name), requirement)):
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

    def replace_dependents(self, used: Iterable[str]) -> None:
        """A package of the environment that the side uses may not go with a version that the side has got."""
        project = self.installer.project
        for dependent in required_through(used, project) if self.installed else ():
            wishes = combined(r for r in dependent.requirements() if applies(r, project.markers))
            unmet = [
                r
                for name, r in wishes.items()
                if name in self.installed and not (r.url or satisfies(self.installed[name], r))
            ]
            if not unmet or dependent.name in self.installed or dependent.name in self.built:
                continue
            if not (pin := self.pins.get(dependent.name)):
                raise BuildFailed(
                    f"{self.installer.side_name} has its own {unmet[0].name}, but your environment's "
                    f"{dependent.name} {dependent.version} needs {unmet[0]}; name one that goes with it, "
                    f"as in --a-with {dependent.name}==VERSION"
                )
            self.install((), {pin.name: pin})

    def _available(self, name: str) -> Distribution | None:
        return self.installed.get(name) or self.installer.project.distributions.get(name)

    def _lacking(self, extras: Mapping[str, Collection[str]]) -> dict[str, Requirement]:
        markers, requirements = self.installer.project.markers, []
        for name, distribution in self.installed.items():
            requirements += [
                r for r in distribution.requirements() if applies(r, markers, extras.get(name, ()))
            ]
        return {
            name: requirement
            for name, requirement in combined(requirements).items()
            if name not in self.built
            and not (requirement.url and name in self.installed)
            and not satisfies(self._available(name), requirement)
        }

    def _add(self, demand: str | Pin | Requirement) -> str:
        text, options = str(demand), demand.index_options if isinstance(demand, Pin) else ()
        installer, interpreter = self.installer, self.installer.project.interpreter
        # A folder or a branch may have changed since it was last installed, and only building it again tells.
        may_change = is_changeable(text)

        def make(target: Path) -> None:
            with installer.working(f"installing for {installer.side_name}: {text}"):
                refresh = ["--refresh"] if may_change and installer.uv else []
                installer.install_alone(text, [*options, *refresh], target)

        index = sorted(
            item for item in os.environ.items() if re.fullmatch("(PIP|UV)_.*(INDEX|LINKS).*", item[0])
        )
        key = (text, options, index, interpreter.path, interpreter.version, installer.variables)
        with cache.cached(key, make, keeps=not may_change) as folder:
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


def _link_or_copy(source: str, target: str) -> None:
    Path(target).unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
