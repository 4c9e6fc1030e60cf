"""Builds a snapshot by its project's own build system or by --build, and installs what --a-with names."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache as memoised
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from benchctl.common import reaper
from benchctl.common.errors import UsageError
from benchctl.common.observer import Observer
from benchctl.sides import cache, git

SOURCE_FOLDERS = ("", "src", "python", "lib")
_INSTALLED = ".benchctl-installed"
_LOG_LINES = 20
# Any other variable might steer a build, as CFLAGS does, and one side must not keep a build made without it.
_SESSION_VARIABLE = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|DISPLAY|WINDOWID|STY|TMPDIR|(.*_)?(SESSION|TOKEN|PID|SOCK)(_ID)?"
    r"|(SSH|TMUX|XDG|GIT|GITHUB|RUNNER|ACTIONS|CI|PYTEST|BENCHCTL|VSCODE|SLURM|JPY|I?TERM|DBUS)(_.*)?"
)
_COMPILING = re.compile(
    rb"extension|ext.modules|cython|mypyc|maturin|meson|scikit.build|cffi_modules", re.IGNORECASE
)
_COMPILERS = ("cc", "c++", "nvcc", "rustc")


class BuildFailed(UsageError):
    pass


@dataclass(frozen=True)
class Builder:
    """For one side."""

    name: str
    python: str
    version: str
    variables: Mapping[str, str]
    observer: Observer

    def build(
        self, copy: Path, command: str | None, folders: Sequence[Path], left_out: Sequence[Path]
    ) -> None:
        """Run `command` in the folder, or install the project in each. `left_out` play no part in that."""
        places = [folder.relative_to(copy) for folder in folders]

        def make(built: Path) -> None:
            self.observer.say(f"building {self.name}: {command or 'pip install'}")
            shutil.copytree(copy, built, symlinks=True)
            for place in places:
                if command:
                    self._run(command, built / place, "--build")
                else:
                    self._install_project(built / place)

        key = (_digest(copy, left_out), git.version_of(copy), command, places, self._key(command or ""))
        with cache.cached(key, make) as built:
            shutil.rmtree(copy)
            shutil.copytree(built, copy, symlinks=True)

    def install(self, requirements: Sequence[str], folder: Path) -> None:
        """With those of their dependencies that the interpreter lacks, or has in a wrong version."""

        def make(target: Path) -> None:
            self.observer.say(f"installing for {self.name}: {' '.join(requirements)}")
            target.mkdir(parents=True)
            report, what = target.with_name("report.json"), f"installing {' '.join(requirements)}"
            self._run(self._pip("--dry-run", "--report", str(report), "--", *requirements), Path.cwd(), what)
            if urls := [_url(found["download_info"]) for found in json.loads(report.read_bytes())["install"]]:
                self._run(self._pip("--no-deps", "--target", str(target), *urls), Path.cwd(), what)

        local = [_digest(Path(text), ()) for text in requirements if os.path.exists(text)]
        with cache.cached((requirements, local, self._key("")), make) as installed:
            shutil.copytree(installed, folder, symlinks=True, copy_function=_link_or_copy)

    def _install_project(self, project: Path) -> None:
        """With the build tools that are at hand if they will do, which is quicker and works offline."""
        install = self._pip("--no-deps", "--target", _INSTALLED, ".")
        checks = ["--check-build-dependencies"] if (project / "pyproject.toml").exists() else []
        try:
            self._run(
                [*install, "--no-build-isolation", *checks], project, "the build with the tools at hand"
            )
        except BuildFailed as first:
            try:
                self._run(install, project, "the build with new tools")
            except BuildFailed as second:  # Offline, only the first shows a fault in the code.
                raise BuildFailed(f"{first}\n{second}") from None
        for built in list((project / _INSTALLED).iterdir()):
            homes = [
                project / folder for folder in SOURCE_FOLDERS if _is_source(project / folder / built.name)
            ]
            if homes and built.is_dir() and built.name != "bin":
                # Scripts and pytest put folders of their own first, so every way to it must find it built.
                shutil.copytree(
                    built, homes[0] / built.name, dirs_exist_ok=True, ignore=lambda *_: ["__pycache__"]
                )
                shutil.rmtree(built)

    def _pip(self, *arguments: str) -> list[str]:
        """benchctl's own, since the side's interpreter may have none."""
        other = [] if self.python == sys.executable else ["--python", self.python]
        options = ["--disable-pip-version-check", "--no-input", "--retries", "1", "--no-compile"]
        return [sys.executable, "-P", "-m", "pip", *other, "install", *options, *arguments]

    def _key(self, command: str) -> object:
        """What a build may use besides its sources, down to a script that lies elsewhere."""
        inherited = {
            name: value for name, value in os.environ.items() if not _SESSION_VARIABLE.fullmatch(name)
        }
        programs = [*map(shutil.which, _COMPILERS), *filter(os.path.isabs, command.split())]
        stamps = [(path, os.stat(path).st_mtime) for path in programs if path and os.path.isfile(path)]
        variables = sorted({**inherited, **self.variables}.items())
        return self.python, self.version, variables, _packages_of(self.python), stamps

    def _environment(self) -> dict[str, str]:
        """`python` and `pip` in a command are those of the side's own interpreter."""
        found = {**git.without_git_variables(), **self.variables}
        return {**found, "PATH": os.pathsep.join([str(Path(self.python).parent), found.get("PATH", "")])}

    def _run(self, command: str | list[str], folder: Path, what: str) -> None:
        with reaper.guarding() as mark, TemporaryFile() as log:
            variables = {**self._environment(), reaper.MARK_VARIABLE: mark}
            try:
                code = subprocess.call(
                    command,
                    shell=isinstance(command, str),
                    cwd=folder,
                    env=variables,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
            except KeyboardInterrupt:
                reaper.kill_marked(mark)  # Before its folder is removed from under it.
                raise
            log.seek(0)
            lines = [f"  {line}" for line in log.read().decode(errors="replace").splitlines() if line.strip()]
        if code:
            raise BuildFailed(
                "\n".join([f"{what} failed for {self.name} with exit code {code}", *lines[-_LOG_LINES:]])
            )


@memoised
def _packages_of(python: str) -> str:
    code = "from importlib.metadata import *; print(sorted(f'{d.name} {d.version}' for d in distributions()))"
    return subprocess.run([python, "-P", "-c", code], capture_output=True, text=True).stdout


def _url(download: Mapping[str, Any]) -> str:
    """As pip takes it, from what it reported."""
    url, vcs, inner = download["url"], download.get("vcs_info"), download.get("subdirectory")
    return (f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else str(url)) + (
        f"#subdirectory={inner}" if inner else ""
    )


def compiles(project: Path) -> bool:
    files = filter(Path.is_file, (project / "setup.py", project / "pyproject.toml"))
    # A backend in the project's own tree is there to do something special.
    return any(_COMPILING.search(text) or b"backend-path" in text for text in map(_build_settings, files))


def _build_settings(file: Path) -> bytes:
    """Of a pyproject.toml, without the project's description and the settings of linters."""
    text = file.read_bytes()
    tables = re.findall(
        rb"^\[+(?:build-system|tool\.(?:setuptools|hatch\.build))(?s:.*?)(?=^\[|\Z)", text, re.MULTILINE
    )
    return b"".join(tables) if file.suffix == ".toml" else text


def has_extensions(copy: Path) -> bool:
    return any(file.suffix in (".so", ".pyd") for file in copy.rglob("*.*"))


def projects_in(copy: Path, folder: Path) -> list[Path]:
    """The nearest at or above `folder`; failing that, those not far below it."""
    above = (path for path in (folder, *folder.parents) if path.is_relative_to(copy))
    if nearest := next(filter(_is_project, above), None):
        return [nearest]
    below = (path for pattern in ("*/", "*/*/") for path in sorted(folder.glob(pattern)))
    return [
        path
        for path in below
        if _is_project(path) and not re.search("test|example|doc", str(path.relative_to(folder)))
    ]


def _is_project(folder: Path) -> bool:
    """A pyproject.toml may hold nothing but the settings of tools."""
    try:
        tables = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        tables = {}
    return bool(tables.keys() & {"build-system", "project"}) or (folder / "setup.py").is_file()


def import_folders(project: Path) -> list[Path]:
    """Where its packages lie, and last what a build has installed besides."""
    sources = [
        project / name
        for name in SOURCE_FOLDERS
        if any((project / name).glob("*/__init__.py")) or name == "src"
    ]
    installed = project / _INSTALLED
    return [folder for folder in (*sources[::-1], installed) if folder.is_dir()]


def _is_source(path: Path) -> bool:
    return path.is_dir() and any(path.rglob("*.py"))


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _digest(path: Path, left_out: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for file in [path] if path.is_file() else sorted(path.rglob("*")):
        if ".git" not in file.relative_to(path).parts and not file.is_dir() and file not in left_out:
            content = os.fsencode(file.readlink()) if file.is_symlink() else file.read_bytes()
            digest.update(
                repr((str(file.relative_to(path)), os.access(file, os.X_OK), len(content))).encode() + content
            )
    return digest.hexdigest()
