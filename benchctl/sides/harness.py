"""The harness: the working tree's files that drive the code under test, and that every side gets."""

import ast
import configparser
import glob
import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from benchctl.common.errors import UsageError
from benchctl.sides.checkouts import Snapshot, content_digest
from benchctl.sides.environments import copy_files
from benchctl.sides.projects import Project
from benchctl.sides.syntax import parsed_module

# No tool knows whether a module beside a benchmark is its helper or the code under test. In a folder with
# one of these names it is a helper, and anywhere else it stays the revision's own, which hides no change.
_SET_APART = re.compile(
    r"(asv_|micro|py)?(bench(es|marks?|marking)?|perf(ormance)?|tests?)(_suite)?", re.IGNORECASE
)
_NAMED_AS_HARNESS = re.compile("bench|perf|test", re.IGNORECASE)
_NO_LIBRARY = re.compile(r"(^|/)_?(bench|perf|test|conftest|doc|example|script|tool|asv)", re.IGNORECASE)
_CONFTEST = "conftest.py"


@dataclass(frozen=True)
class Listing:
    """A worker has said this of a target. It has only the repository's files, by relative paths."""

    files: dict[str, list[str]] = field(default_factory=dict)
    """Each benchmark has the files that drive it, and its own file is first."""
    failures: dict[str, str] = field(default_factory=dict)
    error: str | None = None
    """With an error, the target could not be loaded at all."""

    @property
    def benchmarks(self) -> dict[str, list[str]]:
        return {name: files for name, files in self.files.items() if name not in self.failures}


@dataclass(frozen=True)
class Harness:
    files: frozenset[Path] = frozenset()
    folders: frozenset[Path] = frozenset()
    """A side has nothing in these but what the working tree has, and what its build has made."""
    where_missing: frozenset[Path] = frozenset()
    """These hold benchmarks and may be code under test too, so they go only where a revision has none."""
    uses_pytest: bool = False

    def changes_in(self, snapshot: Snapshot, tree: Path) -> tuple[set[Path], set[Path]]:
        """Returns the files that the snapshot has to get, and those that it has to lose."""
        source, own = snapshot.source, set(snapshot.files)
        given = self.files | (self.where_missing - own)
        conftests = {parent / _CONFTEST for file in self.files for parent in file.parents}
        stale = {
            file
            for file in own - given
            if not self.folders.isdisjoint(file.parents) or (file in conftests and not (tree / file).exists())
        }
        changed = {f for f in given if f not in own or content_digest(source / f) != content_digest(tree / f)}
        return changed | self._changed_pytest_settings(source, tree), stale

    def _changed_pytest_settings(self, source: Path, tree: Path) -> set[Path]:
        """These files also say how to build, so they are replaced only afterwards, and if need be."""
        folders = {parent for file in self.files for parent in file.parents} if self.uses_pytest else ()
        files = (folder / name for folder in folders for name in ("pyproject.toml", "tox.ini", "setup.cfg"))
        return {
            f
            for f in files
            if (tree / f).is_file() and _pytest_settings(source / f) != _pytest_settings(tree / f)
        }

    def lay_over(self, snapshot: Snapshot, tree: Path) -> dict[Path, bytes | None]:
        """Returns what the revision had in each file that has changed by that, or None where it had none."""
        source, (changed, stale) = snapshot.source, self.changes_in(snapshot, tree)
        for file in changed | stale:
            if not (source / file).parent.resolve().is_relative_to(source):
                raise UsageError(f"in that revision, the folder of {file} is a link out of the tree")
        replaced = {
            f: (source / f).read_bytes() if (source / f).is_file() else None for f in sorted(changed | stale)
        }
        drop_bytecode(source / file for file in replaced)
        for file in stale:
            (source / file).unlink()
            for parent in file.parents[:-1]:  # An empty folder would be a package that the others lack.
                if not any((source / parent).iterdir()):
                    (source / parent).rmdir()
        copy_files(changed, tree, source)
        return replaced


