"""Finds the files in which two snapshots differ, apart from what differs between any two builds."""

import filecmp
import io
import os
import re
import tempfile
from pathlib import Path

from benchctl.sides.cache import cache_folder
from benchctl.sides.checkouts import Snapshot

_UNREAD_FOLDERS = (".git", "__pycache__")
# An installer's record holds the version in its name, and paths and digests in its files. Only this one
# of those files decides which code runs.
_RECORD_SUFFIXES, _ENTRY_POINTS = (".dist-info", ".egg-info"), "entry_points.txt"
# These sections of a compiled file tell a debugger where it came from, and no program runs them.
_INERT_SECTIONS = (".debug", ".zdebug", ".rela.debug", ".gnu_debuglink", ".note.gnu.build-id", ".comment")
_SYMBOL_TABLES = (".symtab", ".strtab")
# A C compiler writes __DATE__ and __TIME__ in these forms.
_COMPILE_TIME = rb"[A-Z][a-z]{2} [ \d]\d \d{4}|\d\d:\d\d:\d\d"


def differing_files(a: Snapshot, b: Snapshot) -> dict[Path, tuple[Path | None, Path | None]]:
    """Returns each such file's place within a snapshot, with its path in either one that has it."""
    in_a, in_b = _files_in(a), _files_in(b)
    pairs = {place: (in_a.get(place), in_b.get(place)) for place in sorted({*in_a, *in_b})}
    return {
        place: (old, new)
        for place, (old, new) in pairs.items()
        if not (old and new and _are_alike(a, old, b, new))
    }


def without_build_places(content: bytes) -> bytes:
    """Each side is built in one folder and runs in another, and build tools add temporary ones."""
    cache, temporary = (re.escape(os.fsencode(folder)) for folder in (cache_folder(), tempfile.gettempdir()))
    own_folder = rb"%b.(builds.\w+.content|running.\w+.(\d+|tree\d+)\b)" % cache
    return re.sub(rb"%b|%b[/\\](\.?tmp|pip-|build-)[\w.-]+" % (own_folder, temporary), b"<folder>", content)


def _files_in(snapshot: Snapshot) -> dict[Path, Path]:
    files: dict[Path, Path] = {}
    for parent, folders, names in os.walk(snapshot.folder):
        folders[:] = [name for name in folders if name not in _UNREAD_FOLDERS]
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        folder = Path(parent).relative_to(snapshot.folder)
        if folder.suffix in _RECORD_SUFFIXES:
            folder, folders[:] = folder.with_name(folder.stem.partition("-")[0] + folder.suffix), []
            names = [name for name in names if name == _ENTRY_POINTS]
        files |= {folder / name: Path(parent, name) for name in (*names, *links)}
    return files


def _are_alike(a: Snapshot, old: Path, b: Snapshot, new: Path) -> bool:
    if old.is_symlink() or new.is_symlink():
        targets = {
            path.is_symlink() and without_build_places(os.fsencode(path.readlink())) for path in (old, new)
        }
        return len(targets) == 1
    if not (old.is_file() and new.is_file()) or os.access(old, os.X_OK) != os.access(new, os.X_OK):
        return False
    if filecmp.cmp(old, new, shallow=False):
        return True
    return a.has_built(old) and b.has_built(new) and _substance(old) == _substance(new)


def _substance(file: Path) -> object:
    content = file.read_bytes()
    return _sections_of(content) if content.startswith(b"\x7fELF") else without_build_places(content)


def _sections_of(content: bytes) -> object:
    """Another system's compiled files are compared whole, so they may differ where their code does not."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        sections = [
            (section.name, section["sh_size"] if section["sh_type"] == "SHT_NOBITS" else section.data())
            for section in ELFFile(io.BytesIO(content)).iter_sections()
            if not section.name.startswith((*_INERT_SECTIONS, *_SYMBOL_TABLES))
        ]
    except ELFError:
        return content
    return [
        (
            name,
            re.sub(_COMPILE_TIME, b"<time>", without_build_places(data)) if isinstance(data, bytes) else data,
        )
        for name, data in sections
    ] or content
