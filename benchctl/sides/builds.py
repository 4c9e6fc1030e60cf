"""Builds a side's snapshot into an environment of its own, or takes that build from the cache."""

import filecmp
import hashlib
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from benchctl.sides import cache, git
from benchctl.sides.checkouts import Snapshot
from benchctl.sides.environments import VirtualEnvironment, copy_files, create_environment
from benchctl.sides.installed import Distribution, distributions_in
from benchctl.sides.installer import Installer
from benchctl.sides.projects import Project

# Compilers and build tools read these, so no file of the repository need mention them.
_TOOLCHAIN_VARIABLE = re.compile(
    r"CC|CXX|FC|AR|LD(SHARED)?|CPATH|\w*FLAGS|\w*(INCLUDE|LIBRARY|PKG_CONFIG)_PATH|SOURCE_DATE_EPOCH|PYTHONPATH"
    r"|(CMAKE|MESON|SKBUILD|CARGO|RUST|MATURIN|PYO3|GO|CGO|CUDA|NVCC|TORCH|NPY|MACOSX|SETUPTOOLS|HATCH|PDM"
    r"|POETRY|CYTHON|MYPYC|PIP|UV)\w*"
)
# These differ from one shell or CI job to the next, and many repositories mention them for other reasons.
_SESSION_VARIABLE = re.compile(
    r"_|(OLD)?PWD|PATH|SHLVL|COLUMNS|LINES|DISPLAY|WINDOWID|STY|TMPDIR|VIRTUAL_ENV\w*|UV|UV_RUN_\w+"
    r"|(.*_)?(SESSION|TOKEN|PID|SOCK)(_ID)?"
    r"|(SSH|TMUX|XDG|GIT|GITHUB|RUNNER|ACTIONS|CI|PYTEST|BENCHCTL|VSCODE|SLURM|JPY|I?TERM|DBUS)(_.*)?"
)
_COMPILERS = ("cc", "c++", "nvcc", "rustc", "go")
_SUMMARY = "build.json"


def build(
    snapshot: Snapshot,
    command: str | None,
    projects: Sequence[Project],
    installer: Installer,
    layer: VirtualEnvironment,
    harness: Collection[Path],
) -> list[Path]:
    """Runs `command`, or else installs the projects. Returns the folders that then hold their packages.

    Editing a module of the `harness` makes no new build, unless there is a `command`, which might run it.
    """

    def make(entry: Path) -> None:
        source = entry / snapshot.source.name
        with installer.working(f"building {installer.side_name}" + (f": {command}" if command else "")):
            shutil.copytree(snapshot.source, source, symlinks=True)
            before = _stamps(source)
            environment = create_environment(
                entry / snapshot.environment.folder.name, installer.project.interpreter
            )
            environment.lay_on(layer)
            environment.add_scripts(installer.project.interpreter.scripts, installer.project.interpreter)
            code_folders = []
            if command:
                installer.run_build(command, source / snapshot.working_place, environment)
            else:
                code_folders = _install(projects, source, snapshot.files, environment, installer)
        made = [str(file) for file, stamp in _stamps(source).items() if before.get(file) != stamp]
        summary = {"made": made, "code_folders": [str(folder.relative_to(source)) for folder in code_folders]}
        (entry / _SUMMARY).write_text(json.dumps(summary))

    key = (
        snapshot.digest({file for file in harness if file.suffix == ".py" and not command}),
        git.version_of(snapshot.source),
        (command, snapshot.working_place) if command else [project.place for project in projects],
        installer.project.fingerprint,
        _outside_influences(snapshot, command or "", installer),
    )
    with cache.cached(key, make) as entry:
        summary = json.loads((entry / _SUMMARY).read_text())
        copy_files(map(Path, summary["made"]), entry / snapshot.source.name, snapshot.source)
        shutil.copytree(entry / snapshot.environment.folder.name, snapshot.environment.folder, symlinks=True)
        snapshot.environment.relocate(entry, snapshot.folder)
    return [snapshot.source / folder for folder in summary["code_folders"]]


