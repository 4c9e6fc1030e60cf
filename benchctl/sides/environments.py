"""The virtual environments of sides.

A side's environment holds what is its own. Below it lies a layer: another environment, which has a link
to everything in the project's but for the distributions that the side replaces. Those cannot be imported
there by any means, since neither their files nor their .pth files and import hooks are in the layer.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchctl.common.errors import UsageError
from benchctl.sides.installed import path_lines
from benchctl.sides.interpreters import Interpreter
from benchctl.sides.project_environment import ProjectEnvironment

_LAYERING_FILE = "_benchctl.pth"


@dataclass(frozen=True)
class VirtualEnvironment:
    folder: Path

    @property
    def scripts(self) -> Path:
        return self.folder / ("Scripts" if sys.platform == "win32" else "bin")

    @property
    def python(self) -> str:
        return str(self.scripts / ("python.exe" if sys.platform == "win32" else "python"))

    @cached_property
    def site_packages(self) -> Path:
        return next(
            path for pattern in ("lib/*/", "Lib/") for path in self.folder.glob(f"{pattern}site-packages")
        )

    def variables(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Returns what activating the environment would set, so that `python` and `pip` are its own."""
        path = os.pathsep.join([str(self.scripts), inherited.get("PATH", "")])
        return {"PATH": path, "VIRTUAL_ENV": str(self.folder)}

    def lay_on(self, layer: "VirtualEnvironment", code_folders: Sequence[Path] = ()) -> None:
        lines = [*map(str, code_folders), f"import site; site.addsitedir({str(layer.site_packages)!a})"]
        (self.site_packages / _LAYERING_FILE).write_bytes(os.fsencode("\n".join(lines) + "\n"))

    def add_scripts(self, folder: Path, interpreter: Interpreter, may_link: bool = True) -> None:
        """A script of `interpreter` would run outside this environment, so its copy names this one's."""
        old = os.fsencode(Path(interpreter.path).with_name("python"))
        for script in folder.iterdir() if folder.is_dir() else ():
            copy = self.scripts / script.name
            if os.path.lexists(copy) or not (script.is_file() and os.access(script, os.R_OK)):
                continue
            with script.open("rb") as stream:
                is_python = (start := stream.read(len(old) + 32)).startswith(b"#!") and old in start
            if is_python:
                copy.write_bytes(_with_interpreter(script.read_bytes(), self.python))
                copy.chmod(0o755)
            elif may_link:
                _link(script, copy)
            else:
                shutil.copy2(script, copy)

    def relocate(self, old_root: Path, new_root: Path) -> None:
        """Mends the paths that an installer wrote into scripts and editable installs, after a copy."""
        old, new = os.fsencode(old_root), os.fsencode(new_root)
        hooks = (*self.site_packages.glob("*.pth"), *self.site_packages.glob("*editable*.py"))
        for file in (*self.scripts.iterdir(), *hooks):
            content = file.read_bytes() if file.is_file() and not file.is_symlink() else b""
            if old in content and b"\0" not in content:
                file.write_bytes(content.replace(old, new))


def create_environment(folder: Path, interpreter: Interpreter) -> VirtualEnvironment:
    done = subprocess.run(
        [interpreter.path, "-I", "-m", "venv", "--without-pip", folder], capture_output=True
    )
    if done.returncode:
        printed = os.fsdecode(done.stdout + done.stderr).strip()
        raise UsageError(f"{interpreter} cannot make a virtual environment in {folder.parent}: {printed}")
    return VirtualEnvironment(folder)


class Layers:
    """Sides that replace the same distributions share a layer, and so can share their fork servers."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._made: dict[object, VirtualEnvironment] = {}

    def without(self, names: Collection[str], project: ProjectEnvironment) -> VirtualEnvironment:
        hidden = frozenset(project.distributions.keys() & names)
        key = (project.interpreter.path, hidden)
        if key not in self._made:
            layer = create_environment(self._scratch / f"layer{len(self._made)}", project.interpreter)
            files = {file for name in hidden for file in project.distributions[name].files()}
            for folder in project.interpreter.site_folders:
                _link_folder(folder, layer.site_packages, files, {p for f in files for p in f.parents})
            for file in layer.site_packages.glob("*.pth"):
                _drop_repository_paths(file, project)
            self._made[key] = layer
        return self._made[key]


def _link_folder(source: Path, target: Path, hidden: Collection[Path], shared: Collection[Path]) -> None:
    """A folder that holds hidden files is linked entry by entry, since other distributions may share it."""
    for entry in source.iterdir():
        link = target / entry.name
        if entry in hidden or entry.name == "__pycache__":
            continue
        is_namespace = entry.is_dir() and link.is_dir() and not (link / "__init__.py").exists()
        is_linked = os.path.lexists(link) and link.resolve() != link
        if is_namespace and is_linked and entry.name.isidentifier():
            # Two site folders share this package, and nothing may be written through the link to the first.
            earlier = link.resolve()
            link.unlink()
            for part in (earlier, entry):
                _link_folder(part, link, hidden, shared)
        elif not is_linked and entry.is_dir() and (entry in shared or is_namespace):
            _link_folder(entry, link, hidden, shared)
        elif not os.path.lexists(link):
            # A folder is made only for something to go into it, as an empty one is a namespace package.
            target.mkdir(parents=True, exist_ok=True)
            _link(entry, link)


def _drop_repository_paths(pth_file: Path, project: ProjectEnvironment) -> None:
    original = pth_file.resolve()
    kept = [
        str(folder or line)
        for line, folder in path_lines(original).items()
        if not (folder and project.is_repository_code(folder))
    ]
    pth_file.unlink()
    pth_file.write_bytes(os.fsencode("".join(f"{line}\n" for line in kept)))


def _with_interpreter(script: bytes, python: str) -> bytes:
    """An installer's launcher for a path with spaces stays in the script as a harmless string."""
    shebang = b"#!/usr/bin/env python" if " " in python else b"#!" + os.fsencode(python)
    return shebang + b"\n" + script.partition(b"\n")[2]


def _link(source: Path, link: Path) -> None:
    if sys.platform != "win32":
        link.symlink_to(source)
    elif source.is_dir():  # A symbolic link needs a privilege on Windows, and a junction does not.
        import _winapi

        _winapi.CreateJunction(str(source), str(link))
    else:
        shutil.copy(source, link)


def copy_files(files: Iterable[Path], source: Path, target: Path) -> None:
    """`files` are relative to both folders. Whatever is in the way is replaced, and never written through."""
    for file in files:
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        (target / file).unlink(missing_ok=True)
        shutil.copy2(source / file, target / file, follow_symlinks=False)
