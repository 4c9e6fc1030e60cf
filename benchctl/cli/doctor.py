"""`benchctl doctor`."""

from argparse import Namespace

from benchctl.cli.exit_codes import ExitCode
from benchctl.commands.doctor import noise_here
from benchctl.engine.survey import survey_backends
from benchctl.spec.keys import parse_duration
from benchctl.storage import environment
from benchctl.views.machine import backend_table, machine_line, noise_table
from benchctl.views.progress import Terminal, warn
from benchctl.views.rendering import print_table, printable


def main(flags: Namespace) -> int:
    budget_s = parse_duration("--budget", flags.budget)
    print(printable(machine_line(environment.capture([]))), end="\n\n", flush=True)
    print_table(backend_table(survey_backends(with_timers=True)))
    noise, notices = noise_here(budget_s, Terminal())
    print()
    print_table(noise_table(noise, budget_s))
    for notice in notices:
        warn(notice)
    return ExitCode.DONE
