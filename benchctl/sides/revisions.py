"""Makes scratch copies of a git repository's revisions, and builds them. The repository is only read."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchctl.errors import UsageError

_SUBMODULE_MODE = "160000"


def _git(folder: Path, *arguments: str | Path, env: Mapping[str, str] | None = None) -> str:
    command = ["git", "-C", str(folder), *map(str, arguments)]
    try:
        done = subprocess.run(command, capture_output=True, env=env)
    except OSError as error:
        raise UsageError(f"revisions need git, which did not start: {error.strerror}") from error
    if done.returncode:
        raise UsageError(f"git failed in {folder}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def working_tree() -> Path:
    return Path(_git(Path.cwd(), "rev-parse", "--show-toplevel")).resolve()


def commit_of(tree: Path, revision: str) -> str:
    try:
        return _git(tree, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    except UsageError:
        if _git(tree, "rev-parse", "--is-shallow-repository") != "true":
            raise UsageError(f"the repository has no revision {revision!r}") from None
    raise UsageError(f"this shallow clone lacks {revision}; fetch it with: {_fetch_command(tree, revision)}")


def _fetch_command(tree: Path, revision: str) -> str:
    remotes = _git(tree, "remote").split() or ["origin"]
    name = re.split(r"[~^]", revision)[0]
    remote = next(
        (r for r in remotes if name.startswith(f"{r}/")), "origin" if "origin" in remotes else remotes[0]
    )
    depth = "--depth=1" if name == revision else "--unshallow"  # An ancestor needs the history.
    if name in ("HEAD", "@", "") or re.fullmatch("[0-9a-f]{4,39}", name):  # Servers know no short hashes.
        return shlex.join(["git", "fetch", "--unshallow", remote])
    if re.fullmatch("[0-9a-f]{40,}", name):
        return shlex.join(["git", "fetch", depth, remote, name])
    if name.startswith(f"{remote}/"):
        return shlex.join(
            ["git", "fetch", depth, remote, f"{name.removeprefix(f'{remote}/')}:refs/remotes/{name}"]
        )
    return shlex.join(["git", "fetch", depth, remote, f"{name}:{name}"])


def check_out(tree: Path, commit: str, copy: Path) -> None:
    """A repository of its own that borrows the objects. A git worktree would leave marks in the user's."""
    _write_files(tree, commit, copy)
    # Build tools ask git for the version. A git hook's variables would point these at the user's repository.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    _git(
        copy, "init", "--quiet", f"--object-format={_git(tree, 'rev-parse', '--show-object-format')}", env=env
    )
    objects, shallow = (tree / _git(tree, "rev-parse", "--git-path", name) for name in ("objects", "shallow"))
    (copy / ".git/objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
    if shallow.exists():
        shutil.copy(shallow, copy / ".git")
    _git(copy, "update-ref", "--no-deref", "HEAD", commit, env=env)
    _git(copy, "read-tree", "HEAD", env=env)


def _write_files(tree: Path, commit: str, copy: Path) -> None:
    """By the user's repository, so that its filters apply and a partial clone fetches what it lacks."""
    copy.mkdir(parents=True, exist_ok=True)
    index = copy / ".benchctl-index"
    env = {**os.environ, "GIT_INDEX_FILE": str(index)}
    plain = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", f"--work-tree={copy}")
    _git(tree, *plain, "read-tree", "--no-recurse-submodules", "--reset", "-u", commit, env=env)
    index.unlink()
    for entry in _git(tree, "ls-tree", "-rz", commit).split("\0"):
        details, _, name = entry.partition("\t")
        if details.startswith(_SUBMODULE_MODE) and (tree / name / ".git").exists():
            _write_files(tree / name, details.split()[2], copy / name)


def copy_working_tree(tree: Path, copy: Path) -> None:
    """With its uncommitted changes and without what git ignores, for a build that must not touch it."""
    check_out(tree, commit_of(tree, "HEAD"), copy)
    _copy_changes(tree, copy)


def _copy_changes(tree: Path, copy: Path) -> None:
    changed = _git(tree, "--no-optional-locks", "diff-index", "--name-only", "-z", "HEAD")
    new = _git(tree, "ls-files", "-z", "--others", "--exclude-standard")
    for name in filter(None, f"{changed}\0{new}".split("\0")):
        source, target = tree / name, copy / name
        if (source / ".git").exists():
            if target.is_dir():
                shutil.rmtree(target)
            copy_working_tree(source, target)
            continue
        target.unlink(missing_ok=True)
        if source.is_file() or source.is_symlink():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, target, follow_symlinks=False)


def differ(tree: Path, commits: Sequence[str | None]) -> bool:
    """Whether any tracked file differs between two sides. None stands for the working tree."""
    named = [commit for commit in commits if commit]
    # Against the working tree, `git diff` would otherwise rewrite the index.
    options = ("-c", "diff.autoRefreshIndex=false", "--no-optional-locks")
    return bool(named and _git(tree, *options, "diff", "--no-ext-diff", "--numstat", *named, "--"))


def lay_over(tree: Path, copy: Path, source: Path) -> Path:
    """Put a file of the working tree into `copy`, and return where."""
    target = copy / source.relative_to(tree)
    if not target.parent.resolve().is_relative_to(copy):  # Through a link, it would write outside the copy.
        raise UsageError(
            f"in that revision, the folder of {source.relative_to(tree)} is a link out of the tree"
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copyfile(source, target)
    return target


def build(command: str, folder: Path, python: str, label: str) -> None:
    """`python` and `pip` in the command are those of the side's own interpreter."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env["PATH"] = os.pathsep.join([str(Path(python).parent), env.get("PATH", "")])
    done = subprocess.run(
        command, shell=True, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=sys.__stderr__
    )
    if done.returncode:
        raise UsageError(f"--build failed for {label} with exit code {done.returncode}; its output is above")
