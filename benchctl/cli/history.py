"""`benchctl history`."""

from argparse import Namespace

from benchctl.cli.commits import commits_of
from benchctl.cli.exit_codes import ExitCode
from benchctl.cli.output import emit
from benchctl.commands.history import history
from benchctl.common.errors import UsageError
from benchctl.formats.folders import read_history
from benchctl.views.history import ShownHistory
from benchctl.views.progress import say


def main(flags: Namespace) -> int:
    if flags.steps < 2:
        raise UsageError(f"--steps takes 2 or more, not {flags.steps}")
    commits, revisions = commits_of(flags)
    folder = history(commits, revisions, flags.steps)
    say(f"Saved in {folder}\n")
    stored = read_history(folder)
    assert stored
    emit(ShownHistory(stored), flags.format)
    return ExitCode.DONE