def _pytest_settings(file: Path) -> object:
    with suppress(OSError, ValueError, AttributeError, configparser.Error):
        text = file.read_text(encoding="utf-8-sig")
        if file.suffix == ".toml":
            return tomllib.loads(text).get("tool", {}).get("pytest")
        (config := configparser.RawConfigParser(strict=False)).read_string(text)
        return [dict(config[name]) for name in ("pytest", "tool:pytest") if name in config] or None
    return None


def drop_bytecode(files: Iterable[Path]) -> None:
    """Python would take the old bytecode for a new file of the same size, written in the same second."""
    for file in files:
        for compiled in file.parent.glob(f"__pycache__/{glob.escape(file.stem)}.*.pyc"):
            compiled.unlink()
        with suppress(OSError):
            (file.parent / "__pycache__").rmdir()


def harness_of(
    driving: Iterable[Path],
    declared_folders: Iterable[Path],
    tree: Path,
    visible: Sequence[Path],
    projects: Sequence[Project],
) -> Harness:
    """`driving` are the files that the sources named, or else the target's own paths."""
    driving = set(driving)

    @cache
    def is_set_apart(folder: Path) -> bool:
        if not _SET_APART.fullmatch(folder.name):
            return False
        name = folder.name.lower().replace("_", "-")
        is_project = any(project.place.is_relative_to(folder) or project.name == name for project in projects)
        return not (is_project or _is_imported_by_library(folder, tree, visible))

    folders = set(declared_folders) - {Path()}
    for path in driving:
        around = [*path.parents[-2::-1], *([path] if (tree / path).is_dir() else [])]
        folders.update([folder for folder in around if is_set_apart(folder)][:1])
    files = {file for file in visible if file in driving or not folders.isdisjoint(file.parents)}
    return Harness(frozenset(files), frozenset(folders))


def _is_imported_by_library(folder: Path, tree: Path, visible: Sequence[Path]) -> bool:
    """A library may have a package of its own by such a name as `perf`."""
    for file in (
        file for file in visible if file.suffix == ".py" and not _NO_LIBRARY.search(file.as_posix())
    ):
        is_in_package = (tree / file).with_name("__init__.py").is_file() and (tree / file).is_file()
        text = (tree / file).read_bytes() if is_in_package else b""
        if os.fsencode(folder.name) in text:
            names = _imported_names(text)
            inner = {path.stem for path in (tree / folder).iterdir()} - {"__init__", "__pycache__"}
            is_sibling = file.parent == folder.parent
            if folder.name in names and (is_sibling or folder.parent.name in names or inner & names):
                return True
    return False


def without_code_under_test(harness: Harness, tree: Path, visible: Sequence[Path]) -> Harness:
    """A module of the library may hold a benchmark too. It is known by being imported, or by its package."""
    loose = {f for f in harness.files if f.suffix == ".py" and harness.folders.isdisjoint(f.parents)}
    loose -= {file for file in loose if file.name == _CONFTEST}
    doubtful = {
        file
        for file in loose
        if not _NAMED_AS_HARNESS.search(file.stem) and (tree / file).with_name("__init__.py").exists()
    }
    for importer in (file for file in visible if file.suffix == ".py" and loose):
        text = (tree / importer).read_bytes() if (tree / importer).is_file() else b""
        if mentioned := {file for file in loose - {importer} if os.fsencode(file.stem) in text}:
            imported = _imported_names(text)
            doubtful |= {file for file in mentioned if file.stem in imported}
    return replace(harness, files=harness.files - doubtful, where_missing=frozenset(doubtful))


def _imported_names(text: bytes) -> set[str]:
    if not (module := parsed_module(text)):
        return set()
    dotted = []
    for node in ast.walk(module):
        if isinstance(node, ast.Import | ast.ImportFrom):
            dotted += [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
    return {part for name in dotted for part in name.split(".")}
