"""The files that git ignores: data, which all sides get alike, and compiled code, which none may get."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchctl.sides.checkouts import Snapshot, is_generated
from benchctl.sides.environments import copy_files
from benchctl.sides.git import run_git

# Each side gets a copy of the data, so that it cannot harm the original. More than this would take long.
MOST_BYTES, _MOST_FILES = 1_000_000_000, 20_000
_LIBRARY = re.compile(r".+\.(so(\.[\d.]+)?|pyd|dylib|dll)")
_PROGRAM_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ")
# An ignored file with such an ending was made from one revision's sources, and would be wrong for another.
_CODE_SUFFIXES = {
    *(".py", ".pyc", ".pyi", ".c", ".cc", ".cpp", ".go", ".rs"),
    *(".o", ".obj", ".a", ".lib", ".rlib", ".rmeta", ".class", ".jar", ".whl"),
}
_BUILD_RECORDS = (".egg-info", ".dist-info")


@dataclass
class IgnoredFiles:
    """All paths are relative to the working tree."""

    tree: Path
    data: list[Path] = field(default_factory=list)
    too_large: list[Path] = field(default_factory=list)
    libraries: list[Path] = field(default_factory=list)
    programs: list[Path] = field(default_factory=list)

    def give_data_to(self, snapshot: Snapshot) -> None:
        """What the revision or its build has at the same place stays, since that is the side's own."""
        source = snapshot.source
        wanted = [
            file for file in self.data if not os.path.lexists(source / file) and _has_room(source, file)
        ]
        copy_files(wanted, self.tree, source)
        for link in (file for file in wanted if (source / file).is_symlink()):
            # A relative link out of the repository would lead nowhere from the snapshot.
            target = (self.tree / link).resolve()
            (source / link).unlink()
            (source / link).symlink_to(
                source / target.relative_to(self.tree) if self.tree in target.parents else target
            )


def ignored_files(tree: Path) -> IgnoredFiles:
    ignored = IgnoredFiles(tree)
    listed = run_git(tree, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    entries = {Path(name) for name in listed.split("\0") if name}
    groups = []
    for entry in sorted(entry for entry in entries if entries.isdisjoint(entry.parents)):
        data = []
        for file in _files_at(tree, entry):
            if _LIBRARY.fullmatch(file.name):
                ignored.libraries.append(file)
            elif _is_program(tree / file):
                ignored.programs.append(file)
            elif file.suffix not in _CODE_SUFFIXES:
                data.append(file)
        groups.append((sum((tree / file).lstat().st_size for file in data), entry, data))
    total_bytes = 0
    for size, entry, data in sorted(groups):
        if total_bytes + size > MOST_BYTES or len(ignored.data) + len(data) > _MOST_FILES:
            ignored.too_large.append(entry)
        else:
            total_bytes += size
            ignored.data += data
    return ignored


def not_made_in(snapshot: Snapshot, compiled: Sequence[Path]) -> list[Path]:
    """A build may put a file elsewhere, or tag it for another Python, so only its name's stem counts."""
    made = set(_compiled_stems(snapshot.folder)) if compiled else set()
    return [file for file in compiled if _stem(file) not in made]


def has_libraries(snapshot: Snapshot) -> bool:
    return any(_LIBRARY.fullmatch(name) for _, _, names in os.walk(snapshot.folder) for name in names)


def _compiled_stems(folder: Path) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        files = (Path(parent, name) for name in names)
        yield from (_stem(file) for file in files if _LIBRARY.fullmatch(file.name) or _is_program(file))


def _stem(file: Path) -> str:
    return file.name.partition(".")[0]


def _files_at(tree: Path, place: Path) -> Iterable[Path]:
    path = tree / place
    if path.is_symlink() or path.is_file():
        return [] if is_generated(tree, place.parent) else [place]
    is_foreign = place.name in ("node_modules", "site-packages", ".git") or place.name.endswith(
        _BUILD_RECORDS
    )
    if is_foreign or not (path.is_dir() and os.access(path, os.R_OK)) or is_generated(tree, place):
        return []
    return [file for name in os.listdir(path) for file in _files_in(tree, place / name)]


def _files_in(tree: Path, place: Path) -> Iterable[Path]:
    path = tree / place
    if path.is_symlink() or path.is_file():
        return [place] if path.is_symlink() or os.access(path, os.R_OK) else []
    return _files_at(tree, place)


def _is_program(path: Path) -> bool:
    may_run = path.suffix == ".exe" if sys.platform == "win32" else os.access(path, os.X_OK)
    if not may_run or path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(4).startswith(_PROGRAM_STARTS)


def _has_room(source: Path, file: Path) -> bool:
    """A revision may have a file, or a link out of the tree, where the working tree has a folder."""
    return not any((source / parent).is_symlink() or (source / parent).is_file() for parent in file.parents)
