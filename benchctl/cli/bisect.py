"""`benchctl bisect`."""

from argparse import Namespace

from benchctl.cli.commits import commits_of
from benchctl.cli.exit_codes import ExitCode
from benchctl.cli.output import emit
from benchctl.commands.bisect import bisect
from benchctl.common.errors import UsageError


def main(flags: Namespace) -> int:
    commits, revisions = commits_of(flags)
    if commits.spec.out:
        raise UsageError("bisect stores nothing; for a record, redirect --format json")
    emit(bisect(commits, revisions), flags.format)
    return ExitCode.DONE
