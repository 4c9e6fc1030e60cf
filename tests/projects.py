"""Real projects, wheels and environments, for the tests of sides. Nothing here needs the network."""

import json
import os
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

from support import BRIEF, git

ONCE = (*BRIEF, "repeats=1")
UV = str(Path(sys.executable).with_name("uv"))
BACKENDS = {
    "setuptools": "setuptools.build_meta",
    "hatchling": "hatchling.build",
    "meson-python": "mesonpy",
}


def pyproject(name="pkg", backend="setuptools", dependencies=(), more=""):
    return (
        f'[build-system]\nrequires = ["{backend}"]\nbuild-backend = "{BACKENDS[backend]}"\n'
        f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {json.dumps(list(dependencies))}\n{more}'
    )


def commit_all(project, files):
    """A file whose text is None is deleted."""
    if not (project.path / ".git").exists():
        project.write(".gitignore", ".venv\nresults\n__pycache__\nbuild\n*.egg-info\n")
        git(project.path, "init", "-q", "-b", "main")
    for name, text in files.items():
        (project.path / name).unlink() if text is None else project.write(name, text)
    git(project.path, "add", "-A")
    git(project.path, "commit", "-qm", "a change")


def wheel(folder, name, version, text, requires=()):
    folder.mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {
        f"{name}.py": text,
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {other}\n" for other in requires),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with zipfile.ZipFile(path := folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for file, content in files.items():
            archive.writestr(file, content)
        archive.writestr(f"{info}/RECORD", "".join(f"{file},,\n" for file in (*files, f"{info}/RECORD")))
    return path


class Environment:
    """With `has_tools`, it borrows the test suite's build tools and pytest, as installed distributions."""

    def __init__(self, folder, tool="pip", has_tools=True):
        self.folder, self.tool, self.python = folder, tool, folder / "bin/python"
        making = [UV, "venv", "-q", "--python", sys.executable, folder]
        subprocess.run(
            making if tool == "uv" else [sys.executable, "-m", "venv", "--without-pip", folder], check=True
        )
        self.site_packages = next(folder.glob("lib/*/site-packages"))
        if has_tools:
            (self.site_packages / "tools.pth").write_text(sysconfig.get_path("purelib") + "\n")

    def install(self, *arguments):
        pip = [sys.executable, "-m", "pip", "--python", self.python, "install", "--ignore-installed"]
        command = [UV, "pip", "install", "--python", self.python] if self.tool == "uv" else pip
        subprocess.run([*command, "-q", "--no-deps", "--no-build-isolation", *arguments], check=True)
        return self

    def contents(self):
        paths = (path for path in self.folder.rglob("*") if "__pycache__" not in path.parts)
        return {p: os.readlink(p) if p.is_symlink() else p.is_file() and p.read_bytes() for p in paths}


def returned(project, *arguments, code=0):
    """Runs `ab`, and returns its JSON with what each benchmark returned on each side, if that differs."""
    document = project.json("ab", *arguments, *ONCE, code=code)
    for case in document["cases"]:
        assert case["verdict"] != "failed", case["reason"]
    by_name = {
        case["params"]["benchmark"].rpartition(":")[2]: case["outputs_reason"] or case["outputs"]
        for case in document["cases"]
    }
    return by_name, document


def message_of(document, kind):
    return "\n".join(notice["message"] for notice in document["notices"] if notice["kind"] == kind)
