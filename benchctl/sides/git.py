"""Makes copies of a git repository's revisions and of its working tree. The repository is only read."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from benchctl.common import shell
from benchctl.common.errors import UsageError
from benchctl.common.kinds import kinds_in, python_files

_SUBMODULE_MODE = "160000"


def run_git(
    folder: Path, *arguments: str | Path, env: Mapping[str, str] | None = None, given: str = ""
) -> str:
    command = ["git", "-C", str(folder), *map(str, arguments)]
    try:
        done = subprocess.run(command, capture_output=True, env=env, input=os.fsencode(given))
    except OSError as error:
        raise UsageError(f"revisions need git, which did not start: {error.strerror}") from error
    if done.returncode:
        raise UsageError(f"git failed in {folder}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def working_tree() -> Path:
    return Path(run_git(Path.cwd(), "rev-parse", "--show-toplevel")).resolve()


def commit_of(tree: Path, revision: str) -> str:
    try:
        return run_git(tree, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    except UsageError:
        if run_git(tree, "rev-parse", "--is-shallow-repository") != "true":
            raise UsageError(f"the repository has no revision {revision!r}") from None
    raise UsageError(f"this shallow clone lacks {revision}; fetch it with: {_fetch_command(tree, revision)}")


def _fetch_command(tree: Path, revision: str) -> str:
    remotes = run_git(tree, "remote").split() or ["origin"]
    name = re.split(r"[~^]", revision)[0]
    remote = next(
        (r for r in remotes if name.startswith(f"{r}/")), "origin" if "origin" in remotes else remotes[0]
    )
    depth = "--depth=1" if name == revision else "--unshallow"  # An ancestor needs the history.
    if name in ("HEAD", "@", "") or re.fullmatch("[0-9a-f]{4,39}", name):  # Servers know no short hashes.
        return shell.join(["git", "fetch", "--unshallow", remote])
    if re.fullmatch("[0-9a-f]{40,}", name):
        return shell.join(["git", "fetch", depth, remote, name])
    if name.startswith(f"{remote}/"):
        return shell.join(
            ["git", "fetch", depth, remote, f"{name.removeprefix(f'{remote}/')}:refs/remotes/{name}"]
        )
    return shell.join(["git", "fetch", depth, remote, f"{name}:{name}"])


def without_git_variables() -> dict[str, str]:
    """Those of a git hook would point commands in a copy at the user's repository."""
    return {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}


def check_out(tree: Path, commit: str, copy: Path) -> list[str]:
    """Returns the submodules that it could not fill."""
    missing = list(_write_files(tree, Path(run_git(tree, "rev-parse", "--absolute-git-dir")), commit, copy))
    _make_repository(tree, commit, copy)
    return missing


