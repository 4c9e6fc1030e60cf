"""Where snapshots run and builds are kept. Every folder has a lock, which a killed command lets go of."""

import hashlib
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from benchctl.common.errors import UsageError
from benchctl.storage.folder import writing_to

FOLDER_VARIABLE, LIMIT_VARIABLE = "BENCHCTL_CACHE_DIR", "BENCHCTL_CACHE_GB"
_DEFAULT_GB = 5
_DONE = "size"
# An entry counts as at least this large, so that small ones cannot pile up without end.
_LEAST_BYTES = 1_000_000


def cache_folder() -> Path:
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen).expanduser().resolve()
    folder = platformdirs.user_cache_path("benchctl", appauthor=False, opinion=False)
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A container's user may have no home.
    return (folder if os.access(folder, os.W_OK) else _private_temporary()).resolve()


def _private_temporary() -> Path:
    folder = Path(tempfile.gettempdir(), f"benchctl-cache-{getattr(os, 'getuid', int)()}")
    with writing_to(folder):
        folder.mkdir(mode=0o700, exist_ok=True)
    if hasattr(os, "getuid") and folder.lstat().st_uid != os.getuid():
        raise UsageError(f"{folder} is another user's; set {FOLDER_VARIABLE} to a folder of your own")
    return folder


def _private_part(name: str) -> Path:
    """A snapshot holds files that its repository may keep from other users."""
    folder = cache_folder() / name
    with writing_to(folder):
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
    return folder


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Gives one command a folder. What killed commands have left is cleared first."""
    parent = _private_part("running")
    with writing_to(parent):
        for lock in parent.glob("*.lock"):
            _remove_if_unused(lock.with_suffix(""))
    folder = parent / secrets.token_hex(4)
    try:
        with _lock(folder):
            folder.mkdir()
            yield folder
    finally:
        _remove_if_unused(folder)


@contextmanager
def cached(key: object, make: Callable[[Path], None], keeps: bool = True) -> Iterator[Path]:
    """Gives the folder that `make` has filled for this key, now or earlier. It stays put inside the block."""
    limit_bytes = _limit_bytes()
    entry = _private_part("builds") / hashlib.sha256(repr(key).encode()).hexdigest()[:24]
    with _lock(entry):
        if is_new := not (keeps and (entry / _DONE).exists()):
            _remove(entry)
            try:
                (entry / "content").mkdir(parents=True)
                make(entry / "content")
            except BaseException:
                _remove(entry)
                raise
            size = sum(file.lstat().st_size for file in entry.rglob("*"))
            (entry / _DONE).write_text(str(max(size, _LEAST_BYTES)))
        os.utime(entry / _DONE, (time.time(), time.time()))  # The file system's own clock is coarse.
        yield entry / "content"
        if not keeps:
            _remove(entry)
        if is_new:
            _evict(entry, limit_bytes)


def forget(folder: Path) -> None:
    """Inside the block of `cached`, this has the folder made anew the next time."""
    (folder.parent / _DONE).unlink()


def _limit_bytes() -> float:
    try:
        return float(os.environ.get(LIMIT_VARIABLE) or _DEFAULT_GB) * 1e9
    except ValueError:
        raise UsageError(f"{LIMIT_VARIABLE} takes a number of gigabytes") from None


def _evict(newest: Path, limit_bytes: float) -> None:
    """Those that were used longest ago go first, and so do those that a kill left half made."""
    sizes, total = {}, 0
    for entry in filter(Path.is_dir, newest.parent.iterdir()):
        try:
            sizes[(entry / _DONE).stat().st_mtime, entry] = int((entry / _DONE).read_text())
        except (OSError, ValueError):
            _remove_if_unused(entry, unless=entry / _DONE)
    for (_, entry), size in sorted(sizes.items(), reverse=True):
        if (total := total + size) > limit_bytes and entry != newest:
            _remove_if_unused(entry)


def _lock(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"))


def _remove_if_unused(folder: Path, unless: Path | None = None) -> None:
    with suppress(Timeout, OSError), _lock(folder).acquire(blocking=False):
        if not (unless and unless.exists()):
            _remove(folder)
            folder.with_suffix(".lock").unlink()  # While it is held: a waiter notices, and locks a new file.


def _remove(folder: Path) -> None:
    with suppress(OSError):  # First, so that a kill in the middle leaves nothing that looks whole.
        (folder / _DONE).unlink()
    shutil.rmtree(folder, ignore_errors=True)
