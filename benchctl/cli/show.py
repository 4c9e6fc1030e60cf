"""`benchctl show`."""

from argparse import Namespace

from benchctl.cli.exit_codes import ExitCode
from benchctl.cli.output import emit
from benchctl.commands.show import show
from benchctl.common import shell
from benchctl.formats.folders import read_history, side_folders
from benchctl.formats.reading import read_result
from benchctl.spec.catalog import find_catalog
from benchctl.views.history import ShownHistory
from benchctl.views.progress import Terminal, say


def main(flags: Namespace) -> int:
    if history := read_history(flags.result):
        emit(ShownHistory(history), flags.format)
        return ExitCode.DONE
    catalog = find_catalog(flags.config_dir)
    run = read_result(flags.result, catalog.formats(Terminal()))
    emit(show(run, catalog, Terminal(), flags.metric, flags.baseline), flags.format)
    if side_folders(flags.result):
        say(f"For the verdicts: {shell.join(['benchctl', 'compare', str(flags.result)])}")
    return ExitCode.DONE
