"""`benchctl history`."""

from argparse import Namespace

from benchctl.cli.commits import commits_of
from benchctl.cli.exit_codes import ExitCode
from benchctl.cli.output import emit
from benchctl.cli.words import without
from benchctl.commands.history import history
from benchctl.common.errors import UsageError
from benchctl.formats.folders import read_history
from benchctl.views.history import ShownHistory
from benchctl.views.progress import say


def main(options: Namespace) -> int:
    if options.steps < 2:
        raise UsageError(f"--steps takes 2 or more, not {options.steps}")
    with commits_of(options) as (commits, revisions):
        kept = [
            word for word in without(options.arguments, "--steps", "--format", "--case") if word != revisions
        ]
        folder = history(commits, revisions, options.steps, ["benchctl", "bisect", *kept])
    say(f"Saved in {folder}\n")
    found = read_history(folder)
    assert found
    emit(ShownHistory(found), options.format)
    return ExitCode.DONE
