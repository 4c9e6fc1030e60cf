"""`benchctl bisect`."""

from argparse import Namespace

from benchctl.cli.commits import commits_of
from benchctl.cli.exit_codes import ExitCode
from benchctl.cli.output import emit
from benchctl.commands.bisect import bisect
from benchctl.common.errors import UsageError


def main(options: Namespace) -> int:
    with commits_of(options) as (commits, revisions):
        if commits.out:
            raise UsageError("bisect stores nothing; for a record, redirect --format json")
        found = bisect(commits, revisions)
    emit(found, options.format)
    return ExitCode.DONE
