"""Asks git about a repository, which is only read."""

import hashlib
import os
import re
import subprocess
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from benchctl.common import shell
from benchctl.common.errors import UsageError

_MERGE_BASE = "..."
_REMOTE_TIMEOUT_S = 10


def run_git(
    folder: Path,
    *arguments: str | Path,
    env: Mapping[str, str] | None = None,
    given: str = "",
    timeout_s: float | None = None,
) -> str:
    command = ["git", "-C", str(folder), *map(str, arguments)]
    try:
        done = subprocess.run(
            command, capture_output=True, env=env, input=os.fsencode(given), timeout=timeout_s
        )
    except OSError as error:
        raise UsageError(f"revisions need git, which did not start: {error.strerror}") from error
    if done.returncode:
        raise UsageError(f"git failed in {folder}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def answer_of(folder: Path, *arguments: str, env: Mapping[str, str] | None = None) -> str:
    """Returns nothing where git fails, which is how it answers many questions with no."""
    with suppress(UsageError):
        return run_git(folder, *arguments, env=env)
    return ""


def working_tree() -> Path:
    return Path(run_git(Path.cwd(), "rev-parse", "--show-toplevel")).resolve()


def is_in_repository() -> bool:
    """git also fails where it is missing or distrusts the owner, and the user must then hear why."""
    return any((folder / ".git").exists() for folder in (Path.cwd(), *Path.cwd().parents))


def commit_of(tree: Path, revision: str) -> str:
    """`main...` is the merge base of main and HEAD, as it is to `git diff` and `git checkout`."""
    if _MERGE_BASE in revision:
        names = [name or "HEAD" for name in revision.split(_MERGE_BASE, 1)]
        if base := answer_of(tree, "merge-base", *(commit_of(tree, name) for name in names)):
            return base
        remedy = f"; fetch the history with: {_deepening_command(tree)}" if _is_shallow(tree) else ""
        raise UsageError(f"{' and '.join(names)} have no common commit here{remedy}")
    with suppress(UsageError):
        return run_git(tree, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    if not _is_shallow(tree):
        raise UsageError(f"the repository has no revision {revision!r}")
    raise UsageError(f"this shallow clone lacks {revision}; fetch it with: {_fetch_command(tree, revision)}")


def merge_base_with(branch: str) -> str:
    return branch if _MERGE_BASE in branch else branch + _MERGE_BASE


def default_branch(tree: Path) -> str | None:
    """The remote knows it. Without one, a repository has only the usual names to go by."""
    remotes = sorted(run_git(tree, "remote").split(), key=lambda name: (name != "upstream", name != "origin"))
    heads = [answer_of(tree, "symbolic-ref", "--quiet", "--short", f"refs/remotes/{r}/HEAD") for r in remotes]
    usual = [name for name in ("main", "master", answer_of(tree, "config", "init.defaultBranch")) if name]
    candidates = [*filter(None, heads), *(f"{remote}/{name}" for remote in remotes for name in usual), *usual]
    return next(
        (name for name in candidates if answer_of(tree, "rev-parse", "--verify", "--quiet", name)), None
    )


def _is_shallow(tree: Path) -> bool:
    return run_git(tree, "rev-parse", "--is-shallow-repository") == "true"


def _remote_of(tree: Path, name: str = "") -> str:
    remotes = run_git(tree, "remote").split() or ["origin"]
    usual = "origin" if "origin" in remotes else remotes[0]
    return next((remote for remote in remotes if name.startswith(f"{remote}/")), usual)


def _deepening_command(tree: Path) -> str:
    return shell.join(["git", "fetch", "--unshallow", _remote_of(tree)])


def _fetch_command(tree: Path, revision: str) -> str:
    name = re.split(r"[~^]", revision)[0]
    remote = _remote_of(tree, name)
    fetch = ["git", "fetch", "--depth=1" if name == revision else "--unshallow", remote]
    if name in ("HEAD", "@", "") or re.fullmatch("[0-9a-f]{4,39}", name):  # Servers know no short hashes.
        return _deepening_command(tree)
    if re.fullmatch("[0-9a-f]{40,}", name):
        return shell.join([*fetch, name])
    if name.startswith(f"{remote}/"):
        return shell.join([*fetch, f"{name.removeprefix(f'{remote}/')}:refs/remotes/{name}"])
    # A tag and a branch are fetched differently, and only the remote knows which this is.
    quiet = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
    with suppress(UsageError, subprocess.TimeoutExpired):
        if run_git(tree, "ls-remote", remote, f"refs/tags/{name}", env=quiet, timeout_s=_REMOTE_TIMEOUT_S):
            return shell.join([*fetch, "tag", name])
    return shell.join([*fetch, f"{name}:{name}"])


def environment_for_copies() -> dict[str, str]:
    """Leaves out the variables, such as a hook's, that would point git in a copy at the user's repository."""
    return {name: value for name, value in os.environ.items() if name not in _repository_variables()}


@cache
def _repository_variables() -> set[str]:
    names = answer_of(Path.cwd(), "rev-parse", "--local-env-vars").split()
    # git lists its configuration among them, which is how CI jobs give it credentials and mirrors.
    return {name for name in names if not name.startswith("GIT_CONFIG_")}


def version_of(copy: Path) -> str:
    return run_git(copy, "describe", "--tags", "--always", "--long", env=environment_for_copies())


def words_in(copy: Path, words: Collection[str]) -> set[str]:
    """Returns those of the words that occur in a text file of the copy."""
    patterns = [argument for word in words for argument in ("-e", word)]
    options = ("--untracked", "-I", "--fixed-strings", "--word-regexp", "--only-matching", "-h")
    return set(answer_of(copy, "grep", *options, *patterns, env=environment_for_copies()).split()) & {*words}


def differ(tree: Path, commits: Sequence[str | None]) -> bool:
    """Returns whether any tracked file differs between two sides. None stands for the working tree."""
    named = [commit for commit in commits if commit]
    # Against the working tree, `git diff` would otherwise rewrite the index.
    options = ("-c", "diff.autoRefreshIndex=false", "--no-optional-locks")
    return bool(named and run_git(tree, *options, "diff", "--no-ext-diff", "--numstat", *named, "--"))


def state_of_tracked_files(tree: Path) -> str:
    """Returns HEAD and a digest of the edits. New files are left out, since a job's log may be one."""
    edits = run_git(tree, "diff-index", "--patch", "--binary", "HEAD").encode(errors="surrogateescape")
    return f"{commit_of(tree, 'HEAD')}+{hashlib.sha256(edits).hexdigest()[:16]}"
