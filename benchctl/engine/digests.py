"""Digests of the files that make up a workload, by which a resumed run knows that it is still the same.

They are the workload's own package, whatever it imports other than installed libraries, and the
kernels that lie beside those.
"""

import hashlib
import os
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.machinery import all_suffixes
from pathlib import Path

import benchctl
from benchctl.sides.side import Side
from benchctl.spec.plugins import package_folder
from benchctl.spec.targets import CallableTarget

_KERNEL_SUFFIXES = (".cu", ".cuh", ".ptx", ".wgsl", ".metal", ".cl")
_INSTALLED = {"site-packages", "dist-packages"}
_NOT_THE_USERS = [
    Path(folder).resolve()
    for folder in (sysconfig.get_path("stdlib"), f"{sys.base_prefix}/DLLs", *benchctl.__path__)
]
_IMPORT = re.compile(r"(?:^|[:;])[ \t]*(?:from +(\.*)([\w.]*) +)?import +(\([^)]*|[^\n;#]+)", re.MULTILINE)


def digests(side: Side, module_files: Mapping[str, str]) -> dict[str, str]:
    """`module_files` holds what a worker had imported once it had loaded the side's target."""
    module = side.target.place if isinstance(side.target, CallableTarget) else ""
    import_paths = side.search_paths
    own_file = Path(module_files.get(module, ""))
    own_package = own_file.parent if "." in module or own_file.stem == "__init__" else own_file
    locate = cache(partial(_locate, import_paths=import_paths))

    def is_source(file: Path) -> bool:
        if module in module_files and file.is_relative_to(own_package):
            return True
        return _INSTALLED.isdisjoint(file.parts) and not any(map(file.is_relative_to, _NOT_THE_USERS))

    files = {Path(file) for name, file in module_files.items() if name != "sitecustomize"}
    sources = {file for file in files if is_source(file) and file.is_file()}
    unread = list(sources)
    while unread:  # An import inside a function has not happened yet, and shows only in the text.
        for file in filter(None, map(locate, _import_candidates(unread.pop()))):
            if file not in sources and is_source(file):
                sources.add(file)
                unread.append(file)
    for folder in {file.parent for file in sources}:
        sources.update(file for file in folder.glob("*") if file.suffix in _KERNEL_SUFFIXES)
    # An editable install may give a package another name than its folder's.
    packages = {Path(file).parent: name for name, file in module_files.items() if _is_top(name, file)}
    named = {_name(file, packages, import_paths): _digest(file) for file in sources}
    return {name: digest for name, digest in sorted(named.items()) if digest}


def code_of(side: Side, module_files: Mapping[str, str]) -> dict[str, str]:
    """Returns what stands for the code of one of several sides. Its names may differ between snapshots.

    Two builds of a revision need not be alike to the byte, so its checkout stands for what they compile.
    """
    sources = digests(side, module_files)
    if side.checkout:
        sources = {"the checkout": side.checkout} | {
            name: d for name, d in sources.items() if name.endswith(".py")
        }
    return sources | {
        f"the variable {name}": _hint_of(name, value) for name, value in side.spec.variables.items()
    }


def _hint_of(name: str, secret: str) -> str:
    """Returns a hash that is long enough to show a changed value, and too short to give the value away."""
    return hashlib.pbkdf2_hmac("sha256", os.fsencode(secret), os.fsencode(name), 20_000).hex()[:4]


def changes(stored: Mapping[str, str], import_paths: Sequence[str]) -> list[str]:
    now = {name: (file := _locate(name, import_paths)) and _digest(file) for name in stored}
    return [
        f"{name} {'has changed' if now[name] else 'is missing'}" for name in now if now[name] != stored[name]
    ]


class EditWatch:
    """Tells which of the files have been edited since their digests were taken."""

    def __init__(self, stored: Mapping[str, str], import_paths: Sequence[str]) -> None:
        files = {name: file for name in stored if (file := _locate(name, import_paths))}
        self._watched = {name: (file, _stamp(file), stored[name]) for name, file in files.items()}

    def new_changes(self) -> list[str]:
        changed = [
            name
            for name, (file, stamp, digest) in self._watched.items()
            if _stamp(file) != stamp and _digest(file) != digest
        ]
        self._watched = {name: state for name, state in self._watched.items() if name not in changed}
        return changed


def _stamp(file: Path) -> object:
    with suppress(OSError):
        return (status := file.stat()).st_mtime_ns, status.st_size
    return None


def _is_top(module: str, file: str) -> bool:
    return "." not in module and file.endswith("__init__.py")


def _digest(file: Path) -> str | None:
    try:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()[:16]
    except OSError:
        return None


def _locate(name: str, import_paths: Sequence[str]) -> Path | None:
    """Returns the file that an import would find first."""
    for root in ("",) if os.path.isabs(name) else (*import_paths, *sys.path):
        if os.path.isfile(file := os.path.join(root, name)):
            return Path(file).resolve()
    top, _, rest = name.partition("/")
    with suppress(ImportError, ValueError):
        if top.isidentifier() and (folder := package_folder(top)) and os.path.isfile(folder / rest):
            return (folder / rest).resolve()
    return None


def _name(file: Path, packages: Mapping[Path, str], import_paths: Sequence[str]) -> str:
    """Returns a name that still finds the file after the project has moved, if there is one."""
    names = [packages[folder] / file.relative_to(folder) for folder in file.parents if folder in packages]
    names += (Path(*file.parts[-length:]) for length in range(1, len(file.parts)))
    with suppress(ValueError):  # On Windows, a file on another drive has no relative path.
        names.append(Path(os.path.relpath(file)))
    return next((n for n in names if _locate(n.as_posix(), import_paths) == file), file).as_posix()


def _import_candidates(file: Path) -> Iterator[str]:
    """Yields every file that one of the import statements could mean."""
    try:
        text = file.read_text(encoding="utf-8", errors="replace") if file.suffix == ".py" else ""
    except OSError:
        return
    for dots, package, names in _IMPORT.findall(text):
        for name in re.findall(r"(?:^|[,(\n])\s*([\w.]+)", names):
            parts = [part for part in f"{package}.{name}".split(".") if part]
            if not parts or (not dots and parts[0] in sys.stdlib_module_names):
                continue
            roots = file.parents[len(dots) - 1 : len(dots)] if dots else (Path(), file.parent)
            for stem in (root.joinpath(*parts[: end + 1]) for root in roots for end in range(len(parts))):
                yield from (stem.as_posix() + suffix for suffix in ("/__init__.py", *all_suffixes()))
