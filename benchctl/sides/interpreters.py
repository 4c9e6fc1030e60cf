"""Finds the project's Python, and asks an interpreter about itself."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchctl.common.errors import UsageError
from benchctl.spec.project_config import folders_up_to_root

_OLDEST_PYTHON = (3, 11)
_QUESTIONS = """
import json, platform, site, sys, sysconfig
site_folders = [path for path in sys.path if path in (*site.getsitepackages(), site.getusersitepackages())]
print(json.dumps([platform.python_implementation(), platform.python_version(), sys.prefix,
                  sysconfig.get_path("scripts"), site_folders, sys.path]))
"""


@dataclass(frozen=True)
class Interpreter:
    path: str
    """Links stay unresolved, because the python of a virtual environment is one."""
    implementation: str
    version: str
    prefix: Path
    scripts: Path
    site_folders: tuple[Path, ...]
    import_folders: tuple[Path, ...]

    @property
    def is_made_by_uv(self) -> bool:
        config = self.prefix / "pyvenv.cfg"
        return config.is_file() and b"\nuv =" in b"\n" + config.read_bytes()

    @property
    def is_own(self) -> bool:
        return self.prefix == Path(sys.prefix)

    def __str__(self) -> str:
        return f"Python {self.version} at {shown_path(self.path)}"


def shown_path(path: str) -> str:
    return os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else path


def find_project_python() -> str | None:
    """Returns the Python of the environment that the user works in, or None to use benchctl's own."""
    active = [Path(name) for name in [os.environ.get("VIRTUAL_ENV")] if name]
    conda = os.environ.get("CONDA_PREFIX")
    if (
        conda
        and not os.path.isdir(os.path.join(conda, "condabin"))
        and os.environ.get("CONDA_DEFAULT_ENV") != "base"
    ):
        active.append(Path(conda))
    beside_project = [folder / ".venv" for folder in folders_up_to_root()]
    # A virtual environment can also be made active by putting it on PATH, as CI jobs often do.
    on_path = Path(shutil.which("python") or os.devnull).parent.parent
    for folder in (
        *active,
        *beside_project,
        *([on_path] if (on_path / "pyvenv.cfg").exists() else []),
    ):
        if python := _python_in(folder):
            return None if os.path.samefile(folder, sys.prefix) else python
    return None


def interpreter_at(given: str) -> Interpreter:
    """`given` is a program, or the folder of an environment."""
    path = os.path.expanduser(given)
    if not (python := _python_in(Path(path)) if os.path.isdir(path) else shutil.which(path)):
        raise UsageError(f"there is no interpreter at {given}")
    try:
        interpreter = _asked(os.path.abspath(python), _state_of(python))
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        raise UsageError(f"{given} does not run as a Python interpreter") from None
    if tuple(map(int, interpreter.version.split(".")[:2])) < _OLDEST_PYTHON:
        raise UsageError(
            f"{shown_path(python)} is Python {interpreter.version}, and workers need 3.11 or later; "
            "name another with --python"
        )
    return interpreter


def _python_in(environment: Path) -> str | None:
    places = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
    return next((str((environment / p).absolute()) for p in places if (environment / p).is_file()), None)


def _state_of(python: str) -> object:
    """A program that uses the library may install something between two calls, which changes the answers."""
    prefix = Path(python).absolute().parent.parent
    folders = (*prefix.glob("lib/*/site-packages"), *prefix.glob("Lib/site-packages"))
    return os.environ.get("PYTHONPATH"), tuple(folder.stat().st_mtime_ns for folder in folders)


@cache
def _asked(python: str, _state: object) -> Interpreter:
    # The first statement keeps the working directory from hiding the standard library.
    command = [python, "-c", f"import sys; sys.path[:] = filter(None, sys.path){_QUESTIONS}"]
    printed = subprocess.run(command, capture_output=True, timeout=60, stdin=subprocess.DEVNULL).stdout
    implementation, version, prefix, scripts, site_folders, path = json.loads(printed.splitlines()[-1])
    folders = (tuple(map(Path, dict.fromkeys(names))) for names in (site_folders, path))
    return Interpreter(python, implementation, version, Path(prefix), Path(scripts), *folders)