def _make_repository(tree: Path, commit: str, copy: Path) -> None:
    """Build tools ask git for the version. It borrows the objects; a git worktree would leave marks."""
    env, object_format = without_git_variables(), run_git(tree, "rev-parse", "--show-object-format")
    run_git(copy, "init", "--quiet", "--template=", f"--object-format={object_format}", env=env)
    objects, shallow = (
        tree / run_git(tree, "rev-parse", "--git-path", name) for name in ("objects", "shallow")
    )
    (copy / ".git/objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
    if shallow.exists():
        shutil.copy(shallow, copy / ".git")
    tags = run_git(tree, "for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags")
    run_git(copy, "update-ref", "--stdin", env=env, given=tags + "\n" * bool(tags))
    run_git(copy, "update-ref", "--no-deref", "HEAD", commit, env=env)
    run_git(copy, "read-tree", "HEAD", env=env)


def version_of(copy: Path) -> str:
    return run_git(copy, "describe", "--tags", "--always", "--long", env=without_git_variables())


def _write_files(tree: Path, git_folder: Path, commit: str, copy: Path) -> Iterator[str]:
    """By the user's repository, so that its filters apply and a partial clone fetches what it lacks."""
    copy.mkdir(parents=True, exist_ok=True)
    env = {**os.environ, "GIT_INDEX_FILE": str(index := copy / ".benchctl-index")}
    plain = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
    into_copy = (*plain, f"--git-dir={git_folder}", f"--work-tree={copy}")
    run_git(copy, *into_copy, "read-tree", "--no-recurse-submodules", "--reset", "-u", commit, env=env)
    index.unlink()
    for entry in run_git(copy, *into_copy, "ls-tree", "-rz", commit).split("\0"):
        details, _, name = entry.partition("\t")
        if details.startswith(_SUBMODULE_MODE):
            if clone := _clone_with(inner := details.split()[2], tree / name, git_folder, copy):
                yield from (f"{name}/{path}" for path in _write_files(tree / name, clone, inner, copy / name))
            else:
                yield name


def _clone_with(commit: str, path: Path, git_folder: Path, copy: Path) -> Path | None:
    """A submodule that has since been moved or removed still has its clone in the repository."""
    for clone in (path / ".git", *(head.parent for head in git_folder.glob("modules/**/HEAD"))):
        with suppress(UsageError):
            own = (f"--git-dir={clone}", f"--work-tree={copy}")
            run_git(copy, *own, "cat-file", "-e", commit)
            return Path(run_git(copy, *own, "rev-parse", "--absolute-git-dir"))
    return None


def visible_files(tree: Path, ours: Path) -> Iterator[Path]:
    """Tracked, or new and not ignored, but for results, environments and `ours`. Inner repositories' too."""
    for name in run_git(tree, "ls-files", "-z", "--cached").split("\0"):
        yield from _files_at(tree / name, ours) if name else ()
    for name in filter(None, run_git(tree, "ls-files", "-z", "--others", "--exclude-standard").split("\0")):
        folders = (tree / parent for parent in Path(name).parents[:-1])
        if not (tree / name).is_relative_to(ours) and not any(map(_is_generated, folders)):
            yield from _files_at(tree / name, ours)


def _is_generated(folder: Path) -> bool:
    marks = ("trials.ndjson", "sweep.json", "pyvenv.cfg")
    return folder.name == "__pycache__" or any(os.path.exists(folder / mark) for mark in marks)


def _files_at(path: Path, ours: Path) -> Iterator[Path]:
    if path.is_symlink() or path.is_file():
        yield path
    elif (path / ".git").exists():
        yield from visible_files(path, ours)


def copy_working_tree(tree: Path, copy: Path, ours: Path) -> list[str]:
    """With its uncommitted changes, and without what git ignores. No submodule is reported as missing."""
    copy.mkdir(parents=True)
    for file in dict.fromkeys(visible_files(tree, ours)):
        _copy(file, copy / file.relative_to(tree))
    _make_repository(tree, commit_of(tree, "HEAD"), copy)
    return []


def _copy(source: Path, target: Path) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        shutil.copy2(source, target, follow_symlinks=False)
    except OSError as error:
        raise UsageError(f"cannot copy {source} to {target}: {error.strerror}") from error


def differ(tree: Path, commits: Sequence[str | None]) -> bool:
    """Whether any tracked file differs between two sides. None stands for the working tree."""
    named = [commit for commit in commits if commit]
    # Against the working tree, `git diff` would otherwise rewrite the index.
    options = ("-c", "diff.autoRefreshIndex=false", "--no-optional-locks")
    return bool(named and run_git(tree, *options, "diff", "--no-ext-diff", "--numstat", *named, "--"))


def lay_over(tree: Path, copy: Path, files: Sequence[Path], paths: Sequence[Path]) -> set[Path]:
    """Put the working tree's files into `copy`, and return where. Other benchmarks under `paths` go."""
    targets = {copy / file.relative_to(tree): file for file in files}
    own = [str(copy / path.relative_to(tree)) for path in paths if files and path.is_relative_to(tree)]
    for stale in {Path(file) for kind in kinds_in(list(python_files(own))) for file in kind} - targets.keys():
        if not (tree / stale.relative_to(copy)).exists():
            stale.unlink()
    for target, file in targets.items():
        if not target.parent.resolve().is_relative_to(copy):  # Through a link, it would write elsewhere.
            raise UsageError(
                f"in that revision, the folder of {file.relative_to(tree)} is a link out of the tree"
            )
        _copy(file, target)
    return set(targets)
