"""The line of commits in a range."""

from pathlib import Path
from typing import NamedTuple

from benchctl.common.errors import UsageError
from benchctl.sides.git import commit_of, run_git


class Commit(NamedTuple):
    id: str
    date: str
    subject: str
    parents: list[str]


def is_range(word: str) -> bool:
    return (
        ".." in word
        and "=" not in word
        and not word.startswith(".")
        and not word.endswith("/...")
        and not Path(word.split(":")[0]).exists()
    )


def line_in(tree: Path, text: str) -> list[Commit]:
    """Returns the commits of a range such as `v1.0..main`, oldest first and with both its ends."""
    start, _, end = text.partition("..")
    if end.startswith("."):
        raise UsageError(f"write a range with two dots, as in {start}.{end}")
    first, last = commit_of(tree, start), commit_of(tree, end or "HEAD")
    if len(line := line_between(tree, first, last)) < 2:
        cause = (
            "are the same commit"
            if first == last
            else "are not an ancestor and its descendant, in that order"
        )
        raise UsageError(f"{start} and {end or 'HEAD'} {cause}")
    return line


def line_between(tree: Path, first: str, last: str) -> list[Commit]:
    """Returns the commits from `first` to `last`, or none if `first` is no ancestor of `last`.

    The line follows first parents wherever they lead to `first`, so a merge stands for its whole branch.
    """
    found = {c.id: c for c in (*_log(tree, "-1", first), *_log(tree, "--ancestry-path", f"{first}..{last}"))}
    line = [found[last]] if last in found else []
    while line and line[-1].id != first:
        line.append(next(found[parent] for parent in line[-1].parents if parent in found))
    return line[::-1]


def merged_by(tree: Path, merge: Commit, before: str) -> list[list[Commit]]:
    """Returns the commits of each branch that a merge brought in, from where it left the line of `before`."""
    lines = []
    for tip in (parent for parent in merge.parents if parent != before):
        left_at = run_git(tree, "rev-list", "--boundary", "--topo-order", tip, f"^{before}").split("-")[1:2]
        lines += [line_between(tree, fork.strip(), tip) for fork in left_at]
    return [line for line in lines if len(line) > 1]


def _log(tree: Path, *arguments: str) -> list[Commit]:
    printed = run_git(tree, "log", "-z", "--no-show-signature", "--format=%H%n%cs%n%P%n%s", *arguments, "--")
    entries = (entry.split("\n", 3) for entry in printed.split("\0") if entry)
    return [Commit(id_, date, subject, parents.split()) for id_, date, parents, subject in entries]
