"""The exact versions that a revision's lock files and requirements files name."""

import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.markers import InvalidMarker, Marker, UndefinedEnvironmentName
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchctl.common.errors import UsageError
from benchctl.sides.installed import parsed_requirements

_PUBLIC_INDEX = "https://pypi.org/simple"
_INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--no-index")


@dataclass(frozen=True)
class Pin:
    name: str
    version: str | None
    url: str | None = None
    index_options: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name} @ {self.url}" if self.url else f"{self.name}=={self.version}"


Markers = Mapping[str, str]


def pins_in(folders: Iterable[Path], markers: Markers) -> dict[str, Pin]:
    """A lock file wins over a requirements file, and requirements.txt over the others."""
    pins: dict[str, Pin] = {}
    readers = {
        "uv.lock": _uv_pins,
        "poetry.lock": _poetry_pins,
        "pdm.lock": _poetry_pins,
        "pylock.toml": _pylock_pins,
        "requirements.txt": _requirement_pins,
        "*requirements*.txt": _requirement_pins,
        "requirements/*.txt": _requirement_pins,
        "constraints*.txt": _requirement_pins,
    }
    for pattern, read in readers.items():
        for file in (file for folder in dict.fromkeys(folders) for file in sorted(folder.glob(pattern))):
            try:
                for pin in read(file, markers):
                    pins.setdefault(pin.name, pin)
            except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
                raise UsageError(f"cannot read {file.name}, which says what to install: {error!r}") from error
    return pins


def _packages(file: Path, key: str) -> list[dict[str, Any]]:
    return list(tomllib.loads(file.read_text(encoding="utf-8-sig")).get(key, ()))


def _applies(conditions: Iterable[str], markers: Markers) -> bool:
    """A package applies if any of its conditions holds. One that speaks of extras or groups may hold."""

    def holds(condition: str) -> bool:
        try:
            return "extra" in condition or Marker(condition).evaluate(dict(markers))
        except (InvalidMarker, UndefinedEnvironmentName, KeyError):
            return True

    outcomes = [holds(condition) for condition in conditions if condition]
    return not outcomes or any(outcomes)


def _pin(package: Mapping[str, Any], url: str | None, index: str | None, file: Path) -> Pin:
    options: tuple[str, ...] = ()
    if index and "://" not in index:
        options = ("--find-links", str(file.parent / index))
    elif index and index.rstrip("/") != _PUBLIC_INDEX:  # Elsewhere, its name may be a stranger's package.
        options = ("--index-url", index)
    return Pin(canonicalize_name(package["name"]), package.get("version"), url, options)


def _git_url(repository: str, commit: str, subdirectory: str | None) -> str:
    return f"git+{repository}@{commit}" + (f"#subdirectory={subdirectory}" if subdirectory else "")


def _uv_pins(file: Path, markers: Markers) -> Iterator[Pin]:
    for package in _packages(file, "package"):
        source = package.get("source", {})
        url = source.get("url")
        if "git" in source:
            subdirectory = re.search(r"[?&]subdirectory=([^&#]+)", source["git"])
            repository, commit = re.split("[?#]", source["git"])[0], source["git"].rpartition("#")[2]
            url = _git_url(repository, commit, subdirectory[1] if subdirectory else None)
        if source.get("path", "").endswith((".whl", ".tar.gz")):
            url = (file.parent / source["path"]).as_uri()
        if (url or "registry" in source) and _applies(package.get("resolution-markers", ()), markers):
            yield _pin(package, url, source.get("registry"), file)


def _poetry_pins(file: Path, markers: Markers) -> Iterator[Pin]:
    for package in _packages(file, "package"):
        source, conditions = package.get("source", {}), package.get("markers", "")
        kind, address = source.get("type"), source.get("url")
        url = address if kind == "url" else (file.parent / address).as_uri() if kind == "file" else None
        if kind == "git":
            url = _git_url(address, source["resolved_reference"], source.get("subdirectory"))
        conditions = conditions.values() if isinstance(conditions, dict) else [conditions]
        if kind != "directory" and _applies(conditions, markers):
            yield _pin(package, url, address if kind == "legacy" else None, file)


def _pylock_pins(file: Path, markers: Markers) -> Iterator[Pin]:
    for package in _packages(file, "packages"):
        url, vcs = package.get("archive", {}).get("url"), package.get("vcs")
        if vcs:
            url = _git_url(vcs["url"], vcs["commit-id"], vcs.get("subdirectory"))
        is_pinned = (url or "version" in package) and "directory" not in package
        if is_pinned and _applies([package.get("marker", "")], markers):
            yield _pin(package, url, package.get("index"), file)


def listed_requirements(folders: Sequence[Path], *patterns: str) -> Iterator[Requirement]:
    for file in (file for pattern in patterns for folder in folders for file in sorted(folder.glob(pattern))):
        yield from (requirement for requirement, _ in _requirements_in(file))


def _requirement_pins(file: Path, markers: Markers) -> Iterator[Pin]:
    for requirement, options in _requirements_in(file):
        exact = [
            s.version for s in requirement.specifier if s.operator in ("==", "===") and "*" not in s.version
        ]
        if (exact or requirement.url) and _applies([str(requirement.marker or "")], markers):
            yield Pin(canonicalize_name(requirement.name), next(iter(exact), None), requirement.url, options)


def _requirements_in(
    file: Path, including: tuple[Path, ...] = ()
) -> Iterator[tuple[Requirement, tuple[str, ...]]]:
    """Yields each requirement with the options that say where its file's packages are found."""
    import chardet  # PowerShell saves the output of `pip freeze` as UTF-16.

    content = file.read_bytes()
    text = content.decode(chardet.detect(content)["encoding"] or "utf-8", errors="replace")
    lines = [re.sub(r"(^|\s)#.*", "", line).strip() for line in re.sub(r"\\\r?\n", " ", text).splitlines()]
    option_lines = [
        shlex.split(re.sub(r"^(--[\w-]+)=", r"\1 ", line)) for line in lines if line.startswith("-")
    ]
    options = tuple(word for words in option_lines if words[0] in _INDEX_OPTIONS for word in words)
    for requirement in parsed_requirements(re.split(r"\s--", line)[0] for line in lines):
        yield requirement, options
    for flag, *names in option_lines:
        if flag in ("-r", "--requirement", "-c", "--constraint") and names:
            included = (file.parent / names[0]).resolve()
            if included.is_file() and included not in including:
                yield from _requirements_in(included, (*including, included))