def _install(
    projects: Sequence[Project],
    source: Path,
    files: Sequence[Path],
    environment: VirtualEnvironment,
    installer: Installer,
) -> list[Path]:
    for project in projects:
        installer.install_project(
            source / project.place, environment, project.has_build_tools_in(installer.project)
        )
    code_folders, packages = [], []
    for distribution in distributions_in([environment.site_packages]).values():
        for package, folder in _move_to_sources(distribution, source, files).items():
            code_folders.append(folder)
            packages.append(folder / package)
    # These caches go by a hash of their source, so they hold in every later snapshot.
    compiling = [
        environment.python,
        "-I",
        "-m",
        "compileall",
        "-qq",
        "-j0",
        "--invalidation-mode=checked-hash",
    ]
    subprocess.run([*compiling, environment.site_packages, *packages], capture_output=True)
    return list(dict.fromkeys(code_folders))


def _move_to_sources(distribution: Distribution, source: Path, files: Sequence[Path]) -> dict[str, Path]:
    """Merges what was installed into the sources that it was made from, and returns each package's folder.

    pytest, asv and scripts all put folders of the checkout on the import path. With a single copy of the
    code, each of those ways leads to the built one.
    """
    site = distribution.record_folder.parent
    installed = [
        file.relative_to(site)
        for file in distribution.files()
        if file.is_relative_to(site)
        and file.is_file()
        and not file.is_relative_to(distribution.record_folder)
    ]
    by_name: dict[str, list[Path]] = {}
    for file in files:
        by_name.setdefault(file.name, []).append(file)
    votes: dict[str, Counter[Path]] = {}
    for file in (file for file in installed if file.suffix == ".py"):
        for original in by_name.get(file.name, ()):
            is_at_same_place = original.parts[-len(file.parts) :] == file.parts
            if is_at_same_place and filecmp.cmp(source / original, site / file, shallow=False):
                votes.setdefault(file.parts[0], Counter())[
                    source / original.parents[len(file.parts) - 1]
                ] += 1
    folders = {top: max(counts, key=lambda f: (counts[f], -len(f.parts))) for top, counts in votes.items()}
    if not folders:
        return {}
    for file in (file for file in installed if file.suffix != ".pth"):
        # A library that an extension finds by a relative path has to move along with it.
        target = folders.get(file.parts[0], next(iter(folders.values()))) / file
        if not (target.is_file() and filecmp.cmp(site / file, target, shallow=False)):
            target.parent.mkdir(parents=True, exist_ok=True)
            os.replace(site / file, target)
        (site / file).unlink(missing_ok=True)
        for parent in file.parents[:-1]:
            if not any((site / parent).iterdir()):
                (site / parent).rmdir()
    return folders


def _stamps(source: Path) -> dict[Path, tuple[int, int]]:
    stamps = {}
    for parent, folders, names in os.walk(source):
        folders[:] = [name for name in folders if name != ".git"]
        for name in (*names, *(name for name in folders if os.path.islink(os.path.join(parent, name)))):
            status = os.lstat(path := os.path.join(parent, name))
            stamps[Path(path).relative_to(source)] = status.st_size, status.st_mtime_ns
    return stamps


def _outside_influences(snapshot: Snapshot, command: str, installer: Installer) -> object:
    """Returns what may steer a build besides its sources: variables, compilers and outside scripts."""
    scripts = [
        Path(word).read_bytes() for word in command.split() if os.path.isabs(word) and os.path.isfile(word)
    ]
    names = {name for name in os.environ if not _SESSION_VARIABLE.fullmatch(name)}
    mentioned = git.words_in(snapshot.source, names) | {
        name for name in names if name in command or any(os.fsencode(name) in script for script in scripts)
    }
    variables = {
        name: os.environ[name] for name in names if name in mentioned or _TOOLCHAIN_VARIABLE.fullmatch(name)
    }
    compilers = [(path, os.stat(path).st_mtime) for path in map(shutil.which, _COMPILERS) if path]
    digests = [hashlib.sha256(script).hexdigest() for script in scripts]
    return sorted({**variables, **installer.variables}.items()), compilers, digests
