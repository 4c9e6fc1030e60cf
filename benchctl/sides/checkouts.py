"""Copies a revision, or the working tree, into a snapshot that a side can build and run in."""

import hashlib
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from benchctl.common.errors import UsageError
from benchctl.sides.cache import cache_folder
from benchctl.sides.environments import VirtualEnvironment, copy_files
from benchctl.sides.git import answer_of, commit_of, environment_for_copies, run_git

_SUBMODULE_MODE = "160000"
# A folder with one of these holds results, an environment or a tool's cache, and no part of the project.
_MARKS_OF_GENERATED = (
    "trials.ndjson",
    "sweep.json",
    "history.json",
    "shards.json",
    "pyvenv.cfg",
    "conda-meta",
    "CACHEDIR.TAG",
)


@dataclass
class Snapshot:
    folder: Path
    working_place: Path
    """The working directory is at the same place in the snapshot as the user's is in the repository."""
    files: list[Path] = field(default_factory=list)
    """These are what was checked out, relative to `source`."""
    empty_submodules: list[str] = field(default_factory=list)

    @property
    def source(self) -> Path:
        return self.folder / "source"

    @cached_property
    def environment(self) -> VirtualEnvironment:
        return VirtualEnvironment(self.folder / "environment")

    @cached_property
    def _file_digests(self) -> dict[Path, bytes]:
        return {file: content_digest(self.source / file) for file in sorted(self.files)}

    def has_built(self, file: Path) -> bool:
        """Tells whether a file in `folder` is new or other than it was when it was checked out."""
        checked_out = file.is_relative_to(self.source) and self._file_digests.get(
            file.relative_to(self.source)
        )
        return checked_out != content_digest(file)

    def digest(self, left_out: Collection[Path] = ()) -> str:
        """The digest is of the files as they were checked out, even after a build."""
        kept = [(str(file), digest) for file, digest in self._file_digests.items() if file not in left_out]
        return hashlib.sha256(repr(kept).encode()).hexdigest()


def content_digest(path: Path) -> bytes:
    if path.is_symlink():
        return os.fsencode(path.readlink())
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest() + bytes([os.access(path, os.X_OK)])


def make_snapshot(tree: Path, commit: str | None, folder: Path) -> Snapshot:
    """Without a commit, the snapshot is of the working tree, with its uncommitted changes."""
    snapshot = Snapshot(folder, Path.cwd().resolve().relative_to(tree))
    if commit:
        git_folder = Path(run_git(tree, "rev-parse", "--absolute-git-dir"))
        snapshot.empty_submodules = list(_check_out(tree, git_folder, commit, snapshot.source))
    else:
        _copy_working_tree(tree, snapshot.source)
    for parent, folders, names in os.walk(snapshot.source):
        folders[:] = [name for name in folders if name != ".git"]
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        snapshot.files += [Path(parent, name).relative_to(snapshot.source) for name in (*names, *links)]
    snapshot.digest()  # This caches the digests of the files, before a build can change them.
    (snapshot.source / snapshot.working_place).mkdir(parents=True, exist_ok=True)
    return snapshot


def visible_files(tree: Path) -> list[Path]:
    """Returns the files that are tracked, or new and not ignored, with those of inner repositories."""
    tracked, untracked = (
        [Path(name) for name in run_git(tree, "ls-files", "-z", *options).split("\0") if name]
        for options in (["--cached"], ["--others", "--exclude-standard"])
    )
    files = []
    for file in dict.fromkeys([*tracked, *(file for file in untracked if not is_generated(tree, file))]):
        if (tree / file).is_symlink() or (tree / file).is_file():
            files.append(file)
        elif (tree / file / ".git").exists():
            files += [file / inner for inner in visible_files(tree / file)]
    return files


def is_generated(tree: Path, place: Path) -> bool:
    folders = [tree / folder for folder in (place, *place.parents[:-1])]
    return (tree / place).is_relative_to(cache_folder()) or any(
        folder.name == "__pycache__"
        or any(os.path.exists(folder / mark) for mark in _MARKS_OF_GENERATED)
        or _is_linked_worktree(folder)
        for folder in folders
    )


def _is_linked_worktree(folder: Path) -> bool:
    return os.path.isfile(folder / ".git") and b"/worktrees/" in (folder / ".git").read_bytes()


def _copy_working_tree(tree: Path, copy: Path) -> None:
    copy.mkdir(parents=True)
    # A sparse checkout lacks tracked files that every revision's snapshot has, so they come from the index.
    entries = run_git(tree, "ls-files", "-z", "-t").split("\0")
    if absent := [entry[2:] for entry in entries if entry.startswith("S ")]:
        options = ("-z", "--stdin", "--ignore-skip-worktree-bits", f"--prefix={copy.as_posix()}/")
        run_git(tree, "checkout-index", *options, given="\0".join(absent))
    copy_files(visible_files(tree), tree, copy)
    _mirror_repositories(tree, copy)


def _mirror_repositories(tree: Path, copy: Path) -> None:
    if head := answer_of(tree, "rev-parse", "--verify", "--quiet", "HEAD"):
        _make_repository(Path(run_git(tree, "rev-parse", "--absolute-git-dir")), head, copy)
    else:
        commit_of(tree, "HEAD")  # This says what is wrong.
    for entry in run_git(tree, "ls-files", "-z", "--stage").split("\0"):
        name = entry.partition("\t")[2]
        if entry.startswith(_SUBMODULE_MODE):
            (copy / name).mkdir(parents=True, exist_ok=True)
            if (tree / name / ".git").exists():
                _mirror_repositories(tree / name, copy / name)


def _check_out(tree: Path, git_folder: Path, commit: str, copy: Path) -> Iterator[str]:
    """Yields the submodules that stay empty.

    The user's repository writes the files, so its filters apply and a partial clone fetches what it lacks.
    """
    copy.mkdir(parents=True, exist_ok=True)
    env = {**os.environ, "GIT_INDEX_FILE": str(index := copy / ".benchctl-index")}
    plain = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "index.sparse=false")
    into_copy = (*plain, f"--git-dir={git_folder}", f"--work-tree={copy}")
    run_git(copy, *into_copy, "read-tree", "--no-recurse-submodules", "--reset", "-u", commit, env=env)
    index.unlink()
    for entry in run_git(copy, *into_copy, "ls-tree", "-rz", commit).split("\0"):
        details, _, name = entry.partition("\t")
        if details.startswith(_SUBMODULE_MODE):
            if clone := _clone_with(inner := details.split()[2], tree / name, git_folder, copy):
                yield from (f"{name}/{path}" for path in _check_out(tree / name, clone, inner, copy / name))
            else:
                yield name
    _make_repository(git_folder, commit, copy)


def _clone_with(commit: str, path: Path, git_folder: Path, copy: Path) -> Path | None:
    """A submodule that has since been moved or removed still has its clone in the repository."""
    for clone in (path / ".git", *(head.parent for head in git_folder.glob("modules/**/HEAD"))):
        with suppress(UsageError):
            options = (f"--git-dir={clone}", f"--work-tree={copy}")
            run_git(copy, *options, "cat-file", "-e", commit)
            return Path(run_git(copy, *options, "rev-parse", "--absolute-git-dir"))
    return None


def _make_repository(git_folder: Path, commit: str, copy: Path) -> None:
    """Build tools ask git for the version and for submodules, so a snapshot is a repository.

    It borrows the original's objects. A git worktree would do too, but would leave marks in the original.
    """
    original, env = (f"--git-dir={git_folder}", f"--work-tree={copy}"), environment_for_copies()
    questions = ("--show-object-format", "--git-path", "objects", "--git-path", "shallow")
    object_format, objects, shallow = run_git(copy, *original, "rev-parse", *questions).split("\n")
    run_git(copy, "init", "--quiet", "--template=", f"--object-format={object_format}", env=env)
    (copy / ".git/objects/info/alternates").write_bytes(os.fsencode(copy / objects) + b"\n")
    if (copy / shallow).exists():
        shutil.copy(copy / shallow, copy / ".git")
    tags = run_git(copy, *original, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    (copy / ".git/packed-refs").write_bytes(os.fsencode("".join(f"{line}\n" for line in tags.splitlines())))
    run_git(copy, "update-ref", "--no-deref", "HEAD", commit, env=env)
    run_git(copy, "read-tree", "HEAD", env=env)
